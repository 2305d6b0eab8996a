"""Which features separate best, and how near is that to the best possible?"""

from itertools import combinations

import numpy as np

from emulator.cohorts.patients import with_descriptors
from emulator.experiments.scoring import areas, best_classifier, best_subset
from emulator.experiments.trial import Tables, Trial
from emulator.inference.ceiling import bayes_probabilities
from emulator.inference.hypotheses import Hypothesis
from emulator.report.results import BAYES
from emulator.separability import balanced_threshold, steps
from emulator.separability.transforms import scaled_logs
from emulator.spectra.cole import PARAMETERS
from emulator.spectra.descriptors import PHASE

CEILING = "ceiling for real parts"


def answer(trial: Trial) -> Tables:
    """Score the best classifier on each set of features and, with noise, the ceiling for real parts."""
    if not trial.comparison.has_spectrum:
        return {}
    model, positive = trial.comparison.first, trial.test["positive"].to_numpy()
    real = model.spectrum("real")
    assert model.instrument
    training, test = (with_descriptors(each, model.instrument, True, True) for each in (trial.training, trial.test))
    recipes = {
        "indices": trial.best["indices"],
        **{
            f"best {n} frequencies": best_classifier(trial.training, _best_frequencies(trial, n))
            for n in (2, 3)
            if n < len(real)
        },
        "Cole parameters": best_classifier(training, PARAMETERS),
        "phase features": best_classifier(training, PHASE),
        "real spectrum": best_classifier(trial.training, real),
        "real ratios": best_classifier(trial.training, real, ratios=True),
        "complex spectrum": trial.best["complex spectrum"],
        "complex ratios": best_classifier(trial.training, real + model.spectrum("imaginary"), ratios=True),
    }
    trained = {name: recipe.trained(training) for name, recipe in recipes.items()}
    scores = {name: each(test) for name, each in trained.items()}
    known = trial.training["positive"].to_numpy()  # chosen for their AUC, some are poorly calibrated at ½
    cuts = {name: balanced_threshold(each(training), known) for name, each in trained.items()}
    if trial.error and trial.error.noise_sd:
        hypotheses = [Hypothesis.of(member, trial.seed, 0.005) for member in trial.comparison.members]
        probabilities = bayes_probabilities(hypotheses, trial.test[real].to_numpy(), trial.error)
        scores[CEILING] = probabilities @ [h.study.label == trial.comparison.positive for h in hypotheses]
    hertz = dict(zip(real, model.frequency_hz, strict=True))
    chosen = {
        name: " ".join(f"{hertz[c]:.0f}" for c in r.columns) for name, r in recipes.items() if name.startswith("best")
    }
    table = areas(scores, positive).assign(
        accuracy=[np.mean((score > cuts.get(name, 0.5)) == positive) for name, score in scores.items()],
        classifier=[str(recipes[name]) if name in recipes else BAYES for name in scores],
        frequencies_hz=[chosen.get(name, "") for name in scores],
    )
    return {"features": table}


def _best_frequencies(trial: Trial, count: int) -> list[str]:
    """Search the real parts (at most 14 of them, evenly spaced) with the quickest classifier."""
    real = trial.comparison.first.spectrum("real")
    real = [real[k] for k in np.unique(np.linspace(0, len(real) - 1, 14).round().astype(int))]
    values = steps.run(scaled_logs(values := trial.training[real].to_numpy()), values)
    best = best_subset(values, trial.training["positive"].to_numpy(), list(combinations(range(len(real)), count)))
    return [real[k] for k in best]
