from pathlib import Path
from typing import Any

import click

from microbench.cli.options import PATH, output_options, selectors, take_view, view_options
from microbench.cli.output import check_output, emit
from microbench.reports import format_for


@click.command("report")
@click.argument("results", nargs=-1, required=True, type=PATH, metavar="RESULT...")
@selectors
@output_options
@view_options
def command(
    results: tuple[Path, ...], output_format: str | None, output: Path | None, **arguments: Any
) -> None:
    """Merge stored results and show them in any format."""
    from microbench.api.report import combine

    view = take_view(arguments)
    is_json = output is not None and (output_format or format_for(output)) == "json"
    # Merging in place loses nothing, unless only some of the runs are chosen.
    check_output(output, *(() if is_json and not any(arguments.values()) else results))
    emit(combine(results, **arguments), output_format, output, view)
