import GPy
import numpy as np
import pytest

from emulator.gp.candidates import Start, on_every_run
from emulator.gp.fitting import Fit
from emulator.gp.hyperparameters import Hyperparameters
from emulator.gp.kernel import Term
from emulator.gp.member import Member
from emulator.gp.scaling import Scaling
from emulator.gp.selection import fit_process
from emulator.gp.thinning import thinned

SHAPES = ["rbf", "rational", "matern52", "matern32"]
X = np.random.default_rng(0).uniform(1, 3, (60, 3))
FRESH = np.random.default_rng(1).uniform(1, 3, (400, 3))


def simulator(x):
    return np.c_[np.sin(2 * x[:, 0]) * x[:, 1] + np.sqrt(x[:, 2]) * x[:, 0]]


def fitted(y, x=X, **options):
    return fit_process(x, y, np.ones(x.shape[1], bool), np.ones(len(x), bool), seed=0, **options)


@pytest.fixture(scope="module")
def process():
    return fitted(simulator(X))


def rich(shape, *structures):
    parameters = Hyperparameters.start(3, shape)
    for structure in structures:
        parameters = parameters.extended(structure)
    return parameters.at(parameters.vector + np.random.default_rng(2).normal(0, 0.3, len(parameters.vector)))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "structures", [(), ("warped", "rotated", "two-scale"), ("rotated", "fine-scale"), ("warped", "additive")]
)
def test_gradients_match_finite_differences(shape, structures):
    parameters, y = rich(shape, *structures), np.c_[simulator(X), X[:, 0]]
    steps = 1e-5 * np.eye(len(parameters.vector))
    up, down = (
        [Fit(parameters.at(parameters.vector + s), X - 2, y).log_likelihood for s in k * steps] for k in (1, -1)
    )
    gradient, _ = Fit(parameters, X - 2, y).slopes
    assert gradient == pytest.approx(np.subtract(up, down) / 2e-5, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("structures", [("warped", "rotated", "two-scale"), ("warped", "additive")])
def test_the_curvature_is_the_average_information(structures):
    parameters, y = rich("matern52", *structures), simulator(X)

    def covariance(step):
        kernel = parameters.at(parameters.vector + step).kernel()
        return kernel.within(kernel.warped(X - 2))

    alpha = np.linalg.solve(covariance(0), y)
    moves = np.hstack([(covariance(s) - covariance(-s)) @ alpha / 2e-5 for s in 1e-5 * np.eye(len(parameters.vector))])
    expected = moves.T @ np.linalg.solve(covariance(0), moves) / 2
    assert Fit(parameters, X - 2, y).slopes[1] == pytest.approx(expected, rel=1e-3, abs=1e-3)


def with_stock_kernels(kernel, u):
    """Return GPy's own kernel for ours, on columns that hold u and then each term's projection of it."""
    stock = {"rbf": GPy.kern.RBF, "matern52": GPy.kern.Matern52, "matern32": GPy.kern.Matern32}
    stock["rational"] = lambda *size, **options: GPy.kern.RatQuad(*size, lengthscale=2**0.5, power=2, **options)
    total = GPy.kern.Bias(u.shape[1], kernel.trend) + GPy.kern.Linear(u.shape[1], kernel.trend)
    columns = u
    for term in kernel.terms:
        dimensions = columns.shape[1] + np.arange(term.metric.shape[1])
        total += stock[term.shape](len(dimensions), term.variance, active_dims=dimensions)
        columns = np.c_[columns, u @ term.metric]
    return total, columns


@pytest.mark.parametrize("shape", SHAPES)
def test_kernels_are_those_of_gpy(shape):
    kernel = rich(shape, "warped", "rotated", "two-scale").kernel()
    u = kernel.warped(X - 2)
    stock, columns = with_stock_kernels(kernel, u)
    assert kernel.between(u, u) == pytest.approx(stock.K(columns), abs=1e-10)


@pytest.mark.parametrize("structures", [(), ("warped", "rotated", "two-scale")])
def test_predictions_are_those_of_gpy(structures):
    x, kernel = FRESH[:150], rich("rational", *structures).kernel()  # more runs than a panel, and rows than a block
    scalings = {"x_scaling": Scaling.of(x, False), "y_scaling": Scaling.of(simulator(x), False)}
    u, y = kernel.warped(scalings["x_scaling"].forward(x)), scalings["y_scaling"].forward(simulator(x))
    member = Member(x=x, kernel=kernel, weights=np.linalg.solve(kernel.within(u), y), **scalings)
    stock, columns = with_stock_kernels(kernel, u)
    model = GPy.models.GPRegression(columns, y, stock, noise_var=kernel.noise)
    mean, variance = model.predict(with_stock_kernels(kernel, member.warped(FRESH))[1])
    assert member.mean(FRESH) == pytest.approx(mean, abs=1e-5)
    assert np.hstack(member.mean_and_variance(FRESH)) == pytest.approx(np.c_[mean, variance], rel=1e-4, abs=1e-5)


def test_interpolates_its_runs_and_predicts_fresh_ones(process):
    assert process.y_scaling.backward(process.mean(X)) == pytest.approx(simulator(X), abs=1e-3)
    assert np.std(process.y_scaling.backward(process.mean(FRESH)) - simulator(FRESH)) < 3e-3


@pytest.mark.parametrize("shape", SHAPES)
def test_waves_estimate_their_term(shape):
    term, u = rich(shape, "rotated").kernel().terms[0], 3 * (X[:8] - 2)
    omega, amplitude = term.waves(200_000, np.random.default_rng(0))
    exact = term.variance * term.correlation(term.left(u) @ term.right(u[:1]))[:, 0]
    assert np.cos((u - u[0]) @ omega) @ amplitude**2 == pytest.approx(exact, abs=0.01 * term.variance)


@pytest.mark.parametrize("kinked", [False, True])
def test_draws_have_the_posterior_mean_and_sd(process, kinked):
    process = fitted(simulator(X) + np.abs(X[:, :1] - X[:, 1:2])) if kinked else process
    assert len(process.members) > 1 or not kinked
    draws, (mean, sd) = process.sampler(600, np.random.default_rng(0))(FRESH)[:, :, 0], process.mean_and_sd(FRESH)
    assert mean == pytest.approx(process.mean(FRESH), abs=1e-7)
    assert np.abs((draws.mean(axis=1) - mean[:, 0]) / sd[:, 0]).max() < 0.3
    assert np.median(draws.std(axis=1) / sd[:, 0]) == pytest.approx(1, abs=0.25)


def test_outputs_that_share_a_kernel_err_together():
    y = simulator(X)
    draws = fitted(np.c_[y, 5 - 2 * y]).sampler(50, np.random.default_rng(0))(FRESH[:1])[0]
    assert np.corrcoef(draws.T)[0, 1] < -0.9


def test_a_power_law_is_found_in_logarithms():
    def law(x):
        return -np.c_[x[:, 0] ** 3 / np.sqrt(x[:, 1])]

    x = np.exp(3 * X)
    process = fitted(law(x), x)
    assert process.y_scaling.backward(process.mean(np.exp(3 * FRESH))) == pytest.approx(
        law(np.exp(3 * FRESH)), rel=1e-3
    )


@pytest.mark.parametrize("quick", [False, True])
@pytest.mark.parametrize("noise", [0, 0.2])
def test_intervals_cover_fresh_runs(noise, quick):
    covered = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        x = rng.uniform(1, 3, (50, 3))
        process = fitted(simulator(x) + noise * rng.normal(size=(50, 1)), x, quick=quick)
        *_, low, high = process.summary(FRESH)[:, 0].T
        y = simulator(FRESH)[:, 0] + noise * rng.normal(size=len(FRESH))
        covered.append(np.mean((low < y) & (y < high)))
    assert 0.92 < np.mean(covered) < 0.995
    assert min(covered) > 0.85


def test_the_sd_follows_noise_that_grows_along_an_input():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 3, (300, 3))
    process = fitted(simulator(x) + 0.02 * np.exp(x[:, 2:]) * rng.normal(size=(300, 1)), x, quick=True)
    low, high = process.summary(np.array([[2, 2, 1.25], [2, 2, 2.75]]))[:, 0, 1]
    assert high / low == pytest.approx(np.exp(1.5), rel=0.4)
    assert np.sqrt(high * low) == pytest.approx(0.02 * np.exp(2), rel=0.25)


