"""A physical board: a serial port, a way to flash it, and a queue for it."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import serial
from filelock import FileLock, Timeout

from microbench.board.catalogue import Board
from microbench.board.debug_probes import choose_probe, plain_serial
from microbench.board.device import DeviceError
from microbench.board.flashers import Tool, built_in_flasher, user_tool
from microbench.board.ports import closed_port, open_port
from microbench.support import processes
from microbench.support.files import digest
from microbench.support.log import logger

_PORT_RETURNS_WITHIN = 5.0


@dataclass(frozen=True)
class Hardware:
    """A physical board, with the tools that flash and reset it."""

    port: str
    baud: int
    probe: str | None = None
    flash: Tool | None = None
    flasher_reset: Tool | None = None
    user_reset: Tool | None = None
    """The user's reset command. It also runs after flashing, which may leave the core halted."""

    @contextlib.contextmanager
    def reserved(self) -> Iterator[None]:
        with contextlib.ExitStack() as held:
            for lock in self._locks():
                if _take(lock, held):
                    continue
                logger.info("Waiting for %s, which another job is using.", self.port)
                while not _take(lock, held):
                    processes.check_cancelled()
            yield

    @contextlib.contextmanager
    def running(self, elf: bytes) -> Iterator[serial.Serial]:
        if self.flash:
            self._flash(self.flash, elf)
        port = closed_port(self.port, self.baud)
        open_port(port, _PORT_RETURNS_WITHIN)
        with contextlib.closing(port):
            yield port

    def revive(self, port: serial.Serial, elf: bytes) -> None:
        if self.user_reset:
            port.close()  # it may cut the power, and the port goes with that
            self.user_reset.run(elf)
            open_port(port, _PORT_RETURNS_WITHIN)
        elif tool := self.flasher_reset or self.flash:
            # The port stays open, since the way the boot frame arrives helps to diagnose a fault.
            tool.run(elf)

    def check(self, ask_flasher: bool) -> None:
        """Raise an error if the port cannot be opened. `ask_flasher` also tries the flasher.

        A board that another job holds is not checked.
        """
        with contextlib.ExitStack() as held:
            if all(_take(lock, held) for lock in self._locks()):
                with contextlib.closing(closed_port(self.port, self.baud)) as port:
                    open_port(port)
                if ask_flasher and self.flasher_reset:
                    self.flasher_reset.run()

    def _flash(self, flash: Tool, elf: bytes) -> None:
        try:
            flash.run(elf)
        except DeviceError:
            if not self.user_reset:
                raise
            self.user_reset.run(elf)  # the last image may have left the board deaf to its probe
            flash.run(elf)
        if self.user_reset:
            self.user_reset.run(elf)

    def _locks(self) -> list[FileLock]:
        """Return locks for the probe and the port, since jobs may name the board by either."""
        is_url = "://" in self.port
        port = self.port.partition("://")[2].partition("?")[0] if is_url else None
        keys = [("probe", plain_serial(self.probe))] if self.probe else []
        keys.append(("port", port or os.path.realpath(self.port)))
        # The locks are in /tmp, since the cache and TMPDIR differ between the users and jobs that
        # share a bench.
        folder = Path("/tmp" if os.access("/tmp", os.W_OK) else tempfile.gettempdir())
        return [
            FileLock(folder / f"microbench-{digest(*key)[:16]}.lock", mode=0o666) for key in keys
        ]


def connect(board: Board, flash: bool) -> Hardware:
    """Return the board as a device. Raises an error if a tool, the probe or the port is missing."""
    given, folder = board.connection, board.folder or Path.cwd()
    is_built_in = flash and given.flash_command is None
    commands = f"{given.flash_command if flash else ''} {given.reset_command}"
    found = choose_probe(given.probe, given.port, is_needed=is_built_in or "{probe}" in commands)
    probe, port = (found.serial, given.port or found.port) if found else (given.probe, given.port)

    flash_tool = flasher_reset = user_reset = None
    if is_built_in:
        flash_tool, flasher_reset = built_in_flasher(board, probe, found)
    elif flash and given.flash_command is not None:
        flash_tool = user_tool("The flash command", given.flash_command, probe, folder)
    if given.reset_command is not None:
        user_reset = user_tool("The reset command", given.reset_command, probe, folder)
    hardware = Hardware(str(port), board.entry.baud, probe, flash_tool, flasher_reset, user_reset)
    hardware.check(ask_flasher=found is None)  # only the flasher can see a probe with no port
    return hardware


def _take(lock: FileLock, held: contextlib.ExitStack) -> bool:
    try:
        held.enter_context(lock.acquire(timeout=0.1, poll_interval=0.02))
    except Timeout:
        return False
    except OSError as error:
        raise DeviceError(
            f"Cannot lock {lock.lock_file} ({error.strerror})", "check its permissions"
        ) from None
    return True
