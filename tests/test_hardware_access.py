"""Flashers, ports, the queue for a board, and what a failed handshake says."""

import contextlib
import errno
import os
import shlex
import shutil
import socket
import sys
import threading
from concurrent.futures import CancelledError
from pathlib import Path
from types import SimpleNamespace

import pytest
import serial
from cases import built_case

from microbench import MicrobenchError
from microbench.board import flashers
from microbench.board.catalogue import find_board
from microbench.board.connection import device_for
from microbench.board.debug_probes import DebugProbe
from microbench.board.entries import Connection
from microbench.board.hardware import Hardware
from microbench.support import processes
from microbench.wire.frames import encode
from microbench.wire.session import Firmware, Session

PHYSICAL = ("nucleo-f767zi", "stm32f746g-disco", "nucleo-f413zh", "nucleo-l4r5zi")
PHYSICAL += ("nucleo-f446re", "nrf52840-dk", "netduino-plus-2", "nucleo-h743zi")
ABSENT = "999999999"
"""No probe has this serial number, so a developer's own board is never touched."""


@pytest.fixture
def pty():
    far, near = os.openpty()
    yield far, os.ttyname(near)
    os.close(far)
    os.close(near)


def reach(**given):
    return device_for(find_board("nucleo-f767zi").reached_by(Connection(**given)))


def flasher(board, name):
    board = find_board(board).reached_by(Connection(flasher=name))
    return flashers.built_in_flasher(board, ABSENT)


@pytest.mark.parametrize("board", PHYSICAL)
def test_openocd_accepts_our_command_lines_up_to_the_missing_probe(board):
    tools = flasher(board, "openocd")
    assert {f"{s}_port disabled" for s in ("gdb", "tcl", "telnet")} <= set(tools.flash.arguments)
    for tool in (tools.flash, tools.reset):
        with pytest.raises(MicrobenchError, match="OpenOCD found no debug probe"):
            tool.run()


def test_pyocd_accepts_our_command_lines_and_runs_no_stray_script(tmp_path):
    (tmp_path / "pyocd_user.py").write_text("open('ran', 'w')")
    tools = flasher("nucleo-f767zi", "pyocd")
    for tool in (tools.flash, tools.reset):
        assert "auto_unlock=false" in tool.arguments
        with pytest.raises(MicrobenchError, match="pyOCD found no debug probe"):
            tool.run()
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "board", "kind", "advice"),
    [
        ("pyocd", "nrf52840-dk", "J-Link", "needs SEGGER's J-Link software"),
        ("openocd", "nucleo-f446re", "ST-Link", "the ST-Link is plugged in"),
    ],
)
def test_nobody_is_told_to_plug_in_a_probe_that_is_attached(name, board, kind, advice):
    board = find_board(board).reached_by(Connection(flasher=name))
    tools = flashers.built_in_flasher(board, ABSENT, DebugProbe(ABSENT, kind, "/dev/ttyACM0"))
    with pytest.raises(MicrobenchError, match=f"found no debug probe.*{advice}"):
        tools.flash.run()


@pytest.mark.parametrize(
    ("said", "meaning"),
    [
        ("Info : RDP level 0 (0xAA)\nError: error writing to flash", "error writing to flash"),
        ("Info : RDP level 0 (0xAA)\nError: stm32x device protected", "write-protected"),
        ("Info : RDP level 1 (0xBB)\nError: stm32x device protected", "found the chip locked"),
        ("Info : Device Security Bit Set", "found the chip locked"),
        ("nRF52 device has AP lock engaged (see UICR APPROTECT register).", "the chip locked"),
    ],
)
def test_only_a_locked_chip_is_called_locked(said, meaning):
    with pytest.raises(MicrobenchError, match=meaning) as caught:
        flashers.Tool("OpenOCD", ("sh", "-c", 'echo "$0"; false', said)).run()
    assert ("erases" in caught.value.hint) == ("locked" in meaning)


@pytest.mark.parametrize("status", [0x20000, 0])
def test_openocd_clears_the_empty_flag_of_an_l4_before_the_reset(status, config, tmp_path):
    (tmp_path / "chip.cfg").write_text(f"""
        set status {status}
        proc program args {{}}
        proc mrw address {{ if {{$address == 0x40022010}} {{ return $::status }} }}
        proc mww {{address bits}} {{
            if {{$address == 0x40022010}} {{ set ::status [expr {{$::status ^ $bits}}] }}
        }}
        proc reset how {{ set log [open {tmp_path}/at_reset w]; puts $log $::status; close $log }}
    """)
    config.write_text('[boards.l4]\nlike = "nucleo-l4r5zi"\nopenocd = ["chip.cfg"]\n')
    flashers.built_in_flasher(find_board("l4"), None).flash.run()
    assert int((tmp_path / "at_reset").read_text()) == 0


@pytest.mark.parametrize("status", [0x20000, 0])
def test_pyocd_clears_the_empty_flag_of_an_l4_before_the_reset(status):
    from pyocd.core.session import Session as PyocdSession

    arguments = flasher("nucleo-l4r5zi", "pyocd").flash.arguments
    (script,) = (word.partition("=")[2] for word in arguments if word.startswith("--script="))
    session = PyocdSession(None, user_script=script, no_config=True, project_dir=str(Path.cwd()))
    session._load_user_script()
    registers = {0x40022010: status}

    def toggle(address, bits):
        registers[address] ^= bits

    core = SimpleNamespace(read32=registers.get, write32=toggle, flush=lambda: None)
    assert not session.delegate.will_reset(core=core, reset_type=None), "pyOCD must still reset"
    assert registers == {0x40022010: 0}


