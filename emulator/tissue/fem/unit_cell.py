"""The cell and follicle scales: the effective admittivity of a lattice of nested boxes.

A core sits in a shell, which sits in a gap. By symmetry one octant is enough, with φ = 0 on its bottom face, φ = 1 on
its top face, and no current through its sides. The current that flows is then ∫ γ ∇φ·∇φ dx.

The octant is a stack of three slabs, and in each the materials vary only across it. So each slab's matrix is
Ky ⊗ Mxz + My ⊗ Kxz, and the modes of the cross-section turn it into one small problem along y for each mode.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from emulator.core.arrays import ComplexArray, FloatArray
from emulator.tissue.fem.line import Line, mass, modes, stiffness
from emulator.tissue.materials import NestedBoxes

Elements = tuple[tuple[float, int], ...]  # the share of its layer and the order of each element, from the inside out


@dataclass(frozen=True, kw_only=True)
class Grading:
    """How the two thin layers are meshed. Small elements go where current crowds round a corner."""

    shell: Elements
    gap: Elements


_GRADINGS = {
    "cell": Grading(shell=((1, 1),), gap=((0.2, 2), (0.8, 2))),
    "follicle": Grading(shell=((0.12, 2), (0.76, 2), (0.12, 2)), gap=((1, 2),)),
    "inclusion": Grading(shell=((1, 2),), gap=((0.06, 2), (0.24, 2), (0.7, 3))),
}


def effective_admittivity(
    boxes: NestedBoxes, frequency_hz: FloatArray, admittivity: ComplexArray, resolution: int = 1
) -> ComplexArray:
    """Return the lattice's admittivity along its height, at each frequency.

    `admittivity` has a row each for core, shell and gap, and a column for each frequency. The stiffness matrix is
    Σ γ(f) K over the three materials, so a few real solutions span the answer at every frequency, and the complex
    problems are solved by Galerkin projection on them.
    """
    octant = _Octant(boxes, resolution)
    derivatives = 3 if frequency_hz.max() > 1e3 * frequency_hz.min() else 4  # near anchors add little to each other
    basis = np.concatenate([_snapshots(octant, np.abs(admittivity[:, k]), derivatives) for k in _anchors(frequency_hz)])
    changes = basis[1:, 1:-1] - basis[0, 1:-1] * basis[1:, -1:].any(axis=2, keepdims=True)
    basis[1:, 1:-1] = np.linalg.qr(changes.reshape(len(changes), -1).T)[0].T.reshape(changes.shape)
    basis[1:, -1] = 0  # the first field meets the boundary conditions, and the others must leave them alone
    # With R = Σ γ Bᵀ K B on the basis B, the current is the Schur complement R₀₀ − R₀ᵢ Rᵢᵢ⁻¹ Rᵢ₀.
    energies = np.tensordot(octant.apply(basis), basis, axes=((2, 3), (1, 2)))
    reduced = np.tensordot(admittivity.T, energies, axes=1)
    weights = np.linalg.solve(reduced[:, 1:, 1:], -reduced[:, 1:, :1])
    current: ComplexArray = reduced[:, 0, 0] + (reduced[:, :1, 1:] @ weights)[:, 0, 0]
    return current * 2 * (boxes.height + boxes.gap) / (boxes.width + boxes.gap) ** 2


def _anchors(frequency_hz: FloatArray) -> list[int]:
    """Pick the frequencies to solve at: both ends, and others at most about four decades apart."""
    log_f = np.log10(frequency_hz)
    targets = np.linspace(log_f.min(), log_f.max(), 2 + int(np.ptp(log_f) / 4))
    return sorted(set(np.abs(log_f - targets[:, None]).argmin(axis=1)))


class _Axis:
    """Line elements from the box's centre to the middle of the gap. `k` and `m` hold a matrix for each layer."""

    def __init__(self, side: float, boxes: NestedBoxes, resolution: int) -> None:
        core = side / 2 - boxes.shell
        # The core's last element spans the corner's field, of a few gaps, and at most a sixth of the core. The
        # minimum is a smooth one, so that outputs are smooth too.
        corner = 1 / (1 / (boxes.shell + 2.5 * boxes.gap) + 6 / core)
        layers = [
            [(core - corner, 4), (corner, 4)],
            [(share * boxes.shell, order) for share, order in _GRADINGS[boxes.mesh].shell],
            [(share * boxes.gap / 2, order) for share, order in _GRADINGS[boxes.mesh].gap],
        ]
        layer = np.repeat([0, 1, 2], [len(elements) for elements in layers])
        sizes, orders = np.concatenate(layers).T
        orders = orders[:, None] + resolution - 1
        line = Line(np.r_[0, sizes.cumsum()], int(orders.max()))
        used = np.flatnonzero(np.r_[(np.arange(line.order) < orders).ravel(), True])
        self.k, self.m = (line.assemble_parts(form, layer)[np.ix_(range(3), used, used)] for form in (stiffness, mass))
        self.one = 1.0 * (used % line.order == 0)
        self.ends = [int(orders[layer < k].sum()) for k in range(4)]  # the unknowns on the layers' faces


