"""Virtual patients, drawn from a study's distributions through any simulator."""

import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtr

from emulator.cohorts.given import GivenInputs
from emulator.cohorts.worlds import Worlds, describes_worlds
from emulator.core import limits
from emulator.core.arrays import FloatArray
from emulator.core.errors import Caution, InputError, caution, listed
from emulator.emulation.loading import Models, Studies, simulators
from emulator.simulation.simulator import Simulator, require_poolable
from emulator.spectra.cole import PARAMETERS
from emulator.spectra.descriptors import PHASE, cole_parameters, phase_features
from emulator.spectra.dispersion import NO_DISPERSION, mid_frequency
from emulator.spectra.instrument import COLUMN, Instrument
from emulator.spectra.measurement import MeasurementError
from emulator.study.inputs import normal_scores
from emulator.tables import opened
from emulator.tables.columns import respell

_CHUNK_VALUES = 14 * 2**17  # rows × frequencies
_PARTS = ("real", "imaginary")
_FIRST_COLUMNS, _LAST_COLUMNS = ("world", "patient", "study", "tissue", "placement"), ("measured", COLUMN, "note")


def cohort(
    models: Models,
    patients: int,
    *,
    study: Studies = None,
    error: MeasurementError | None = None,
    placements: int = 1,
    spectrum: bool = False,
    cole: bool = False,
    phase: bool = False,
    worlds: int | None = None,
    inputs: pd.DataFrame | str | Path | None = None,
    assume_independent: bool = False,
    seed: int = 0,
) -> pd.DataFrame:
    """Return `patients` patients for each model: `patient, study, tissue`, the inputs, then the indices.

    `study` swaps in other distributions. `error` is applied to the spectrum, and so to its indices, anew for each of
    `placements` placements of the probe. `spectrum` keeps the whole complex spectrum, and `cole` and `phase` add
    those features of it, as `indices` does. The columns `measured` and
    `instrument` tell `roc` and `classify` which columns a probe can see, and which probe.

    With `worlds`, there are `patients` for each model in each world, and a column `world`. With a table of `inputs`,
    each patient's come from one of its rows, and those that it lacks from the study. If its rows are worlds, as
    from `calibrate`, the `worlds` are among those, or else the patients take them in turn.
    """
    members = cohort_members(models, study, inputs, assume_independent)
    limits.require_at_most(
        len(members) * patients * placements * (worlds or 1), limits.TABLE_ROWS, "rows in memory", "Use the command."
    )
    chunks = cohort_chunks(
        members,
        patients,
        error=error,
        placements=placements,
        spectrum=spectrum,
        cole=cole,
        phase=phase,
        worlds=worlds,
        inputs=inputs,
        seed=seed,
    )
    return pd.concat(chunks, ignore_index=True)


def cohort_members(
    models: Models, study: Studies, inputs: pd.DataFrame | str | Path | None, assume_independent: bool
) -> list[Simulator]:
    """Load the models. Where a table gives every input of every patient, nothing need be assumed of them."""
    if inputs is not None and not study:
        with warnings.catch_warnings(action="ignore", category=Caution):
            members = simulators(models, assume_independent=True)
        names = [name for model in members for name in model.inputs]
        with opened(inputs) as rows:
            if respell(rows, names).reindex(columns=names).notna().all(axis=None):
                return members
    return simulators(models, study, assume_independent=assume_independent)