def test_a_probe_that_the_flasher_cannot_find_is_exit_status_2(cli, pty):
    arguments = ("--board", "nucleo-f767zi", "--port", pty[1], "--probe", ABSENT)
    done = cli("compare", "sine.tflite", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert "OpenOCD found no debug probe" in done.stderr


def test_with_no_flasher_the_error_names_the_choices(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(MicrobenchError, match=r"openocd.*pip install pyocd.*--flash-command"):
        flasher("nucleo-f767zi", None)


def test_a_flash_command_gets_each_format_and_no_shell(tmp_path):
    elf = built_case("sine.tflite", "baseline", "netduino-plus-2")[1].plain.elf
    record = (
        "import pathlib, sys; files = [pathlib.Path(a).read_bytes()[:15] for a in sys.argv[1:4]];"
        "print((files, sys.argv[4:], sys.stdin.read()), file=open('seen', 'w'))"
    )
    start = shlex.join([sys.executable, "-c", record])
    command = start + " {elf} {bin} {hex} id={probe} '$(touch x) {a}; *'"
    flashers.user_tool("The flash command", command, "AB12", tmp_path).run(elf)
    stack_top = (0x20000000 + 0x4000 + 512).to_bytes(4, "little")
    (as_elf, as_bin, as_hex), rest, typed = eval((tmp_path / "seen").read_text())
    assert (as_elf, as_bin[:4], as_hex) == (elf[:15], stack_top, b":020000040800F2")
    assert (rest, typed) == (["id=AB12", "$(touch x) {a}; *"], "")


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("no-such-flasher {elf}", "Cannot find no-such-flasher"),
        ("true '{elf}", "check its quotes"),
        ("", "names no program"),
        ("true {elf} && true", "no shell runs it"),
        ("true {probe}", "no probe was found"),
    ],
)
def test_a_bad_flash_command_is_refused(command, words, tmp_path):
    with pytest.raises(MicrobenchError, match=words):
        flashers.user_tool("The flash command", command, None, tmp_path)


def test_a_flasher_that_never_ends_is_stopped(monkeypatch):
    monkeypatch.setattr(flashers, "TIMEOUT", 0.2)
    with pytest.raises(MicrobenchError, match="took over"):
        flashers.Tool("It", ("sleep", "1000")).run()


def test_a_failed_flashing_is_tried_again_after_the_reset_command(pty, tmp_path):
    device = reach(port=pty[1], flash_command="test -e reset", reset_command="touch reset")
    with device.running(b"") as port:
        assert port.is_open


def test_each_unusable_port_has_its_message(pty, tmp_path, monkeypatch):
    def complaint(port):
        with pytest.raises(MicrobenchError) as caught:
            reach(port=port, flash_command="true")
        return str(caught.value)

    with serial.Serial(pty[1], exclusive=True):
        assert "is in use" in complaint(pty[1])
    assert "There is no port" in complaint(str(tmp_path / "ttyACM9"))
    assert "check that it is a serial port" in complaint(os.devnull)
    assert "is not a serial port" in complaint("nonsense://x")
    assert "Cannot connect" in complaint("socket://127.0.0.1")
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        for scheme in ("socket", "rfc2217"):
            assert "refused" in complaint(f"{scheme}://127.0.0.1:{unheard.getsockname()[1]}")

    def forbidden(port):  # root may open anything
        raise serial.SerialException(errno.EACCES, "could not open port")

    monkeypatch.setattr(serial.Serial, "open", forbidden)
    assert "dialout" in complaint(pty[1])


def test_a_board_that_another_job_holds_is_waited_for_until_cancelled(pty):
    holder = Hardware(pty[1], 115200, probe=f"00{os.getpid()}AB")
    same_probe = Hardware("loop://", 115200, probe=f"{os.getpid()}ab")

    def wait_for(device, started):
        started.set()
        with device.reserved():
            return "taken"

    with holder.reserved(), holder.running(b""):
        same_port = reach(port=pty[1], flash_command="true")  # queued, not "in use"
        for device in (same_port, same_probe):
            with contextlib.suppress(KeyboardInterrupt), processes.worker_pool(1) as pool:
                waiting = pool.submit(wait_for, device, started := threading.Event())
                started.wait()
                raise KeyboardInterrupt
            assert isinstance(waiting.exception(), CancelledError)
    assert wait_for(same_port, threading.Event()) == "taken"


def test_a_second_user_can_take_a_lock_file_that_the_first_left(pty, monkeypatch):
    device, real_open = Hardware(pty[1], 115200), os.open
    (lock,) = device._locks()
    Path(lock.lock_file).touch()

    def open_as_debian_does(path, flags, *more, **options):
        """With fs.protected_regular, O_CREAT is refused on another user's file in /tmp."""
        if flags & os.O_CREAT and not flags & os.O_EXCL and os.path.lexists(path):
            raise PermissionError(errno.EACCES, "Permission denied")
        return real_open(path, flags, *more, **options)

    monkeypatch.setattr(os, "open", open_as_debian_does)
    with device.reserved(), pytest.raises(TimeoutError):
        lock.acquire(timeout=0)


@pytest.mark.parametrize(
    ("received", "words"),
    [
        (b"", "The port was silent"),
        (encode(b"\x80\0\0\0"), "boots, but does not hear the host"),
        (b"Hello, world\r\n", r"text but no handshake \('Hello, world"),
        (b"\x00\xf8\x80\x78\xfe", r"not frames \(00 f8 80 78 fe\); check the baud rate"),
    ],
)
def test_a_failed_handshake_shows_what_was_received(received, words, pty):
    with serial.Serial(pty[1]) as port:
        os.write(pty[0], received)
        while port.in_waiting < len(received):
            continue
        with pytest.raises(MicrobenchError, match=words):
            Session(port, Firmware(b"", 1, 1), 0.5, 0.5)
