"""Child processes and worker threads that end when the command does."""

import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from functools import cache, wraps
from pathlib import Path
from typing import Any, ParamSpec, Protocol, TypeVar

from microbench.errors import MicrobenchError
from microbench.support import hosts, log

_worker = threading.local()

Value = TypeVar("Value")
Arguments = ParamSpec("Arguments")

_ATTEMPTS = 4
_SENT_FROM_OUTSIDE = (1, 2, 9, 15)  # HUP, INT, KILL and TERM, not all of which Windows can name
_GCC_LOST_A_CHILD = re.compile(
    r"(Killed|Terminated|Hangup|Interrupt) signal terminated program"
    r"|ld terminated with signal (1|2|9|15) "
)


class ToolTimeoutError(MicrobenchError):
    """A tool outlasted its deadline, and was ended."""

    @classmethod
    def of(cls, name: str, seconds: float) -> "ToolTimeoutError":
        return cls(
            f"{name} did not finish in {seconds:.0f} s",
            "check that the machine is not overloaded, and that the tool works",
        )


class ProcessLostError(MicrobenchError):
    """A child was killed from outside, as by a host short of memory.

    The runtime is not to blame.
    """

    @classmethod
    def of(cls, name: str) -> "ProcessLostError":
        return cls(f"{name} was killed", "check the host's free memory, and run it again")


class KeptProcess(Protocol):
    """A child that is kept running between requests, since it is slow to start."""

    @property
    def is_alive(self) -> bool: ...

    def stop(self) -> None: ...


Kept = TypeVar("Kept", bound=KeptProcess)


def was_killed(status: int | None) -> bool:
    """Return whether an exit status means that the process was killed from outside."""
    return status is not None and -status in _SENT_FROM_OUTSIDE


def again_if_lost(work: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """Decorate a function so that it starts over if one of its child processes is killed."""

    @wraps(work)
    def persist(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Value:
        for _ in range(_ATTEMPTS - 1):
            try:
                return work(*arguments, **keywords)
            except ProcessLostError as error:
                check_cancelled()
                log.logger.debug("%s, so it starts again.", error.message)
        return work(*arguments, **keywords)

    return persist


def take_living(idle: list[Kept]) -> Kept | None:
    """Remove a process that still runs from the list and return it. Dead ones are cleaned up."""
    with contextlib.suppress(IndexError):  # the list is empty, perhaps through another thread
        while not (process := idle.pop()).is_alive:
            process.stop()
        return process
    return None


def default_jobs() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores or 1


@contextlib.contextmanager
def worker_pool(jobs: int) -> Iterator[ThreadPoolExecutor]:
    """Yield a pool whose threads stop at their next wait once this block, or an outer one, ends."""
    left = threading.Event()
    stops = (*getattr(_worker, "stops", ()), left)
    pool = ThreadPoolExecutor(jobs, initializer=setattr, initargs=(_worker, "stops", stops))
    try:
        yield pool
    finally:
        left.set()
        pool.shutdown(cancel_futures=True)


def check_cancelled() -> None:
    """Raise CancelledError if this thread's pool is closing. Every long wait must call it often."""
    if any(stop.is_set() for stop in getattr(_worker, "stops", ())):
        raise CancelledError


def wait_for(future: Future[Value]) -> Value:
    """Return the future's result, in a wait that can be cancelled."""
    while not wait([future], timeout=0.1).done:
        check_cancelled()
    return future.result()


def require(program: str, hint: str | None = None) -> str:
    """Return the absolute path of a program, or raise an error that says how to install it."""
    path = shutil.which(program)
    if path is None:
        raise MicrobenchError(f"Cannot find {program}", hint or hosts.tools_hint())
    return str(Path(path).absolute())


@cache
def _dies_with_parent() -> tuple[str, ...]:
    """Return a command prefix that has Linux kill the child even if we are killed outright."""
    prefix = (shutil.which("setpriv") or "", "--pdeathsig", "KILL", "--")
    with contextlib.suppress(OSError):
        if subprocess.run([*prefix, "true"], capture_output=True).returncode == 0:
            return prefix
    return ()


@contextlib.contextmanager
def child(command: Sequence[str | Path], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Start a process, and kill it and its own children when the block ends."""
    options.setdefault("stdin", subprocess.DEVNULL)
    # It gets its own session, so that Ctrl-C cannot kill it and look like a failed device.
    with (
        log.timed(f"$ {shlex.join(map(str, command))}"),
        subprocess.Popen(
            [*_dies_with_parent(), *command], start_new_session=True, **options
        ) as process,
    ):
        try:
            yield process
        finally:
            if process.poll() is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


@again_if_lost
def run(
    command: Sequence[str | Path], timeout: float = 600, **options: Any
) -> subprocess.CompletedProcess[str]:
    """Run a tool to its end, and keep what it printed. Raises ToolTimeoutError."""
    options.setdefault("env", os.environ | {"LC_ALL": "C"})  # we read the tools' messages
    with child(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options) as process:
        for _ in range(max(1, round(timeout / 0.1))):
            check_cancelled()
            with contextlib.suppress(subprocess.TimeoutExpired):
                stdout, stderr = map(os.fsdecode, process.communicate(timeout=0.1))
                if was_killed(process.returncode) or _GCC_LOST_A_CHILD.search(stderr):
                    raise ProcessLostError.of(Path(command[0]).name)
                return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)
    raise ToolTimeoutError.of(Path(command[0]).name, timeout)
