"""What the paper could not ask. Each question is put to one comparison, with or without measurement error."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from emulator.comparisons import Comparison
from emulator.experiments.paper import Tables
from emulator.experiments.scoring import Recipe, areas, best_classifier, best_of
from emulator.inference.ceiling import bayes_probabilities
from emulator.inference.likelihood import Hypothesis
from emulator.measurement import MeasurementError
from emulator.separability import balanced_threshold, group_scores

TRAINING, TEST = 1000, 2000  # patients of each study
GOAL = 0.9
CEILING = "ceiling for real parts"


@dataclass(frozen=True, eq=False)
class Questions:
    comparison: Comparison
    error: MeasurementError | None
    seed: int

    @cached_property
    def _training(self) -> pd.DataFrame:
        return self.comparison.patients(TRAINING, self.error, self.seed + 100)

    @cached_property
    def _test(self) -> pd.DataFrame:
        return self.comparison.patients(TEST, self.error, self.seed + 101)

    @cached_property
    def _best(self) -> dict[str, Recipe]:
        """The best classifier for each of the feature sets that the curves follow."""
        sets = {"indices": self.comparison.indices}
        if self.comparison.has_spectrum:
            sets["complex spectrum"] = self.comparison.study.spectrum("Z") + self.comparison.study.spectrum("X")
        return {name: best_classifier(self._training, columns) for name, columns in sets.items()}

    def answers(self, by_fascia: Mapping[float, Comparison], by_offset: Mapping[float, Comparison]) -> Tables:
        tables = {"learning": self.learning_curves()}
        if self.comparison.has_spectrum:
            tables["features"] = self.features()
        if self.error:
            tables["placements"] = self.placements()
        if by_fascia:  # a surgeon does not know the thickness, so one classifier must serve for all, and for none
            bare = by_fascia[min(by_fascia)].patients(TRAINING // 5, self.error, self.seed + 103)
            tables["fascia"] = self.curve("d_fascia_mm", by_fascia, pd.concat([self._training, bare]))
            tables["fascia_limits"] = most_fascia(tables["fascia"])
        if by_offset:
            tables["offset"] = self.curve("probe_offset_mm", by_offset, self._training)
        return tables

    def features(self) -> pd.DataFrame:
        """Score the best classifier on each set of features and, with noise, the ceiling for real parts."""
        study, positive = self.comparison.study, self._test["positive"].to_numpy()
        real = study.spectrum("Z")
        recipes = {
            "indices": self._best["indices"],
            **{
                f"best {n} frequencies": best_classifier(self._training, self._frequencies(n))
                for n in (2, 3)
                if n < len(real)
            },
            "real spectrum": best_classifier(self._training, real),
            "real ratios": best_classifier(self._training, real, ratios=True),
            "complex spectrum": self._best["complex spectrum"],
            "complex ratios": best_classifier(self._training, real + study.spectrum("X"), ratios=True),
        }
        trained = {name: recipe.trained(self._training) for name, recipe in recipes.items()}
        scores = {name: each(self._test) for name, each in trained.items()}
        known = self._training["positive"].to_numpy()  # chosen for their AUC, some are poorly calibrated at ½
        cuts = {name: balanced_threshold(each(self._training), known) for name, each in trained.items()}
        if self.error and self.error.noise_sd:
            hypotheses = [Hypothesis.of(*member, self.seed) for member in self.comparison.members]
            probabilities = bayes_probabilities(hypotheses, self._test[real].to_numpy(), self.error)
            scores[CEILING] = probabilities @ [h.study.label == self.comparison.positive for h in hypotheses]
        hertz = dict(zip(real, study.frequencies_hz, strict=True))
        chosen = {
            name: " ".join(f"{hertz[c]:.0f}" for c in r.columns)
            for name, r in recipes.items()
            if name.startswith("best")
        }
        return areas(scores, positive).assign(
            accuracy=[np.mean((score > cuts.get(name, 0.5)) == positive) for name, score in scores.items()],
            classifier=[str(recipes[name]) if name in recipes else "Bayes' rule" for name in scores],
            frequencies_hz=[chosen.get(name, "") for name in scores],
        )

    def _frequencies(self, count: int) -> list[str]:
        """Search the real parts (at most 14 of them, evenly spaced) with the quickest classifier."""
        real = self.comparison.study.spectrum("Z")
        real = [real[k] for k in np.unique(np.linspace(0, len(real) - 1, 14).round().astype(int))]
        return list(best_of([Recipe("qda", each) for each in combinations(real, count)], self._training).columns)

    def learning_curves(self) -> pd.DataFrame:
        """Return the median and central 80% of the AUCs from 20 clinical studies of each size."""
        pool, test = self.comparison.patients(5000, self.error, self.seed + 102), self._test.iloc[::2]
        rng, rows = np.random.default_rng(self.seed), []
        for name, best in self._best.items():
            recipe = Recipe("svm", best.columns)
            for size in (10, 20, 35, 50, 100, 200, 500, 1000):
                studies = (
                    pool.groupby("positive").sample(size, random_state=rng) for _ in range(20 if size < 500 else 6)
                )
                spread = np.quantile([recipe.trained(each).auc(test) for each in studies], [0.5, 0.1, 0.9])
                rows.append((f"svm on {name}", size, *spread))
        return pd.DataFrame(rows, columns=["feature", "patients_a_tissue", "auc", "low", "high"])

    def placements(self) -> pd.DataFrame:
        """Score glands by a vote over repeated placements, each of them classified alone."""
        repeated, parts = self.comparison.patients(TEST, self.error, self.seed + 101, placements=10), []
        for recipe in (Recipe("rbf", self.comparison.indices), self._best["indices"]):
            scored = repeated.assign(score=recipe.trained(self._training)(repeated))
            for count in (1, 2, 3, 5, 10):
                rows = scored[scored["placement"] <= count]
                positive = rows.groupby("patient")["positive"].first().to_numpy()
                for rule, half in {"percentage": 50, "mean": 0.5}.items():
                    votes = group_scores(rows["score"].to_numpy(), rows["patient"].to_numpy(), rule)
                    table = areas({f"{recipe.classifier}, {rule}": votes}, positive)
                    parts.append(table.assign(accuracy=np.mean((votes > half) == positive), placements=count))
        return pd.concat(parts, ignore_index=True)

    def curve(self, name: str, points: Mapping[float, Comparison], training: pd.DataFrame) -> pd.DataFrame:
        """Score each index, and the best classifiers after one training, at each point."""
        parts, trained = [], [recipe.trained(training) for recipe in self._best.values()]
        for value, comparison in points.items():
            test = comparison.patients(TEST, self.error, self.seed + 101)
            scores = {index: test[index].to_numpy() for index in self.comparison.indices}
            scores |= {
                f"classifier on {features}": each(test) for features, each in zip(self._best, trained, strict=True)
            }
            used = [""] * len(self.comparison.indices) + [str(recipe) for recipe in self._best.values()]
            parts.append(areas(scores, test["positive"]).assign(classifier=used, **{name: value}))
        return pd.concat(parts, ignore_index=True)


def most_fascia(curve: pd.DataFrame) -> pd.DataFrame:
    """Return the thickness at which each AUC first falls below the goal, in the direction that it has at the start."""
    rows = []
    for feature, points in curve.groupby("feature", sort=False):
        thickness, area = points["d_fascia_mm"].to_numpy(), points["auc"].to_numpy()
        area = area if area[0] >= 0.5 else 1 - area
        if (area >= GOAL).all():
            rows.append((feature, thickness[-1], "holds throughout"))
        elif k := int(np.argmax(area < GOAL)):
            rows.append((feature, np.interp(GOAL, area[[k, k - 1]], thickness[[k, k - 1]]), ""))
        else:
            rows.append((feature, np.nan, "not reached even with none"))
    return pd.DataFrame(rows, columns=["feature", "most_fascia_mm", "note"])
