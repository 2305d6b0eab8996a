import GPy
import numpy as np
import pytest

from emulator.gp.fitting import Hyperparameters, _GPyKernel
from emulator.gp.selection import fit_process

SHAPES = ["rbf", "rational", "matern52", "matern32"]
X = np.random.default_rng(0).uniform(1, 3, (60, 3))
FRESH = np.random.default_rng(1).uniform(1, 3, (400, 3))


def simulator(x):
    return np.c_[np.sin(2 * x[:, 0]) * x[:, 1] + np.sqrt(x[:, 2]) * x[:, 0]]


def fitted(y, x=X):
    return fit_process(x, y, np.ones(x.shape[1], bool), np.ones(len(x), bool), seed=0)


@pytest.fixture(scope="module")
def process():
    return fitted(simulator(X))


def rich(shape, *structures):
    parameters = Hyperparameters.start(3, shape)
    for structure in structures:
        parameters = parameters.extended(structure)
    return parameters.at(parameters.vector + np.random.default_rng(2).normal(0, 0.3, len(parameters.vector)))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("structures", [(), ("warped", "rotated", "two-scale"), ("warped", "additive")])
def test_gradients_match_finite_differences(shape, structures):
    model = GPy.core.GP(X - 2, simulator(X), _GPyKernel(rich(shape, *structures)), GPy.likelihoods.Gaussian(variance=0))
    start, gradient, numerical = np.array(model.kern.vector), np.array(model.kern.vector.gradient), []
    for step in 1e-5 * np.eye(len(start)):
        sides = []
        for vector in (start + step, start - step):
            model.kern.vector[:] = vector
            sides.append(model.log_likelihood())
        numerical.append((sides[0] - sides[1]) / 2e-5)
    assert gradient == pytest.approx(numerical, rel=1e-3, abs=1e-3)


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


def test_predictions_are_those_of_gpy(process):
    stock, columns = with_stock_kernels(process.kernel, process.warped(process.x))
    y = process.y_scaling.forward(process.y)
    model = GPy.models.GPRegression(columns, y, stock, noise_var=process.kernel.noise)
    model.inference_method.jitter = 0
    model.parameters_changed()
    mean, variance = model.predict(with_stock_kernels(process.kernel, process.warped(FRESH))[1])
    assert process.mean(FRESH) == pytest.approx(mean, abs=1e-6)
    assert process.sd(FRESH) == pytest.approx(np.sqrt(variance) * process.inflation, rel=1e-2)


def test_interpolates_its_runs_and_predicts_fresh_ones(process):
    assert process.y_scaling.backward(process.mean(X)) == pytest.approx(simulator(X), abs=1e-3)
    assert np.std(process.y_scaling.backward(process.mean(FRESH)) - simulator(FRESH)) < 3e-3


@pytest.mark.parametrize("shape", SHAPES)
def test_waves_estimate_their_term(shape):
    term, u = rich(shape, "rotated").kernel().terms[0], 3 * (X[:8] - 2)
    omega, amplitude = term.waves(200_000, np.random.default_rng(0))
    exact = term.variance * term.correlation(term.left(u) @ term.right(u[:1]))[:, 0]
    assert np.cos((u - u[0]) @ omega) @ amplitude**2 == pytest.approx(exact, abs=0.01 * term.variance)


def test_draws_have_the_posterior_mean_and_sd(process):
    draws, sd = process.sampler(600, np.random.default_rng(0))(FRESH)[:, :, 0], process.sd(FRESH)[:, 0]
    assert np.abs((draws.mean(axis=1) - process.mean(FRESH)[:, 0]) / sd).max() < 0.3
    assert np.median(draws.std(axis=1) / sd) == pytest.approx(1, abs=0.25)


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


@pytest.mark.parametrize("noise", [0, 0.2])
def test_intervals_cover_fresh_runs(noise):
    covered = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        x = rng.uniform(1, 3, (50, 3))
        process = fitted(simulator(x) + noise * rng.normal(size=(50, 1)), x)
        *_, low, high = process.y_scaling.summary(process.mean(FRESH), process.sd(FRESH))[:, 0].T
        y = simulator(FRESH)[:, 0] + noise * rng.normal(size=len(FRESH))
        covered.append(np.mean((low < y) & (y < high)))
    assert 0.9 < np.mean(covered) < 0.99
