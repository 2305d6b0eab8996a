"""The record, beside a campaign's output, that lets it resume.

Each line is a checksum and a JSON object: first the fingerprint of the campaign, then its runs, and the digest of
each output that it wrote. Lines are only ever appended, and a line that fails its checksum counts as never written.
"""

import json
import os
import time
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from emulator.campaign.runs import Run
from emulator.core.errors import InputError, listed
from emulator.core.files import atomic_write, digest

StillHolds = Callable[[Mapping[str, object], Iterator[Run]], bool]


class Journal:
    """The runs behind one output file. `open_journal` makes it."""

    def __init__(self, out: Path, overwrite: bool) -> None:
        self.out = out
        self.path = out.with_name(f".{out.name}.journal")
        self._overwrite = overwrite
        self._synced = 0.0

    def runs(self) -> Iterator[Run]:
        """Yield the runs that have succeeded so far."""
        return (Run(entry["run"], entry["outputs"]) for entry in self._entries() if "outputs" in entry)

    def keep(self, run: Run) -> None:
        """Record a run. One that failed is not counted as finished, since its cause may pass."""
        self._append({"run": run.id} | ({"cause": run.cause} if run.cause else {"outputs": dict(run.outputs)}))

    @contextmanager
    def publish(self) -> Iterator[Path]:
        """Yield a temporary path for the output, which is then recorded as this campaign's and moved into place."""
        with atomic_write(self.out) as temporary:
            yield temporary
            self._refuse_foreign_output()
            self._synced = 0.0
            self._append({"wrote": digest(temporary)})

    def _begin(self, fingerprint: Mapping[str, object], still_holds: StillHolds | None = None) -> None:
        earlier, unpublished = None, False
        for entry in self._entries():
            earlier = entry.get("fingerprint", earlier)
            unpublished = "run" in entry or (unpublished and "fingerprint" in entry)
        same = earlier == json.loads(json.dumps(fingerprint))
        if same or (earlier and still_holds and still_holds(earlier, self.runs())):
            self._refuse_foreign_output()
            if not same:
                self._append({"fingerprint": fingerprint})
            return
        if not self._overwrite and earlier is not None and (unpublished or self.out.exists()):
            changed = listed(key for key in {**earlier, **fingerprint} if earlier.get(key) != fingerprint.get(key))
            raise InputError(
                f"{self.out} belongs to {'an unfinished' if unpublished else 'another'} campaign, which differs in "
                f"its {changed}. Choose another --out, or add --overwrite to discard those runs."
            )
        self._refuse_foreign_output()
        self.path.unlink(missing_ok=True)
        self._append({"fingerprint": fingerprint})

    def _refuse_foreign_output(self) -> None:
        if self.out.exists() and not self._overwrite and {"wrote": digest(self.out)} not in self._entries():
            raise InputError(
                f"{self.out} exists, and is not what this campaign wrote. "
                "Choose another --out, or add --overwrite to replace it."
            )

    def _entries(self) -> Iterator[dict[str, Any]]:
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            for line in file:
                checksum, _, text = line.strip().partition(b" ")
                if text and checksum == b"%08x" % zlib.crc32(text):
                    yield json.loads(text)

    def _append(self, entry: Mapping[str, object]) -> None:
        text = json.dumps(entry, separators=(",", ":")).encode()
        try:
            with self.path.open("ab") as file:
                file.write(b"\n%08x %b" % (zlib.crc32(text), text))  # the leading break seals off a torn line
                if time.monotonic() - self._synced > 1:  # only a power cut needs this, and it is slow
                    file.flush()
                    os.fsync(file.fileno())
                    self._synced = time.monotonic()
        except OSError as error:
            advice = f"{error.strerror}. Finished runs are kept: make room, and repeat the command to resume"
            raise OSError(error.errno, advice, str(self.path)) from None


@contextmanager
def open_journal(
    out: str | Path,
    fingerprint: Mapping[str, object],
    *,
    overwrite: bool = False,
    still_holds: StillHolds | None = None,
) -> Iterator[Journal]:
    """Claim `out` for the campaign with this fingerprint (any JSON values), and resume its journal or start one.

    Another campaign's runs, and a file that this campaign did not write, are given up only with `overwrite`. Runs under
    another fingerprint are taken over if `still_holds` says so, given that fingerprint and those runs.
    """
    out = Path(out)
    out.parent.mkdir(parents=True, exist_ok=True)
    try:
        # The wait is for the workers of a killed command, which hold its lock for the moment that they outlive it.
        held = FileLock(out.with_name(f".{out.name}.lock")).acquire(timeout=1)
    except Timeout:
        raise InputError(f"Another command is writing {out}. Let it finish, or choose another --out.") from None
    with held:
        journal = Journal(out, overwrite)
        journal._begin(fingerprint, still_holds)
        yield journal
