"""A board emulated by QEMU, with its UART on a pseudo-terminal."""

import contextlib
import mmap
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import serial

from microbench import cache, processes
from microbench.board.device import DeviceError, LockupError
from microbench.board.shared_line import WINDOW_BYTES, SharedLine

PROGRAM = "qemu-system-arm"


def qemu_version() -> str:
    program = processes.require(PROGRAM)

    def ask() -> bytes:
        match = re.search(r"version (\S+)", processes.run([program, "--version"]).stdout)
        return f"QEMU {match[1] if match else 'unknown'}".encode()

    return cache.remembered(ask, "version", program, cache.fingerprint(program)).decode()


@dataclass(frozen=True)
class Qemu:
    machine: str
    shared_bytes: int | None = None
    """The size of the machine's RAM that holds the shared line, if the image uses one."""
    extra_arguments: tuple[str, ...] = ()

    def command(self, shares_memory: bool = False) -> list[str]:
        """The command that runs image.elf from the working folder."""
        backend = f"memory-backend-file,id=shared,size={self.shared_bytes},mem-path=memory,share=on"
        shared = ("-object", backend, "-machine", "memory-backend=shared")
        return [
            *(processes.require(PROGRAM), "-machine", self.machine, "-kernel", "image.elf"),
            *(shared if shares_memory else ()),
            *("-nodefaults", "-no-user-config", "-display", "none"),
            # Each instruction advances the clock by 128 ns, whatever the host is doing.
            *("-icount", "shift=7,sleep=off"),
            *("-chardev", "stdio,id=uart,signal=off", "-serial", "chardev:uart"),
            *self.extra_arguments,
        ]

    @contextlib.contextmanager
    def running(self, elf: bytes) -> Iterator[serial.Serial]:
        with contextlib.ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="microbench-")))
            (folder / "image.elf").write_bytes(elf)
            complaints = stack.enter_context((folder / "stderr").open("w+", errors="replace"))
            window = self._window(folder)
            qemu_end, our_end = os.openpty()
            try:
                uart = os.ttyname(our_end)
                port = stack.enter_context(
                    SharedLine(uart, window) if window else serial.Serial(uart)
                )
                process = stack.enter_context(
                    processes.child(
                        self.command(shares_memory=window is not None),
                        cwd=folder,
                        stdin=qemu_end,
                        stdout=qemu_end,
                        stderr=complaints,
                    )
                )
            finally:
                os.close(qemu_end)
                os.close(our_end)
            try:
                yield port
            except DeviceError:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(0.5)
                    complaints.seek(0)
                    raise _why_it_stopped(complaints.read()) from None
                raise

    def _window(self, folder: Path) -> mmap.mmap | None:
        """None if there is no room for the file. The UART alone will do then, slowly."""
        if self.shared_bytes:
            start = self.shared_bytes - WINDOW_BYTES
            with contextlib.suppress(OSError), (folder / "memory").open("w+b") as file:
                file.seek(start)  # the rest is a hole, which takes no space
                file.write(bytes(WINDOW_BYTES))
                file.flush()
                return mmap.mmap(file.fileno(), WINDOW_BYTES, offset=start)
        return None


def _why_it_stopped(stderr: str) -> DeviceError:
    if "Lockup" in stderr:
        return LockupError("The core locked up, after a fault that ruined its handler's memory")
    lines = [line for line in stderr.splitlines() if line.strip() and "warning" not in line]
    said = f": {lines[0]}" if lines else ""
    return DeviceError(f"QEMU stopped{said}", "run `microbench doctor`")
