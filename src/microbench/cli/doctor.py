import sys
import textwrap
from functools import partial
from typing import Any

import click

import microbench
from microbench.board.catalogue import find_board
from microbench.cli.options import table_options, verbose_option
from microbench.cli.output import paragraph, plain_table
from microbench.diagnostics.diagnosis import Diagnosis
from microbench.running.option_table import ConnectionKeywords

_INDENT = " " * 9


@click.command("doctor")
@click.option("--board", metavar="NAME",
              help="Check this physical board or bench. It overwrites the firmware.")  # fmt: skip
@table_options(ConnectionKeywords)
@click.option("--yes", "-y", is_flag=True, help="Do not ask before overwriting the firmware.")
@verbose_option
def command(board: str | None, yes: bool, **connection: Any) -> None:
    """Check the compiler, QEMU and your runtimes, or a board."""
    if board and not find_board(board).is_emulated:
        click.echo(paragraph(f"This overwrites the firmware on {board}."))
        if not yes and sys.stdin and sys.stdin.isatty() and not click.confirm("Go on?", err=True):
            raise SystemExit(2)
    show = partial(_show, harmless="warning" if board else "optional")
    found = microbench.doctor(board, on_diagnosis=show, **connection)
    if any(each.is_required and not each.is_well for each in found):
        raise SystemExit(2)


def _show(found: Diagnosis, harmless: str) -> None:
    ill = "skipped" if found.is_skipped else "PROBLEM" if found.is_required else harmless
    text = paragraph(f"{found.subject}: {found.detail}", _INDENT)
    click.echo(f"{'ok' if found.is_well else ill:{len(_INDENT)}}{text.lstrip()}")
    if found.table:
        titles, *rows = found.table
        table = plain_table(rows, titles, right=range(1, len(titles)))
        click.echo(textwrap.indent(table, _INDENT))
