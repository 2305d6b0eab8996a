"""The whole three-scale solver against NGSolve's tissue scale alone, side by side on one core.

pip install ".[benchmark]" && python benchmarks/solver.py
"""

import resource
import sys
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import emulator as eis
from emulator.spectra.dispersion import FREQUENCIES_HZ
from emulator.tissue import model
from emulator.tissue.parameters import SCALARS, Tissue


def with_ngsolve(anatomy, order=3, rim=0.2, grading=0.3, width=15):
    """A quarter domain. The drive is the sum of an even and an odd pattern in x, each with floating discs."""
    import ngsolve as ng
    from netgen import occ

    side, t = 0.5**0.5, sum(sheet.thickness for sheet in anatomy.sheets)
    materials = {
        "bed": anatomy.bed,
        "gland": anatomy.gland,
        "fascia": anatomy.sheets[0].admittivity if t else anatomy.bed,
    }
    bed = occ.Box((0, 0, -width), (width, width, -t)).mat("bed")
    solids = [bed]
    if anatomy.gland_radius:
        ball = occ.Sphere((0, 0, -t), anatomy.gland_radius)
        solids = [(bed - ball).mat("bed"), (bed * ball).mat("gland")]
    if t:
        solids.append(occ.Box((0, 0, -t), (width, width, 0)).mat("fascia"))
    disc = occ.WorkPlane().Circle(side, side, 0.3).Face()
    disc.edges.maxh = rim
    shape = occ.Glue([*solids, disc])
    for face in shape.faces:
        x, y, z = face.center
        on_disc = np.hypot(x - side, y - side) + abs(z) < 1e-6
        face.name = "disc" if on_disc else "x" if abs(x) < 1e-6 else "y" if abs(y) < 1e-6 else "other"
    mesh = ng.Mesh(occ.OCCGeometry(shape).GenerateMesh(grading=grading)).Curve(order)

    halves = []
    for grounded in ("y", "x|y"):
        space = ng.H1(mesh, order=order, complex=True, dirichlet=f"{grounded}|disc")
        u, v = space.TnT()
        gamma = {name: ng.ParameterC(1) for name in ("bed", "gland", "fascia")}
        form = ng.BilinearForm(mesh.MaterialCF(gamma) * ng.grad(u) * ng.grad(v) * ng.dx, symmetric=True, condense=True)
        lift = ng.GridFunction(space)
        lift.Set(1, definedon=mesh.Boundaries("disc"))
        resistances = []
        for k in range(len(anatomy.bed)):
            for name, parameter in gamma.items():
                parameter.Set(materials[name][k])
            matrix = form.Assemble().mat
            load = (matrix * lift.vec).Evaluate()
            inverse = matrix.Inverse(space.FreeDofs(True), inverse="sparsecholesky")
            resistances.append(1e3 / ng.InnerProduct(load, (lift.vec - inverse * load).Evaluate(), conjugate=False))
        halves.append(np.array(resistances))
    return halves[0] - halves[1]


def sheets():
    """Time the same patients with fascia alone, and with a film over it and a cover under it."""
    for name in ("thyroid-fascia", "parathyroid-fascia"):
        seconds = np.zeros(2)
        for scalars in eis.hypercube(name, 20, 3002).to_dict("records"):
            for k, more in enumerate([{}, {"d_film_mm": 0.02, "d_cover_mm": 0.3}]):
                model._admittivity.cache_clear()
                start = perf_counter()
                model.spectrum(Tissue(**scalars, **more))
                seconds[k] += perf_counter() - start
        print(f"{name}: three sheets cost {seconds[1] / seconds[0]:.2f} times one")


def main():
    cases = pd.read_csv(Path(__file__).parents[1] / "tests/data/spectra.csv")
    tissues = [Tissue(**case[case.index.isin(SCALARS)].dropna()) for _, case in cases.iterrows()]
    reference = cases.filter(regex=r"^Z\d").to_numpy() + 1j * cases.filter(regex=r"^X\d").to_numpy()

    def ours():
        model._admittivity.cache_clear()  # as in a campaign, only the thyroid bed and the probe's loads are reused
        return [model.spectrum(tissue).impedance for tissue in tissues]

    def timed(solve, *arguments):
        start = perf_counter()
        return solve(*arguments), perf_counter() - start

    def show(name, seconds, spectra):
        error = np.maximum(abs(spectra / reference - 1), abs(np.real(spectra) / reference.real - 1))
        print(f"{name:30} {seconds:.3f} s a spectrum, worst error {error.max():.2%}")

    with threadpool_limits(1):
        spectra = ours()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        sheets()
    import ngsolve

    ngsolve.SetNumThreads(1)
    with threadpool_limits(1):
        regions = [model._regions(tissue.anatomy, FREQUENCIES_HZ, 2) for tissue in tissues]
        with_ngsolve(regions[-1])
        # All our cases run between each two of the peer's, so that a drift in the machine's speed meets both alike.
        turns = [(timed(ours)[1] / len(tissues), *timed(with_ngsolve, each)) for each in regions]
    our_seconds, their_spectra, their_seconds = zip(*turns, strict=True)
    show("eis-emulator, all three scales", np.mean(our_seconds), spectra)
    show("NGSolve, tissue scale", np.mean(their_seconds), their_spectra)
    print(f"{sum(their_seconds) / sum(our_seconds):.0f} times faster, in a process of {peak:.0f} MB")


if __name__ == "__main__":
    main()
