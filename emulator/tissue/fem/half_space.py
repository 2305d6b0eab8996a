"""A hemispherical gland in its bed, for one azimuthal mode m. Lengths are in mm.

    ∫ γ (ρ² φ_ρ v_ρ + φ_α v_α + m² φv / cos²α) cos α dρ dα,   in radius ρ and latitude α

The eigenmodes in latitude leave a problem in radius for each. Gland and bed each condense onto the gland's edge, where
their admittances add.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from emulator.core.arrays import ComplexArray, FloatArray
from emulator.tissue.fem.condensation import Segment
from emulator.tissue.fem.line import Line, mass, modes, stiffness


@dataclass(frozen=True)
class _Joined:
    """For each mode in latitude: either side with the edge grounded, and both with the edge at 1 V."""

    compliances: list[FloatArray]
    extension: FloatArray
    edge_admittance: ComplexArray  # frequencies × modes


class HalfSpace:
    """Admittivities are in S/m at each frequency. Unknowns are those of `radial`, less its grounded far end."""

    def __init__(self, gland: ComplexArray, bed: ComplexArray, gland_radius: float, radial: Line, resolution: int):
        self._radial, self._resolution = radial, resolution
        edge = int(np.abs(radial.nodes - gland_radius).argmin())
        self._admittivities = (gland if edge else bed, bed)  # with no gland, the first element is bed as well
        edge = max(edge, 1)
        self._edge, side = edge * radial.order, 1 * (np.arange(len(radial.x)) >= edge)
        k, m = radial.assemble_parts(stiffness, side, radial.x**2), radial.assemble_parts(mass, side)
        inner = slice(self._edge), slice(self._edge + 1, radial.size - 1)
        self._sides = [Segment(*own, self._edge) for own in zip(k, m, inner, strict=True)]

    def impedance(self, m: int, loads: FloatArray) -> ComplexArray:
        """Return L Z Lᵀ at each frequency, where Z takes current to potential on top, and L has a load a row.

        Z = Σ s² [e eᵀ / y + Σ V diag(c) Vᵀ / γ], over the modes in latitude and the two sides. s is a mode's value on
        the surface, e its extension, y its admittance at the edge, and c a side's compliance.
        """
        eigenvalues, latitude = _latitude_modes(m, self._resolution)
        on_surface, joined = latitude[0] ** 2, self._joined(eigenvalues)
        at_edge = loads @ joined.extension.T[:-1]
        impedance: ComplexArray = (at_edge * (on_surface / joined.edge_admittance)[:, None]) @ at_edge.T
        for side, compliance, gamma in zip(self._sides, joined.compliances, self._admittivities, strict=True):
            modal = loads @ side.vectors[:-1]
            impedance += (modal * (on_surface @ compliance)) @ modal.T * (1 / gamma[:, None, None])
        return impedance

    def potential(self, m: int, load: ComplexArray, r: FloatArray, depth: FloatArray) -> ComplexArray:
        """Return φₘ at some points, at the first frequency. `load` and the result have a column for each case."""
        eigenvalues, latitude = _latitude_modes(m, self._resolution)
        joined, load = self._joined(eigenvalues), np.vstack([load, np.zeros(load.shape[1])])
        at_edge = joined.extension @ load / joined.edge_admittance[0, :, None]
        fields = joined.extension[:, :, None] * at_edge[:, None]  # modes × unknowns × cases
        for side, compliance, gamma in zip(self._sides, joined.compliances, self._admittivities, strict=True):
            fields += side.vectors @ (compliance[:, :, None] * (side.vectors.T @ load)) / gamma[0]
        angular = _latitude_line(self._resolution).values(np.arctan2(depth, r)) @ (latitude * latitude[0])
        return np.asarray(np.einsum("pl,lpc->pc", angular, self._radial.values(np.hypot(r, depth)) @ fields))

    def _joined(self, eigenvalues: FloatArray) -> _Joined:
        gland, bed = sides = [side.condense(eigenvalues) for side in self._sides]
        extension = gland.extension + bed.extension
        extension[:, self._edge] = 1
        admittance = np.outer(self._admittivities[0], gland.admittance) + np.outer(
            self._admittivities[1], bed.admittance
        )
        return _Joined([side.compliance for side in sides], extension, admittance)


@cache
def _latitude_line(resolution: int) -> Line:
    """Elements shrink threefold towards the surface, where the discs' fields are."""
    return Line(np.r_[0, np.pi / 2 * 3.0 ** np.arange(-4 - resolution, 1)], 3 + resolution)


@cache
def _latitude_modes(m: int, resolution: int) -> tuple[FloatArray, FloatArray]:
    line = _latitude_line(resolution)
    cosine = np.cos(line.x)
    return modes(line.assemble(stiffness, cosine) + line.assemble(mass, m**2 / cosine), line.assemble(mass, cosine))