def test_it_is_no_worse_than_a_plain_process_where_logarithms_overshoot():
    """A few large values decide the RMSE, and level off where the logarithms of the others go on rising."""

    def wave_drag(x, rng):
        speed = x[:, :1] - 1
        drag = 0.01 + speed**2 + 60 / (1 + np.exp(12 - 7 * speed)) * (1 + 0.1 * x[:, 1:2])
        return drag * np.exp(0.15 / (1 + 3 * speed) * rng.normal(size=(len(x), 1)))

    misses = []
    for rng in map(np.random.default_rng, range(4)):
        x = rng.uniform(1, 3, (80, 3))
        y, fresh = wave_drag(x, rng), wave_drag(FRESH, rng)
        plain = GPy.models.GPRegression(x, y, GPy.kern.RBF(3, ARD=True), normalizer=True)
        plain.optimize()
        misses.append(np.c_[fitted(y, x).summary(FRESH)[:, :, 0], plain.predict(FRESH)[0]] - fresh)
    ours, theirs = np.sqrt(np.mean(np.vstack(misses) ** 2, axis=0))
    assert ours < theirs


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("rate", [0.01, 0.3, 3, 12])
def test_a_term_of_one_input_is_summed_over_few_points_and_loses_nothing(shape, rate):
    term, u = Term(shape, 1.0, np.array([[0.0], [rate], [0.0]])), np.random.default_rng(0).uniform(1, 3, (600, 3))
    found = term.condensed(u)
    assert (found is None) == shape.startswith("matern")
    if found:
        right, gather = found
        left = term.left(3 * FRESH - 4)  # far outside the runs too
        assert len(gather) < 300
        condensed = term.correlation(left @ right) @ gather
        assert np.abs(condensed - term.correlation(left @ term.right(u))).max() <= 1e-12