class _Octant:
    """The stiffness matrices of the three materials. A field is an array of y-unknowns by cross-section unknowns."""

    def __init__(self, boxes: NestedBoxes, resolution: int) -> None:
        x = _Axis(boxes.width, boxes, resolution)
        self.y = x if boxes.height == boxes.width else _Axis(boxes.height, boxes, resolution)
        i, j = np.triu_indices(len(x.one))  # φ is symmetric in x and z, so use u(x)v(z) + v(x)u(z)

        n = len(x.one)
        pairs = [n * rows[:, None] + columns for rows, columns in ((i, i), (j, j), (i, j), (j, i))]
        k, m = ([side.cumsum(axis=0).reshape(3, -1).take(pair, axis=1) for pair in pairs] for side in (x.k, x.m))

        def product(a: list[FloatArray], b: list[FloatArray]) -> FloatArray:
            return 2 * (a[0] * b[1] + a[2] * b[3])

        self.k, self.m = product(k, m) + product(m, k), product(m, m)  # over the three nested squares
        self.gap_modes = modes(self.k[2], self.m[2])  # the top slab is all gap, so these hold for any conductivity
        self.one = x.one[i] * x.one[j] / np.where(i == j, 2, 1)

    def apply(self, fields: FloatArray) -> FloatArray:
        """Multiply a stack of fields by each material's matrix."""
        ky, my = self.y.k.cumsum(axis=0), self.y.m.cumsum(axis=0)
        flat = fields.reshape(-1, fields.shape[-1])
        result = np.empty((3, *fields.shape))
        for b, box in enumerate(result):
            np.matmul(ky[b], (flat @ self.m[b]).reshape(fields.shape), out=box)
            box += my[b] @ (flat @ self.k[b]).reshape(fields.shape)
        result[2] -= result[1]
        result[1] -= result[0]
        return result


def _snapshots(octant: _Octant, conductivity: FloatArray, derivatives: int) -> FloatArray:
    """Return the potential for three real conductivities, then fields that span its derivatives in them."""
    solve = _factorise(octant, conductivity)
    lift = np.zeros((1, len(octant.y.one), len(octant.one)))
    lift[0, -1] = octant.one
    fields = [lift - solve(np.tensordot(conductivity, octant.apply(lift), axes=1))]
    for _ in range(derivatives):
        fields.append(solve(np.concatenate(octant.apply(fields[-1])[:2])))
    return np.concatenate(fields)


def _factorise(octant: _Octant, conductivity: FloatArray) -> Callable[[FloatArray], FloatArray]:
    """Return the solver for a stack of loads, with φ = 0 on top and bottom, by condensing onto the slabs' faces."""
    size, y = len(octant.one), octant.y
    steps = conductivity - np.r_[conductivity[1:], 0]  # what each nested box adds to the one around it
    schur = np.zeros((4, size, 4, size))
    slabs = []
    for b, (bottom, top) in enumerate(pairwise(y.ends)):
        k, m = (np.tensordot(steps[b:], matrices[b:], axes=1) for matrices in (octant.k, octant.m))
        eigenvalues, vectors = modes(k, m) if b < 2 else (octant.gap_modes[0], octant.gap_modes[1] / np.sqrt(steps[2]))
        duals = m @ vectors
        inner, faces = slice(bottom + 1, top), [bottom, top]
        along = y.k[b] + eigenvalues[:, None, None] * y.m[b]
        inverse = np.linalg.inv(along[:, inner, inner])
        extension = -inverse @ along[:, inner][:, :, faces]
        condensed = along[:, faces][:, :, faces] + along[:, faces, inner] @ extension
        for p, q in np.ndindex(2, 2):
            if 0 < b + p < 3 and 0 < b + q < 3:
                schur[b + p, :, b + q] += (duals * condensed[:, p, q]) @ duals.T
        slabs.append((inner, faces, vectors, duals, inverse, extension))
    factor = cho_factor(schur[1:3, :, 1:3].reshape(2 * size, -1), check_finite=False)

    def solve(stack: FloatArray) -> FloatArray:
        """Work with y first, so that each change of basis is one matrix product."""
        loads = stack.swapaxes(0, 1).copy()
        fields = np.zeros_like(loads)

        def times(values: FloatArray, matrix: FloatArray) -> FloatArray:
            return np.reshape(values.reshape(-1, size) @ matrix, values.shape)

        def by_mode(matrices: FloatArray, values: FloatArray) -> FloatArray:
            return np.asarray(matrices @ np.ascontiguousarray(values.transpose(2, 0, 1))).transpose(1, 2, 0)

        for inner, faces, vectors, duals, _, extension in slabs:
            loads[inner] = times(loads[inner], vectors)
            loads[faces] += times(by_mode(extension.mT, loads[inner]), duals.T)
        between = y.ends[1:3]
        on_faces = cho_solve(factor, np.hstack(list(loads[between])).T, check_finite=False)
        fields[between] = np.hsplit(on_faces.T, 2)
        for inner, faces, vectors, duals, inverse, extension in slabs:
            modal = by_mode(inverse, loads[inner]) + by_mode(extension, times(fields[faces], duals))
            fields[inner] = times(modal, vectors.T)
        return fields.swapaxes(0, 1).copy()

    return solve
