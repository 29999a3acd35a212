"""Processes that run models on the host's interpreters, since a damaged model can crash one.

Starting one takes longer than checking a small model, so they are kept for the next case. A worker
ends when its connection closes, or when a call outlasts its deadline.
"""

import atexit
import contextlib
import math
import os
import resource
import signal
import socket
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from microbench.support import processes

_MOST_MEMORY = 4 << 30

Answer = TypeVar("Answer")

_MOST_LEASES = 150
"""A worker grows with each model that it has run, so it is replaced after this many jobs."""


class HostRunError(Exception):
    """The host's interpreter cannot run the model. The message says why."""

    def __init__(self, reason: str, printed: str = "") -> None:
        super().__init__(textwrap.shorten(reason, 300).rstrip("."))
        self.printed = printed


class Worker:
    """A child process that runs the functions it is sent, one at a time."""

    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        self._output = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - closed by stop()
        path = os.pathsep.join(filter(None, sys.path))
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": path},
                stdin=theirs.fileno(),
                stdout=self._output,
                stderr=self._output,
                start_new_session=True,  # so that Ctrl-C does not pass for a crash
            )
        self._connection = Connection(ours.detach())
        self.leases = 0

    def call(self, function: Callable[..., Answer], *arguments: object, timeout: float) -> Answer:
        """Run a function in the worker. Raises HostRunError if it raises, crashes or hangs."""
        self._output.seek(0)
        self._output.truncate()
        try:
            self._connection.send((function, arguments, timeout))
            while not self._connection.poll(0.1):
                processes.check_cancelled()
            reply: tuple[Answer, str | None] = self._connection.recv()
        except (EOFError, OSError):
            status = self._process.wait()
            if processes.was_killed(status):
                raise processes.ProcessLostError.of("The process that runs LiteRT") from None
            is_late = status == -signal.SIGALRM
            reason = (
                f"did not finish in {timeout:.0f} s" if is_late else f"crashed with status {status}"
            )
            raise HostRunError(f"it {reason}", self.printed()) from None
        if reply[1] is not None:
            raise HostRunError(reply[1], self.printed())
        return reply[0]

    def printed(self) -> str:
        """Return what the last call wrote to stdout and stderr."""
        self._output.seek(0)
        return os.fsdecode(self._output.read())

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()
        self._output.close()


_idle: list[Worker] = []
os.register_at_fork(after_in_child=_idle.clear)


def start_early() -> None:
    """Have a worker load its libraries while the caller does something else."""
    if not _idle:
        _idle.append(Worker())


@contextlib.contextmanager
def lease() -> Iterator[Worker]:
    """Yield a worker for the caller's sole use, and keep it for a later job if it is sound."""
    worker = processes.take_living(_idle) or Worker()
    worker.leases += 1
    try:
        yield worker
    except BaseException:  # it may be in the middle of a call
        worker.stop()
        raise
    if worker.is_alive and worker.leases < _MOST_LEASES:
        _idle.append(worker)
    else:
        worker.stop()


@processes.again_if_lost
def call(function: Callable[..., Answer], *arguments: object, timeout: float) -> Answer:
    """Run a function in any worker. Raises HostRunError if it raises, crashes or hangs."""
    with lease() as worker:
        return worker.call(function, *arguments, timeout=timeout)


@atexit.register
def _stop_idle() -> None:
    while _idle:
        _idle.pop().stop()


def _serve(connection: Connection) -> None:
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_MEMORY, _MOST_MEMORY))
    # Every job needs LiteRT, so it is loaded while the first job is still on its way.
    import ai_edge_litert.interpreter  # noqa: F401

    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            function, arguments, timeout = connection.recv()
            signal.alarm(math.ceil(timeout))  # this ends even an endless loop inside a kernel
            reply: tuple[Any, str | None]
            try:
                reply = (function(*arguments), None)
            except Exception as error:  # whatever the interpreter raises is its reason
                reply = (None, str(error) or type(error).__name__)
            signal.alarm(0)
            connection.send(reply)


if __name__ == "__main__":
    _serve(Connection(os.dup(sys.stdin.fileno())))
