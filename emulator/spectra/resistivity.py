"""From a probe's ohms to the ohm-metres of a uniform medium that would read the same, by which probes compare."""

from dataclasses import replace

import numpy as np
from scipy.constants import epsilon_0

from emulator.core.arrays import ComplexArray, FloatArray
from emulator.core.errors import InputError, caution
from emulator.spectra.files import SpectraSource, read_spectra
from emulator.spectra.instrument import RESISTIVITY
from emulator.spectra.spectra import Spectra

_WATER = 80  # relative permittivity
_UNEVEN = 1.25  # the factor by which a cell constant may vary over the band, unremarked, or between sweeps


def resistivity(
    spectra: SpectraSource,
    *,
    cell_constant_m: float | None = None,
    saline: SpectraSource | None = None,
    conductivity: float | None = None,
) -> Spectra:
    """Return spectra in Ω·m: ρ = K Z. Give the cell constant K in m, or spectra of `saline` of a `conductivity` in S/m.

    Saline gives K = 1 / (γ Z_saline) at each frequency, so it also removes the probe's own gain and phase.
    """
    spectra = read_spectra(spectra)
    if (cell_constant_m is None) == (saline is None) or (saline is None) != (conductivity is None):
        raise InputError("Give either --cell-constant, or both --saline and --saline-conductivity.")
    if not 0 < (given := cell_constant_m or conductivity or 0) < np.inf:
        raise InputError(f"A cell constant or a conductivity must be above 0, not {given:g}.")
    if spectra.instrument.layout == RESISTIVITY:
        raise InputError("These spectra are in ohm-metres already.")
    instrument = replace(spectra.instrument, discs=None, layout=RESISTIVITY)
    if saline is None:
        return replace(spectra.scaled(lambda _: np.array(given, complex)), instrument=instrument)
    bath, sizes = read_spectra(saline, spectra.instrument.frequencies_hz), []

    def constant(frequency_hz: FloatArray) -> ComplexArray:
        real, imaginary = bath.at(frequency_hz)
        z, counts = np.nan_to_num(real) + 1j * np.nan_to_num(imaginary) * ~np.isnan(real), np.isfinite(real).sum(axis=0)
        if (z.real.sum(axis=0) <= 0)[counts > 0].any():
            raise InputError("The saline's real part must be positive.")
        if (
            len(both := np.abs(z[:, counts == len(z)]).T)
            and (typical := np.median(both, axis=0)).max() > _UNEVEN * typical.min()
        ):
            raise InputError(
                f"The saline's {len(z)} sweeps disagree: they read from {typical.min():.4g} to {typical.max():.4g} Ω. "
                "Give only those of one probe in one saline."
            )
        gamma = given + 2j * np.pi * frequency_hz * epsilon_0 * _WATER * np.isfinite(imaginary).any(axis=0)
        k = np.where(counts > 0, counts / (gamma * np.where(counts > 0, z.sum(axis=0), 1)), np.nan)
        sizes.append(np.abs(k))
        return np.asarray(k)

    found, size = spectra.scaled(constant), np.concatenate([[], *sizes])
    if np.isnan(size).all():
        raise InputError("The saline was measured at none of the spectra's frequencies.")
    if np.isnan(size).any():
        caution("Points outside the saline's band are left out.")
    if np.nanmax(size) > _UNEVEN * np.nanmin(size):
        caution(
            f"The cell constant runs from {np.nanmin(size):.3g} to {np.nanmax(size):.3g} m over the band. If that is "
            "the electrodes' polarisation, it will differ on tissue: give its level value with --cell-constant."
        )
    words = f"a cell constant of {np.nanmedian(size):.4g} m from {len(bath)} sweep(s) of saline, with {bath.columns[0]}"
    return replace(found, instrument=instrument, columns=(words, *found.columns))
