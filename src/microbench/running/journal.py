"""A suite's finished cases, saved one to a line beside its result as soon as each ends."""

import contextlib
import fcntl
import os
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec

from microbench.errors import MicrobenchError, os_errors_as
from microbench.results.schema import Result
from microbench.results.store import load
from microbench.results.warnings import concerns
from microbench.running.outcome import Outcome
from microbench.support.log import logger

_FIGURE_LACKED = {"no_profile": "functions", "no_estimate": "estimate"}
"""The figure that is missing, by the code of the warning that says so."""


class Journal:
    """The file of finished cases that lets --resume go on after an interruption."""

    def __init__(self, path: Path, descriptor: int, earlier: Mapping[str, Outcome]) -> None:
        self._path = path
        self._descriptor = descriptor
        self._earlier = earlier
        self._lock = threading.Lock()
        self._reused = 0

    def reuse(self, fingerprint: str | None) -> Outcome | None:
        """Return the outcome of the same case, if an earlier command finished it."""
        outcome = self._earlier.get(fingerprint or "")
        with self._lock:
            self._reused += outcome is not None
        return outcome

    def append(self, outcome: Outcome) -> None:
        # The newline comes first, so that a line cut short by a crash cannot spoil the next.
        line = b"\n" + msgspec.json.encode(Result(runs=(outcome.run,), warnings=outcome.warnings))
        with self._lock, _errors_explained(self._path):
            while line:
                line = line[os.write(self._descriptor, line) :]
            os.fsync(self._descriptor)

    def log_reuse(self, total: int) -> None:
        logger.info("Kept %d of %d cases from before.", self._reused, total)


def _finished(output: Path | None, journal: Path) -> dict[str, Outcome]:
    """Return the cases in an earlier result and in the journal, by fingerprint."""
    results = [load(output)] if output and output.exists() else []
    for line in journal.read_bytes().splitlines():
        with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError):
            results.append(msgspec.json.decode(line, type=Result))
    outcomes = (outcome for result in results for outcome in _outcomes(result))
    return {outcome.run.fingerprint: outcome for outcome in outcomes if outcome.run.fingerprint}


def _outcomes(result: Result) -> Iterator[Outcome]:
    by_names = defaultdict(list)
    for warning in result.warnings:
        by_names[warning.model, warning.board, warning.runtime].append(warning)
    for run in result.runs:
        named = by_names[run.model.name, run.board.name, run.runtime.name]
        own = [warning for warning in named if concerns(warning, run.model)]
        # A missing profile or estimate has one warning for the whole board.
        for_board = by_names[None, run.board.name, None]
        gaps = [each for each in for_board if _FIGURE_LACKED.get(each.code) in run.not_measured]
        yield Outcome(run, (*own, *gaps))


@contextlib.contextmanager
def journal_for(
    output: Path | None, resume: bool, is_result: bool = True
) -> Iterator[Journal | None]:
    """Yield the journal for an output file, and delete it if the block ends without an error.

    The block must therefore write the output. If that is a report and not a result, only the
    journal is resumed from. A pipe or a device gets no journal, since no file can lie beside it.
    """
    if output is None or (output.exists() and not output.is_file()):
        if resume:
            raise MicrobenchError("--resume needs a file to go on from", "give the same --output")
        yield None
        return
    path = Path(f"{output}.partial")
    # A link such as /dev/stdout may lie in a folder that cannot be written, unlike its target.
    if output.is_symlink() and not path.exists():
        path = Path(f"{output.resolve()}.partial")
    with _errors_explained(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise MicrobenchError(
                f"Another command is writing {output}", "wait for it, or choose another --output"
            ) from None
        earlier = _finished(output if is_result else None, path) if resume else {}
        yield Journal(path, descriptor, earlier)
        path.unlink()
    finally:
        os.close(descriptor)


def _errors_explained(path: Path) -> contextlib.AbstractContextManager[None]:
    hint = "the cases saved so far are safe, so free some space and run again with --resume"
    return os_errors_as(f"Cannot save to {path}", hint)
