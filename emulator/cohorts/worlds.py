"""Worlds: the ways that nature might be, given what nobody has measured.

An input with `shared` = s has z = √s z_world + √(1 − s) z_patient. A world is one draw of every z_world, and studies
that give a name the same distribution share its z_world. Over all worlds, each study's inputs keep their distributions
and their correlations.
"""

from collections import Counter
from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtr

from emulator.core import limits
from emulator.core.arrays import FloatArray, IntArray
from emulator.core.errors import InputError, listed, suggest
from emulator.study.distributions import Distribution
from emulator.study.inputs import normal_scores
from emulator.study.study import Study
from emulator.tables.columns import numeric, respell

_Key = tuple[str, Distribution]
_LABELS = ("world", "implausibility", "comparison", "note")  # which our own tables of worlds have beside the unknowns


class Worlds:
    """`count` worlds of some studies, in a Latin hypercube. `z` has a world a row, and an unknown a column."""

    def __init__(self, studies: Sequence[Study], count: int, seed: int = 0) -> None:
        if count < 1:
            raise InputError(f"There must be at least one world, not {count}.")
        limits.require_at_most(count, limits.WORLDS, "worlds")
        self._studies, self.count = studies, count
        self._unknowns: dict[_Key, list[str]] = {}  # with the labels of the studies that share each
        for study in studies:
            for key in filter(None, _keys(study)):
                self._unknowns.setdefault(key, []).append(study.label)
        # Each has a stream of its own, so that adding a study leaves the others' worlds as they were.
        rngs = (np.random.default_rng([seed, *f"{name} {each}".encode()]) for name, each in self._unknowns)
        slices = np.reshape([rng.permutation(count) for rng in rngs], (-1, count)).T
        self.independent = normal_scores((slices + 0.5) / count)
        self.z = self.independent @ _root(self.correlation, "the unknowns").T
        self._given: FloatArray | None = None
        self._patient_roots = [_root(self.patient_covariance(k), f"'{s.name}'") for k, s in enumerate(studies)]

    def require_unknowns(self) -> Self:
        if not self._unknowns:
            raise InputError(
                "No input has `shared` above 0, so there is only one world. Say how much of a distribution is unknown, "
                "as in { distribution = 'uniform', low = 1, high = 2, shared = 0.5 }, or use the surgery studies."
            )
        return self

    def from_independent(self, scores: FloatArray) -> Self:
        """Return other worlds, from independent standard normal scores."""
        other = copy(self)
        other.count, other.independent = len(scores), scores
        other.z = scores @ _root(self.correlation, "the unknowns").T
        return other

    def among(self, table: pd.DataFrame, seed: int) -> Self:
        """Return as many worlds from the rows of a `table`, such as a posterior, or all its rows if those are fewer.

        An unknown that it lacks is drawn, given the others.
        """
        table = respell(table, [*self.names, "world"])
        if strangers := [str(name) for name in table if name not in (*self.names, *_LABELS)]:
            raise InputError(f"'{strangers[0]}' is not an unknown of these models. {suggest(strangers[0], self.names)}")
        if not (known := np.isin(self.names, list(table.columns))).any():
            raise InputError(f"no column is an unknown of these models, which have: {listed(self.names, 30)}.")
        rng = np.random.default_rng(seed)
        z = self.from_independent(rng.standard_normal((len(table), len(known)))).z
        given = np.transpose([_scores(table, n, each) for n, each in self._distributions.items() if n in table])
        z += (given - z[:, known]) @ np.linalg.pinv(self.correlation[known][:, known]) @ self.correlation[known]
        other = copy(self)
        other._given, other.z = z, rng.permutation(z)[: self.count]
        other.count = len(other.z)
        return other

    def population(self) -> FloatArray:
        """Return the z of a large sample of the worlds that these were drawn from."""
        from scipy.stats import qmc  # half a second to import, which a cohort need not wait for

        if self._given is not None:
            return self._given
        cube = qmc.Sobol(len(self._unknowns), rng=np.random.default_rng(0)).random_base2(14)
        return np.asarray(self.from_independent(normal_scores(cube)).z)

    @property
    def names(self) -> list[str]:
        """Each unknown's input, and whose it is if studies give that name different distributions."""
        repeated = Counter(name for name, _ in self._unknowns)
        whose = {key: " and ".join(dict.fromkeys(labels)) for key, labels in self._unknowns.items()}
        names = [name if repeated[name] == 1 else f"{name} ({labels})" for (name, _), labels in whose.items()]
        return [name if names.count(name) == 1 else f"{name} {k + 1}" for k, name in enumerate(names)]

    @cached_property
    def correlation(self) -> FloatArray:
        """That of the z_world. A correlated pair is as correlated between worlds as between patients."""
        keys: list[_Key | None] = list(self._unknowns)
        matrix = np.eye(len(keys))
        for study in reversed(self._studies):  # so that the first to state one decides it
            own, shared, latent = _keys(study), _shares(study), study.uncertain.latent_correlation
            overlap = np.sqrt(np.outer(shared, shared)) + np.sqrt(np.outer(1 - shared, 1 - shared))
            for i, j in np.argwhere(latent * np.outer(shared, shared)):
                matrix[keys.index(own[i]), keys.index(own[j])] = latent[i, j] / overlap[i, j]
        return matrix

    def patient_covariance(self, k: int) -> FloatArray:
        """Return what is left of the covariance of study k's z, once the world is known."""
        loadings = self._loadings(k)
        return np.asarray(self._studies[k].uncertain.latent_correlation - loadings @ self.correlation @ loadings.T)

    def scores(self, k: int, worlds: IntArray | int, cube: FloatArray) -> FloatArray:
        """Return the z of study k's patients in some worlds, from independent probabilities that are their own."""
        return np.asarray(self.z[worlds] @ self._loadings(k).T + normal_scores(cube) @ self._patient_roots[k].T)

    def table(self) -> pd.DataFrame:
        """Return a world a row, with the median of each unknown input over that world's patients."""
        pairs = zip(self._distributions.items(), self.z.T, strict=True)
        medians = {name: each.quantile(ndtr(np.sqrt(each.shared) * z)) for (name, each), z in pairs}
        return pd.DataFrame({"world": np.arange(1, self.count + 1)} | medians)

    @property
    def _distributions(self) -> dict[str, Distribution]:
        """Each unknown's, as the first study to have it states it."""
        stated = [pair for s in self._studies for pair in zip(_keys(s), s.uncertain.varied.values(), strict=True)]
        first = dict(reversed(stated))
        return {name: first[key] for name, key in zip(self.names, self._unknowns, strict=True)}

    def _loadings(self, k: int) -> FloatArray:
        """√s where an input of study k is an unknown, inputs × unknowns."""
        study = self._studies[k]
        matches = [[own == key for key in self._unknowns] for own in _keys(study)]
        return np.asarray(np.sqrt(_shares(study))[:, None] * np.reshape(matches, (len(matches), len(self._unknowns))))


