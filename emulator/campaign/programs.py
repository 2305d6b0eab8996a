"""Running another program, and ending it together with all that it started."""

import os
import re
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

import psutil

from emulator.campaign.runs import Failure, overran

_TAIL = 600  # bytes of what a program printed, which are kept when it fails


def run_program(words: Sequence[str], folder: Path, timeout: float | None) -> str:
    """Run it with no shell, and return a sentence with the end of its output, to follow the cause of a failure."""
    with TemporaryFile() as log:  # a pipe would be held open by whatever the program leaves behind
        try:
            program = subprocess.Popen(
                words, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        except OSError as error:
            raise Failure(f"{words[0]} could not be started: {error.strerror}.") from None
        try:
            status = program.wait(timeout)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            end_family(program.pid)
            program.wait()
        log.seek(max(0, log.seek(0, os.SEEK_END) - _TAIL))
        printed = re.sub(r"\x1b\[[\d;]*\w|[\x00-\x1f]", " ", log.read().decode(errors="replace")).strip()
    ending = f" Its output ended: {printed}" if printed else ""
    if status is None:
        raise Failure(overran(timeout) + ending)
    if status < 0:
        raise Failure(f"The program was ended by signal {-status} ({signal.strsignal(-status)}).{ending}")
    if status:
        raise Failure(f"The program exited with status {status}.{ending}")
    return ending


def end_family(pid: int) -> None:
    """Kill a process, its descendants and the process groups that they lead. The process itself goes last."""
    descendants = []
    with suppress(psutil.Error):
        descendants = [child.pid for child in psutil.Process(pid).children(recursive=True)]
    for each in (*descendants, pid):
        if sys.platform != "win32":
            with suppress(OSError):  # as it is for one that leads no group
                os.killpg(each, signal.SIGKILL)
        with suppress(psutil.Error):
            psutil.Process(each).kill()