@pytest.mark.parametrize("tolerance", [0, 1e-7, 0.003, 0.03])
def test_a_stand_in_keeps_its_promise_on_other_inputs(process, tolerance):
    rng = np.random.default_rng(2)
    quick = thinned(process, lambda count: rng.uniform(1, 3, (count, 3)), lambda x: np.ones((len(x), 1)), tolerance)
    exact, found = (process.y_scaling.backward(each.mean(FRESH)) for each in (process, quick))
    own = np.std(exact - simulator(FRESH))
    assert np.std(found - exact) <= 1.5 * max(tolerance * exact.std(), own / 4)
    assert quick.lead.single or tolerance < 0.03


def test_a_spectrum_gets_a_second_scale_where_many_runs_show_that_it_pays():
    x = np.random.default_rng(0).uniform(1, 2, (700, 2))
    smooth = np.c_[x[:, 0] * x[:, 1], x[:, 0] + x[:, 1] ** 2]
    start = Start(Scaling.of(x, False), Scaling.of(smooth, False), Hyperparameters.start(2, "rbf"))
    bump = 0.05 * np.exp(-np.square(x - 1.5).sum(axis=1, keepdims=True) / 0.02)
    for y, terms in ((smooth + bump, 2), (smooth + np.random.default_rng(1).normal(0, 0.01, x.shape), 1)):
        assert len(on_every_run(start.fitted(x[:100], y[:100]), x, y, False, False).parameters.inputs) == terms
