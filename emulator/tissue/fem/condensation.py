"""Static condensation of a stretch of line elements onto one of its ends."""

from dataclasses import dataclass

import numpy as np

from emulator.core.arrays import FloatArray
from emulator.tissue.fem.line import modes


@dataclass(frozen=True)
class Condensed:
    """The problems K + μM, a μ a row, at unit admittivity.

    With the end grounded, (K + μM)⁻¹ = V diag(compliance) Vᵀ. With the end at 1 V and no load elsewhere, the potential
    is `extension`, and the current through the end is `admittance`: the Schur complement.
    """

    compliance: FloatArray
    extension: FloatArray
    admittance: FloatArray


class Segment:
    """Line elements with stiffness K and mass M. `vectors` is V, the modes of the `inner` unknowns."""

    def __init__(self, stiffness: FloatArray, mass: FloatArray, inner: slice, end: int) -> None:
        self._end, self._end_stiffness, self._end_mass = end, stiffness[end], mass[end]
        self._eigenvalues, vectors = modes(stiffness[inner, inner], mass[inner, inner])
        self.vectors = np.zeros((len(stiffness), len(vectors)))
        self.vectors[inner] = vectors

    def condense(self, mu: FloatArray) -> Condensed:
        compliance = 1 / (self._eigenvalues + mu[:, None])
        coupling = self._end_stiffness + mu[:, None] * self._end_mass
        extension = -(coupling @ self.vectors * compliance) @ self.vectors.T
        extension[:, self._end] = 1
        return Condensed(compliance, extension, admittance=(coupling * extension).sum(axis=1))
