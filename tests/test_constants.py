"""Each tuned constant against its neutral value, in a setting that shows what it is for."""

import numpy as np
import pytest
from scipy import stats

import emulator as eis
from emulator.gp import averaging, candidates, intervals, selection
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
    """The geometric mean, over random designs, of the process's RMS error on new runs."""

    def measure(rng):
        errors = []
        for x, new in ((rng.random((runs, inputs)), rng.random((500, inputs))) for _ in range(designs)):
            process = selection.fit_process(x, simulator(x, rng), np.zeros(inputs, bool), np.ones(runs, bool), seed=0)
            errors.append(np.sqrt(np.mean((process.summary(new)[:, :, 0] - simulator(new, rng)) ** 2)))
        return stats.gmean(errors)

    return measure


def test_optimism_keeps_rich_kernels_from_fitting_noise(with_and_without):
    def noisy(x, rng):
        return x[:, :1] + np.sin(3 * x[:, 1:2]) + rng.normal(0, 0.2, (len(x), 1))

    kept, without = with_and_without(chosen_error(noisy, 24, 4, designs=8), candidates, "_OPTIMISM", 0)
    assert without > 1.08 * kept


def test_held_out_error_outweighs_a_likely_kernel_that_predicts_badly(with_and_without):
    """At a steep step, a warped kernel is often the most likely, though its leave-one-out error is far larger."""

    def step(x, rng):
        return 1 / (1 + np.exp(10 - 20 * x[:, :1])) + 1e-3 * x[:, 1:]

    kept, without = with_and_without(chosen_error(step, 20, 2, designs=8), averaging, "_SHARPNESS", 0)
    assert without > 2 * kept


def test_an_average_beats_its_weightiest_member_on_noisy_runs(with_and_without):
    def noisy(x, rng):
        return np.exp(2 * x[:, :1] * x[:, 1:2]) + np.sin(4 * x[:, 2:3]) + rng.normal(0, 0.1, (len(x), 1))

    kept, without = with_and_without(chosen_error(noisy, 30, 4, designs=8), averaging, "_MOST_MEMBERS", 1)
    assert without > 1.03 * kept


def test_the_likelihood_helps_to_choose_for_an_exact_simulator(with_and_without):
    def smooth(x, rng):
        return 1 / (0.3 + x[:, :1] + x[:, 1:2] * x[:, 2:])

    kept, without = with_and_without(chosen_error(smooth, 40, 3, designs=8), averaging, "_TRUST", 0)
    assert without > 1.03 * kept


def test_intervals_hold_with_few_runs_a_hyperparameter():
    def friedman(x):
        return np.c_[10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + x[:, 3:] @ [10, 5]]

    rng, held = np.random.default_rng(SEED), []
    for x, new in ((rng.random((12, 5)), rng.random((500, 5))) for _ in range(18)):
        process = selection.fit_process(x, friedman(x), np.zeros(5, bool), np.ones(12, bool), seed=0)
        mean, sd = process.mean_and_sd(new)
        held.append(abs(process.y_scaling.forward(friedman(new)) - mean) < 1.96 * sd)
    assert np.mean(held) > 0.88


def coverages(errors, runs):
    """The exact coverage of the 95% intervals of many emulators, each calibrated on its own standardised errors."""
    return lambda rng: 2 * errors.cdf(1.96 * intervals._inflation(abs(errors.rvs((runs, 4000), rng)))) - 1


@pytest.mark.parametrize(("name", "neutral"), [("_FREEDOM", 1e9), ("_FREEDOM", 1)])
def test_students_t_covers_heavy_tails_from_few_runs(with_and_without, name, neutral):
    """The alternatives are the normal quantile, and a whole degree of freedom a run."""
    kept, without = with_and_without(coverages(stats.t(5), runs=15), intervals, name, neutral)
    assert kept.mean() == pytest.approx(0.95, abs=0.005)
    assert without.mean() < 0.942


def test_several_quantiles_are_steadier_than_one(with_and_without):
    kept, without = with_and_without(coverages(stats.norm(), runs=100), intervals, "_LEVELS", np.array([0.95]))
    assert without.std() > 1.05 * kept.std()


def test_the_margin_makes_low_coverage_rare(with_and_without):
    kept, without = with_and_without(coverages(stats.t(5), runs=200), intervals, "_MARGIN", 0)
    assert np.mean(kept < 0.92) < 0.01 < np.mean(without < 0.92)
    assert kept.mean() < 0.965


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

    kept, without = with_and_without(coverage, indices, "_missed_effect", lambda *_: 0)
    assert kept > 0.85
    assert without < 0.8
