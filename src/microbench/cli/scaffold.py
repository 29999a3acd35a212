from pathlib import Path
from typing import Any

import click

import microbench
from microbench.cli.options import PATH, reading_options, shape_option, verbose_option


@click.command("scaffold")
@click.argument("model")
@click.option("--runtime", required=True, metavar="NAME", help="A registered runtime.")
@click.option("--board", default="qemu-m3", metavar="NAME",
              help="One with your core, to measure the arena on. Default: qemu-m3.")  # fmt: skip
@click.option("--output", "-o", type=PATH, required=True, metavar="FOLDER", help="Where to write.")
@shape_option
@click.option("--input", type=PATH, help="Its first sample is the self-test's.")
@click.option("--expected", type=PATH, help="The right outputs, if LiteRT cannot give them.")
@reading_options
@verbose_option
def command(**arguments: Any) -> None:
    """Write the code that runs a model in your own firmware.

    It has the model's array, the exact resolver, the smallest arena, and a self-test.
    """
    folder: Path = microbench.scaffold(**arguments)
    click.echo(f"Wrote {folder}; {folder / 'model.h'} says how to call it.", err=True)
