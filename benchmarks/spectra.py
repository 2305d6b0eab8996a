"""Cole fits beside impedance.py's, the coverage of their errors, and the Kramers–Kronig flags.

python benchmarks/spectra.py
"""

import time
import warnings

import numpy as np
import pandas as pd

import emulator as eis
from emulator.spectra.cole import PARAMETERS, cole

RNG = np.random.default_rng(7)
GRIDS = {"14 points": eis.load_study("thyroid").frequencies_hz, "50 points": np.geomspace(80, 6e5, 50)}


def truths(count):
    r0 = RNG.lognormal(np.log(400), 1, count)
    columns = r0, r0 * RNG.uniform(0.1, 0.6, count), 10 ** RNG.uniform(3.3, 5.2, count), RNG.uniform(0.5, 0.98, count)
    return pd.DataFrame(dict(zip(PARAMETERS, columns, strict=True)))


def exact(hertz, truth):
    return cole(np.array(hertz), *truth.to_numpy().T[:, :, None])


def circular(z, sd=0.01):
    return z * (1 + sd * (RNG.normal(size=z.shape) + 1j * RNG.normal(size=z.shape)))


def as_table(hertz, z):
    return pd.DataFrame(
        np.hstack([z.real, z.imag]), columns=[f"Z{part} {f} Hz" for part in ("re", "im") for f in hertz]
    )


def errors(found, truth):
    return {name: f"{np.sqrt(np.mean((found[name] / truth[name] - 1) ** 2)):.2%}" for name in PARAMETERS}


def against_peer():
    from impedance.models.circuits import CustomCircuit

    for name, hertz in GRIDS.items():
        z, hertz = circular(exact(hertz, truth := truths(300))), np.array(hertz)
        spectra, began = eis.read_spectra(as_table(hertz, z)), time.perf_counter()
        ours, seconds = eis.indices(spectra, cole=True), time.perf_counter() - began
        rows, began = [], time.perf_counter()
        for each in z:  # it needs starting values, so it gets good ones
            fall, omega = each[0].real - each[-1].real, 2 * np.pi * hertz[each.imag.argmin()]
            guess = [each[-1].real, fall, 1 / (fall * omega**0.75), 0.75]
            fit = CustomCircuit("R0-p(R1,CPE1)", initial_guess=guess).fit(hertz, each, weight_by_modulus=True)
            rinf, fall, q, alpha = fit.parameters_
            rows.append((rinf + fall, rinf, (fall * q) ** (-1 / alpha) / (2 * np.pi), alpha))
        theirs = time.perf_counter() - began
        print(f"{name}: ours {1e3 * seconds / len(z):.3f} ms, impedance.py {1e3 * theirs / len(z):.1f} ms")
        print("   RMS errors", errors(ours, truth), errors(pd.DataFrame(rows, columns=PARAMETERS), truth))


def coverage():
    noises = {
        "circular": circular,
        "in size only": lambda z: z * RNG.lognormal(0, 0.01, z.shape),
        "additive": lambda z: z + (circular(np.ones(z.shape)) - 1) * np.abs(z[:, :1]) / 2,
        "real part alone": lambda z: (z.real * RNG.lognormal(0, 0.005, z.shape)).astype(complex),
    }
    for name, hertz in GRIDS.items():
        for noise, add in noises.items():
            table = as_table(hertz, add(exact(hertz, truth := truths(2000))))
            found = eis.indices(table.filter(like="Zre") if "real" in noise else table, cole=True)
            held = [
                np.mean((found[each] - truth[each]).abs() < 1.96 * found[f"{each}_sd"]).round(3) for each in PARAMETERS
            ]
            print(f"{name}, {noise}: 95% intervals hold {np.array(held)}")


def flags():
    for name, hertz in GRIDS.items():
        for sd in (0.002, 0.01):
            z, place = exact(hertz, truths(2000)), np.linspace(0, 1, len(hertz))
            spike = np.arange(len(hertz)) == RNG.integers(1, len(hertz) - 1, (len(z), 1))
            faults = {"clean": z, "10% drift": z * (1 + 0.1 * place), "10% at one point": z * (1 + 0.1 * spike)}
            notes = {
                k: eis.indices(as_table(hertz, circular(each, sd)), phase=True)["note"] for k, each in faults.items()
            }
            print(
                f"{name}, noise {sd}:", {k: f"{each.str.contains('Kramers').mean():.1%}" for k, each in notes.items()}
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    against_peer()
    coverage()
    flags()
