"""A blank emulated STM32F405 that stands in for a physical board, flashed by a real gdb."""

import contextlib
import re
import select
import shlex
import socket
import socketserver
import subprocess
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

import serial.rfc2217

from microbench.support import processes

BOARD = "netduino-plus-2"
OWN_BOARD_SOURCE = Path(__file__).parent / "fixtures" / "sleeping_board.c"
OWN_BOARD = f"""
[boards.own]
source = '{OWN_BOARD_SOURCE}'
core = "m4f"
flash_origin = 0x08000000
flash = 0x100000
ram = 0x20000
"""


def manual_examples(language):
    docs = Path(__file__).parents[1] / "docs"
    _, own_boards = (docs / "extending.md").read_text().split("## Your own board")
    manual = (docs / "boards.md").read_text() + own_boards
    return "".join(re.findall(rf"```{language}\n(.*?)```", manual, re.DOTALL))


@dataclass
class BlankBoard:
    port: str
    gdb_socket: str
    monitor: socket.socket

    def _gdb(self, *commands):
        script = [f"target remote {self.gdb_socket}", *commands, "monitor system_reset", "detach"]
        gdb = processes.require("gdb-multiarch", "install the gdb-multiarch package")
        return [gdb, "-nx", "-batch", *(word for line in script for word in ("-ex", line))]

    @property
    def flash_command(self):
        return shlex.join(self._gdb("load")) + " {elf}"

    @property
    def reset_command(self):
        return shlex.join(self._gdb())

    @property
    def options(self):
        return ["--port", self.port, "--flash-command", self.flash_command]

    def flash(self, elf):
        subprocess.run([*self._gdb("load"), elf], check=True, capture_output=True, timeout=120)

    def tell(self, command):
        """Give QEMU's monitor a command, and return its answer."""
        if command:
            self.monitor.sendall(command.encode() + b"\n")
        answer = b""
        while not answer.endswith(b"(qemu) "):
            answer += self.monitor.recv(4096) or b"QEMU has gone (qemu) "
        return answer.decode()


@contextlib.contextmanager
def blank_board(line="socket", repeatable=True):
    """When `repeatable`, an instruction takes 21.504 cycles; otherwise cycles follow real time."""
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())  # a socket's path is short
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        monitor, qemu_end = map(stack.enter_context, socket.socketpair())
        uart = f"socket,fd={listener.fileno()},server=on,wait=off,nodelay=on"
        command = [
            *("qemu-system-arm", "-machine", "netduinoplus2", "-S", "-nodefaults"),
            *("-display", "none", *(("-icount", "shift=7,sleep=off") if repeatable else ())),
            *("-chardev", f"{'pty' if line == 'pty' else uart},id=uart", "-serial", "chardev:uart"),
            *("-chardev", f"socket,id=gdb,path={folder}/gdb,server=on,wait=off"),
            *("-chardev", f"socket,id=monitor,fd={qemu_end.fileno()}"),
            *("-gdb", "chardev:gdb", "-mon", "monitor"),
        ]
        inherited = (listener.fileno(), qemu_end.fileno())
        stack.enter_context(processes.child(command, pass_fds=inherited, stdout=subprocess.DEVNULL))
        qemu_end.close()
        monitor.settimeout(120)
        board = BlankBoard(
            f"socket://127.0.0.1:{listener.getsockname()[1]}", f"{folder}/gdb", monitor
        )
        board.tell("")
        if line == "pty":
            board.port = re.search(r"pty:(\S+)", board.tell("info chardev"))[1]
        yield board


@contextlib.contextmanager
def rfc2217_server(port):
    """Serves the port as a lab's terminal server would, and yields its URL."""
    with serial.serial_for_url(port, timeout=0) as line:

        class Relay(socketserver.StreamRequestHandler):
            disable_nagle_algorithm = True

            def handle(self):
                telnet = serial.rfc2217.PortManager(line, self.wfile)
                while True:
                    if line in select.select([line, self.request], [], [])[0]:
                        self.wfile.write(b"".join(telnet.escape(line.read(4096))))
                    elif received := self.request.recv(4096):
                        line.write(b"".join(telnet.filter(received)))
                    else:
                        return

        with socketserver.TCPServer(("127.0.0.1", 0), Relay) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            try:
                yield f"rfc2217://127.0.0.1:{server.server_address[1]}"
            finally:
                server.shutdown()
