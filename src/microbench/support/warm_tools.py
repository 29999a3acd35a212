"""Tools that take long to start, kept running for the command's next request."""

import atexit
import os
import select
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from microbench.errors import MicrobenchError
from microbench.support import log, processes

_MOST_REQUESTS = 100
"""A tool may grow with each request, so it is replaced after this many."""


class ToolEndedError(MicrobenchError):
    """A tool ended without an answer. The message is the last line that it printed."""


class _WarmTool:
    def __init__(self, command: tuple[str, ...]) -> None:
        self._name = Path(command[0]).name
        self._printed = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - closed by stop()
        self._answers, theirs = os.pipe()
        try:
            self._process = subprocess.Popen(
                [*command, str(theirs)],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=self._printed,
                stderr=self._printed,
                pass_fds=[theirs],
                start_new_session=True,  # so that Ctrl-C does not pass for a crash
            )
        finally:
            os.close(theirs)
        self.requests = 0

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, request: str, timeout: float) -> bytes:
        assert self._process.stdin is not None
        requests, deadline = self._process.stdin.fileno(), time.monotonic() + timeout
        os.set_blocking(requests, False)
        unsent, answer = memoryview(f"{request}\n".encode()), bytearray()
        self.requests += 1
        while not answer.endswith(b"\n"):
            processes.check_cancelled()
            if time.monotonic() > deadline:
                raise processes.ToolTimeoutError.of(self._name, timeout)
            writers = [requests] if unsent else []
            readable, writable, _ = select.select([self._answers], writers, [], 0.1)
            if readable:
                if not (part := os.read(self._answers, 1 << 20)):
                    raise self._why_it_ended()
                answer += part
            elif writable:
                try:
                    unsent = unsent[os.write(requests, unsent) :]
                except BrokenPipeError:
                    raise self._why_it_ended() from None
        return bytes(answer)

    def _why_it_ended(self) -> MicrobenchError:
        if processes.was_killed(status := self._process.wait()):
            return processes.ProcessLostError.of(self._name)
        self._printed.seek(0)
        lines = os.fsdecode(self._printed.read()).strip().splitlines()
        return ToolEndedError(lines[-1] if lines and status > 0 else f"exit status {status}")

    def stop(self) -> None:
        with self._process:
            self._process.kill()
        os.close(self._answers)
        self._printed.close()


_idle: defaultdict[tuple[str, ...], list[_WarmTool]] = defaultdict(list)
os.register_at_fork(after_in_child=_idle.clear)


@processes.again_if_lost
def ask_tool(command: Sequence[str], request: str, timeout: float = 600) -> bytes:
    """Send a tool one line, and return the line that it answers.

    The tool reads requests from its standard input, and must end when that does. It writes each
    answer to the file descriptor that is added as its last argument, so it may print anything.
    Raises ToolEndedError or ToolTimeoutError.
    """
    idle = _idle[tuple(command)]
    tool = processes.take_living(idle) or _WarmTool(tuple(command))
    try:
        with log.timed(f"$ {' '.join(command)}"):
            answer = tool.ask(request, timeout)
    except BaseException:  # it may be in the middle of the request
        tool.stop()
        raise
    if tool.requests < _MOST_REQUESTS:
        idle.append(tool)
    else:
        tool.stop()
    return answer


@atexit.register
def _stop_idle() -> None:
    for tools in _idle.values():
        while tools:
            tools.pop().stop()
