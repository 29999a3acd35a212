from pathlib import Path
from typing import Any

import click

import microbench
from microbench.cli.options import PATH, table_options
from microbench.running.option_table import ModelKeywords


@click.command("export")
@click.argument("model")
@click.option("--output", "-o", type=PATH, required=True, metavar="FOLDER", help="Where to write.")
@click.option("--runtime", default="baseline", metavar="NAME",
              help="The runtime whose adapter is written. Default: baseline.")  # fmt: skip
@click.option("--board", metavar="NAME",
              help="A board with your core, to choose the runtime's build.")  # fmt: skip
@click.option("--arena", metavar="SIZE",
              help="The arena to reserve, such as 64K. Default: estimated from the "
                   "model.")  # fmt: skip
@table_options(ModelKeywords)
def command(**arguments: Any) -> None:
    """Write the harness, an adapter and a model as sources for your own project.

    Build and flash the project yourself, then measure it with `compare --no-flash --port PORT`.
    """
    folder: Path = microbench.export(**arguments)
    click.echo(f"Wrote {folder}; {folder / 'microbench.h'} says what to do next.", err=True)
