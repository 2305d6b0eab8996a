"""An emulator of the tissue model that learns only what a closed form gets wrong, and reads fmid from its spectrum.

With many inputs that needs far fewer runs. And where a spectrum is nearly flat, fmid is too steep a function of the
inputs to be emulated on its own, while the spectrum stays smooth.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from emulator.core.arrays import Z95, FloatArray
from emulator.emulation.emulator import Emulator
from emulator.emulation.scores import compared
from emulator.gp.process import Process
from emulator.spectra.dispersion import mid_frequency
from emulator.study.study import Study


def closed_form(study: Study, scalars: Mapping[str, Any], rows: int, outputs: Sequence[str]) -> FloatArray:
    """Return the approximate size of each output, rows × outputs: never 0, and 1 for one that it does not know."""
    assert study.model
    hertz, declared = np.array(study.frequencies_hz), study.declared
    wanted = [declared.get(name) for name in outputs]
    spectra = {scale: study.approximate(scalars, scale) for scale in {each.scale for each in wanted if each}}
    sizes = np.ones((rows, len(outputs)))
    for k, output in enumerate(wanted):
        if output and output.quantity == "fmid":
            real = np.broadcast_to(spectra[output.scale].real, (rows, len(hertz)))
            sizes[:, k] = np.nan_to_num(mid_frequency(hertz, real), nan=hertz[-1])
        elif output:
            z = spectra[output.scale][..., study.frequencies_hz.index(output.frequency_hz)]
            sizes[:, k] = np.abs(z.real if output.quantity == "real" else z.imag) + 1e-12 * np.abs(z)
    return sizes


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class SpectralEmulator(Emulator):
    """Its processes give each output over its closed form. All the real parts share one, and fmid has none."""

    may_lack_fmid = True

    def _with(self, **fields: Any) -> Self:
        needed = {*fields["outputs"], *(self._real if "fmid" in fields["outputs"] else ())}
        return replace(
            self, processes={names: p for names, p in self.processes.items() if needed & set(names)}, **fields
        )

    @property
    def _real(self) -> tuple[str, ...]:
        assert self.instrument
        return tuple(self.instrument.columns("real"))

    @cached_property
    def _modelled(self) -> list[str]:
        return [*(name for names in self.processes for name in names), *(["fmid"] * ("fmid" in self.outputs))]

    def sizes(self, x: FloatArray, outputs: Sequence[str]) -> FloatArray:
        scalars = self.fixed | {name: x[:, [k]] for k, name in enumerate(self.inputs)}
        return closed_form(self.population, scalars, len(x), outputs)

    def _gather(self, x: FloatArray, by_process: list[FloatArray], sds: bool = False) -> FloatArray:
        values = np.concatenate(by_process, axis=1)
        sizes = self.sizes(x, self._modelled[: values.shape[1]])
        values *= sizes if values.ndim == 2 else sizes[:, :, None]
        if "fmid" in self.outputs:
            first = self._modelled.index(self._real[0])
            real = values[:, first : first + len(self._real)]
            if sds:
                fmid = self._fmid_summary(real[:, :, 0], real[:, :, 1] / real[:, :, 0], self._fmid_inflation)
            else:  # of the means, or of each draw
                spectra = np.moveaxis(real, 1, -1)
                fmid = mid_frequency(self.frequency_hz, spectra.reshape(-1, len(self._real))).reshape(
                    spectra.shape[:-1]
                )
            values = np.concatenate([values, fmid[:, None]], axis=1)
        return values.take(self._order, axis=1)

    def _fmid_summary(self, real: FloatArray, relative_sd: FloatArray, inflation: float) -> FloatArray:
        """Return fmid with its sd and limits, to first order: δ log f = (δZ(f) − (δZ₁ + δZₙ)/2) / −(dZ / d log f)."""
        log_f, fmid, rows = np.log(self.frequency_hz), mid_frequency(self.frequency_hz, real), np.arange(len(real))
        upper = np.searchsorted(log_f, np.log(fmid)).clip(1, len(log_f) - 1)
        width = log_f[upper] - log_f[upper - 1]
        weights = np.zeros_like(real)
        weights[rows, upper] = (np.log(fmid) - log_f[upper - 1]) / width
        weights[rows, upper - 1] = 1 - weights[rows, upper]
        weights[:, [0, -1]] -= 0.5
        error = np.linalg.norm((weights * real * relative_sd) @ self.processes[self._real].error_root.T, axis=1)
        sd = inflation * error * width / np.maximum(real[rows, upper - 1] - real[rows, upper], 1e-300)
        limits = (np.exp(np.clip(np.log(fmid) + z * sd, log_f[0], log_f[-1])) for z in (-Z95, Z95))
        return np.column_stack([fmid, fmid * np.minimum(sd, np.ptp(log_f)), *limits])

    @cached_property
    def _real_held_out(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The fair runs' own fmid, and their real parts and relative sds as predicted from the other runs."""
        p = self.processes[self._real]
        sizes, summary = self.sizes(p.x[p.fair], self._real), p.held_out_summary
        fmid = mid_frequency(self.frequency_hz, p.y[p.fair] * sizes)
        return fmid, summary[:, :, 0] * sizes, summary[:, :, 1] / summary[:, :, 0]

    @cached_property
    def _fmid_inflation(self) -> float:
        """The factor that makes fmid's intervals hold 95% of the held-out runs, as the other outputs' do."""
        observed, real, relative_sd = self._real_held_out
        predicted, sd, *_ = self._fmid_summary(real, relative_sd, 1).T
        z = np.abs(np.log(observed / predicted)) * predicted / np.maximum(sd, 1e-300)
        return float(np.nanquantile(z, 0.95) / Z95) if np.isfinite(z).sum() > 40 else 1.0

    def _held_out(self, outputs: tuple[str, ...], process: Process) -> dict[str, pd.DataFrame]:
        found = super()._held_out(outputs, process)
        for name, size in zip(outputs, self.sizes(process.x[process.fair], outputs).T, strict=True):
            if name in found:
                found[name][["observed", "predicted", "low", "high"]] *= size[:, None]
        if outputs == self._real and "fmid" in self.outputs:
            observed, real, relative_sd = self._real_held_out
            found["fmid"] = compared(
                "fmid", observed, self._fmid_summary(real, relative_sd, self._fmid_inflation), True
            )
        return found