def cohort_chunks(
    members: Sequence[Simulator],
    patients: int,
    *,
    error: MeasurementError | None = None,
    placements: int = 1,
    spectrum: bool = False,
    cole: bool = False,
    phase: bool = False,
    worlds: int | None = None,
    inputs: pd.DataFrame | str | Path | None = None,
    seed: int = 0,
) -> Iterator[pd.DataFrame]:
    """Yield a cohort in pieces of the same columns, so that any size fits in memory."""
    if patients < 1 or placements < 1:
        raise InputError("A cohort needs at least one patient and one placement.")
    limits.require_at_most(placements, limits.PLACEMENTS, "placements")
    limits.require_at_most(
        len(members) * patients * placements * (worlds or 1), limits.PATIENTS, "rows (patients × placements)"
    )
    if placements > 1 and error is None:
        raise InputError("Without measurement error every placement reads the same. Give an error too.")
    outputs, studies = visible_outputs(members, spectrum), [model.population for model in members]
    names = list(dict.fromkeys(name for study in studies for name in study.inputs))
    first_columns = _FIRST_COLUMNS[worlds is None :]
    if taken := [name for name in (*names, *outputs) if name in first_columns + _LAST_COLUMNS or ";" in name]:
        raise InputError(f"A cohort cannot have an input or output named '{taken[0]}'. Rename it in the runs.")
    described = [*PARAMETERS * cole, *PHASE * phase]
    parts = [
        model.select(needed_outputs(model, visible_outputs(members, spectrum or bool(described)), error))
        for model in members
    ]
    for part in parts:
        part.warn_of_poor_outputs()

    may_be_flat = "fmid" in outputs and (_is_noisy(error) or any(part.may_lack_fmid for part in parts))
    noted = may_be_flat or any(part.poor for part in parts)
    nature, given = None if worlds is None else Worlds(studies, worlds, seed), []
    if nature and not nature.names:
        caution("No input has `shared` above 0, so the worlds are all alike.")
    if inputs is not None:
        with opened(inputs) as rows:
            if "world" not in names and describes_worlds(rows):
                nature = Worlds(studies, worlds or limits.WORLDS, seed).require_unknowns().among(rows, seed)
                if nature.count < (worlds or 0):
                    raise InputError(f"there are only {nature.count:,} worlds, and not {worlds:,}.")
            else:
                tissues = [study.label for study in studies]
                given = [
                    GivenInputs.of(rows, p, tissues, np.random.default_rng([seed, k])) for k, p in enumerate(parts)
                ]
    step, total = chunk_patients(members[0], placements), patients * (worlds or 1)
    for k, (part, study) in enumerate(zip(parts, studies, strict=True)):
        labels = {"study": study.name, "tissue": study.label, "measured": ";".join(outputs + described)}
        if (instrument := part.instrument) and instrument.frequencies_hz:
            labels[COLUMN] = str(instrument)
        elif any(each.instrument and each.instrument.frequencies_hz for each in parts):
            labels[COLUMN] = ""
        notes = pd.Index(["; ".join([*part.poor.values(), *flat]) for flat in ([], [NO_DISPERSION])])
        # A study's patients depend on the seed and its name, not on the error or on the models beside it.
        repeat = [earlier.name for earlier in studies[:k]].count(study.name)
        anatomy, noise = np.random.default_rng([seed, repeat, *study.name.encode()]).spawn(2)
        for start in range(0, total, step):
            count, uncertain = min(step, total - start), study.uncertain
            cube, place = anatomy.random((count, len(uncertain.varied))), start + np.arange(count)
            world = place % nature.count if nature and not worlds else place // patients
            probabilities = ndtr(nature.scores(k, world, cube)) if nature else uncertain.coupled(cube)
            if given:
                covariance = nature.patient_covariance(k) if nature else uncertain.latent_correlation
                drawn = given[k].patients(start, normal_scores(probabilities), covariance)
            else:
                drawn = uncertain.at(probabilities)
            table = pd.concat([drawn, part(drawn)], axis="columns")
            table = table.assign(**{name: uncertain.fixed.get(name, np.nan) for name in names if name not in table})
            table = table.assign(patient=k * total + place + 1, **({"world": world + 1} if worlds else {}))
            if placements > 1:
                table = table.take(np.repeat(np.arange(count), placements))
                table["placement"] = np.tile(np.arange(1, placements + 1), count)
            if error and instrument:
                table = measured(table, instrument, error, noise)
            if described and instrument:
                table = with_descriptors(table, instrument, cole, phase)
            first = np.zeros(len(table), np.int8)
            table = table.assign(
                **{n: pd.Categorical.from_codes(first, pd.Index([text])) for n, text in labels.items()}
            )
            if noted:
                flat = np.isnan(table["fmid"].to_numpy()).astype(np.int8) if may_be_flat else first
                table["note"] = pd.Categorical.from_codes(flat, notes)
            yield table[
                [name for name in (*first_columns, *names, *outputs, *described, *_LAST_COLUMNS) if name in table]
            ]


