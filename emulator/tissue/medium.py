"""The tissue under the probe, one azimuthal mode at a time. Lengths are in mm.

The medium is symmetric about the gland's axis, so φ = Σ φₘ(r, z) e^(imθ), and each mode is a 2-D problem:

    fascia, in r and depth z:         ∫ γ (φ_r v_r + φ_z v_z + m² φv / r²) r dr dz
    below it, in ρ and latitude α:    ∫ γ (ρ² φ_ρ v_ρ + φ_α v_α + m² φv / cos²α) cos α dρ dα

Both meshes are tensor products, and they share their radial nodes where they meet. The modes of one direction leave
problems along the other, which condense exactly onto the surface, with no matrix larger than one line of unknowns.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from emulator.arrays import ComplexArray, FloatArray, IntArray
from emulator.tissue.line import Line, mass, modes, stiffness
from emulator.tissue.probe import Probe


@dataclass(frozen=True, kw_only=True)
class Anatomy:
    """A sheet of fascia over a hemispherical gland in a bed. Admittivities are in S/m, one for each frequency."""

    bed: ComplexArray
    gland: ComplexArray
    fascia: ComplexArray
    gland_radius: float = 0.0
    fascia_thickness: float = 0.0


class Medium:
    """An anatomy, meshed for a probe. Unknowns on the surface are those of `radial`, less its grounded far end."""

    def __init__(self, anatomy: Anatomy, probe: Probe, resolution: int) -> None:
        self.anatomy, self.resolution = anatomy, resolution
        nodes = _radial_nodes(anatomy, probe)
        self.radial = Line(nodes, 3 + resolution)
        self.size = self.radial.size - 1
        r = self.radial.x

        edge = int(np.abs(nodes - anatomy.gland_radius).argmin())
        self._gland = anatomy.gland if edge else anatomy.bed  # with no gland, the first element is bed as well
        edge = max(edge, 1)
        self._rim = edge * self.radial.order
        inside = 1.0 * (r < nodes[edge])
        self._inside, self._outside = (
            _Segment(self.radial.assemble(stiffness, r**2 * part), self.radial.assemble(mass, part), inner, self._rim)
            for part, inner in ((inside, slice(self._rim)), (1 - inside, slice(self._rim + 1, self.size)))
        )
        if thickness := anatomy.fascia_thickness:
            self._sheet = [self.radial.assemble(*form)[:-1, :-1] for form in ((stiffness, r), (mass, r), (mass, 1 / r))]
            depths = probe.radius * 4.0 ** np.arange(-2, 20)
            self._depth = Line(np.r_[0, depths[depths < 0.999 * thickness], thickness], self.radial.order)
            bottom = self._depth.size - 1
            self._through = _Segment(self._depth.assemble(stiffness), self._depth.assemble(mass), slice(bottom), bottom)

    def surface_response(self, m: int, unknowns: IntArray) -> ComplexArray:
        """Return the matrix from current to potential among some surface unknowns, at each frequency."""
        if not self.anatomy.fascia_thickness:
            return self._below(m, np.eye(self.size)[unknowns])
        vectors, _, own, extension, below, system = self._fascia(m)
        top = vectors[unknowns]
        passed = top * extension[:, 0]
        grounded = (top * (own @ self._through.vectors[0] ** 2)) @ top.T
        response: ComplexArray = grounded / self.anatomy.fascia[:, None, None] + passed @ below @ np.linalg.solve(
            system, passed.T[None]
        )
        return response

    def potential(self, m: int, load: ComplexArray, r: FloatArray, depth: FloatArray) -> ComplexArray:
        """Return φₘ at some points, at the first frequency. `load` and the result have a column for each case."""
        thickness = self.anatomy.fascia_thickness
        sheet = depth < thickness
        result = np.zeros((len(r), load.shape[1]), complex)
        if thickness:
            vectors, duals, own, extension, below, system = self._fascia(m)
            top = vectors.T @ load
            current = np.linalg.solve(system[0], extension[:, :1] * top)
            radial, z = self.radial.values(r[sheet])[:, :-1] @ vectors, self._depth.values(depth[sheet])
            grounded = (z @ self._through.vectors) @ (own * self._through.vectors[0]).T / self.anatomy.fascia[0]
            result[sheet] = (radial * grounded) @ top + (radial * (z @ extension.T)) @ (below[0] @ current)
            load = duals @ current

        eigenvalues, polar = _polar_modes(m, self.resolution)
        own_inside, own_outside, extension, schur = self._radial_pieces(eigenvalues)
        load = np.vstack([load, np.zeros(load.shape[1])])
        fields = extension[:, :, None] * (extension @ load / schur[0, :, None])[:, None]
        for part, own, admittivity in (
            (self._inside, own_inside, self._gland),
            (self._outside, own_outside, self.anatomy.bed),
        ):
            fields += part.vectors @ (own[:, :, None] * (part.vectors.T @ load)) / admittivity[0]
        r, depth = r[~sheet], depth[~sheet] - thickness
        angular = _polar_line(self.resolution).values(np.arctan2(depth, r)) @ (polar * polar[0])
        result[~sheet] = np.einsum("pl,lpc->pc", angular, self.radial.values(np.hypot(r, depth)) @ fields)
        return result

    def _radial_pieces(self, eigenvalues: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray, ComplexArray]:
        """Join gland and bed at the rim, for each polar mode."""
        own_inside, extension_inside, schur_inside = self._inside.condense(eigenvalues)
        own_outside, extension_outside, schur_outside = self._outside.condense(eigenvalues)
        extension = extension_inside + extension_outside
        extension[:, self._rim] = 1
        schur = np.outer(self._gland, schur_inside) + np.outer(self.anatomy.bed, schur_outside)
        return own_inside, own_outside, extension, schur

    def _below(self, m: int, rows: FloatArray) -> ComplexArray:
        """Return rows × R × rowsᵀ, where R takes current to potential on top of gland and bed."""
        eigenvalues, polar = _polar_modes(m, self.resolution)
        share = polar[0] ** 2
        own_inside, own_outside, extension, schur = self._radial_pieces(eigenvalues)
        inside, outside, rim = (rows @ v[:-1] for v in (self._inside.vectors, self._outside.vectors, extension.T))
        response: ComplexArray = (rim * (share / schur)[:, None]) @ rim.T
        response += (inside * (share @ own_inside)) @ inside.T * (1 / self._gland[:, None, None])
        response += (outside * (share @ own_outside)) @ outside.T * (1 / self.anatomy.bed[:, None, None])
        return response

    def _fascia(self, m: int) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray, ComplexArray, ComplexArray]:
        """Join the fascia, in its radial modes, to what lies below: `system` × current into that = current passed."""
        k, mass_matrix, azimuthal = self._sheet
        eigenvalues, vectors = modes(k + m**2 * azimuthal, mass_matrix)
        duals = mass_matrix @ vectors
        own, extension, schur = self._through.condense(eigenvalues)
        below = self._below(m, duals.T)
        system = np.outer(self.anatomy.fascia, schur)[:, :, None] * below
        system += np.eye(self.size)
        return vectors, duals, own, extension, below, system


class _Segment:
    """The problems K + μM on a stretch of line elements, condensed onto the unknown at one end, for any μ."""

    def __init__(self, k: FloatArray, m: FloatArray, inner: slice, end: int) -> None:
        self._k, self._m, self._end = k[end], m[end], end
        self._eigenvalues, vectors = modes(k[inner, inner], m[inner, inner])
        self.vectors = np.zeros((len(k), len(vectors)))
        self.vectors[inner] = vectors

    def condense(self, mu: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return, a μ a row: each mode's response with the end grounded, the field with the end at 1, its current."""
        own = 1 / (self._eigenvalues + mu[:, None])
        coupling = self._k + mu[:, None] * self._m
        extension = -(coupling @ self.vectors * own) @ self.vectors.T
        extension[:, self._end] = 1
        return own, extension, (coupling * extension).sum(axis=1)


