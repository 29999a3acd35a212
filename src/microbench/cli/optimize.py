from pathlib import Path
from typing import Any

import click

import microbench
from microbench import reports
from microbench.cli.options import PATH, table_options, verbose_option
from microbench.cli.output import emit, emit_rendered
from microbench.cli.progress import progress_display
from microbench.errors import MicrobenchError
from microbench.optimizing.keywords import OptimizeKeywords

_FORMATS = [name for name in reports.FORMATS if name != "folded"]


def _only_one(context: click.Context, flag: click.Parameter, given: tuple[str, ...]) -> str | None:
    if len(set(given)) > 1:
        raise MicrobenchError(
            f"A model is optimized for one {flag.name}", f"give --{flag.name} once"
        )
    return given[0] if given else None


@click.command("optimize")
@click.argument("model")
@click.option("--output", "-o", type=PATH, required=True, help="The .tflite file to write.")
@click.option("--runtime", multiple=True, callback=_only_one, metavar="NAME",
              help="The runtime to optimize for. Default: tf-micro if it is registered, or else "
                   "the only one that is, or else baseline.")  # fmt: skip
@click.option("--board", multiple=True, callback=_only_one, metavar="NAME",
              help="The board or bench to measure on. Default: qemu-m3.")  # fmt: skip
@click.option("--chip", multiple=True, callback=_only_one, metavar="NAME",
              help="Fit this chip, and estimate milliseconds on it.")  # fmt: skip
@table_options(OptimizeKeywords)
@click.option("--format", "output_format", type=click.Choice(_FORMATS, case_sensitive=False),
              help="Print the runs before and after as an ordinary result.")  # fmt: skip
@verbose_option
def command(output: Path, output_format: str | None, **arguments: Any) -> None:
    """Write a smaller or faster model with the same outputs.

    Each rewrite is measured, and the new file must give the original's outputs on the device, bit
    for bit. With limits, it writes the fastest form that meets them, or else the closest.

    \b
    Try:  microbench optimize digits_cnn_int8.tflite --allow overlap -o small.tflite
    """
    from microbench.cli.optimize_screen import screen

    with progress_display() as progress:
        found = microbench.optimize(output=output, progress=progress, **arguments)
    if output_format is None:
        emit_rendered(lambda _, width, color: screen(found, width, color), None, None)
    else:
        emit(found.result, output_format, None)
        click.echo(screen(found, 80, color=False), err=True, nl=False)
    if found.failed:
        raise SystemExit(1)
