"""Measure every accuracy figure in docs/benchmarks.md, on seeds that nothing was tuned to.

python benchmarks/accuracy.py [SECTION…]
python benchmarks/accuracy.py --table RUNS.csv INPUTS    (a table whose first INPUTS columns are its inputs)
"""

import sys
import warnings
from functools import cache
from itertools import product

import GPy
import numpy as np
import pandas as pd
from functions import BOUNDS, EXACT_INDICES
from joblib import Parallel, delayed
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

import emulator as eis
from emulator.cohorts.patients import measured
from emulator.study.files import BUILT_IN, PAPER_STUDIES, SURGERY_STUDIES

INDICES = ["Z1", "Z14", "fmid"]


def show(rows):
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.3g}".format), flush=True)


def rms(values):
    return np.sqrt(np.mean(np.abs(np.asarray(values)) ** 2, axis=0))


def complex_spectra(table):
    return table.filter(regex=r"^Z\d+$").to_numpy() + 1j * table.filter(regex=r"^X\d+$").to_numpy()


@cache
def solved(name, runs=500, seed=2001):
    return eis.simulate(name, runs, seed=seed)


def study_of(function):
    inputs = {f"x{k}": eis.Uniform(low=low, high=high) for k, (low, high) in enumerate(BOUNDS[function])}
    return eis.Study(name=function.__name__, inputs=inputs, outputs=("y",))


def runs_of(function, count, seed):
    return eis.hypercube(study_of(function), count, seed).assign(y=lambda table: function(*table.to_numpy().T))


def _standardised(fit):
    def on_raw(x, y):
        centre, spread = x.mean().to_numpy(), x.std(ddof=0).to_numpy()
        predict = fit((x.to_numpy() - centre) / spread, ((y - y.mean()) / y.std()).to_numpy())
        return lambda fresh: predict((fresh.to_numpy() - centre) / spread) * y.std() + y.mean()

    return on_raw


def _gpy(x, y):
    model = GPy.models.GPRegression(x, y[:, None], GPy.kern.RBF(x.shape[1], ARD=True))
    model.optimize()
    return lambda fresh: model.predict(fresh)[0][:, 0]


def _sklearn(x, y):
    kernel = kernels.ConstantKernel() * kernels.RBF(np.ones(x.shape[1])) + kernels.WhiteKernel(1e-3, (1e-10, 1))
    return GaussianProcessRegressor(kernel).fit(x, y).predict


PEERS = {"GPy": _standardised(_gpy), "scikit-learn": _standardised(_sklearn)}  # plain ARD-RBF models


def plain(x, y, fresh):
    return np.array([fit(x, y)(fresh) for fit in PEERS.values()])


def solver():
    """The default resolution against the next, in %, at up to 128 corners of each study and at 20 points inside."""
    rows = []
    for name in BUILT_IN:
        study = eis.load_study(name)
        corners = study.uncertain.at(np.array(list(product([0.0, 1.0], repeat=len(study.uncertain.varied)))))
        inputs = pd.concat(
            [corners.sample(min(len(corners), 128), random_state=1002), eis.hypercube(study, 20, 1002)],
            ignore_index=True,
        )
        coarse, fine = (eis.simulate(study, inputs=inputs, resolution=resolution) for resolution in (1, 2))
        z, best = complex_spectra(coarse), complex_spectra(fine)
        errors = {"complex": z / best, "real": z.real / best.real, "fmid": (coarse.fmid / fine.fmid).to_numpy()}
        rows.append({"study": name} | {key: 100 * np.abs(ratio - 1).max() for key, ratio in errors.items()})
    show(rows)


