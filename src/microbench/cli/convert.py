from pathlib import Path

import click

import microbench
from microbench.cli.options import PATH


@click.command("convert")
@click.argument("model")
@click.option("--output", "-o", type=PATH, required=True, help="The .circle file to write.")
def command(model: str, output: Path) -> None:
    """Convert a .tflite model to .circle. `compare` does this by itself."""
    microbench.convert(model, output)
    click.echo(f"Wrote {output}", err=True)
