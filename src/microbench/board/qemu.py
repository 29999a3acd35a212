"""A board emulated by QEMU, with its UART on a pseudo-terminal."""

import contextlib
import io
import mmap
import os
import re
import socket
import subprocess
import tempfile
import termios
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

import serial

from microbench.board.device import DeviceError, LockupError
from microbench.board.gdb_stub import GdbStub
from microbench.board.shared_line import WINDOW_BYTES, SharedLine
from microbench.errors import MicrobenchError
from microbench.support import cache, processes
from microbench.support.processes import ProcessLostError

PROGRAM = "qemu-system-arm"

_MOST_IMAGES = 60
"""An emulator grows with each image that it runs, so it is replaced after this many."""


def qemu_version() -> str:
    program = processes.require(PROGRAM)

    def ask() -> bytes:
        match = re.search(r"version (\S+)", processes.run([program, "--version"]).stdout)
        return f"QEMU {match[1] if match else 'unknown'}".encode()

    return cache.remembered(ask, "version", program, cache.fingerprint(program)).decode()


@dataclass(frozen=True)
class Qemu:
    """A QEMU machine, and the options to run it with."""

    machine: str
    shared_bytes: int | None = None
    """The size of the machine's RAM that holds the shared line, if the image uses one."""
    extra_arguments: tuple[str, ...] = ()
    counts_instructions: bool = True
    """Whether the board's timers count instructions. If not, they follow the host's clock."""

    def command(self) -> list[str]:
        """Return the command that runs the machine, with its UART on stdin and stdout."""
        return [
            *(processes.require(PROGRAM), "-machine", self.machine),
            *("-nodefaults", "-no-user-config", "-display", "none"),
            # Each instruction advances the clock by 128 ns, whatever the host is doing.
            *(("-icount", "shift=7,sleep=off") if self.counts_instructions else ()),
            *("-chardev", "stdio,id=uart,signal=off", "-serial", "chardev:uart"),
            *self.extra_arguments,
        ]

    @contextlib.contextmanager
    def running(self, elf: bytes) -> Iterator[serial.Serial]:
        # A plugin is tied to one image, so an emulator that has one is not kept.
        idle = None if self.extra_arguments else _idle.get()
        with contextlib.ExitStack() as stack:
            emulator = _living((idle or {}).pop(self, None)) or _Emulator(self)
            stack.callback(emulator.close)
            with emulator.explaining_its_end():
                emulator.start(elf)
                yield emulator.port
            if idle is not None and emulator.images_run < _MOST_IMAGES and emulator.halt():
                stack.pop_all()
                idle[self] = emulator


_idle: ContextVar[dict[Qemu, "_Emulator"] | None] = ContextVar("idle emulators", default=None)


@contextlib.contextmanager
def reusing_emulators() -> Iterator[None]:
    """Within the block, this thread keeps an emulator of each machine for its next image."""
    idle: dict[Qemu, _Emulator] = {}
    token = _idle.set(idle)
    try:
        yield
    finally:
        _idle.reset(token)
        for emulator in idle.values():
            emulator.close()


def _living(emulator: "_Emulator | None") -> "_Emulator | None":
    if emulator and emulator.has_ended():
        emulator.close()
        return None
    return emulator


class _Emulator:
    """A running QEMU process, which can be given one image after another."""

    def __init__(self, qemu: Qemu) -> None:
        with contextlib.ExitStack() as stack, contextlib.ExitStack() as qemus_ends:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="microbench-")))
            self._complaints = stack.enter_context((folder / "stderr").open("w+", errors="replace"))
            uart, our_end = (qemus_ends.enter_context(io.FileIO(end, "r+")) for end in os.openpty())
            window, terminal = _window(folder, qemu.shared_bytes), os.ttyname(our_end.fileno())
            self.port = stack.enter_context(
                SharedLine(terminal, window) if window else serial.Serial(terminal)
            )
            ours, theirs = socket.socketpair()
            self._stub = GdbStub(stack.enter_context(ours))
            debugger = qemus_ends.enter_context(theirs).fileno()
            backend = (
                f"memory-backend-file,id=shared,size={qemu.shared_bytes},mem-path=memory,share=on"
            )
            command = [
                *qemu.command(),
                *("-S", "-chardev", f"socket,id=gdb,fd={debugger}", "-gdb", "chardev:gdb"),
                *(("-object", backend, "-machine", "memory-backend=shared") if window else ()),
            ]
            streams = {"stdin": uart, "stdout": uart, "stderr": self._complaints}
            self._process = stack.enter_context(
                processes.child(command, cwd=folder, pass_fds=[debugger], **streams)
            )
            self.close = stack.pop_all().close
        self.images_run = 0

    def start(self, elf: bytes) -> None:
        self.images_run += 1
        try:
            self.port.reset_input_buffer()
            self._stub.start(elf)
        except (OSError, termios.error):
            raise DeviceError("QEMU did not start", "run `microbench doctor`") from None

    def halt(self) -> bool:
        """Stop the core, and return whether the emulator can take another image."""
        with contextlib.suppress(OSError):
            self._stub.halt()
            return True
        return False

    def has_ended(self, patience: float = 0) -> bool:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(patience)
        return self._process.returncode is not None

    @contextlib.contextmanager
    def explaining_its_end(self) -> Iterator[None]:
        try:
            yield
        except (DeviceError, OSError, termios.error):
            if self.has_ended(patience=0.5):
                raise self._why_it_ended() from None
            raise
        # The silence of an emulator that was killed must not pass for a runtime that hangs.
        if self.has_ended() and isinstance(why := self._why_it_ended(), ProcessLostError):
            raise why

    def _why_it_ended(self) -> MicrobenchError:
        self._complaints.seek(0)
        said, status = self._complaints.read(), self._process.returncode
        if processes.was_killed(status) or "terminating on signal" in said:
            return ProcessLostError.of("QEMU")
        if "Lockup" in said:
            return LockupError("The core locked up, after a fault that ruined its handler's memory")
        lines = [line for line in said.splitlines() if line.strip() and "warning" not in line]
        return DeviceError(
            f"QEMU stopped{f': {lines[0]}' if lines else ''}", "run `microbench doctor`"
        )


def _window(folder: Path, shared_bytes: int | None) -> mmap.mmap | None:
    """Return a mapping of the end of the memory that QEMU shares, where the rings are.

    Returns None if nothing is shared, or the disk has no room for the file. The slower UART then
    carries the frames.
    """
    if shared_bytes:
        start = shared_bytes - WINDOW_BYTES
        with contextlib.suppress(OSError), (folder / "memory").open("w+b") as file:
            file.seek(start)  # the rest is a hole, which takes no space
            file.write(bytes(WINDOW_BYTES))
            file.flush()
            return mmap.mmap(file.fileno(), WINDOW_BYTES, offset=start)
    return None