def shipped():
    """The built-in emulators on 500 fresh runs: RMS relative error in %, and coverage."""
    rows = []
    for name in BUILT_IN:
        model, fresh = eis.load_emulator(name), solved(name)
        scores = eis.validate(model, fresh).scores.set_index("output")
        z, exact = complex_spectra(model(fresh)[list(model.study.declared)]), complex_spectra(fresh)
        scales = scores.loc[[output.name for output in model.declared if output.scale != "tissue"]]
        falling, spectrum = fresh["Z14"] < 0.9 * fresh["Z1"], scores.filter(regex=r"^[ZX]\d+$", axis=0)["coverage"]
        rows.append(
            {"study": name, **(100 * scores["relative_rmse"][INDICES])}
            | {"real": 100 * rms(z.real / exact.real - 1).max(), "complex": 100 * rms(z / exact - 1).max()}
            | {"scales": 100 * scales["relative_rmse"].max(), **scores["coverage"][INDICES].add_prefix("cover ")}
            | {"scales from": scales["coverage"].min(), "to": scales["coverage"].max()}
            | {"fmid where falling": 100 * rms((model(fresh)["fmid"] / fresh["fmid"] - 1)[falling])}
            | {"spectrum from": spectrum.min(), "up to": spectrum.max()}
        )
    show(rows)


def hundred_runs():
    """From the same 100 runs, how many times lower our relative error is than a plain GPy model's."""
    rows = []
    for name, seed in product(PAPER_STUDIES, (1003, 1004, 1005)):
        runs, fresh = solved(name, 100, seed), solved(name)
        model = eis.train(runs, name)
        for row in eis.validate(model, fresh).scores.itertuples():
            theirs = plain(runs[list(model.inputs)], runs[row.output], fresh[list(model.inputs)])[0]
            gain = rms(theirs / fresh[row.output] - 1) / row.relative_rmse
            rows.append(
                {"study": name, "seed": seed, "output": row.output, "log": np.log(gain), "coverage": row.coverage}
            )
    table = pd.DataFrame(rows)
    show(np.exp(table.pivot_table("log", "study", "output")).reset_index())
    print(
        "geometric mean", np.exp(table["log"].mean()), "by seed", np.exp(table.groupby("seed")["log"].mean()).tolist()
    )
    print("coverage", table["coverage"].describe().round(2).to_dict())


def adaptive():
    """How many times lower the error of the shipped design is than that of a hypercube of 400 runs."""
    rows = []
    for name in PAPER_STUDIES:
        models = eis.train(solved(name, 400, 1006), name), eis.load_emulator(name).select(*INDICES)
        cube, ours = (eis.validate(model, solved(name)).scores for model in models)
        gains = dict(zip(INDICES, cube["relative_rmse"] / ours["relative_rmse"], strict=True))
        rows.append({"study": name, **gains, "the hypercube's least coverage": cube["coverage"].min()})
    show(rows)


def against_peers(name, splits, output):
    misses, covered = [], []
    for runs, fresh in splits:
        inputs = [column for column in runs if column != output]
        ours = eis.train(runs, inputs=inputs, outputs=[output]).predict(fresh, extrapolate=True)
        misses.append(
            np.c_[ours[output], plain(runs[inputs], runs[output], fresh[inputs]).T] - fresh[[output]].to_numpy()
        )
        covered += list(fresh[output].between(ours[f"{output}_low"], ours[f"{output}_high"]))
    ours, *theirs = rms(np.vstack(misses))
    return {"simulator": name, "times lower than the better peer": min(theirs) / ours, "coverage": np.mean(covered)}


def functions():
    """Test functions, from three designs of 100 runs (30 for Branin's), against the better of two plain models."""
    rows = []
    for function, bounds in BOUNDS.items():
        splits = [
            (runs_of(function, 100 if len(bounds) > 2 else 30, seed), runs_of(function, 2500, 1007))
            for seed in range(1008, 1011)
        ]
        rows.append(against_peers(function.__name__, splits, "y"))
    show(rows)


def table(path, inputs):
    """A table of runs, by five-fold cross-validation."""
    runs, rows = eis.read_table(path), []
    for output in runs.columns[inputs:]:
        part = runs[[*runs.columns[:inputs], output]]
        folds = KFold(5, shuffle=True, random_state=1011).split(part)
        rows.append(against_peers(output, [(part.iloc[a], part.iloc[b]) for a, b in folds], output))
    show(rows)


def _held(function, count, seed):
    warnings.simplefilter("ignore")
    model, exact = eis.train(runs_of(function, count, seed), study_of(function)), EXACT_INDICES[function]
    found = eis.sensitivity_analysis(model, seed=seed).indices.query("method.str.startswith('sobol')")
    return np.c_[(found["low"] <= exact) & (exact <= found["high"]), found["high"] - found["low"]][exact > 0.05]


