"""Whether a real and an imaginary part could belong to one causal, linear, steady system.

Every Z = R + jωL + 1/(jωC) + Σ Rₖ / (1 + jωτₖ) obeys the Kramers–Kronig relations. With the τₖ fixed across the band,
the fit is linear (Boukamp, J. Electrochem. Soc. 142:1885, 1995). What it leaves is noise, drift or an artefact.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls
from scipy.special import fdtrc

from emulator.core.arrays import BoolArray, ComplexArray, FloatArray, rms

FEWEST_POINTS = 8
_COARSE = 2.5, 3.0  # time constants a decade, and the factor by which they go beyond the band
_FINE = 10, 100.0  # likewise, where they are all positive
_CHANCE = 1e-3  # of a false flag, in each test
_SLIGHT = 0.002, 0.01  # an RMS misfit, and one point's, that are not worth a flag however clear
_NOISY = 0.03


class Check(NamedTuple):
    misfit: FloatArray  # RMS, relative to |Z|, and allowing for the terms that were fitted
    drifts: BoolArray
    artefact_hz: FloatArray  # NaN for none
    noisy: BoolArray
    flipped: BoolArray  # it is the conjugate that is causal


def check(frequency_hz: FloatArray, z: ComplexArray) -> Check:
    """Check spectra × points. Both tests compare with the spectrum's own noise, so noise alone raises no flag.

    An artefact is a point whose removal explains too much of the misfit. Drift is a gain that changes smoothly along
    the sweep, which no causal term can imitate, and which likewise explains too much.

    A sharp relaxation falls between the time constants, which can pass for either. So a flagged spectrum is checked
    again, with one more term: its best fit by a fine comb of positive relaxations, which cannot follow noise.
    """
    design = _design(frequency_hz, z)
    found = _check(frequency_hz, design)
    if len(rows := np.flatnonzero(found.drifts | found.noisy | np.isfinite(found.artefact_hz))):
        hertz, target = frequency_hz[rows], np.repeat([1.0, 0.0], z.shape[1])
        fits = [comb @ nnls(comb, target, maxiter=10_000)[0] for comb in _design(hertz, z[rows], fine=True)]
        again = _check(hertz, np.dstack([design[rows], fits]))
        conjugate = _check(hertz, _design(hertz, z[rows].conj())).misfit
        flipped = (z[rows].imag.mean(axis=1) > 0) & (conjugate < np.minimum(again.misfit, found.misfit[rows]) / 2)
        for whole, part in zip(found, again._replace(flipped=flipped), strict=True):
            whole[rows] = part
    return found


def _check(frequency_hz: FloatArray, design: FloatArray) -> Check:
    (spectra, count), log_f = frequency_hz.shape, np.log(frequency_hz)
    place = (2 * log_f - log_f[:, :1] - log_f[:, -1:]) / (log_f[:, -1:] - log_f[:, :1])
    drift = np.stack([place, place**2], axis=2)
    basis = np.linalg.qr(np.concatenate([design, np.concatenate([drift, 0 * drift], axis=1)], axis=2)).Q
    causal, target = basis[:, :, :-2], np.r_[np.ones(count), np.zeros(count)]
    residuals = target - np.matvec(causal, target @ causal)
    total, freedom = np.vecdot(residuals, residuals) + 1e-300, 2 * count - causal.shape[2]

    def p_value(explained: FloatArray) -> FloatArray:
        """The F-test of two more terms."""
        return np.asarray(
            fdtrc(2, freedom - 2, explained / 2 / np.maximum((total - explained) / (freedom - 2), 1e-300))
        )

    by_drift = np.square(target @ basis[:, :, -2:]).sum(axis=1)
    # A point's miss, were it left out, is (I − H)⁻¹ r, with the 2 × 2 block of the hat matrix H that is its own.
    pairs, own = causal.reshape(spectra, 2, count, -1).swapaxes(1, 2), residuals.reshape(spectra, 2, count).mT
    misses = np.linalg.solve((1 + 1e-9) * np.eye(2) - pairs @ pairs.mT, own[..., None])[..., 0]
    worst = np.arange(spectra), np.vecdot(misses, own).argmax(axis=1)
    by_point = np.vecdot(misses[worst], own[worst])
    is_artefact = (count * p_value(by_point) < _CHANCE) & (by_point > _SLIGHT[1] ** 2)
    is_artefact &= by_point > by_drift
    misfit = np.sqrt(total / freedom)
    return Check(
        misfit=misfit,
        drifts=(p_value(by_drift) < _CHANCE) & (np.sqrt(by_drift / count) > _SLIGHT[0]) & ~is_artefact,
        artefact_hz=np.where(is_artefact, frequency_hz[worst], np.nan),
        noisy=misfit > _NOISY,
        flipped=np.zeros(spectra, bool),
    )


def misfit(frequency_hz: FloatArray, z: ComplexArray) -> float:
    """Return one spectrum's RMS relative distance from the nearest causal one."""
    design, target = _design(frequency_hz[None], z[None])[0], np.r_[np.ones(len(z)), np.zeros(len(z))]
    return float(rms(design @ np.linalg.lstsq(design, target)[0] - target))


def _design(frequency_hz: FloatArray, z: ComplexArray, fine: bool = False) -> FloatArray:
    """Return each term over Z, spectra × (real parts, then imaginary ones) × terms."""
    low, high = frequency_hz.min(axis=1)[:, None, None], frequency_hz.max(axis=1)[:, None, None]
    per_decade, margin = _FINE if fine else _COARSE
    count = round(per_decade * np.log10(margin**2 * high / low).max()) + 1
    count = count if fine else max(1, min(z.shape[1] - 2, count))
    centres = low / margin * (margin**2 * high / low) ** np.linspace(0, 1, count)
    jf = 1j * frequency_hz[:, :, None]
    terms = np.concatenate([jf**0, jf / high, low / jf, 1 / (1 + jf / centres)], axis=2)
    terms /= np.where(z == 0, 1e-100, z)[:, :, None]
    return np.concatenate([terms.real, terms.imag], axis=1)
