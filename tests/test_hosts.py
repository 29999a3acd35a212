"""Other hosts, as far as Linux can stand in for them."""

import subprocess
import sys
from pathlib import Path

import pytest

from microbench.errors import MicrobenchError
from microbench.iree.runtime import PLUGIN as IREE
from microbench.support import hosts, processes

RESULT = Path(__file__).parent / "fixtures/released/result.json"

# Libraries that ask which host this is come first, since their Windows parts cannot load here.
AS_ON_WINDOWS = """
import click, jinja2, os, platformdirs, serial, signal, subprocess, sys, tempfile, uuid, zoneinfo
import msgspec, numpy, rich.console, serial.tools.list_ports, shutil, tabulate
for name in ("fcntl", "termios", "resource", "pty", "tty"):
    sys.modules[name] = None
for name in ("SIGHUP", "SIGKILL", "SIGALRM"):
    delattr(signal, name)
for name in ("killpg", "openpty", "register_at_fork", "statvfs", "sched_getaffinity"):
    delattr(os, name)
import microbench.support.hosts
microbench.support.hosts.sys = type("sys", (), {"platform": "win32"})
from microbench.cli import main
main()
"""


def on_windows(*arguments):
    command = [sys.executable, "-c", AS_ON_WINDOWS, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize(
    "arguments",
    [
        "--version",
        "--help",
        "compare --help",
        "runtime add -h",
        f"report {RESULT}",
        f"report {RESULT} -o report.html",
        f"diff {RESULT} {RESULT} --fail-above 1",
        f"history {RESULT} {RESULT}",
        "chips",
        "boards",
    ],
)
def test_commands_that_need_no_tools_work_on_windows(arguments):
    done = on_windows(*arguments.split())
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("arguments", ["compare sine", "runtime list", "doctor", "inspect sine"])
def test_the_others_say_in_one_line_to_use_wsl(arguments):
    done = on_windows(*arguments.split())
    (line,) = done.stderr.splitlines()
    assert (done.returncode, "WSL2" in line, "usbipd" in line) == (2, True, True)


def test_hints_name_what_this_host_can_install(monkeypatch):
    assert "Arm GNU Toolchain" in hosts.newlib_hint()
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(MicrobenchError, match="--cask gcc-arm-embedded` and `brew install qemu"):
        processes.require("arm-none-eabi-nothing")
    assert "--cask gcc-arm-embedded" in hosts.newlib_hint()
    monkeypatch.setattr("microbench.iree.packages.are_installed", lambda: False)
    assert "pip install" not in str(IREE.why_unavailable())
