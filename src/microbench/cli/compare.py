from typing import Any

import click

import microbench
from microbench.cli.measuring import measure_and_show
from microbench.cli.options import (
    PATH,
    case_options,
    connection_options,
    label_option,
    output_options,
    view_options,
)
from microbench.errors import MicrobenchError
from microbench.reports import format_for


@click.command("compare")
@click.argument("models", nargs=-1, required=True, metavar="MODEL...")
@case_options
@output_options
@view_options
@label_option
@click.option("--with", "with_results", type=PATH, multiple=True, metavar="RESULT",
              help="Show this stored result's runs alongside; may be repeated.")  # fmt: skip
@click.option("--save-outputs", type=PATH, metavar="FOLDER", help="Keep each run's outputs.")
@connection_options
@click.option("--no-flash", is_flag=True, help="Measure what the board runs, such as an export.")
def command(**arguments: Any) -> None:
    """Run a model on each runtime, and show the costs side by side.

    MODEL is a .tflite file, a .circle file or a C array. The bundled sine.tflite,
    sine_int8.tflite and digits_int8.tflite work from any folder, as do the last one's
    digits_test.csv and digits_labels.csv.
    """
    if (arguments["output_format"] or format_for(arguments["output"] or "")) == "folded":
        raise MicrobenchError("Folded stacks need a profile", "run `microbench profile` instead")
    measure_and_show(microbench.compare, arguments["models"], arguments)
