"""What lies under the probe: flat layers, then a bed, which may hold a gland."""

from dataclasses import dataclass

from emulator.tissue.materials import Constant, Lattice, Material, NestedBoxes
from emulator.tissue.parameters import LAYERS, THYROID, Tissue


@dataclass(frozen=True)
class Layer:
    name: str
    thickness_mm: float
    material: Material


@dataclass(frozen=True)
class Gland:
    """A hemisphere, flat side up, at the top of the bed."""

    radius_mm: float
    material: Material


@dataclass(frozen=True, kw_only=True)
class Anatomy:
    layers: tuple[Layer, ...]  # from the probe down
    gland: Gland | None
    bed: Material
    scales: dict[str, Material]  # the tissue's own lattices, whose indices a run reports


def anatomy_of(tissue: Tissue) -> Anatomy:
    cells = _cells(tissue)
    if tissue.kind is THYROID:
        bed, gland = _follicles(tissue), None
    else:
        bed, gland = _follicles(tissue, "bed_"), Gland(tissue["d_para_mm"] / 2, cells)
    layers = [Layer(name, tissue[scalar], _material(tissue, name)) for name, scalar in LAYERS.items() if tissue[scalar]]
    scales = {"cell": cells, "follicle": bed}
    return Anatomy(
        layers=tuple(layers), gland=gland, bed=bed, scales={name: scales[name] for name in tissue.kind.scales}
    )


def _material(tissue: Tissue, name: str) -> Material:
    return Constant(tissue[f"{name}_conductivity"], tissue[f"{name}_permittivity"])


def _cells(tissue: Tissue, whose: str = "") -> Lattice:
    """Cytoplasm in a membrane, in extracellular space."""
    width, height, gap = (tissue[whose + name] for name in ("x_cell_um", "y_cell_um", "d_ecs_um"))
    return Lattice(
        boxes=NestedBoxes(width=width, height=height, shell=1e-3 * tissue.d_membrane_nm, gap=gap, mesh="cell"),
        core=_material(tissue, "cytoplasm"),
        shell=_material(tissue, "membrane"),
        gap=_material(tissue, "ecs"),
    )


def _follicles(tissue: Tissue, whose: str = "") -> Lattice:
    """Colloid in a wall that is one cell thick, in connective tissue."""
    wall, side = _cells(tissue, whose), tissue[f"{whose}d_follicle_um"]
    thickness, gap = wall.boxes.height + wall.boxes.gap, tissue[f"{whose}d_ct_um"]
    return Lattice(
        boxes=NestedBoxes(width=side, height=side, shell=thickness, gap=gap, mesh="follicle"),
        core=_material(tissue, "colloid"),
        shell=wall,
        gap=_material(tissue, "ct"),
    )