def chunk_patients(model: Simulator, placements: int) -> int:
    return max(1, _CHUNK_VALUES // max(14, model.instrument.count if model.instrument else 0) // placements)


def measured(
    table: pd.DataFrame, instrument: Instrument, error: MeasurementError, rng: np.random.Generator
) -> pd.DataFrame:
    """Return true spectra as a probe would read them, with fmid found anew from the noisy real parts."""
    factors, real, imaginary = error.factors(rng, len(table), instrument.count), *map(instrument.columns, _PARTS)
    if error.phase_sd:
        z = (table[real].to_numpy() + 1j * table[imaginary].to_numpy()) * factors
        read = dict(zip(real + imaginary, [*z.real.T, *z.imag.T], strict=True))
    else:
        columns = [(name, k) for part in (real, imaginary) for k, name in enumerate(part) if name in table]
        read = {name: table[name].to_numpy() * factors[:, k] for name, k in columns}
    if _is_noisy(error):
        read["fmid"] = mid_frequency(np.array(instrument.frequencies_hz), np.transpose([read[name] for name in real]))
    readings = pd.DataFrame(np.array(list(read.values())).T, table.index, list(read))  # in one block, for speed
    return pd.concat([table.drop(columns=list(read), errors="ignore"), readings], axis="columns")


def with_descriptors(table: pd.DataFrame, instrument: Instrument, cole: bool, phase: bool) -> pd.DataFrame:
    """Add Cole's parameters and the features of the phase to a table of whole spectra."""
    real, imaginary = (table[instrument.columns(part)].to_numpy() for part in _PARTS)
    hertz, z, added = (
        np.broadcast_to(np.array(instrument.frequencies_hz), real.shape),
        real + 1j * imaginary,
        dict[str, FloatArray](),
    )
    if cole:
        added |= dict(zip(PARAMETERS, cole_parameters(hertz, z)[0].T[::2], strict=False))
    if phase:
        added |= dict(zip(PHASE, phase_features(hertz, z).T, strict=True))
    return table.assign(**added)


def measurement_error(members: Sequence[Simulator], error: MeasurementError | None) -> MeasurementError | None:
    """Return the error that applies to these members, if any. The default is for a probe's spectra alone."""
    if not (error and any(vars(error).values())):
        return None
    if error == MeasurementError() and not any(model.instrument for model in members):
        return None
    if lacking := [model.name for model in members if not model.has_spectrum]:
        raise InputError(
            f"Measurement error needs the whole spectrum, which '{lacking[0]}' does not have. Train it on runs "
            "of the tissue model with --study and --spectrum, or add --gain-sd 0 --noise-sd 0."
        )
    return error


def _is_noisy(error: MeasurementError | None) -> bool:
    return bool(error and (error.noise_sd or error.phase_sd))


def visible_outputs(members: Sequence[Simulator], spectrum: bool = False) -> list[str]:
    """Name what can be measured of them all, having checked that they can be pooled."""
    require_poolable(members)
    model, *others = members
    for other in others:
        if set(other.indices) != set(model.indices):
            raise InputError(f"'{model.name}' and '{other.name}' have other outputs, so share no cohort.")
    if spectrum:
        _require_spectrum(model, model.has_spectrum)
        return [*model.spectrum("real"), *model.spectrum("imaginary"), *(["fmid"] * ("fmid" in model.outputs))]
    if visible := [o.name for o in model.declared if o.name in model.indices and o.scale == "tissue"]:
        return visible
    raise InputError(f"A probe can measure none of the outputs of '{model.name}': {listed(model.outputs)}.")


def needed_outputs(model: Simulator, outputs: list[str], error: MeasurementError | None) -> list[str]:
    """Name the true outputs from which these are measured."""
    _require_spectrum(model, set(outputs) <= set(model.outputs) and bool(model.instrument or not error))
    if not (error and _is_noisy(error)):
        return outputs
    parts = [model.spectrum(quantity) for quantity in _PARTS[: 2 if error.phase_sd else 1]]
    _require_spectrum(model, all(parts))
    return [*(name for part in parts for name in part), *(name for name in outputs if name != "fmid")]


def _require_spectrum(model: Simulator, has_it: bool) -> None:
    if not has_it:
        raise InputError(
            f"That needs the whole spectrum, which the emulator '{model.name}' does not have. "
            "Train it on runs of the tissue model with --study and --spectrum."
        )


def spectrum_band(patients: pd.DataFrame, model: Simulator, part: str = "Z") -> pd.DataFrame:
    """Return the median and central 95% of one model's real ("Z") or imaginary ("X") parts, a frequency a row."""
    columns, study = model.spectrum("real" if part == "Z" else "imaginary"), model.population
    median, low, high = patients[columns].quantile([0.5, 0.025, 0.975]).to_numpy()
    labels = {"study": study.name, "tissue": study.label, "part": part}
    return pd.DataFrame({**labels, "frequency_hz": model.frequency_hz, "median": median, "low": low, "high": high})
