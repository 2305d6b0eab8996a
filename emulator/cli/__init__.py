"""The command line: arguments → one library call → files.

Each command imports the library inside its body, so that `--help` and small jobs start quickly.
"""

import sys

import typer

from emulator.cli.indices import indices
from emulator.cli.separability import classify, roc
from emulator.cli.simulate import simulate
from emulator.errors import InputError

app = typer.Typer(
    help="Finite elements and Gaussian-process emulators for thyroid and parathyroid impedance. For research only.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
COMMANDS = (
    simulate,
    roc,
    classify,
    indices,
)
for command in COMMANDS:
    app.command()(command)


def main() -> None:
    try:
        app(prog_name="eis-emulator")
    except InputError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}.")
