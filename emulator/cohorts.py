"""Virtual patients, drawn from a study's distributions through its emulator."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from emulator import limits
from emulator.dispersion import mid_frequency
from emulator.errors import InputError, listed
from emulator.gp.emulator import Emulator
from emulator.measurement import MeasurementError
from emulator.models import Model
from emulator.populations import Studies, populations
from emulator.studies import Study

_CHUNK_ROWS = 131_072
_HIDDEN = re.compile(r"(cell|follicle)_(rho\d+|fmid)")
_OWN_COLUMNS = ("patient", "study", "tissue", "placement", "measured", "note")


def cohort(
    models: Model | Sequence[Model],
    patients: int,
    *,
    study: Studies = None,
    error: MeasurementError | None = None,
    placements: int = 1,
    spectrum: bool = False,
    assume_independent: bool = False,
    seed: int = 0,
) -> pd.DataFrame:
    """Return `patients` patients for each model: `patient, study, tissue`, the inputs, then the indices.

    `study` swaps in other distributions. `error` is applied to the spectrum, and so to its indices, anew for each of
    `placements` placements of the probe. `spectrum` keeps the whole complex spectrum. The last column, `measured`,
    tells `roc` and `classify` which columns a probe can see.
    """
    members = populations(models, study, assume_independent=assume_independent)
    limits.require_at_most(
        len(members) * patients * placements, limits.TABLE_ROWS, "rows in memory", "Use the command."
    )
    chunks = cohort_chunks(members, patients, error=error, placements=placements, spectrum=spectrum, seed=seed)
    return pd.concat(chunks, ignore_index=True)


def cohort_chunks(
    members: Sequence[tuple[Emulator, Study]],
    patients: int,
    *,
    error: MeasurementError | None = None,
    placements: int = 1,
    spectrum: bool = False,
    seed: int = 0,
) -> Iterator[pd.DataFrame]:
    """Yield a cohort in pieces of the same columns, so that any size fits in memory."""
    if patients < 1 or placements < 1:
        raise InputError("A cohort needs at least one patient and one placement.")
    limits.require_at_most(placements, limits.PLACEMENTS, "placements")
    limits.require_at_most(len(members) * patients * placements, limits.PATIENTS, "rows (patients × placements)")
    if placements > 1 and error is None:
        raise InputError("Without measurement error every placement reads the same. Give an error too.")
    outputs = _outputs(members, spectrum)
    inputs = list(dict.fromkeys(name for _, study in members for name in study.inputs))
    if taken := [name for name in (*inputs, *outputs) if name in _OWN_COLUMNS or ";" in name]:
        raise InputError(f"A cohort cannot have an input or output named '{taken[0]}'. Rename it in the runs.")
    parts = [model.select(*_needed(model, study, outputs, error, spectrum)) for model, study in members]
    for part in parts:
        part.warn_of_poor_outputs()

    step = chunk_patients(members[0][1], placements)
    for k, (part, (_, study)) in enumerate(zip(parts, members, strict=True)):
        # A study's patients depend on the seed and its name, not on the error or on the models beside it.
        repeat = [earlier.name for _, earlier in members[:k]].count(study.name)
        anatomy, noise = np.random.default_rng([seed, repeat, *study.name.encode()]).spawn(2)
        for start in range(0, patients, step):
            count = min(step, patients - start)
            drawn = study.at(anatomy.random((count, len(study.varied))))
            table = pd.concat([drawn, part(drawn)], axis="columns")
            table = table.assign(**{name: study.fixed.get(name, np.nan) for name in inputs if name not in table})
            table["patient"] = k * patients + start + 1 + np.arange(count)
            if placements > 1:
                table = table.take(np.repeat(np.arange(count), placements))
                table["placement"] = np.tile(np.arange(1, placements + 1), count)
            if error:
                table = measured(table, study, error, noise)
            labels = {"study": study.name, "tissue": study.label, "measured": ";".join(outputs)}
            if any(each.poor for each in parts):
                labels["note"] = "; ".join(part.poor.values())
            table = table.assign(
                **{
                    name: pd.Categorical.from_codes(np.zeros(len(table), np.int8), pd.Index([text]))
                    for name, text in labels.items()
                }
            )
            yield table[[name for name in (*_OWN_COLUMNS[:4], *inputs, *outputs, *_OWN_COLUMNS[4:]) if name in table]]


def chunk_patients(study: Study, placements: int) -> int:
    return max(1, _CHUNK_ROWS * 14 // max(14, len(study.frequencies_hz)) // placements)


def measured(table: pd.DataFrame, study: Study, error: MeasurementError, rng: np.random.Generator) -> pd.DataFrame:
    """Return true spectra as a probe would read them, with fmid found anew from the noisy real parts."""
    factors = error.factors(rng, len(table), len(study.frequencies_hz))
    columns = [(name, k) for part in "ZX" for k, name in enumerate(study.spectrum(part)) if name in table]
    table = table.assign(**{name: table[name].to_numpy() * factors[:, k] for name, k in columns})
    if error.noise_sd:
        table["fmid"] = mid_frequency(np.array(study.frequencies_hz), table[study.spectrum("Z")].to_numpy())
    return table


def _outputs(members: Sequence[tuple[Emulator, Study]], spectrum: bool) -> list[str]:
    (model, study), *others = members
    for other, its_study in others:
        if set(other.indices) != set(model.indices) or its_study.frequencies_hz != study.frequencies_hz:
            raise InputError(
                f"'{model.name}' and '{other.name}' have other outputs or frequencies, so share no cohort."
            )
    if spectrum:
        return [*study.spectrum("Z"), *study.spectrum("X"), "fmid"]
    if visible := [name for name in model.indices if not _HIDDEN.fullmatch(name)]:
        return visible
    raise InputError(f"A probe can measure none of the outputs of '{model.name}': {listed(model.outputs)}.")


def _needed(
    model: Emulator, study: Study, outputs: list[str], error: MeasurementError | None, spectrum: bool
) -> list[str]:
    if error and error.noise_sd:
        outputs = [*study.spectrum("Z"), *(name for name in outputs if name != "fmid")]
    if (error or spectrum) and (study.outputs or not set(outputs) <= set(model.outputs)):
        raise InputError(
            f"That needs the whole spectrum, which the emulator '{model.name}' does not have. "
            "Train it on runs of the tissue model with --study and --spectrum."
        )
    return outputs


def spectrum_band(patients: pd.DataFrame, study: Study, part: str = "Z") -> pd.DataFrame:
    """Return the median and central 95% of one study's spectra, a frequency a row."""
    median, low, high = patients[study.spectrum(part)].quantile([0.5, 0.025, 0.975]).to_numpy()
    labels = {"study": study.name, "tissue": study.label, "part": part}
    return pd.DataFrame({**labels, "frequency_hz": study.frequencies_hz, "median": median, "low": low, "high": high})