def describes_worlds(table: pd.DataFrame) -> bool:
    """Tell a table of worlds from one of patients, who may be in worlds too."""
    return {"world", "patient"} & set(respell(table, ["world", "patient"])) == {"world"}


def _scores(table: pd.DataFrame, name: str, distribution: Distribution) -> FloatArray:
    """Return the z_world at which an input has the table's medians."""
    medians, low, high = numeric(table, [name])[:, 0], distribution.low, distribution.high
    for row, value in table.loc[(medians < low) | (medians > high), name].head(1).items():
        raise InputError(f"row {row}, column '{name}': {value} is outside the study's range, {low:g} to {high:g}.")
    return np.asarray(normal_scores(distribution.probability(medians)) / np.sqrt(distribution.shared))


def _keys(study: Study) -> list[_Key | None]:
    varied = study.uncertain.varied.items()
    return [(name, each.model_copy(update={"shared": 0.0})) if each.shared else None for name, each in varied]


def _shares(study: Study) -> FloatArray:
    return np.array([each.shared for each in study.uncertain.varied.values()])


def _root(covariance: FloatArray, whose: str) -> FloatArray:
    """Return the symmetric square root, which leaves an independent variable to itself, and allows a variance of 0."""
    sizes, directions = np.linalg.eigh(covariance)
    if sizes.min(initial=0) < -1e-9:
        raise InputError(
            f"The correlations of {whose} are impossible with those values of `shared`: what is common to a world "
            "cannot follow what differs between its patients. Make the values closer, or weaken the correlations."
        )
    return np.asarray(directions * np.sqrt(sizes.clip(0)) @ directions.T)
