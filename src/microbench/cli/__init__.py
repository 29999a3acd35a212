"""The command line: one thin module for each command, over the public API."""

import importlib
import io
import logging
import os
import signal
import sys
from typing import NoReturn

import click

from microbench.errors import MicrobenchError
from microbench.support.log import logger
from microbench.support.text import printable
from microbench.version import __version__

_COMMANDS = (
    *("compare", "runtime", "inspect", "profile", "scaffold", "run", "operators", "report"),
    *("diff", "history", "boards", "chips", "validate", "doctor", "convert", "export", "cache"),
)


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"microbench.cli.{cmd_name}").command
        return command


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="microbench")
def group() -> None:
    """Which inference runtime should run this model on this microcontroller, and at what cost?

    \b
    Start with:  microbench compare sine.tflite --board qemu-m3

    \b
    Exit status: 0 all is well; 1 a run is not ok or a gate failed;
                 2 bad usage, bad input or a missing tool.
    """


def _stop(number: int, frame: object) -> NoReturn:
    raise SystemExit(128 + number)  # unwinding ends the emulators


class _ToStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, since a progress bar puts its own in place of stderr.
        sys.stderr.write(printable(record.getMessage()) + "\n")


class _ClosedStdout(io.TextIOBase):
    def write(self, text: str) -> int:
        raise MicrobenchError("The standard output is closed", "open it, or give --output")


def main() -> None:
    # Starting a thread for each core takes longer than anything we ask of NumPy.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, _stop)
    sys.stdout = sys.stdout or _ClosedStdout()
    sys.stderr = sys.stderr or io.StringIO()
    logger.addHandler(_ToStderr())
    logger.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        group(prog_name="microbench")
    except (MicrobenchError, OSError) as error:  # a full disk can strike anywhere
        click.echo("error: " + "\n".join(map(printable, str(error).split("\n"))), err=True)
        sys.exit(2)
