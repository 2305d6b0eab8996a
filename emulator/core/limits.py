"""The sizes past which input is refused before anything is allocated. docs/commands.md lists them for users."""

from emulator.core.errors import InputError, listed

FREQUENCIES = 200
RESOLUTIONS = (1, 2, 3)
STUDY_BYTES = 1_000_000
MATERIAL_ROWS = 10_000
RUNS = 1_000_000
JOBS = 512
PATIENTS = 100_000_000
WORLDS = 100_000
PAIRED_PATIENTS = 100_000
SWEEP_VALUES = 200
PLACEMENTS = 1_000
INFERRED_SPECTRA = 100_000
SPECTRUM_FILES = 100_000
INSTRUMENT_BYTES = 200_000_000
IMAGES = 1_000_000
IMAGE_PIXELS = 50_000_000
OUTLINE_BYTES = 500_000_000
OBSERVATIONS = 300
TRAINING_RUNS = 5_000
EMULATOR_INPUTS = 50
EMULATOR_OUTPUTS = 500
EMULATOR_BYTES = 500_000_000
ADAPTIVE_RUNS = 2_000
TABLE_ROWS = 50_000_000
TABLE_COLUMNS = 10_000
TABLE_CELLS = 500_000_000
TABLE_BYTES = 4_000_000_000
XLSX_ROWS = 1_048_575
XLSX_BYTES = 1_000_000_000
CLASSES = 30
LEVELS = 50  # of a categorical feature
RATIO_FEATURES = 1_000
QDA_FEATURES = 1_000
CLASSIFIED_ROWS = 50_000  # a larger table is sampled, not refused
SLOW_TRAINING_ROWS = 5_000  # likewise, for each fit of a classifier whose cost grows quickly


def require_at_most(count: int, limit: int, what: str, remedy: str = "") -> None:
    if count > limit:
        raise InputError(f"{count:,} {what} is past the limit of {limit:,}. {remedy}".strip())


def require_resolution(resolution: int) -> None:
    if resolution not in RESOLUTIONS:
        raise InputError(f"The resolution must be one of {listed(RESOLUTIONS)}, not {resolution}.")
