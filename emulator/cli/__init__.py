"""The command line: arguments → one library call → files.

Each command imports the library inside its body, so that `--help` and small jobs start quickly.
"""

import inspect
import io
import signal
import sys
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from emulator.cli import options
from emulator.cli.calibration import calibrate
from emulator.cli.emulators import cohort, predict, train, validate
from emulator.cli.imaging import measure
from emulator.cli.sensitivity import correlate, sensitivity
from emulator.cli.separability import apply, classify, roc
from emulator.cli.simulate import build, simulate
from emulator.cli.spectra import compare, indices, infer
from emulator.cli.studies import design, init, study
from emulator.cli.uncertainty import robustness, sweep
from emulator.core.cores import exit_quickly, using_cores
from emulator.core.errors import Caution, InputError

_BY_JOB: dict[str, tuple[Callable[..., None], ...]] = {
    "Repeat the study": (study, init, cohort, robustness, sweep),
    "Emulate a simulator": (build, design, simulate, train, validate, predict),
    "Question an emulator": (sensitivity, correlate, calibrate),
    "Analyse measured spectra": (indices, compare, infer),
    "Classify a labelled table": (roc, classify, apply),
    "Measure microscope images": (measure,),
}


class _Grouped(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """List the commands by job, each with the whole of its first sentence."""
        for job, commands in _BY_JOB.items():
            with formatter.section(job):
                formatter.write_dl(
                    [
                        (f"{each.__name__:11}", str(each.__doc__).partition(". ")[0].rstrip(".") + ".")
                        for each in commands
                    ]
                )


app = typer.Typer(
    cls=_Grouped,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 120},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"eis-emulator {version('eis-emulator')}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Finite elements and Gaussian-process emulators for thyroid and parathyroid impedance. For research only."""


def _with_jobs(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the option --jobs, unless it has its own, and keep it to that many cores."""
    signature = inspect.signature(command)
    added = inspect.Parameter("jobs", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=options.Jobs)
    own = "jobs" in signature.parameters

    @wraps(command)
    def limited(**given: Any) -> None:
        with using_cores(given["jobs"] if own else given.pop("jobs")):
            command(**given)

    limited.__signature__ = signature.replace(parameters=[*signature.parameters.values(), *[added] * (not own)])  # type: ignore[attr-defined]
    return limited


for command in (each for commands in _BY_JOB.values() for each in commands):
    app.command()(command if command is init else _with_jobs(command))


class _Terminated(BaseException):
    """Unlike SystemExit, it cannot pass for a simulator's own failure."""


def _terminate(*_: object) -> None:
    raise _Terminated


def main() -> None:
    exit_quickly()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, _terminate)  # so that partial files are removed
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, _terminate)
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
