"""A catalogue board in Renode, which models the clock and power blocks that QEMU lacks.

Renode is driven through its standard input and a pty, so it opens no port. Run as a program,
this file is the flash command.
"""

import contextlib
import os
import re
import shlex
import shutil
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from microbench.board.catalogue import built_in
from microbench.support import processes

VARIABLE = "MICROBENCH_TEST_RENODE"
MIPS = 2
"""Slow enough for Renode to keep near real time, since the host waits on the board's clock."""

# For each family, Renode's platform and what that leaves out.
_PLATFORMS = {
    "stm32f4": ("stm32f4", "sram: { size: RAM_SIZE }"),
    "stm32f7": ("stm32f746", "sram: { size: RAM_SIZE }"),
    "stm32h7": ("stm32h743", 'sysbus: { init add: { Tag <0x58024804 4> "ACTVOSRDY" 0x2000 } }'),
    "nrf52": ("nrf52840", "uart0: { easyDMA: false }"),
}
BOARDS = [name for name, table in built_in().items() if table["family"] in _PLATFORMS]


def installation():
    """The conda environment that holds Renode, or None."""
    return Path(os.environ[VARIABLE]) if os.environ.get(VARIABLE) else None


class Renode:
    def __init__(self, process, folder):
        self._process, self._folder = process, folder
        self.port = str(folder / "uart")
        self.flash_command = (
            shlex.join([sys.executable, __file__, str(folder / "probe")]) + " {bin}"
        )
        self.options = ["--port", self.port, "--flash-command", self.flash_command]

    def tell(self, *commands):
        """Give the monitor commands, and return what it printed."""
        # An unknown command is the one thing that the monitor is sure to answer.
        self._process.stdin.write("\n".join([*commands, "finished\n"]).encode())
        self._process.stdin.flush()
        answer = ""
        while "No such command or device: finished" not in (
            line := self._process.stdout.readline().decode()
        ):
            assert line, f"Renode has gone:\n{answer}"
            answer += line
        assert not re.search("There was an error|No such command", answer), answer
        return answer

    def flash(self, binary, origin):
        """Only the flash is written, as a probe would, so the image must fill its own RAM."""
        copy = shutil.copy(binary, tempfile.mkdtemp(dir=self._folder))
        self.tell("pause", f"sysbus LoadBinary @{copy} {origin:#x}", "machine Reset", "start")


def _description(prefix, entry):
    name, additions = _PLATFORMS[entry.family]
    text = (prefix / "share/renode-cli/platforms/cpus" / f"{name}.repl").read_text()
    # Renode would download the names of the registers.
    text = re.sub(r".*ApplySVD.*\n", "", text)
    assert "://" not in re.sub(r"(?m)^\s*//.*", "", text)
    hz = entry.clock_mhz * 10**6
    return text, (
        f"dwt: Miscellaneous.DWT @ sysbus 0xE0001000 {{ frequency: {hz} }}\n"
        f"nvic: {{ systickFrequency: {hz} }}\n"
        f"cpu: {{ PerformanceInMips: {MIPS} }}\n"
        f"{additions.replace('RAM_SIZE', hex(entry.ram))}\n"
    )


@contextlib.contextmanager
def blank_board(entry):
    prefix = installation()
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        chip, additions = _description(prefix, entry)
        (folder / "chip.repl").write_text(chip)
        (folder / "board.repl").write_text(f'using "./chip.repl"\n{additions}')
        (folder / "scripts").symlink_to(prefix / "share/renode-cli/scripts")
        environment = {
            "CONDA_PREFIX": prefix,
            "DOTNET_ROOT": prefix / "lib/dotnet",
            "DOTNET_EnableDiagnostics": "0",
            "XDG_CONFIG_HOME": folder,
            "TMPDIR": folder,
        }
        process = stack.enter_context(
            processes.child(
                [prefix / "bin/renode", "--disable-gui", "--console", "--plain", "--hide-log"],
                cwd=folder,
                env=os.environ | environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
        )
        board = Renode(process, folder)
        board.tell(
            "mach create",
            f"machine LoadPlatformDescription @{folder}/board.repl",
            f'emulation CreateUartPtyTerminal "line" "{board.port}"',
            f"connector Connect sysbus.{(entry.uart or 'uart0').lower()} line",
            f'macro reset "cpu VectorTableOffset {entry.flash_origin:#x}"',
        )

        class Probe(socketserver.StreamRequestHandler):
            def handle(self):
                board.flash(self.rfile.readline().decode().strip(), entry.flash_origin)
                self.wfile.write(b"flashed")

        probe = stack.enter_context(socketserver.UnixStreamServer(str(folder / "probe"), Probe))
        threading.Thread(target=probe.serve_forever, daemon=True).start()
        stack.callback(probe.shutdown)
        yield board


if __name__ == "__main__":
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(sys.argv[1])
        connection.sendall(f"{sys.argv[2]}\n".encode())
        sys.exit(connection.recv(16) != b"flashed")
