"""Flat sheets on top of each other, for one azimuthal mode m. Lengths are in mm.

    ∫ γ (φ_r v_r + φ_z v_z + m² φv / r²) r dr dz

All sheets share the radial mesh, and so its eigenmodes. For each of those a sheet is a problem in depth alone, which
condenses to a two-port, and two-ports join in cascade.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from emulator.core.arrays import ComplexArray, FloatArray
from emulator.tissue.fem.condensation import Segment
from emulator.tissue.fem.line import Line, mass, modes, stiffness


@dataclass(frozen=True)
class Sheet:
    thickness: float
    admittivity: ComplexArray  # S/m, at each frequency


@dataclass(frozen=True)
class TwoPort:
    """φ_top = Z I_top + T φ_bottom, and I_bottom = T I_top − Y φ_bottom. Each is frequencies × radial modes."""

    grounded_impedance: ComplexArray  # Z
    transfer: ComplexArray | FloatArray  # T. In one sheet it is real, and one row serves every frequency.
    bottom_admittance: ComplexArray  # Y

    def onto(self, lower: TwoPort) -> TwoPort:
        divider = 1 / (1 + self.bottom_admittance * lower.grounded_impedance)
        return TwoPort(
            self.grounded_impedance + self.transfer**2 * lower.grounded_impedance * divider,
            self.transfer * lower.transfer * divider,
            lower.bottom_admittance + lower.transfer**2 * self.bottom_admittance * divider,
        )


@dataclass(frozen=True)
class RadialModes:
    eigenvalues: FloatArray
    vectors: FloatArray  # from the modes' potentials to those of the surface's unknowns
    duals: FloatArray  # from the modes' currents to loads on those unknowns


class Stack:
    """Sheets from the probe down, meshed. Elements grow fourfold with depth, from a sixteenth of a disc's radius."""

    def __init__(self, sheets: Sequence[Sheet], radial: Line, disc_radius: float) -> None:
        self.sheets, r = sheets, radial.x
        self._stiffness, self._mass, self._azimuthal = (
            radial.assemble(form, weight)[:-1, :-1] for form, weight in ((stiffness, r), (mass, r), (mass, 1 / r))
        )
        self.tops = np.cumsum([0, *(sheet.thickness for sheet in sheets)])
        self._lines, self._segments, self._integrals = [], [], []
        for top, sheet in zip(self.tops, sheets, strict=False):
            depths = disc_radius * 4.0 ** np.arange(-2, 20) - top
            inner = depths[(depths > 0.001 * sheet.thickness * (top > 0)) & (depths < 0.999 * sheet.thickness)]
            self._lines.append(line := Line(np.r_[0, inner, sheet.thickness], radial.order))
            bottom, masses = line.size - 1, line.assemble(mass)
            self._segments.append(Segment(line.assemble(stiffness), masses, slice(bottom), bottom))
            self._integrals.append(masses[:: line.order].sum(axis=0))  # of each basis function over depth

    def radial_modes(self, m: int) -> RadialModes:
        eigenvalues, vectors = modes(self._stiffness + m**2 * self._azimuthal, self._mass)
        return RadialModes(eigenvalues, vectors, duals=self._mass @ vectors)

    def two_port(self, radial: RadialModes) -> TwoPort:
        return reduce(TwoPort.onto, self._two_ports(radial))

    def _two_ports(self, radial: RadialModes) -> list[TwoPort]:
        ports = []
        for sheet, segment, integrals in zip(self.sheets, self._segments, self._integrals, strict=True):
            condensed, gamma = segment.condense(radial.eigenvalues), sheet.admittivity[:, None]
            grounded = condensed.compliance @ segment.vectors[0] ** 2
            # All the current leaves sideways. In a thin sheet that sum is exact where the Schur complement cancels.
            sideways = radial.eigenvalues * (condensed.extension @ integrals)
            ports.append(TwoPort(grounded / gamma, condensed.extension[None, :, 0], gamma * sideways))
        return ports

    def potential(
        self, radial: RadialModes, current: ComplexArray, bottom: ComplexArray, depth: FloatArray
    ) -> ComplexArray:
        """Return points × modes × cases at the first frequency, given the current into the top and φ underneath."""
        ports, result = self._two_ports(radial), np.zeros((len(depth), *current.shape), complex)
        for k in reversed(range(len(ports))):
            impedance, transfer = ports[k].grounded_impedance[0, :, None], ports[k].transfer[0, :, None]
            entering = current
            if k:  # the sheets above are a current source with an admittance across it
                above = reduce(TwoPort.onto, ports[:k])
                source, shunt = above.transfer[0, :, None] * current, above.bottom_admittance[0, :, None]
                entering = (source - shunt * transfer * bottom) / (1 + shunt * impedance)
            inside, segment = (self.tops[k] <= depth) & (depth < self.tops[k + 1]), self._segments[k]
            basis, condensed = self._lines[k].values(depth[inside] - self.tops[k]), segment.condense(radial.eigenvalues)
            grounded = (basis @ segment.vectors) @ (condensed.compliance * segment.vectors[0]).T
            result[inside] = grounded[:, :, None] * entering / self.sheets[k].admittivity[0]
            result[inside] += (basis @ condensed.extension.T)[:, :, None] * bottom
            bottom = impedance * entering + transfer * bottom
        return result
