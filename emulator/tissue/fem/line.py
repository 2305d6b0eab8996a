"""One-dimensional finite elements, the factors of every mesh in the model.

Each region of the model is a box in Cartesian, cylindrical or spherical coordinates. Its elements are tensor
products of line elements, so its stiffness matrix is a sum of Kronecker products of the matrices assembled here.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import eigh
from skfem import Basis, BilinearForm, ElementLinePp, MeshLine

from emulator.core.arrays import FloatArray, IntArray


@BilinearForm  # type: ignore[untyped-decorator]
def stiffness(u: Any, v: Any, w: Any) -> Any:
    """∫ weight u′v′ dx."""
    return w.weight * u.grad[0] * v.grad[0]


@BilinearForm  # type: ignore[untyped-decorator]
def mass(u: Any, v: Any, w: Any) -> Any:
    """∫ weight uv dx."""
    return w.weight * u * v


@dataclass(frozen=True)
class Line:
    """Hierarchical elements of order 3 or more between ascending nodes.

    Unknowns run from left to right: the value at node k is number k × order, and the bubbles of the element to its
    right follow, lowest degree first.
    """

    nodes: FloatArray
    order: int

    def _element(self) -> Any:
        # A new one each time, since ElementLinePp reuses its last values for any points of the same count.
        return ElementLinePp(self.order)

    @cached_property
    def _basis(self) -> Any:
        return Basis(MeshLine(self.nodes), self._element(), intorder=2 * self.order + 4)

    @cached_property
    def _unknowns(self) -> IntArray:
        """The unknowns of each element, in scikit-fem's local order: both ends, then the interior."""
        return np.add.outer(np.arange(0, self.size - 1, self.order), [0, self.order, *range(1, self.order)])

    @property
    def size(self) -> int:
        return (len(self.nodes) - 1) * self.order + 1

    @cached_property
    def x(self) -> FloatArray:
        """The quadrature points, an element a row."""
        return np.array(self._basis.global_coordinates()[0])

    def assemble(self, form: Any, weight: FloatArray | float = 1.0) -> FloatArray:
        """Return the dense matrix of a form, for a weight given at the quadrature points `x`."""
        return np.asarray(self.assemble_parts(form, np.zeros(len(self.x), np.intp), weight)[0])

    def assemble_parts(self, form: Any, part: IntArray, weight: FloatArray | float = 1.0) -> FloatArray:
        """Return that matrix for each part of the line, given the number of each element's part."""
        matrices: FloatArray = np.zeros((part.max() + 1, self.size, self.size))
        local = form.elemental(self._basis, weight=weight + np.zeros_like(self.x)).tolocal()
        np.add.at(matrices, (part[:, None, None], self._unknowns[:, :, None], self._unknowns[:, None, :]), local)
        return matrices

    def values(self, points: FloatArray) -> FloatArray:
        """Return every basis function at some points, a point a row."""
        cell = np.clip(np.searchsorted(self.nodes, points) - 1, 0, len(self.nodes) - 2)
        local = ((points - self.nodes[cell]) / np.diff(self.nodes)[cell])[None]
        element, values = self._element(), np.zeros((len(points), self.size))
        for i in range(self.order + 1 if len(points) else 0):
            values[np.arange(len(points)), self._unknowns[cell, i]] = element.lbasis(local, i)[0]
        return values


def modes(k: FloatArray, m: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return λ and V with KV = MVλ and VᵀMV = I, so that (K + μM)⁻¹ = V diag(1 / (λ + μ)) Vᵀ for every μ.

    Solving for 1 / (λ + 1) keeps the low modes, which carry the answer, accurate on a strongly graded mesh.
    """
    inverse, vectors = eigh(m, k + m, check_finite=False)
    inverse = np.maximum(inverse, 1e-18)
    return 1 / inverse - 1, vectors / np.sqrt(inverse)
