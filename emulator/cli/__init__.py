"""The command line: arguments → one library call → files.

Each command imports the library inside its body, so that `--help` and small jobs start quickly.
"""

import io
import signal
import sys
import warnings

import typer

from emulator.cli.calibration import calibrate
from emulator.cli.emulators import cohort, predict, train, validate
from emulator.cli.imaging import measure
from emulator.cli.sensitivity import correlate, sensitivity
from emulator.cli.separability import apply, classify, roc
from emulator.cli.simulate import build, simulate
from emulator.cli.spectra import compare, indices, infer
from emulator.cli.studies import design, init, study
from emulator.cli.uncertainty import robustness, sweep
from emulator.core.errors import Caution, InputError

app = typer.Typer(
    help="Finite elements and Gaussian-process emulators for thyroid and parathyroid impedance. For research only.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 120},
)
_OF_MODELS = (
    study,
    init,
    design,
    simulate,
    train,
    build,
    validate,
    predict,
    sensitivity,
    correlate,
    cohort,
    robustness,
    sweep,
)
for command in (*_OF_MODELS, calibrate, roc, classify, apply, indices, compare, infer, measure):
    app.command()(command)


class _Terminated(BaseException):
    """Unlike SystemExit, it cannot pass for a simulator's own failure."""


def _terminate(*_: object) -> None:
    raise _Terminated


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, _terminate)  # so that partial files are removed
    said: set[str] = set()
    show_other = warnings.showwarning

    def show_caution(message: Warning | str, category: type[Warning], *details: object) -> None:
        if category is not Caution:
            show_other(message, category, *details)  # type: ignore[arg-type]
        elif str(message) not in said:
            said.add(str(message))
            print(f"Note: {message}", file=sys.stderr)

    with warnings.catch_warnings(action="always", category=Caution):
        warnings.showwarning = show_caution  # type: ignore[assignment]
        try:
            app(prog_name="eis-emulator")
        except _Terminated:
            sys.exit(128 + signal.SIGTERM)
        except InputError as error:
            sys.exit(f"Error: {error}")
        except OSError as error:
            sys.exit(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}.")
