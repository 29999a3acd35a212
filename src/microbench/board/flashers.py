"""The command lines that flash and reset a board, and running them."""

import contextlib
import importlib.util
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import textwrap
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from microbench.board import empty_flag
from microbench.board.catalogue import Board
from microbench.board.debug_probes import DebugProbe
from microbench.board.device import DeviceError
from microbench.board.entries import BoardEntry, Command
from microbench.errors import MicrobenchError
from microbench.support import processes

TIMEOUT = 300.0

_FORMATS = {"bin": ("-O", "binary", "--gap-fill", "0xff"), "hex": ("-O", "ihex")}
_NO_PROBE = (
    r"Error: open failed|No J-Link device|No (connected|available) debug probe"
    r"|No target device available|unable to find a matching|No device matches"
)
# Each row holds a pattern in a flasher's output, what it means, and the next step.
_COMPLAINTS = (
    (
        r"LIBUSB_ERROR_ACCESS|[Aa]ccess denied \(insufficient",
        "has no permission to open the probe",
        "install the udev rules that come with the flasher, and plug the probe in again",
    ),
    (
        _NO_PROBE,
        "found no debug probe",
        "plug in the board's debug USB socket, and see `microbench boards --attached`",
    ),
    (
        r"Target type \S+ not recognized",
        "does not know the chip",
        "fetch its support with `pyocd pack install TARGET`, or use OpenOCD",
    ),
    (
        # OpenOCD logs an STM32L4's level every time, and level 0 is an open chip.
        r"(?i)AP lock engaged|APPROTECT enabled|device (is )?(secured|locked)"
        r"|Device Security Bit Set|RDP level (0\.5|1|2)",
        "found the chip locked",
        "unlocking erases it, so do that yourself with the maker's tool",
    ),
    (
        r"device protected|flash memory write protected",
        "found the flash write-protected",
        "clear the protection in the chip's option bytes, with the maker's tool",
    ),
)


@dataclass(frozen=True)
class Tool:
    """A command that flashes or resets a board."""

    name: str
    arguments: tuple[str, ...]
    """The command line, in which {elf}, {bin} and {hex} stand for the image's file."""
    folder: Path | None = None
    """The working folder. The default is a temporary one, where no stray script is picked up."""
    if_probe_unseen: str | None = None
    """The hint to give if the tool finds no probe, although we know that one is plugged in."""

    def run(self, elf: bytes = b"") -> None:
        with tempfile.TemporaryDirectory(prefix="microbench-") as name:
            scratch = Path(name)
            (scratch / "image.elf").write_bytes(elf)
            command = [
                re.sub(r"\{(elf|bin|hex)\}", lambda match: _image(scratch, match[1]), argument)
                for argument in self.arguments
            ]
            status = _wait_for(command, self.folder or scratch, scratch / "output")
            if status != 0:
                raise self._failure(status, (scratch / "output").read_text(errors="replace"))

    def _failure(self, status: int | None, output: str) -> DeviceError:
        lines = [line.strip() for line in output.splitlines() if line.strip()]
        for pattern, meaning, hint in _COMPLAINTS:
            if line := next((line for line in lines if re.search(pattern, line)), None):
                if pattern == _NO_PROBE:
                    hint = self.if_probe_unseen or hint
                return DeviceError(f"{self.name} {meaning} ({_quoted(line)})", hint)
        errors = [line for line in lines if re.search(r"(?i)\berror\b", line)]
        said = f" ({_quoted(errors[0] if errors else lines[-1])})" if lines else ""
        how = f"took over {TIMEOUT:g} s" if status is None else f"failed with status {status}"
        return DeviceError(f"{self.name} {how}{said}", "check the board's cable and power")


class Flasher(NamedTuple):
    """One program's commands to flash a board and to reset it."""

    flash: Tool
    reset: Tool


def user_tool(name: str, command: Command, probe: str | None, folder: Path) -> Tool:
    """Return the tool for a command that the user gave. `name` is what errors call the command."""
    try:
        arguments = shlex.split(command) if isinstance(command, str) else list(command)
    except ValueError as error:
        raise MicrobenchError(f"{name} cannot be read ({error})", "check its quotes") from None
    if not arguments or any("\0" in argument for argument in arguments):
        raise MicrobenchError(f"{name} names no program", "give a program and its arguments")
    if operator := next((word for word in arguments if word in ("&&", "||", "|", ">")), None):
        raise MicrobenchError(
            f"{name} holds `{operator}`, but no shell runs it", "put the steps in a script"
        )
    if probe is None and any("{probe}" in argument for argument in arguments):
        raise MicrobenchError(f"{name} uses {{probe}}, but no probe was found", "add --probe")
    program = arguments[0] if "/" not in arguments[0] else folder / Path(arguments[0]).expanduser()
    arguments[0] = processes.require(str(program), f"install it, or correct {name.lower()}")
    return Tool(name, tuple(word.replace("{probe}", probe or "") for word in arguments), folder)


