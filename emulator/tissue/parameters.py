"""Every scalar of the model, and one patient's values of them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property, lru_cache
from typing import Any

from emulator.core.errors import InputError, listed, suggest
from emulator.tissue.anatomy import (
    BARE_BED,
    BODY_C,
    CELLS,
    FOLLICLES,
    GLAND,
    PARTS,
    THYROID,
    Anatomy,
    Builder,
    Choices,
    Kind,
)
from emulator.tissue.geometry import require_possible
from emulator.tissue.materials import NAMED
from emulator.tissue.probe import Discs, Probe, placed


def _scalar(meaning: str, default: float | None) -> Any:
    return field(default=default, metadata={"meaning": meaning})


@dataclass(frozen=True, kw_only=True)
class Tissue:
    """One patient under one probe. Give `d_follicle_um` and `d_ct_um` for thyroid, or `d_para_mm` for a gland.

    `materials` gives any part another material, such as `{"bed": "fat"}`. That bed needs no cells and no gland.
    """

    x_cell_um: float | None = _scalar("width of a cell, membrane included", None)
    y_cell_um: float | None = _scalar("height of a cell, along the current", None)
    d_ecs_um: float | None = _scalar("gap between cells", None)
    d_follicle_um: float | None = _scalar("side of a follicle (thyroid only)", None)
    d_ct_um: float | None = _scalar("gap between follicles (thyroid only)", None)
    d_para_mm: float | None = _scalar("diameter of the gland or node", None)
    d_film_mm: float = _scalar("thickness of the saline or blood under the probe, 0 for none", 0.0)
    d_fascia_mm: float = _scalar("thickness of the fascia, 0 for none", 0.0)
    d_cover_mm: float = _scalar("thickness of the bed's tissue over the gland, 0 for none", 0.0)
    fat_fraction: float = _scalar("share of the gland's volume that is fat", 0.0)
    temperature_c: float = _scalar("each degree adds 2% to every conductivity", BODY_C)
    d_membrane_nm: float = _scalar("thickness of a cell's membrane", 8.0)

    d_electrode_mm: float = _scalar("diameter of each disc", 0.6)
    d_probe_mm: float = _scalar("diameter of the circle through the discs' centres", 2.0)
    probe_offset_mm: float = _scalar("slide off the gland's centre, towards the driving pair", 0.0)

    cytoplasm_conductivity: float = _scalar("S/m", 0.55)
    cytoplasm_permittivity: float = _scalar("relative", 150.0)
    membrane_conductivity: float = _scalar("S/m", 1e-7)
    membrane_permittivity: float = _scalar("relative", 8.7)
    membrane_alpha: float = _scalar("0 for a pure capacitance, and more for a broader dispersion", 0.0)
    ecs_conductivity: float = _scalar("S/m, extracellular space", 1.1)
    ecs_permittivity: float = _scalar("relative", 72.0)
    colloid_conductivity: float = _scalar("S/m", 0.55)
    colloid_permittivity: float = _scalar("relative", 150.0)
    ct_conductivity: float = _scalar("S/m, connective tissue between follicles", 0.35)
    ct_permittivity: float = _scalar("relative", 1e5)
    fascia_conductivity: float = _scalar("S/m", 0.35)
    fascia_permittivity: float = _scalar("relative", 1e5)
    film_conductivity: float = _scalar("S/m", 1.5)
    film_permittivity: float = _scalar("relative", 80.0)
    fat_conductivity: float = _scalar("S/m, static", NAMED["fat"].conductivity)
    muscle_conductivity: float = _scalar("S/m, static", NAMED["muscle"].conductivity)
    blood_conductivity: float = _scalar("S/m, static", NAMED["blood"].conductivity)

    bed_x_cell_um: float = _scalar("the thyroid around a parathyroid gland", 8.53)
    bed_y_cell_um: float = _scalar("likewise", 8.53)
    bed_d_ecs_um: float = _scalar("likewise", 0.3)
    bed_d_follicle_um: float = _scalar("likewise", 113.77)
    bed_d_ct_um: float = _scalar("likewise", 1.65)

    discs: Discs | None = None  # in place of the square on `d_probe_mm`
    materials: Choices = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        given = self._given
        self.model.require_possible({name: (value, value) for name, value in given.items()})
        if unused := [name for name in given if name not in self.model.scalars]:
            raise InputError(f"{unused[0]} = {given[unused[0]]:g} would have no effect on {self.model}. Leave it out.")

    @property
    def _given(self) -> dict[str, float]:
        return {name: value for name in SCALARS if (value := getattr(self, name)) != DEFAULTS.get(name)}

    @cached_property
    def model(self) -> TissueModel:
        return TissueModel.of(self._given, self.discs, self.materials)

    @property
    def anatomy(self) -> Anatomy:
        return Builder(self.model.kind, self.materials, vars(self).__getitem__).anatomy()

    @property
    def probe(self) -> Probe:
        offset = self.probe_offset_mm if self.model.kind is GLAND else None
        return placed(self.discs, self.d_electrode_mm, self.d_probe_mm, offset)


SCALARS: dict[str, str] = {f.name: f.metadata["meaning"] for f in fields(Tissue) if f.metadata}
DEFAULTS: dict[str, float] = {f.name: f.default for f in fields(Tissue) if isinstance(f.default, float)}


@dataclass(frozen=True)
class TissueModel:
    """What patients share, beyond the values of their scalars."""

    kind: Kind
    discs: Discs | None
    choices: tuple[tuple[str, Any], ...]

    @classmethod
    def of(cls, given: Collection[str], discs: Discs | None, materials: Choices) -> TissueModel:
        """Return the model that some scalars describe. Nothing else decides the kind of tissue."""
        for name in (name for name in given if name not in SCALARS):
            raise InputError(f"'{name}' is not a scalar of the tissue model. {suggest(name, SCALARS)}")
        for part, chosen in materials.items():
            if part not in PARTS:
                raise InputError(f"'{part}' is not a part that has a material. {suggest(part, PARTS)}")
            if isinstance(chosen, str) and chosen not in NAMED:
                raise InputError(f"the {part} cannot be of '{chosen}'. {suggest(chosen, NAMED)}")
        kind = GLAND if "d_para_mm" in given else BARE_BED if "bed" in materials else THYROID
        if kind is GLAND and (both := [name for name in FOLLICLES if name in given]):
            raise InputError(f"d_para_mm is for parathyroid and {both[0]} for thyroid. Give one or the other.")
        if kind is BARE_BED and (cells := [name for name in (*CELLS, *FOLLICLES) if name in given]):
            raise InputError(
                f"{cells[0]} describes no part of a named bed. Add d_para_mm for a gland, or leave it out."
            )
        if missing := [name for name in kind.needs if name not in given]:
            raise InputError(
                f"The tissue model needs {', '.join(missing)}. Give d_follicle_um and d_ct_um for thyroid, or "
                "d_para_mm for parathyroid, beside x_cell_um, y_cell_um and d_ecs_um."
            )
        return cls(kind, discs, tuple(sorted(materials.items())))

    def __str__(self) -> str:
        return self.kind.name + (f" with that {listed(dict(self.choices))}" if self.choices else "")

    @property
    def scalars(self) -> frozenset[str]:
        """Those that describe some part of it."""
        return _scalars(self)

    def builder(self, scalars: Mapping[str, Any]) -> Builder:
        return Builder(self.kind, dict(self.choices), scalars.__getitem__)

    def tissue(self, scalars: Mapping[str, float]) -> Tissue:
        if (tissue := Tissue(**scalars, discs=self.discs, materials=dict(self.choices))).model != self:
            raise InputError(f"these scalars describe {tissue.model}, and the study is of {self}.")
        return tissue

    def require_possible(self, ranges: Mapping[str, tuple[float, float]]) -> None:
        if self.discs and "d_probe_mm" in ranges:
            raise InputError(
                "d_probe_mm sizes the square probe, but the discs are placed by hand. Give one or the other."
            )
        defaults = {name: (value, value) for name, value in DEFAULTS.items()}
        require_possible(ranges, defaults, self.scalars, self.discs)


@lru_cache
def _scalars(model: TissueModel) -> frozenset[str]:
    """Build the anatomy once, and see which scalars that reads."""
    read = dict.fromkeys(("d_electrode_mm", "d_probe_mm", "probe_offset_mm"), 1.0)
    Builder(model.kind, dict(model.choices), lambda name: read.setdefault(name, 0.5)).anatomy()
    return frozenset(read)
