"""Time ROC analysis and cross-validation on synthetic tables, with scikit-learn as a peer where it has one.

Run `python benchmarks/separability.py`. It prints the best wall time of each job, on one thread, imports apart.
"""

import time
from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score, roc_curve
from threadpoolctl import threadpool_limits

from emulator.separability import auc, classify, roc


def table(rows: int, features: int, groups: int | None = None) -> pd.DataFrame:
    """Return log-normal features, a few of which are higher in the positive class, and alike within a patient."""
    rng = np.random.default_rng(0)
    patient = np.arange(rows) % (groups or rows)
    positive = patient % 2 == 1
    logs = rng.normal(size=(rows, features)) + 0.5 * rng.normal(size=(groups or rows, features))[patient]
    logs[:, :2] += 0.8 * positive[:, None]
    values = pd.DataFrame(np.exp(logs), columns=[f"f{k}" for k in range(features)])
    return pd.concat([pd.DataFrame({"patient": patient, "positive": positive}), values], axis=1)


def report(job: str, run: Callable[[], object], repeats: int = 3) -> None:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    print(f"| {job} | {min(times):.2f} |", flush=True)


def main() -> None:
    cohort, placements = table(2_000_000, 3), table(2_000_000, 3, groups=400_000)
    ions, widest, nuclei = table(250, 163), table(250, 1_000), table(41_000, 23, groups=450)
    truth, scores = cohort["positive"].to_numpy(), cohort[["f0", "f1", "f2"]].to_numpy().T
    ours = roc(cohort, label="positive").auc["auc"]
    np.testing.assert_allclose(ours, [roc_auc_score(truth, score) for score in scores], rtol=1e-10)

    print("| job | seconds |\n|---|---|")
    report("`auc`, 2,000,000 scores", lambda: auc(scores[0, truth], scores[0, ~truth]))
    report("scikit-learn's `roc_auc_score`, the same", lambda: roc_auc_score(truth, scores[0]))
    report("`roc`, 2,000,000 × 3, with intervals and comparisons", lambda: roc(cohort, label="positive"))
    report(
        "scikit-learn's `roc_auc_score` and `roc_curve`, the same, with neither",
        lambda: [(roc_auc_score(truth, score), roc_curve(truth, score)) for score in scores],
    )
    report("`roc`, 2,000,000 × 3 in 400,000 groups", lambda: roc(placements, label="positive"))
    report("ratios, 250 × 163: mlp, svm, rf", lambda: classify(ions, label="positive", ratios=True))
    report("ratios, 250 × 1,000: mlp, svm, rf", lambda: classify(widest, label="positive", ratios=True), 1)
    report("rbf and votes, 41,000 × 23 in 450 groups", lambda: classify(nuclei, label="positive", classifiers=["rbf"]))
    report("svm, knn, rf, 2,000,000 × 3 (sampled)", lambda: classify(cohort, label="positive"), 1)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
