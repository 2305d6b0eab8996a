"""What lies under the probe: flat layers, then a bed, which may hold a gland."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from emulator.tissue.materials import NAMED, ColeCole, ConstantPhase, Lattice, Material, NestedBoxes, Uniform

Choices = Mapping[str, str | Uniform]  # for some parts, a named material or one of the user's own

LAYERS = {"film": "d_film_mm", "fascia": "d_fascia_mm", "cover": "d_cover_mm"}  # from the probe down
PARTS = ("bed", "film", "fascia", "fat", "cytoplasm", "membrane", "ecs", "colloid", "ct")
_THINNEST_MM = 1e-8  # less than an atom, and than the elements can hold
BODY_C, PER_DEGREE = 37.0, 0.02  # Hillary et al., World J. Surg. 44:479, 2020


@dataclass(frozen=True)
class Kind:
    """A kind of tissue: the scalars that describe it, and the scales beneath it that a run reports."""

    name: str
    needs: tuple[str, ...]
    scales: tuple[str, ...]


CELLS, FOLLICLES = ("x_cell_um", "y_cell_um", "d_ecs_um"), ("d_follicle_um", "d_ct_um")
THYROID = Kind("thyroid", (*CELLS, *FOLLICLES), ("cell", "follicle"))
GLAND = Kind("a gland", (*CELLS, "d_para_mm"), ("cell",))
BARE_BED = Kind("a bed with no gland", (), ())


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
    scales: dict[str, Material]  # the tissue's own lattices


@dataclass(frozen=True)
class Builder:
    """Puts an anatomy together from its scalars. Each may also be a column of patients' values."""

    kind: Kind
    choices: Choices
    scalar: Callable[[str], float]

    def anatomy(self) -> Anatomy:
        whose = "" if self.kind is THYROID else "bed_"
        bed = self._material("bed") if "bed" in self.choices else self._follicles(whose)
        layers = [
            Layer(name, self.scalar(thickness), bed if name == "cover" else self._material(name))
            for name, thickness in LAYERS.items()
        ]
        return Anatomy(
            layers=tuple(layer for layer in layers if np.any(layer.thickness_mm > _THINNEST_MM)),
            gland=Gland(self.scalar("d_para_mm") / 2, self._with_fat(self._cells())) if self.kind is GLAND else None,
            bed=bed,
            scales={name: self._cells() if name == "cell" else bed for name in self.kind.scales},
        )

    def _material(self, part: str) -> Uniform:
        chosen = self.choices.get(part, part)
        if not isinstance(chosen, str):
            material = chosen
        elif chosen in NAMED:
            material = replace(NAMED[chosen], conductivity=self.scalar(f"{chosen}_conductivity"))
        else:
            material = ColeCole(self.scalar(f"{part}_conductivity"), self.scalar(f"{part}_permittivity"))
            if part == "membrane" and np.any(alpha := self.scalar("membrane_alpha")):
                material = ConstantPhase(material.conductivity, material.permittivity, alpha)
        return material.warmed(1 + PER_DEGREE * (self.scalar("temperature_c") - BODY_C))

    def _cells(self, whose: str = "") -> Lattice:
        """Cytoplasm in a membrane, in extracellular space."""
        width, height, gap = (self.scalar(whose + name) for name in CELLS)
        boxes = NestedBoxes(width=width, height=height, shell=1e-3 * self.scalar("d_membrane_nm"), gap=gap, mesh="cell")
        return Lattice(
            boxes=boxes, core=self._material("cytoplasm"), shell=self._material("membrane"), gap=self._material("ecs")
        )

    def _follicles(self, whose: str) -> Lattice:
        """Colloid in a wall that is one cell thick, in connective tissue."""
        wall, (side, gap) = self._cells(whose), (self.scalar(whose + name) for name in FOLLICLES)
        boxes = NestedBoxes(width=side, height=side, shell=wall.boxes.height + wall.boxes.gap, gap=gap, mesh="follicle")
        return Lattice(boxes=boxes, core=self._material("colloid"), shell=wall, gap=self._material("ct"))

    def _with_fat(self, cells: Lattice) -> Lattice:
        """Cubes of fat, on a lattice of unit period. Their outer part is the shell, so that the mesh is fine there."""
        side, fat = self.scalar("fat_fraction") ** (1 / 3), self._material("fat")
        if np.max(side) < 1e-3:  # a billionth of the volume
            return cells
        side = np.maximum(side, 1e-3)  # for the lean glands among many
        boxes = NestedBoxes(width=side, height=side, shell=0.03 * side, gap=1 - side, mesh="inclusion")
        return Lattice(boxes=boxes, core=fat, shell=fat, gap=cells)
