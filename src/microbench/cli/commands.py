"""The list of commands. Each is loaded when it is named, so that the command line starts fast."""

import importlib
from pathlib import Path

import click

from microbench.errors import nearest
from microbench.support.hosts import check_can_run
from microbench.support.text import printable
from microbench.version import __version__

_COMMANDS = (
    *("compare", "optimize", "runtime", "inspect", "profile", "scaffold", "run", "operators"),
    *("report", "diff", "history", "boards", "chips", "validate", "doctor", "convert", "export"),
    "cache",
)


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"microbench.cli.{cmd_name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        typed = args[0]
        if typed not in _COMMANDS and not (ctx.resilient_parsing or typed.startswith("-")):
            if Path(typed).suffix in (".tflite", ".circle"):
                ctx.fail(f"A command comes before the model, as in: microbench compare {typed}")
            if match := nearest(typed, _COMMANDS):
                ctx.fail(f"There is no command '{printable(typed)}'. Did you mean '{match}'?")
        if typed in _COMMANDS and not set(ctx.help_option_names) & set(args):
            check_can_run(typed)
        return super().resolve_command(ctx, args)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="microbench")
def group() -> None:
    """Which inference runtime should run this model on this microcontroller, and at what cost?

    \b
    Start with:  microbench compare sine.tflite --board qemu-m3

    \b
    Exit status: 0 all is well; 1 a run is not ok or a gate failed;
                 2 bad usage, bad input or a missing tool; 70 a bug in microbench.
    """
