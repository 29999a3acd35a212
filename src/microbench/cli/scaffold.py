from pathlib import Path
from typing import Any

import click

import microbench
from microbench.cli.options import PATH, table_options, verbose_option
from microbench.running.option_table import SampleKeywords


@click.command("scaffold")
@click.argument("model")
@click.option("--runtime", required=True, metavar="NAME", help="A registered runtime.")
@click.option("--board", metavar="NAME",
              help="One with your core, to measure the arena on. Default: qemu-m3.")  # fmt: skip
@click.option("--chip", metavar="NAME", help="Your chip, in place of --board.")
@click.option("--output", "-o", type=PATH, required=True, metavar="FOLDER", help="Where to write.")
@table_options(SampleKeywords)
@verbose_option
def command(**arguments: Any) -> None:
    """Write the code that runs a model in your own firmware.

    It has the model's array, the exact resolver, the smallest arena, and a self-test, which
    uses the first sample of --input.
    """
    folder: Path = microbench.scaffold(**arguments)
    click.echo(f"Wrote {folder}; {folder / 'model.h'} says how to call it.", err=True)