def sobol_intervals():
    """The share of exact indices above 0.05 that the 95% intervals hold, over 30 designs, and their width."""
    rows = []
    for function, count in product(EXACT_INDICES, (25, 40, 60, 100)):
        held, width = np.vstack(Parallel(-1)(delayed(_held)(function, count, seed) for seed in range(2000, 2030))).T
        rows.append({"function": function.__name__, "runs": count, "held": held.mean(), "width": np.median(width)})
    show(rows)


def sobol_on_solver():
    """The parathyroid study's indices on the finite elements themselves, against the emulator's."""
    study = eis.load_study("parathyroid")
    direct = eis.sensitivity_analysis(
        lambda t: eis.simulate(study, inputs=t)[INDICES], study, most_samples=5120, seed=1012
    )
    ours = eis.sensitivity_analysis("parathyroid", outputs=INDICES).indices
    gap = (ours["value"] - direct.indices["value"]).abs()
    allowed = np.hypot(direct.indices["sampling_error"], ours["sampling_error"])
    print(
        f"{direct.samples} solves; {(gap <= allowed).sum()} of {len(gap)} within the joint 95% interval; largest gaps:"
    )
    print(gap.groupby(ours["method"]).max().round(4).to_dict())


def cohorts():
    """AUCs of 500 solved patients a tissue, against those of 250,000 emulated ones."""
    for pair in (PAPER_STUDIES[:2], PAPER_STUDIES[2:]):
        direct = pd.concat([solved(name).assign(tissue=eis.load_study(name).label) for name in pair], ignore_index=True)
        found = eis.roc(direct, label="tissue", features=INDICES).auc[["feature", "auc", "low", "high"]]
        show(found.assign(emulated=eis.roc(eis.cohort(pair, 250_000), label="tissue").auc["auc"]))


def inference():
    """Calibration on 800 solved spectra with measurement error: of surgery, complex and real, and then the paper's."""
    rng, error = np.random.default_rng(1013), eis.MeasurementError()
    for studies, parts in ((SURGERY_STUDIES, "ZX"), (SURGERY_STUDIES, "Z"), (PAPER_STUDIES, "ZX")):
        runs = [(eis.load_study(name), solved(name, 200, 3001)) for name in studies]
        noisy = [measured(each, study.instrument, error, rng).assign(tissue=study.label) for study, each in runs]
        truth = pd.concat(noisy, ignore_index=True)
        found = eis.infer(truth.filter(regex=rf"^[{parts}]\d+$"), studies).table
        print(f"\n{studies[0]}… from {parts}: {found['fits_model'].mean():.2%} fit")
        known = {name: (truth[name] + found[name]).notna() for name in truth if f"{name}_low" in found}
        inside = {
            name: truth[name].between(found[f"{name}_low"], found[f"{name}_high"])[rows] for name, rows in known.items()
        }
        print({name: round(float(each.mean()), 3) for name, each in inside.items()})
        tissues = truth["tissue"].unique()
        stated = pd.concat([found[f"p_{each}"] for each in tissues], ignore_index=True)
        observed = pd.concat([truth["tissue"] == each for each in tissues], ignore_index=True)
        bins = pd.cut(stated, [-1, 0.05, 0.35, 0.65, 0.95, 1])
        show(
            {"p": stated.groupby(bins).mean(), "observed": observed.groupby(bins).mean(), "count": bins.value_counts()}
        )
        print(
            "accuracy",
            (
                found[[f"p_{each}" for each in tissues]].fillna(0).to_numpy().argmax(axis=1)
                == pd.factorize(truth["tissue"])[0]
            ).mean(),
        )


SECTIONS = (solver, shipped, hundred_runs, adaptive, functions, sobol_intervals, sobol_on_solver, cohorts, inference)

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        if sys.argv[1:2] == ["--table"]:
            table(sys.argv[2], int(sys.argv[3]))
        for section in SECTIONS:
            if section.__name__ in sys.argv[1:] or len(sys.argv) == 1:
                print(f"\n{section.__name__}: {section.__doc__}", flush=True)
                section()
