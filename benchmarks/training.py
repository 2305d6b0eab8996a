"""Error against training time, beside scikit-learn and GPy: python benchmarks/training.py draws docs/training.png."""

import warnings
from pathlib import Path
from time import perf_counter

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from accuracy import INDICES, PEERS, rms, runs_of, solved, study_of
from functions import borehole, ishigami, robot_arm
from matplotlib.ticker import FormatStrFormatter

import emulator as eis

SIZES = (50, 100, 200, 400)


def problems():
    fresh, study = solved("thyroid-fascia"), eis.load_study("thyroid-fascia")
    yield "thyroid with fascia, 3 outputs", study, INDICES, [solved(study.name, n, 1014) for n in SIZES], fresh
    for function in (borehole, ishigami, robot_arm):
        designs = [runs_of(function, n, 1014) for n in SIZES]
        yield function.__name__.replace("_", " "), study_of(function), ["y"], designs, runs_of(function, 2000, 1015)


def trainers(study, outputs):
    """Each gives a function that predicts a table."""
    inputs = list(study.uncertain.varied)

    def plain(fit):
        def train(runs):
            models = [fit(runs[inputs], runs[output]) for output in outputs]
            return lambda fresh: np.transpose([model(fresh[inputs]) for model in models])

        return train

    ours = {"ours": lambda runs: eis.train(runs, study), "ours, quick": lambda runs: eis.train(runs, study, quick=True)}
    return ours | {name: plain(fit) for name, fit in PEERS.items()}


def measured():
    for problem, study, outputs, designs, fresh in problems():
        for name, train in trainers(study, outputs).items():
            train(designs[0])  # imports
            for runs in designs:
                seconds = []
                for _ in range(2):
                    start, model = perf_counter(), train(runs)
                    seconds.append(perf_counter() - start)
                errors = rms(np.asarray(model(fresh)) - fresh[outputs]) / fresh[outputs].std()
                yield problem, name, len(runs), min(seconds), np.exp(np.log(errors).mean())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    table = pd.DataFrame(measured(), columns=["problem", "model", "runs", "seconds", "error"])
    print(table.set_index(["problem", "runs", "model"]).unstack().to_string(float_format="{:.2g}".format))
    sns.set_theme(style="whitegrid", palette="colorblind")
    style = {"hue": "model", "style": "model", "markers": True, "dashes": False, "sort": False, "estimator": None}
    layout = {
        "col": "problem",
        "col_wrap": 2,
        "height": 3,
        "aspect": 1.3,
        "facet_kws": {"sharex": False, "sharey": False},
    }
    grid = sns.relplot(table, x="seconds", y="error", kind="line", **style, **layout)
    grid.set(xscale="log", yscale="log").set_titles("{col_name}").set_axis_labels("training time, s", "RMSE / sd")
    for ax in grid.axes:
        ax.xaxis.set_major_formatter(FormatStrFormatter("%g"))
    grid.legend.set_title("50, 100, 200\nand 400 runs")
    grid.tight_layout()
    plt.savefig(Path(__file__).parents[1] / "docs/training.png", dpi=110)
