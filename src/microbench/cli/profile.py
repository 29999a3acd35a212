from typing import Any

import click

import microbench
from microbench.cli.measuring import measure_and_show
from microbench.cli.options import (
    case_options,
    label_option,
    output_options,
    view_options,
)


@click.command("profile")
@click.argument("model")
@case_options
@output_options
@view_options
@label_option
def command(**arguments: Any) -> None:
    """Count an inference's instructions by function.

    With two runtimes it shows the difference, operator by operator. --format html has a flame
    graph, and --format folded gives stacks for other tools.
    """
    measure_and_show(microbench.profile, [arguments["model"]], arguments)
