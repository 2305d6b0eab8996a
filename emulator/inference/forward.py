"""What some simulators say of some observations, as one function of all their varied inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from emulator.core.arrays import FloatArray
from emulator.core.errors import InputError, listed, suggest
from emulator.inference.likelihood import Likelihood, error_covariance, held_out, smooth
from emulator.simulation.simulator import Simulator
from emulator.study.inputs import UncertainInputs
from emulator.tables.labels import key


@dataclass(frozen=True, eq=False)
class Forward:
    """`members` give only the outputs that were observed, and `mapping` takes those, side by side, to the rows."""

    members: Sequence[Simulator]
    uncertain: UncertainInputs
    mapping: FloatArray

    @classmethod
    def of(cls, models: Sequence[Simulator], rows: pd.DataFrame) -> Self:
        """Several models are parts of one system, so an input that they name alike is one unknown."""
        owners = [_owner(models, row, *names) for row, *names in rows[["output", "tissue"]].itertuples()]
        members, columns = [], []
        for k, model in enumerate(models):
            if not (outputs := list(dict.fromkeys(output for owner, output in owners if owner == k))):
                raise InputError(f"no row observes '{model.name}'. Leave it out.")
            members.append(model.select(outputs).thinned())
            columns += [(k, output) for output in outputs]
        mapping = np.array([[float(column == owner) for owner in owners] for column in columns])
        return cls(members, _joint([model.population.uncertain for model in members]), mapping)

    def __call__(self, inputs: FloatArray, sds: bool = False) -> tuple[FloatArray, FloatArray | None]:
        """Return the members' outputs for rows of the varied inputs and, if asked for, their own sds."""
        given, parts = dict(zip(self.uncertain.varied, inputs.T, strict=True)), []
        for model in self.members:
            fixed = {} if set(model.inputs) <= set(given) else model.population.uncertain.fixed
            x = np.transpose([given[n] if n in given else np.full(len(inputs), fixed[n]) for n in model.inputs])
            parts.append(model.summaries(x) if sds else model.means(x)[:, :, None])
        values = np.concatenate(parts, axis=1)
        return values[:, :, 0], values[:, :, 1] if sds else None

    def likelihood(
        self, rows: pd.DataFrame, discrepancy_sd: float, correlation: FloatArray | None = None
    ) -> Likelihood:
        """Repeats of an output have their own errors of measurement, with any `correlation`, but one discrepancy.

        That is the table's, and `discrepancy_sd` of the value, which is smooth along a spectrum.
        """
        outputs = [(k, each) for k, model in enumerate(self.members) for each in model.declared]
        curves = np.array([f"{k} {o.scale} {o.quantity}" if o.frequency_hz else f"{k}:{o.name}" for k, o in outputs])
        along = smooth(np.array([each.frequency_hz or 1 for _, each in outputs])) * (curves[:, None] == curves)
        stated = (self.mapping * rows["discrepancy"].to_numpy()).max(axis=1) @ self.mapping  # one row may state it
        relative = discrepancy_sd * rows["value"].abs().to_numpy()
        covariance = np.outer(rows["sd"], rows["sd"]) * (np.eye(len(rows)) if correlation is None else correlation)
        covariance += np.diag((1e-9 * rows["value"]) ** 2)
        covariance += np.outer(stated, stated) * (self.mapping.T @ self.mapping)
        covariance += np.outer(relative, relative) * (self.mapping.T @ along @ self.mapping)
        own = block_diag(*(error_covariance(list(map(np.subtract, *held_out(m), strict=True))) for m in self.members))
        repeated, exact = (
            self.mapping.sum(axis=1) @ self.mapping > 1,
            np.diag(own) @ self.mapping + stated + relative == 0,
        )
        for row in rows.index[(rows["sd"] == 0) & (repeated | exact)]:
            raise InputError(f"row {row}: the sd is 0, and nothing else allows for an error. Give one above 0.")
        return Likelihood(self.mapping, covariance, own)


def _owner(models: Sequence[Simulator], row: object, output: str, tissue: str) -> tuple[int, str]:
    """Return the one model that a row observes, and its spelling of the output."""
    names = [{key(model.population.label), key(model.population.name), key(model.name)} for model in models]
    if not (named := [k for k in range(len(models)) if not tissue or key(tissue) in names[k]]):
        labels = [model.population.label for model in models]
        raise InputError(f"row {row}: no model has the tissue '{tissue}'. {suggest(tissue, labels)}")
    found = [(k, output) for k in named if output in models[k].outputs]
    found = found or [(k, name) for k in named for name in models[k].outputs if key(name) == key(output)]
    if not found:
        known = [name for k in named for name in models[k].outputs]
        raise InputError(f"row {row}: there is no output '{output}'. {suggest(output, known)}")
    if len(found) > 1:
        raise InputError(
            f"row {row}: '{output}' is an output of {listed(models[k].name for k, _ in found)}. Give one model, or say "
            "whose it is in a column 'tissue'. If it sums up a cohort, add a column 'statistic'."
        )
    return found[0]


def _joint(parts: Sequence[UncertainInputs]) -> UncertainInputs:
    varied = {name: each for part in parts for name, each in part.varied.items()}
    for name, each in ((name, part.stated[name]) for part in parts for name in part.stated if name in varied):
        if each != varied[name]:
            raise InputError(
                f"the models give '{name}' different distributions: {each} against {varied[name]}. If it is one "
                "unknown, give it one in a --study. If not, calibrate them one at a time."
            )
    if not varied:
        raise InputError("no input varies, so there is nothing to calibrate.")
    correlations = {frozenset(each.inputs): each for part in parts for each in part.correlations}
    joint = UncertainInputs(varied, correlations=[each for pair, each in correlations.items() if pair <= set(varied)])
    joint.require_possible()
    return joint
