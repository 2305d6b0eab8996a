"""Each classifier on a wide table and on a long one, and how many new rows get a call.

python benchmarks/classifiers.py

The peer is scikit-learn's `cross_val_predict` of the same kind of model on scaled logarithms, in the same folds and on
both cores. It gives probabilities only: no votes, intervals or checks of the table.
"""

import tempfile
import warnings
from pathlib import Path
from time import perf_counter

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from speed import make

import emulator as eis
from emulator.separability import CLASSIFIERS, apply, save_classifiers

PEERS = {
    "svm": CalibratedClassifierCV(SVC(C=10), cv=3, ensemble=False),
    "knn": KNeighborsClassifier(),
    "rf": RandomForestClassifier(),
    "mlp": MLPClassifier((32,), solver="lbfgs", alpha=1),
    "logistic": LogisticRegression(max_iter=1000),
    "tree": DecisionTreeClassifier(max_depth=4, min_samples_leaf=0.03),
    "qda": QuadraticDiscriminantAnalysis(solver="eigen", shrinkage="auto"),
}


def timed(function, *arguments, **options):
    start = perf_counter()
    return function(*arguments, **options), perf_counter() - start


def speed(name, file):
    table = make(name)
    print(f"\n{name}\n| | classify, s | AUC | peer, s | AUC | save, s | apply, s |")
    for classifier in CLASSIFIERS[:-2]:
        result, seconds = timed(eis.classify, table, label="ill", classifiers=classifier)
        peer = " | "
        if classifier in PEERS and (len(table) < 10_000 or classifier != "svm"):  # that takes a quarter of an hour
            model, folds = make_pipeline(StandardScaler(), PEERS[classifier]), result.predictions["fold"]
            options = {"cv": PredefinedSplit(folds), "method": "predict_proba", "n_jobs": -1}
            found, theirs = timed(cross_val_predict, model, np.log(table.filter(like="f")), table["ill"], **options)
            peer = f"{theirs:.2g} | {roc_auc_score(table['ill'], found[:, 1]):.3f}"
        saving, applying = timed(save_classifiers, result, file)[1], timed(apply, file, table)[1]
        print(
            f"| {classifier} | {seconds:.2g} | {result.scores['auc'][0]:.3f} | {peer} | {saving:.2g} | {applying:.2g} |"
        )


def calls():
    studies = ["thyroid-surgery", "parathyroid-surgery"]
    new = eis.cohort(studies, 1000, seed=3001)
    for patients in (20, 50, 500):
        cohorts = (eis.cohort(studies, patients, seed=seed) for seed in range(20))
        trained = (eis.classify(each, label="tissue", classifiers="logistic") for each in cohorts)
        shares = [(apply(each, new).predictions["note"] == "").mean() for each in trained]
        print(f"{patients} patients a tissue: {np.mean(shares):.1%} are called, and at least {min(shares):.1%}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    cross_val_predict(LogisticRegression(), np.eye(20), np.arange(20) % 2, n_jobs=-1)  # start the peer's workers
    with tempfile.TemporaryDirectory() as folder:
        for name in ("ions250x163", "nuclei41000x23"):
            speed(name, Path(folder) / "kept.json")
    calls()
