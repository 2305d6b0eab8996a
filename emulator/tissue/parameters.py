"""Every scalar of the model, and the geometries that are possible."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, fields
from itertools import product
from math import inf, sqrt
from typing import Any

from emulator.core.errors import InputError, suggest
from emulator.tissue.probe import Point, Probe

Discs = tuple[Point, Point, Point, Point]  # x and y in mm of two driving discs, then of two sensing discs

MOST_RADII = 100  # from the axis to the farthest rim: the number of azimuthal modes grows with it


@dataclass(frozen=True)
class Kind:
    """A kind of tissue: the scalars that describe it, those that it has no use for, and the scales that it reports."""

    name: str
    needs: tuple[str, ...]
    lacks: tuple[str, ...]
    scales: tuple[str, ...]


_CELLS, _FOLLICLES = ("x_cell_um", "y_cell_um", "d_ecs_um"), ("d_follicle_um", "d_ct_um")
_BED = tuple(f"bed_{name}" for name in (*_CELLS, *_FOLLICLES))
THYROID = Kind("thyroid", (*_CELLS, *_FOLLICLES), ("d_para_mm", *_BED), ("cell", "follicle"))
GLAND = Kind("a gland", (*_CELLS, "d_para_mm"), _FOLLICLES, ("cell",))


def kind_of(given: Collection[str]) -> Kind:
    """Return the kind that some scalars describe. Nothing else decides that."""
    kind = GLAND if "d_para_mm" in given else THYROID
    if kind is GLAND and (both := [name for name in _FOLLICLES if name in given]):
        raise InputError(f"d_para_mm is for parathyroid and {both[0]} for thyroid. Give one or the other.")
    if missing := [name for name in kind.needs if name not in given]:
        raise InputError(
            f"The tissue model needs {', '.join(missing)}. Give d_follicle_um and d_ct_um for thyroid, or d_para_mm "
            "for parathyroid, beside x_cell_um, y_cell_um and d_ecs_um."
        )
    return kind


def _scalar(meaning: str, default: float | None, layer: str | None = None) -> Any:
    return field(default=default, metadata={"meaning": meaning, "layer": layer})


@dataclass(frozen=True, kw_only=True)
class Tissue:
    """One patient under one probe. Give `d_follicle_um` and `d_ct_um` for thyroid, or `d_para_mm` for parathyroid."""

    x_cell_um: float = _scalar("width of a cell, membrane included", None)
    y_cell_um: float = _scalar("height of a cell, along the current", None)
    d_ecs_um: float = _scalar("gap between cells", None)
    d_follicle_um: float | None = _scalar("side of a follicle (thyroid only)", None)
    d_ct_um: float | None = _scalar("gap between follicles (thyroid only)", None)
    d_para_mm: float | None = _scalar("diameter of the gland (parathyroid only)", None)
    d_fascia_mm: float = _scalar("thickness of the fascia, 0 for none", 0.0, layer="fascia")
    d_membrane_nm: float = _scalar("thickness of a cell's membrane", 8.0)

    d_electrode_mm: float = _scalar("diameter of each disc", 0.6)
    d_probe_mm: float = _scalar("diameter of the circle through the discs' centres", 2.0)
    probe_offset_mm: float = _scalar("slide off the gland's centre, towards the driving pair", 0.0)

    cytoplasm_conductivity: float = _scalar("S/m", 0.55)
    cytoplasm_permittivity: float = _scalar("relative", 150.0)
    membrane_conductivity: float = _scalar("S/m", 1e-7)
    membrane_permittivity: float = _scalar("relative", 8.7)
    ecs_conductivity: float = _scalar("S/m, extracellular space", 1.1)
    ecs_permittivity: float = _scalar("relative", 72.0)
    colloid_conductivity: float = _scalar("S/m", 0.55)
    colloid_permittivity: float = _scalar("relative", 150.0)
    ct_conductivity: float = _scalar("S/m, connective tissue between follicles", 0.35)
    ct_permittivity: float = _scalar("relative", 1e5)
    fascia_conductivity: float = _scalar("S/m", 0.35)
    fascia_permittivity: float = _scalar("relative", 1e5)

    bed_x_cell_um: float = _scalar("the thyroid around a parathyroid gland", 8.53)
    bed_y_cell_um: float = _scalar("likewise", 8.53)
    bed_d_ecs_um: float = _scalar("likewise", 0.3)
    bed_d_follicle_um: float = _scalar("likewise", 113.77)
    bed_d_ct_um: float = _scalar("likewise", 1.65)

    discs: Discs | None = None  # in place of the square on `d_probe_mm`

    def __post_init__(self) -> None:
        given = self._given
        require_possible({name: (value, value) for name, value in given.items()}, self.discs)
        if unused := [name for name in self.kind.lacks if name in given]:
            raise InputError(
                f"{unused[0]} = {given[unused[0]]:g} would have no effect on {self.kind.name}. Leave it out."
            )

    def __getitem__(self, scalar: str) -> float:
        return float(getattr(self, scalar))

    @property
    def _given(self) -> dict[str, float]:
        return {name: value for name in SCALARS if (value := getattr(self, name)) != DEFAULTS.get(name)}

    @property
    def kind(self) -> Kind:
        return kind_of(self._given)

    @property
    def probe(self) -> Probe:
        offset = self.probe_offset_mm if self.kind is GLAND else None
        return _probe(self.discs, self.d_electrode_mm, self.d_probe_mm, offset)


@dataclass(frozen=True)
class TissueModel:
    """What a study says of the tissue, beyond its scalars."""

    kind: Kind
    discs: Discs | None

    def tissue(self, scalars: Mapping[str, float]) -> Tissue:
        if (tissue := Tissue(**scalars, discs=self.discs)).kind is not self.kind:
            raise InputError(f"these scalars describe {tissue.kind.name}, and the study is of {self.kind.name}.")
        return tissue


SCALARS: dict[str, str] = {f.name: f.metadata["meaning"] for f in fields(Tissue) if f.metadata}
DEFAULTS: dict[str, float] = {f.name: f.default for f in fields(Tissue) if isinstance(f.default, float)}
LAYERS: dict[str, str] = {f.metadata["layer"]: f.name for f in fields(Tissue) if f.metadata.get("layer")}  # top down


def _probe(discs: Discs | None, electrode: float, circle: float, offset: float | None) -> Probe:
    """With no gland, and so no offset, every place is alike: put the axis where the fewest modes are needed."""
    side = circle / sqrt(8)
    discs = discs or ((side, side), (side, -side), (-side, side), (-side, -side))
    probe = Probe(drive=discs[:2], sense=discs[2:], radius=electrode / 2)
    return probe.shifted(-probe.centres.mean()) if offset is None else probe.slid(offset)


def require_possible(ranges: Mapping[str, tuple[float, float]], discs: Discs | None) -> None:
    """Refuse ranges of the scalars in which any combination is impossible, naming the scalars at fault."""
    for name, (low, high) in ranges.items():
        if name not in SCALARS:
            raise InputError(f"'{name}' is not a scalar of the tissue model. {suggest(name, SCALARS)}")
        may_vanish = name in LAYERS.values() or name.endswith("_permittivity")
        if not -inf < low <= high < inf:
            raise InputError(f"{name} = {high:g} is not a finite number.")
        if name != "probe_offset_mm" and (low < 0 or (low == 0 and not may_vanish)):
            raise InputError(f"{name} = {low:g} is impossible: it must be {'0 or more' if may_vanish else 'above 0'}.")

    gland = kind_of(ranges) is GLAND
    if discs and "d_probe_mm" in ranges:
        raise InputError("d_probe_mm sizes the square probe, but the discs are placed by hand. Give one or the other.")

    for names, holds, reason in _rules(gland, discs):  # each is convex, so the corners of the ranges decide
        for corner in product(*(set(ranges.get(name) or [DEFAULTS[name]]) for name in names)):
            if not holds(*corner):
                pairs = zip(names, corner, strict=True)
                values = ", ".join(f"{name} = {value:g}" for name, value in pairs if not discs or name != "d_probe_mm")
                raise InputError(f"Impossible geometry at {values}: {reason}.")


def _rules(gland: bool, discs: Discs | None) -> Iterator[tuple[tuple[str, ...], Callable[..., bool], str]]:
    thyroid = "bed_" if gland else ""
    for prefix, side in product(sorted({"", thyroid}), "xy"):
        yield (
            (f"{prefix}{side}_cell_um", "d_membrane_nm"),
            lambda cell, membrane: cell > 2e-3 * membrane,
            "a cell must be more than two membranes across",
        )
    yield (
        tuple(thyroid + name for name in ("d_follicle_um", "y_cell_um", "d_ecs_um")),
        lambda follicle, cell, gap: follicle > 2 * (cell + gap),
        "a follicle must be wider than its two walls, each of them a cell and a gap thick",
    )
    yield (
        ("d_electrode_mm", "d_probe_mm"),
        lambda electrode, circle: _probe(discs, electrode, circle, None).spacing > electrode,
        "the discs touch or overlap",
    )
    yield (
        ("d_electrode_mm", "d_probe_mm", "probe_offset_mm"),
        lambda size, circle, offset: (
            _probe(discs, size, circle, offset if gland else None).reach <= MOST_RADII * size / 2
        ),
        f"the solver takes discs up to {MOST_RADII} of their radii from the centre",
    )
