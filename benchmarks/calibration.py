"""The sampler of `calibrate`: its effective draws a second beside emcee's and nautilus's, and whether it is honest.

    python benchmarks/calibration.py [speed] [honesty] [ranks] [--table RUNS INPUTS]

`--table` holds out each of 12 runs of a table, whose first INPUTS columns are its inputs, as the observation.
"""

import sys
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import chisquare

import emulator as eis
from emulator.core.threads import in_processes

TEN = {f"x{k}": eis.Uniform(low=-1, high=1) for k in range(10)}


def curved(table):
    x = table.to_numpy().T
    columns = {
        "a": x[0] + x[1] ** 2 + 0.5 * x[2] * x[3],
        "b": np.sin(2 * x[2]) + x[4] * x[5],
        "c": x[6] ** 2 + x[7] ** 2 + 0.3 * x[0],
        "d": np.exp(0.7 * x[8]) * x[1] + x[4],
    }
    return pd.DataFrame(columns)


def curved_emulator(quick=False):
    study = eis.Study(name="curved", inputs=TEN, outputs=tuple("abcd"))
    inputs = eis.hypercube(study, 300)
    return eis.train(pd.concat([inputs, curved(inputs)], axis=1), study, quick=quick)


def problems():
    """Yield a name, a model and observations, each with 2 to 5% of error."""
    rng = np.random.default_rng(11)
    truth = curved(pd.DataFrame(rng.uniform(-1, 1, (1, 10)))).iloc[0]
    yield "curved, 10 inputs", curved_emulator(), {name: (value, 0.05) for name, value in truth.items()}
    for name in ("thyroid-fascia", "parathyroid-surgery"):
        model = eis.load_emulator(name)
        truth = model(model.study.uncertain.sample(1, rng)).iloc[0][["Z1", "Z10", "Z12", "Z14", "X12"]]
        yield f"{name}, {len(model.inputs)} inputs", model, {k: (v, 0.02 * abs(v)) for k, v in truth.items()}


def by_emcee(match, walkers, moves, seconds):
    """The same density in the same coordinates, vectorised. It starts from our posterior, so it pays for no burn-in."""
    import emcee

    def log_density(points):
        logs = match.prior.log_density(points)
        if (inside := np.isfinite(logs)).any():
            logs[inside] -= match._misfit(match.prior.inputs(points[inside]), False)[1]
        return logs

    start = match.prior.coordinates(np.unique(match.posterior.inputs, axis=0))
    start = np.random.default_rng(0).permutation(start)[:walkers]
    sampler, began = emcee.EnsembleSampler(*start.shape, log_density, moves=moves, vectorize=True), time.perf_counter()
    for _ in sampler.sample(start, iterations=40_000):
        if time.perf_counter() - began > seconds:
            break
    elapsed = time.perf_counter() - began
    chain = sampler.get_chain()  # each walker is worth the variance of a state over that of a walker's mean
    return walkers * ((chain.var(axis=(0, 1)) / chain.mean(axis=0).var(axis=0)).min() - 1) / elapsed  # less its start


def by_nautilus(match):
    import nautilus

    varied = list(match.forward.uncertain.varied.values())

    def inputs(cube):
        return np.transpose([each.quantile(p) for each, p in zip(varied, cube.T, strict=True)])

    began = time.perf_counter()
    sampler = nautilus.Sampler(inputs, lambda x: -match._misfit(x, False)[1], len(varied), vectorized=True, seed=0)
    sampler.run(n_eff=3000, discard_exploration=True, timeout=60)
    return sampler.n_eff / (time.perf_counter() - began)


def speed():
    from emcee.moves import DEMove, StretchMove

    for name, model, observed in problems():
        began = time.perf_counter()
        found = eis.calibrate(observed, model)
        elapsed, match = time.perf_counter() - began, found._match
        rates = {
            f"{move.__name__} {walkers}": round(by_emcee(match, walkers, move(), 15), 1)
            for move, walkers in ((StretchMove, 512), (DEMove, 128), (DEMove, 512))
        }
        print(f"{name}: ours {found.effective_size / elapsed:.0f} a second, in {elapsed:.1f} s; emcee {rates}")
        if "fascia" in name:  # with more inputs, it is still exploring after a minute
            print(f"    nautilus {by_nautilus(match):.0f}")


def honesty(seeds=40):
    """Set the reported effective size beside the one that the scatter of the means over some seeds implies."""
    for name, model, observed in list(problems())[:2]:
        model, study = (curved, TEN) if name.startswith("curved") else (model, None)  # quicker than its emulator
        found = [eis.calibrate(observed, model, study=study, seed=seed) for seed in range(seeds)]
        implied = found[0].posterior.var() / pd.DataFrame([each.posterior.mean() for each in found]).var()
        reported = np.median([each.effective_size for each in found])
        print(f"{name}: reported {reported:.0f}; implied, by input: {implied.round().astype(int).tolist()}")


def rank(model, seed):
    truth = pd.DataFrame((rng := np.random.default_rng([5, seed])).uniform(-1, 1, (1, 10)), columns=list(TEN))
    values = curved(truth).iloc[0] + rng.normal(0, 0.05, 4)  # from the simulator, so the emulator's error counts
    result = eis.calibrate({name: (value, 0.05) for name, value in values.items()}, model, seed=seed)
    return [(result.posterior < truth.iloc[0]).mean()] * result.fits


def ranks(repeats=100):
    """Simulation-based calibration: a truth from the prior has a uniform rank among its posterior's draws."""
    model = curved_emulator(quick=True)
    found = in_processes([partial(rank, model, seed) for seed in range(repeats)])
    places = pd.DataFrame([row for rows in found for row in rows])
    p_values = places.apply(lambda column: chisquare(np.histogram(column, 10, (0, 1))[0]).pvalue)
    held = ((places > 0.05) & (places < 0.95)).to_numpy().mean()
    print(
        f"{len(places)} of {repeats} fit; 90% intervals hold {held:.1%}; uniformity by input: "
        f"{p_values.round(2).tolist()}"
    )


def held_out(path, count):
    runs, rng = eis.read_table(path), np.random.default_rng(0)
    inputs, outputs = list(runs.columns[:count]), list(runs.columns[count:])
    test = runs.sample(12, random_state=0)
    model, held = eis.train(runs.drop(test.index), inputs=inputs, outputs=outputs), []
    for _, run in test.iterrows():
        sds = 0.02 * run[outputs].abs()
        found = eis.calibrate({name: (run[name] + rng.normal(0, sds[name]), sds[name]) for name in outputs}, model)
        summary = found.summary.set_index("input")
        held += list(run[summary.index].between(summary["low"], summary["high"]))
        print(found.fits, found.at_fault, found.undetermined)
    print(f"90% intervals hold {sum(held)} of {len(held)} true inputs")


if __name__ == "__main__":
    warnings.simplefilter("ignore", eis.Caution)
    if "--table" in sys.argv:
        held_out(sys.argv[-2], int(sys.argv[-1]))
    else:
        for part in (speed, honesty, ranks):
            if part.__name__ in (sys.argv[1:] or [part.__name__]):
                part()
