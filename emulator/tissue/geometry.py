"""The values of the scalars that are possible, alone and together."""

from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import product
from math import inf

from emulator.core.errors import InputError
from emulator.tissue.anatomy import LAYERS
from emulator.tissue.probe import Discs, placed

Ranges = Mapping[str, tuple[float, float]]

MOST_RADII = 100  # from the axis to the farthest rim: the number of azimuthal modes grows with it
_BOUNDS = {
    "probe_offset_mm": (-inf, inf),
    "fat_fraction": (0, 0.95),
    "membrane_alpha": (0, 0.9),
    "temperature_c": (0, 60),
}


def require_possible(ranges: Ranges, defaults: Ranges, used: Collection[str], discs: Discs | None) -> None:
    """Refuse ranges of the scalars in which any combination is impossible, naming the scalars at fault."""
    for name, (low, high) in ranges.items():
        may_vanish = name in LAYERS.values() or name.endswith("_permittivity")
        if not -inf < low <= high < inf:
            raise InputError(f"{name} = {high:g} is not a finite number.")
        if name in _BOUNDS:
            least, most = _BOUNDS[name]
            if low < least or high > most:
                raise InputError(f"{name} = {low if low < least else high:g} must be from {least:g} to {most:g}.")
        elif low < 0 or (low == 0 and not may_vanish):
            raise InputError(f"{name} = {low:g} is impossible: it must be {'0 or more' if may_vanish else 'above 0'}.")

    for names, holds, reason in _rules("d_para_mm" in used, discs):  # each is convex, so the ranges' corners decide
        for corner in product(*(set(ranges.get(n) or defaults[n]) for n in names)) if names[0] in used else ():
            if not holds(*corner):
                pairs = zip(names, corner, strict=True)
                values = ", ".join(f"{name} = {value:g}" for name, value in pairs if not discs or name != "d_probe_mm")
                raise InputError(f"Impossible geometry at {values}: {reason}.")


def _rules(gland: bool, discs: Discs | None) -> Iterator[tuple[tuple[str, ...], Callable[..., bool], str]]:
    for prefix, side in product(("", "bed_"), "xy"):
        yield (
            (f"{prefix}{side}_cell_um", "d_membrane_nm"),
            lambda cell, membrane: cell > 2e-3 * membrane,
            "a cell must be more than two membranes across",
        )
    for prefix in ("", "bed_"):
        yield (
            tuple(prefix + name for name in ("d_follicle_um", "y_cell_um", "d_ecs_um")),
            lambda follicle, cell, gap: follicle > 2 * (cell + gap),
            "a follicle must be wider than its two walls, each of them a cell and a gap thick",
        )
    yield (
        ("d_electrode_mm", "d_probe_mm"),
        lambda electrode, circle: placed(discs, electrode, circle, None).spacing > electrode,
        "the discs touch or overlap",
    )
    yield (
        ("d_electrode_mm", "d_probe_mm", "probe_offset_mm"),
        lambda size, circle, offset: (
            placed(discs, size, circle, offset if gland else None).reach <= MOST_RADII * size / 2
        ),
        f"the solver takes discs up to {MOST_RADII} of their radii from the centre",
    )
