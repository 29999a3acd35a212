from typing import Any

import click

import microbench
from microbench.cli.measuring import measure_and_show
from microbench.cli.options import (
    output_options,
    table_options,
    target_options,
    verbose_option,
    view_options,
)
from microbench.running.option_table import ProfileKeywords


@click.command("profile")
@click.argument("model")
@target_options
@table_options(ProfileKeywords)
@output_options
@view_options
@verbose_option
def command(**arguments: Any) -> None:
    """Count an inference's instructions by function.

    With two runtimes it shows the difference, operator by operator. --format html has a flame
    graph, and --format folded gives stacks for other tools.
    """
    measure_and_show(microbench.profile, [arguments["model"]], arguments)
