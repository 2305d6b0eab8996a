"""Plain words for the model's columns, for readers who know the tissue and not the code."""

import re
from collections.abc import Sequence

import pandas as pd

from emulator.spectra.instrument import Instrument

_INPUTS = {
    "x_cell_um": "cell width",
    "y_cell_um": "cell height",
    "d_ecs_um": "the gap between cells",
    "d_follicle_um": "follicle size",
    "d_ct_um": "the gap between follicles",
    "d_para_mm": "the gland's size",
    "d_film_mm": "the depth of fluid under the probe",
    "d_fascia_mm": "the fascia's thickness",
    "d_cover_mm": "the depth of the gland",
    "d_membrane_nm": "the cell membrane's thickness",
    "d_electrode_mm": "the electrodes' size",
    "d_probe_mm": "the probe's diameter",
    "probe_offset_mm": "the probe's distance from the gland's centre",
    "fat_fraction": "the gland's share of fat",
    "temperature_c": "temperature",
    "membrane_alpha": "the breadth of the membranes' dispersion",
}
_MATERIALS = {"ecs": "extracellular fluid", "ct": "connective tissue", "membrane": "cell membranes", "film": "the film"}


def input_words(name: str) -> str:
    """Describe an input, or an unknown such as `d_ecs_um (thyroid)`. Another simulator's keeps its name."""
    scalar, whose = found.groups() if (found := re.fullmatch(r"(\w+) \((.*)\)", name)) else (name, "")
    part, _, quantity = scalar.rpartition("_")
    if quantity in ("conductivity", "permittivity") and part:
        words = f"the {quantity} of {_MATERIALS.get(part, part)}"
    elif not (words := _INPUTS.get(scalar, "")):
        return name
    return f"{words} in {tissue_words(whose)}" if whose else words


def output_words(name: str, instrument: Instrument | None) -> str:
    output = instrument.outputs.get(name) if instrument else None
    if output and output.scale == "tissue" and output.quantity == "fmid":
        return "dispersion frequency"
    if output and output.scale == "tissue" and output.frequency_hz:
        return f"{'impedance' if output.quantity == 'real' else 'reactance'} at {hertz(output.frequency_hz)}"
    return name


def observation_words(rows: pd.DataFrame) -> pd.Series[str]:
    """Name each row of a table of observations: `Z1`, or `median of Z1 in thyroid`."""

    def words(row: pd.Series) -> str:
        statistic, tissue, against = (
            row[name] if isinstance(row.get(name), str) else "" for name in ("statistic", "tissue", "against")
        )
        whose = f" against {against}" if against else f" in {tissue}" if tissue and statistic != "auc" else ""
        return (f"{statistic.replace('auc', 'AUC')} of " if statistic else "") + f"{row['output']}{whose}"

    return pd.Series([words(row) for _, row in rows.iterrows()], rows.index, dtype="str")


def tissue_words(label: str) -> str:
    return label.replace("lymph-node", "lymph node")


def comparison_words(name: str) -> str:
    """Return a phrase that can open a sentence."""
    return {"no-fascia": "With no fascia", "fascia": "Under fascia"}.get(name, f"In the {name} comparison")


def hertz(frequency: float) -> str:
    size, unit = next(each for each in ((1e6, "MHz"), (1e3, "kHz"), (1, "Hz")) if frequency >= each[0] or each[0] == 1)
    return f"{frequency / size:.{3 if frequency >= 100 * size else 2}g} {unit}"


def joined(phrases: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(phrases[:-1]), *phrases[-1:])))
