from pathlib import Path
from typing import Any

import click

import microbench
from microbench.cli.options import PATH, table_options, verbose_option
from microbench.running.option_table import SampleKeywords


@click.command("scaffold")
@click.argument("model")
@click.option("--runtime", required=True, metavar="NAME",
              help="The registered runtime that the code is to call.")  # fmt: skip
@click.option("--board", metavar="NAME",
              help="A board with your core, to measure the arena on. "
                   "Default: qemu-m3.")  # fmt: skip
@click.option("--chip", metavar="NAME", help="Your chip, in place of --board.")
@click.option("--output", "-o", type=PATH, required=True, metavar="FOLDER", help="Where to write.")
@table_options(SampleKeywords)
@verbose_option
def command(**arguments: Any) -> None:
    """Write the code that runs a model in your own firmware.

    The code has the model as a C array, a resolver with just its operators, the smallest arena that
    works, and a self-test that uses the first sample of --input.
    """
    folder: Path = microbench.scaffold(**arguments)
    click.echo(f"Wrote {folder}; {folder / 'model.h'} says how to call it.", err=True)
