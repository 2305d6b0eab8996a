"""Measured spectra, read for comparison with some simulators."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from emulator.core.errors import InputError
from emulator.simulation.simulator import Simulator, require_poolable
from emulator.simulation.solver import cell_constant
from emulator.spectra.files import SpectraSource, read_spectra
from emulator.spectra.instrument import RESISTIVITY
from emulator.spectra.spectra import Spectra


def spectra_for(models: Sequence[Simulator], source: SpectraSource) -> Spectra:
    """Refuse models that differ in their instrument, and spectra that are known to come from another probe.

    Spectra in Ω·m become what the models' probe would read on a uniform medium of that resistivity.
    """
    require_poolable(models)
    model = models[0]
    if not (model.instrument and model.spectrum("real")):
        raise InputError(f"The emulator '{model.name}' has no spectrum. Train it with --study and --spectrum.")
    spectra = read_spectra(source, model.frequency_hz.tolist())
    if spectra.instrument.layout == RESISTIVITY:
        constant = cell_constant(model.population)
        instrument = replace(spectra.instrument, layout=None)
        spectra = replace(spectra.scaled(lambda _: np.array(1 / constant, complex)), instrument=instrument)
    if not spectra.instrument.shares_probe(model.instrument.apart_from(model.population.uncertain.varied)):
        raise InputError(
            f"The spectra and '{model.name}' have another probe: '{spectra.instrument}' against '{model.instrument}'. "
            "Give emulators of the probe that measured them, or its --cell-constant."
        )
    return spectra
