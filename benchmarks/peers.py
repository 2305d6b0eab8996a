"""Prediction, Sobol indices and ROC against GPy, SALib and scikit-learn, side by side: python benchmarks/peers.py."""

import tracemalloc
import warnings
from dataclasses import replace
from time import perf_counter

import GPy
import numpy as np
import pandas as pd
from SALib.analyze import sobol as analysis
from SALib.sample import sobol as sampling
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.metrics import roc_auc_score, roc_curve

import emulator as eis
from emulator.gp.kernel import Kernel, Term
from emulator.sensitivity.indices import Sampling, variance_table
from emulator.sensitivity.problem import Problem


def best(job, repeats=2):
    seconds = []
    for _ in range(repeats):
        start = perf_counter()
        result = job()
        seconds.append(perf_counter() - start)
    return min(seconds), result


def report(job, ours, **peers):
    theirs = ", ".join(f"{name} {seconds:.3g} s ({seconds / ours:.1f}×)" for name, seconds in peers.items())
    print(f"{job}: ours {ours:.3g} s, {theirs}", flush=True)


def in_chunks(predict, x):
    return np.concatenate([predict(x[start : start + 2000]) for start in range(0, len(x), 2000)])


def equal_models(process):
    """Return a process with a plain ARD-RBF kernel, and the same model in GPy and in scikit-learn."""
    t, y = process.lead.x_scaling.forward(process.x), process.y_scaling.forward(process.y)
    lengths, noise = np.linspace(2, 4, t.shape[1]), 1e-6
    kernel = Kernel(np.zeros(t.shape[1]), 0.0, (Term("rbf", 1.0, np.diag(1 / lengths)),), noise)
    member = replace(process.lead, kernel=kernel, weights=np.linalg.solve(kernel.within(t), y))
    ours = replace(process, members=(member,), shares=np.ones(1))
    gpy = GPy.models.GPRegression(t, y, GPy.kern.RBF(t.shape[1], 1.0, lengths, ARD=True), noise_var=noise - 1e-8)
    return ours, gpy, GaussianProcessRegressor(kernels.RBF(lengths), alpha=noise, optimizer=None).fit(t, y)


def main():
    shipped = eis.load_emulator("thyroid-fascia").select("Z1", "Z14", "fmid")
    ours, gpys, sklearns = zip(*map(equal_models, shipped.processes.values()), strict=True)
    model, study = replace(shipped, processes=dict(zip(shipped.processes, ours, strict=True))), shipped.study

    one, table = model.select("Z1"), study.uncertain.at(np.random.default_rng(0).random((1_000_000, 6)))
    t = ours[0].lead.x_scaling.forward(table.to_numpy())
    seconds, predicted = best(lambda: one(table))
    with_gpy, means = best(lambda: in_chunks(lambda x: gpys[0].predict(x)[0], t), 1)
    means_only = best(
        lambda: in_chunks(lambda x: gpys[0].kern.K(x, gpys[0].X) @ gpys[0].posterior.woodbury_vector, t), 1
    )[0]
    peers = {
        "GPy": with_gpy,
        "GPy's kernel alone": means_only,
        "scikit-learn": best(lambda: in_chunks(sklearns[0].predict, t))[0],
    }
    report("A million means from 400 runs", seconds, **peers)
    tracemalloc.start()
    one(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    gap = np.abs(ours[0].y_scaling.forward(predicted.to_numpy()) - means).max()
    print(f"  they differ from GPy's by {gap:.0e} sd, and take {peak / 1e6 - 8:.0f} MB beyond the result")
    seconds = best(lambda: shipped.predict(table), 1)[0]
    theirs = best(lambda: [in_chunks(lambda x, gp=gp: gp.predict(x, return_std=True)[1], t) for gp in sklearns], 1)[0]
    report(
        "A million predictions of three outputs with sd, by the shipped kernels", seconds, **{"scikit-learn": theirs}
    )
    point = table.head(1)
    for name, call in {"means": shipped, "with intervals": shipped.predict}.items():
        print(f"  one point of three outputs, {name}: {1e3 * best(lambda call=call: call(point), 200)[0]:.2f} ms")

    def with_salib(base):
        problem = {"num_vars": 6, "names": list(model.inputs), "bounds": [[0, 1]] * 6}
        x = study.uncertain.at(sampling.sample(problem, base, seed=1)).to_numpy()
        for process, gpy in zip(ours, gpys, strict=True):
            y = in_chunks(lambda rows, gpy=gpy: gpy.predict(rows)[0], process.lead.x_scaling.forward(x))
            analysis.analyze(problem, process.y_scaling.backward(y)[:, 0])

    for base in (4096, 32768):
        fixed = Sampling(tolerance=1e-12, most_samples=14 * base)
        seconds = best(lambda fixed=fixed: variance_table(Problem(model), fixed))[0]
        report(
            f"Sobol indices of three outputs, {14 * base:,} samples",
            seconds,
            **{"GPy and SALib": best(lambda base=base: with_salib(base), 1)[0]},
        )

    patients = eis.cohort(["thyroid-fascia", "parathyroid-fascia"], 1_000_000)
    truth, scores = (patients["tissue"] == "parathyroid").to_numpy(), patients[["Z1", "Z14", "fmid"]]
    seconds, found = best(lambda: eis.roc(pd.concat([patients["tissue"], scores], axis=1), label="tissue"))
    theirs, areas = best(lambda: [(roc_auc_score(truth, s), roc_curve(truth, s))[0] for _, s in scores.items()])
    np.testing.assert_allclose(found.auc["auc"], areas, rtol=1e-10)
    report("ROC of 2,000,000 × 3 (ours with intervals and comparisons)", seconds, **{"scikit-learn": theirs})


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
