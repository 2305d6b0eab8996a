"""Each tuned constant against its neutral value, in a setting that shows what it is for."""

import numpy as np
import pytest
from scipy import stats

import emulator as eis
from emulator.gp import selection
from emulator.sensitivity import indices
from emulator.sensitivity.problem import Problem

SEED = 0


@pytest.fixture
def with_and_without(monkeypatch):
    """Return a measurement with the constant as it is, and then at a neutral value, on the same random numbers."""

    def compare(measure, module, name, neutral):
        kept = measure(np.random.default_rng(SEED))
        with monkeypatch.context() as patch:
            patch.setattr(module, name, neutral)
            return kept, measure(np.random.default_rng(SEED))

    return compare


def chosen_error(simulator, runs, inputs, designs):
    """The geometric mean, over random designs, of the chosen kernel's RMS error on new runs."""

    def measure(rng):
        errors = []
        for x, new in ((rng.random((runs, inputs)), rng.random((500, inputs))) for _ in range(designs)):
            best = selection._choose(x, simulator(x, rng), np.zeros(inputs, bool))
            kernel = best.parameters.kernel()
            covariance = kernel.between(*(kernel.warped(best.x_scaling.forward(rows)) for rows in (new, x)))
            predicted = best.y_scaling.backward(covariance @ best.posterior[0])
            errors.append(np.sqrt(np.mean((predicted - simulator(new, rng)) ** 2)))
        return stats.gmean(errors)

    return measure


def test_optimism_keeps_rich_kernels_from_fitting_noise(with_and_without):
    def noisy(x, rng):
        return x[:, :1] + np.sin(3 * x[:, 1:2]) + rng.normal(0, 0.2, (len(x), 1))

    kept, without = with_and_without(chosen_error(noisy, 24, 4, designs=8), selection, "_OPTIMISM", 0)
    assert without > 1.08 * kept


def test_the_most_likely_kernel_is_refused_if_it_predicts_badly(with_and_without):
    """At a steep step, a warped kernel is often the most likely, though its leave-one-out error is far larger."""

    def step(x, rng):
        return 1 / (1 + np.exp(10 - 20 * x[:, :1])) + 1e-3 * x[:, 1:]

    kept, without = with_and_without(chosen_error(step, 20, 2, designs=8), selection, "_NEAR", np.inf)
    assert without > 2 * kept


def test_widening_restores_coverage_with_few_runs_a_hyperparameter(with_and_without, monkeypatch):
    fit, fits = selection.fit, {}

    def fit_once(start, t, y, steps):  # the widening comes after the fits, so both sides can share them
        key = start.shape, tuple(start.blocks), start.vector.tobytes(), t.tobytes(), y.tobytes(), steps
        if key not in fits:
            fits[key] = fit(start, t, y, steps)
        return fits[key]

    def friedman(x):
        return np.c_[10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + x[:, 3:] @ [10, 5]]

    def coverage(rng):
        held = []
        for x, new in ((rng.random((12, 5)), rng.random((500, 5))) for _ in range(18)):
            process = selection.fit_process(x, friedman(x), np.zeros(5, bool), np.ones(12, bool), seed=0)
            held.append(abs(process.y_scaling.forward(friedman(new)) - process.mean(new)) < 1.96 * process.sd(new))
        return np.mean(held)

    monkeypatch.setattr(selection, "fit", fit_once)
    kept, without = with_and_without(coverage, selection, "_WIDENING", 0)
    assert kept > 0.85
    assert without < min(0.93, kept - 0.04)


def coverages(errors, runs):
    """The exact coverage of the 95% intervals of many emulators, each calibrated on its own standardised errors."""
    return lambda rng: 2 * errors.cdf(1.96 * selection._inflation(abs(errors.rvs((runs, 4000), rng)))) - 1


def miss(coverage):
    return np.sqrt(np.mean((coverage - 0.95) ** 2))


@pytest.mark.parametrize(("name", "neutral"), [("_FREEDOM", 1e9), ("_FREEDOM", 1), ("_ENOUGH", 0)])
def test_students_t_covers_heavy_tails_from_few_runs(with_and_without, name, neutral):
    """The alternatives are the normal quantile, a whole degree of freedom a run, and counting the tail."""
    kept, without = with_and_without(coverages(stats.t(5), runs=15), selection, name, neutral)
    assert kept.mean() == pytest.approx(0.95, abs=0.005)
    assert without.mean() < 0.942


def test_several_quantiles_are_steadier_than_one(with_and_without):
    kept, without = with_and_without(coverages(stats.norm(), runs=100), selection, "_LEVELS", np.array([0.95]))
    assert miss(without) > 1.1 * miss(kept)


def test_shrinkage_steadies_a_process_whose_own_sd_is_right(with_and_without):
    kept, without = with_and_without(coverages(stats.norm(), runs=60), selection, "_SHRINKAGE", 0)
    assert miss(without) > 1.3 * miss(kept)


@pytest.mark.parametrize("true_sd", [1 / 3, 3])
def test_limits_on_shrinkage_protect_a_process_whose_own_sd_is_wrong(with_and_without, true_sd):
    measure = coverages(stats.norm(0, true_sd), runs=200)
    kept, without = with_and_without(measure, selection, "_SHRINKAGE_LIMITS", (0, np.inf))
    assert kept.mean() == pytest.approx(0.95, abs=0.04)
    assert miss(without) > 1.5 * miss(kept)


def test_intervals_of_indices_allow_for_effects_that_the_kernel_missed(with_and_without):
    def ishigami(t):
        return np.sin(t.a) + 7 * np.sin(t.b) ** 2 + 0.1 * t.c**4 * np.sin(t.a)

    a, b, ac = (1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 49 / 8, 0.01 * np.pi**8 * 8 / 225
    exact = np.array([a, b, 0, a + ac, b, ac]) / (a + b + ac)  # first-order indices, then total ones
    study = eis.Study(inputs=dict.fromkeys("abc", eis.Uniform(low=-np.pi, high=np.pi)), outputs=("y",))
    runs = [eis.hypercube(study, 20, 6 * SEED + k).assign(y=ishigami) for k in range(6)]
    problems = [Problem(eis.train(table, study), draw_count=40) for table in runs]

    def coverage(rng):
        tables = [
            indices.variance_table(problem, indices.Sampling(tolerance=0.05), pairs=False) for problem in problems
        ]
        return np.mean([((t["low"] <= exact) & (exact <= t["high"]))[exact > 0] for t in tables])

    kept, without = with_and_without(coverage, indices, "_MISSED_SHARE", 0)
    assert kept > 0.8
    assert without < 0.7
