from pathlib import Path
from typing import Any

import click

import microbench
from microbench.cli.options import PATH, board_option, output_options, table_options, verbose_option
from microbench.cli.output import emit
from microbench.cli.progress import offering_resume, progress_display
from microbench.running.option_table import CaseKeywords, ExecutionKeywords


@click.command("operators")
@click.option("--runtime", "runtimes", multiple=True, metavar="NAME",
              help="Run only these; may be repeated. Default: all that fit the board and "
                   "compile quickly.")  # fmt: skip
@board_option
@click.option("--only", multiple=True, metavar="OP",
              help="Run only the cases that match, such as ADD, ADD.int8.relu or '*.int16'; may be "
                   "repeated.")  # fmt: skip
@click.option("--list", "only_lists", is_flag=True, help="Name the cases, and run nothing.")
@output_options
@click.option("--resume", is_flag=True, help="Keep the finished cases that have not changed.")
@click.option("--save-failures", type=PATH, metavar="FOLDER",
              help="Save each wrong or crashing case, ready for a bug report.")  # fmt: skip
@table_options(CaseKeywords, "timeout")
@table_options(ExecutionKeywords)
@verbose_option
def command(
    only_lists: bool, output_format: str | None, output: Path | None, **arguments: Any
) -> None:
    """Find which operators each runtime supports, gets right, and how fast.

    It runs over a thousand small models, which takes minutes for each runtime. Wrong answers and
    crashes are what it looks for, so it exits with 1 only if it could not judge a case.
    """
    if only_lists:
        from microbench.matrix.catalogue import choose_cases

        click.echo("\n".join(case.name for case in choose_cases(arguments["only"])))
        return
    with offering_resume(is_saved=output is not None), progress_display() as progress:
        result = microbench.operators(
            output=output, format=output_format, progress=progress, **arguments
        )
    # --output may name the standard output, where the summary would corrupt the report.
    if output is None or output.is_file():
        emit(result, None if output else output_format, None)
    if output:
        click.echo(f"Wrote {output}", err=True)
    if result.failed:
        raise SystemExit(1)
