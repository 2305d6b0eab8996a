"""The sizes past which input is refused before anything is allocated. docs/commands.md lists them for users."""

from emulator.errors import InputError

FREQUENCIES = 200
RUNS = 1_000_000
JOBS = 512
PATIENTS = 100_000_000
TRAINING_RUNS = 5_000
EMULATOR_INPUTS = 50
EMULATOR_OUTPUTS = 500
TABLE_ROWS = 50_000_000
TABLE_COLUMNS = 10_000
TABLE_CELLS = 500_000_000
TABLE_BYTES = 4_000_000_000
XLSX_ROWS = 1_048_575
XLSX_BYTES = 1_000_000_000


def require_at_most(count: int, limit: int, what: str, remedy: str = "") -> None:
    if count > limit:
        raise InputError(f"{count:,} {what} is past the limit of {limit:,}. {remedy}".strip())
