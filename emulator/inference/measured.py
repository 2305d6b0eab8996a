"""Measured spectra, read for comparison with some simulators."""

from collections.abc import Sequence

from emulator.core.errors import InputError
from emulator.simulation.simulator import Simulator, require_poolable
from emulator.spectra.reading import SpectraSource, read_spectra
from emulator.spectra.spectra import Spectra


def spectra_for(models: Sequence[Simulator], source: SpectraSource) -> Spectra:
    """Refuse models that differ in their instrument, and spectra that are known to come from another probe."""
    require_poolable(models)
    model = models[0]
    if not (model.instrument and model.spectrum("real")):
        raise InputError(f"The emulator '{model.name}' has no spectrum. Train it with --study and --spectrum.")
    spectra = read_spectra(source, model.frequency_hz.tolist())
    if not spectra.instrument.shares_probe(model.instrument.apart_from(model.population.uncertain.varied)):
        raise InputError(
            f"The spectra and '{model.name}' have another probe: '{spectra.instrument}' against '{model.instrument}'. "
            "Give emulators of the probe that measured them."
        )
    return spectra
