"""The tissue under the probe, one azimuthal mode at a time. Lengths are in mm.

The medium is symmetric about the gland's axis, so φ = Σ φₘ(r, z) e^(imθ), and each mode is a 2-D problem: cylindrical
in the sheets, and spherical below them. Both meshes are tensor products, and share their radial nodes where they meet.
Each condenses exactly onto its faces, with no matrix larger than one line of unknowns.
"""

from dataclasses import dataclass

import numpy as np

from emulator.core.arrays import ComplexArray, FloatArray, IntArray
from emulator.tissue.fem.half_space import HalfSpace
from emulator.tissue.fem.line import Line
from emulator.tissue.fem.sheets import Sheet, Stack, TwoPort
from emulator.tissue.probe import Probe


@dataclass(frozen=True, kw_only=True)
class Regions:
    """Sheets over a hemispherical gland in a bed. Admittivities are in S/m, one for each frequency."""

    bed: ComplexArray
    gland: ComplexArray
    gland_radius: float = 0.0
    sheets: tuple[Sheet, ...] = ()

    def and_uniform(self) -> Regions:
        """Add a last "frequency", at which γ = 1 everywhere."""
        sheets = tuple(Sheet(sheet.thickness, np.r_[sheet.admittivity, 1]) for sheet in self.sheets)
        return Regions(
            bed=np.r_[self.bed, 1], gland=np.r_[self.gland, 1], gland_radius=self.gland_radius, sheets=sheets
        )


class Medium:
    """Regions, meshed for a probe. Unknowns on the surface are those of `radial`, less its grounded far end."""

    def __init__(self, regions: Regions, probe: Probe, resolution: int) -> None:
        self._depth = sum(sheet.thickness for sheet in regions.sheets)
        self.radial = Line(_radial_nodes(probe, regions.gland_radius, self._depth), 3 + resolution)
        self.size = self.radial.size - 1
        self._below = HalfSpace(regions.gland, regions.bed, regions.gland_radius, self.radial, resolution)
        self._stack = Stack(regions.sheets, self.radial, probe.radius) if regions.sheets else None

    def surface_impedance(self, m: int, unknowns: IntArray) -> ComplexArray:
        """Return the matrix from current to potential among some surface unknowns, at each frequency.

        Through the sheets, Z = Z_grounded + T (Z_below⁻¹ + Y)⁻¹ Tᵀ.
        """
        if not self._stack:
            return self._below.impedance(m, np.eye(self.size)[unknowns])
        radial = self._stack.radial_modes(m)
        sheets, below = self._stack.two_port(radial), self._below.impedance(m, radial.duals.T)
        top, transfer = radial.vectors[unknowns], sheets.transfer[:, :, None]
        unloaded = _real_product(top, transfer * below).mT  # Z_below Tᵀ, as Z_below is symmetric
        on_top = transfer * _loaded(below, sheets, unloaded)
        on_top += sheets.grounded_impedance[:, :, None] * top.T
        return _real_product(top, on_top)

    def potential(self, m: int, load: ComplexArray, r: FloatArray, depth: FloatArray) -> ComplexArray:
        """Return φₘ at some points, at the first frequency. `load` and the result have a column for each case."""
        result, in_sheets = np.zeros((len(r), load.shape[1]), complex), depth < self._depth
        if self._stack:
            radial = self._stack.radial_modes(m)
            sheets, below = self._stack.two_port(radial), self._below.impedance(m, radial.duals.T)
            into_top = radial.vectors.T @ load
            on_bed = _loaded(below, sheets, below @ (sheets.transfer[:, :, None] * into_top))[0]
            into_bed = sheets.transfer[0, :, None] * into_top - sheets.bottom_admittance[0, :, None] * on_bed
            depths, level = np.unique(depth[in_sheets], return_inverse=True)
            by_mode = self._stack.potential(radial, into_top, on_bed, depths)
            shapes = self.radial.values(r[in_sheets])[:, :-1] @ radial.vectors
            result[in_sheets] = _real_product(shapes[:, None], by_mode[level])[:, 0]
            load = radial.duals @ into_bed
        result[~in_sheets] = self._below.potential(m, load, r[~in_sheets], depth[~in_sheets] - self._depth)
        return result


def _loaded(below: ComplexArray, sheets: TwoPort, unloaded: ComplexArray) -> ComplexArray:
    """Return φ on top of the bed, given what it would be if no current flowed away in the sheets: (1 + Z Y) φ = φ₀."""
    divider = below * sheets.bottom_admittance[:, None]
    divider += np.eye(below.shape[1])
    return np.asarray(np.linalg.solve(divider, unloaded))


def _real_product(left: FloatArray, right: ComplexArray) -> ComplexArray:
    """Return left @ right, at half the cost of a complex product."""
    return np.asarray((left @ np.ascontiguousarray(right).view(float)).view(complex))


def _radial_nodes(probe: Probe, gland_radius: float, depth: float) -> FloatArray:
    """Grade the mesh away from the rims of each disc, and add the gland's edge to it.

    Nodes only ever appear or vanish by passing through another node, so the answer is continuous in every length.
    """
    far = 100 * (probe.reach + depth) + 2 * gland_radius  # a ground there moves Z by the cube of 1/100
    discs = np.sort(np.abs(probe.centres))
    halfway = np.r_[0, (discs[1:] + discs[:-1]) / 2, far]
    from_centre = probe.radius * np.r_[0.6, 1, 2 * 3.0 ** np.arange(20)]  # inside the rim, on it, then ever further
    nodes = np.clip(discs[:, None] + np.r_[-from_centre, from_centre], halfway[:-1, None], halfway[1:, None])
    nodes = np.unique(np.r_[nodes.ravel(), gland_radius * np.array([0.9, 1, 1.15])])  # small elements at its corner
    return np.extract(np.diff(nodes, prepend=-np.inf) > 1e-4 * (probe.radius + nodes), nodes)