def _radial_nodes(anatomy: Anatomy, probe: Probe) -> FloatArray:
    """Grade the mesh away from the rims of each disc, and add the gland's edge to it.

    Nodes only ever appear or vanish by passing through another node, so the answer is continuous in every length.
    """
    far = 100 * (probe.reach + anatomy.fascia_thickness) + 2 * anatomy.gland_radius
    discs = np.sort(np.abs(probe.centres))
    halfway = np.r_[0, (discs[1:] + discs[:-1]) / 2, far]
    steps = probe.radius * np.r_[0.6, 1, 2 * 3.0 ** np.arange(20)]
    nodes = np.clip(discs[:, None] + np.r_[-steps, steps], halfway[:-1, None], halfway[1:, None])
    nodes = np.unique(np.r_[nodes.ravel(), anatomy.gland_radius * np.array([0.9, 1, 1.15])])
    return np.extract(np.diff(nodes, prepend=-np.inf) > 1e-4 * (probe.radius + nodes), nodes)


@cache
def _polar_line(resolution: int) -> Line:
    return Line(np.r_[0, np.pi / 2 * 3.0 ** np.arange(-4 - resolution, 1)], 3 + resolution)


@cache
def _polar_modes(m: int, resolution: int) -> tuple[FloatArray, FloatArray]:
    """Return the modes in latitude, which no input changes."""
    line = _polar_line(resolution)
    cosine = np.cos(line.x)
    return modes(line.assemble(stiffness, cosine) + line.assemble(mass, m**2 / cosine), line.assemble(mass, cosine))