def built_in_flasher(
    board: Board, serial: str | None, attached: DebugProbe | None = None
) -> Flasher:
    """Return the OpenOCD or pyOCD commands that flash and reset this board.

    `attached` is the probe with that serial number, if its port shows it to be plugged in.
    """
    flasher = _installed_flasher(board, serial)
    if attached is None:
        return flasher
    if attached.kind == "J-Link" and flasher.flash.name == "pyOCD":
        hint = "pyOCD needs SEGGER's J-Link software, so install that or give --flasher openocd"
    else:
        hint = (
            f"the {attached.kind} is plugged in, so close any debugger that holds it, and check "
            "that the board's entry is for this kind of probe"
        )
    flash, reset = (replace(tool, if_probe_unseen=hint) for tool in flasher)
    return Flasher(flash, reset)


def _installed_flasher(board: Board, serial: str | None) -> Flasher:
    entry, wanted = board.entry, board.connection.flasher
    hints = []
    if entry.openocd and wanted != "pyocd":
        if program := shutil.which("openocd"):
            return _openocd(program, entry, serial)
        hints.append("run `sudo apt-get install openocd`")
    if entry.pyocd and wanted != "openocd":
        if importlib.util.find_spec("pyocd"):
            return _pyocd((sys.executable, "-m", "pyocd"), entry, serial)
        if program := shutil.which("pyocd"):
            return _pyocd((program,), entry, serial)
        hints.append("run `pip install pyocd`")
    hints = hints or [f"set `{wanted or 'openocd'}` in the board's entry"]
    raise MicrobenchError(
        f"There is no flasher for {board.name}", ", or ".join([*hints, "give --flash-command"])
    )


def _openocd(program: str, entry: BoardEntry, serial: str | None) -> Flasher:
    def tool(*commands: str) -> Tool:
        arguments = [program]
        for server in ("gdb", "tcl", "telnet"):
            arguments += ["-c", f"{server}_port disabled"]
        for script in entry.openocd:
            arguments += ["-f", script]
        for command in (f"adapter serial {serial}", *commands) if serial else commands:
            arguments += ["-c", command]
        return Tool("OpenOCD", tuple(arguments))

    flash = tool("program image.elf verify reset exit")
    if entry.family == "stm32l4":
        flash = tool(
            "program image.elf verify", empty_flag.CLEAR_IN_OPENOCD, "reset run", "shutdown"
        )
    return Flasher(flash, tool("init", "reset run", "shutdown"))


def _pyocd(program: tuple[str, ...], entry: BoardEntry, serial: str | None) -> Flasher:
    # By default it would wait for a probe, and erase a locked chip.
    options = ["--no-wait", "-O", "auto_unlock=false", "--no-config", f"--target={entry.pyocd}"]
    options += [f"--uid={serial}"] if serial else []
    script = [f"--script={empty_flag.__file__}"] if entry.family == "stm32l4" else []
    return Flasher(
        Tool("pyOCD", (*program, "load", *options, *script, "--erase=sector", "image.elf")),
        Tool("pyOCD", (*program, "reset", *options)),
    )


def _image(folder: Path, suffix: str) -> str:
    path = folder / f"image.{suffix}"
    if not path.exists():
        objcopy = processes.require("arm-none-eabi-objcopy")
        if processes.run([objcopy, *_FORMATS[suffix], folder / "image.elf", path]).returncode:
            raise DeviceError(f"There is no image for {{{suffix}}}", "use it only to flash")
    return str(path)


def _wait_for(command: list[str], folder: Path, log: Path) -> int | None:
    """Run a command and return its exit status, or None if it took too long.

    Its output goes to a file, since a daemon that it starts would hold a pipe open.
    """
    deadline = time.monotonic() + TIMEOUT
    with (
        log.open("wb") as output,
        processes.child(command, cwd=folder, stdout=output, stderr=output) as process,
    ):
        while process.returncode is None and time.monotonic() < deadline:
            processes.check_cancelled()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.1)
        return process.returncode


def _quoted(line: str) -> str:
    """Return a tool's line in quotes, shortened, and without any ssh user name.

    It may end up in a result, and results get published.
    """
    return '"' + textwrap.shorten(re.sub(r"[\w.-]+@", "", line), 200) + '"'
