from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

import microbench
from microbench.cli.options import PATH, format_options
from microbench.cli.output import check_output, emit_rendered, paragraph
from microbench.errors import MicrobenchError
from microbench.reports import DIFF_FORMATS

if TYPE_CHECKING:
    from microbench.results.schema import Result

_BISECT_GATE = ("1",)
"""The default gate of --bisect, in percent.

With no gate every commit would be good, and with 0 a harmless few bytes would take the blame.
"""


@click.command("diff")
@click.argument("old", type=PATH)
@click.argument("new", type=PATH)
@click.option(
    "--fail-above",
    multiple=True,
    metavar="[METRIC=]PERCENT",
    help="Exit with 1 if time, ram, flash, energy, accuracy or error is worse by more than this, "
    "or if a case broke, vanished or is not comparable. May be repeated: --fail-above 1 "
    "--fail-above ram=0.",
)
@click.option("--allow-model-change", is_flag=True,
              help="Judge a retrained model by its figures, like any other change.")  # fmt: skip
@click.option("--bisect", is_flag=True,
              help="Exit for `git bisect run`: 0 good, 1 worse, 125 cannot tell, 128 stop. "
              "The gate is 1% unless --fail-above sets it.")  # fmt: skip
@format_options(DIFF_FORMATS)
def command(
    old: Path,
    new: Path,
    fail_above: tuple[str, ...],
    allow_model_change: bool,
    bisect: bool,
    output_format: str | None,
    output: Path | None,
) -> None:
    """Show what changed between two results, and fail on a regression."""
    from microbench.reports.diffs import render_diff
    from microbench.results.diff import CANNOT_TELL

    check_output(output, old, new)
    before = microbench.load(old)
    gate = _gate(fail_above or (_BISECT_GATE if bisect else ()), before)
    after = _of_this_commit(new) if bisect else new
    difference = microbench.diff(before, after, gate, allow_model_change=allow_model_change)
    emit_rendered(partial(render_diff, difference), output_format, output)
    if bisect and difference.bisect_status == CANNOT_TELL:
        click.echo("This commit cannot be judged, so git will skip it.", err=True)
    if status := difference.bisect_status if bisect else int(difference.failed):
        raise SystemExit(status)


def _of_this_commit(path: Path) -> "Result":
    """Return the new result, or exit so that git skips the commit if it left none.

    A missing folder or a full disk is the host's fault, and raises an error instead.
    """
    from microbench.results.diff import CANNOT_TELL
    from microbench.support.scratch import check_room

    try:
        return microbench.load(path)
    except MicrobenchError as error:
        if not path.parent.is_dir():
            raise
        check_room(path.parent)
        click.echo(paragraph(f"error: {error}"), err=True)
        raise SystemExit(CANNOT_TELL) from None


def _gate(options: tuple[str, ...], old: "Result") -> dict[str, float]:
    """Return the percentage allowed for each metric, from the values of --fail-above.

    A percentage with no name applies to each metric that the old result has.
    """
    from microbench.results.metrics import metrics_of

    percents = {}
    for item in (item for option in options for item in option.split(",")):
        metric, _, percent = item.rpartition("=")
        try:
            value = float(percent.strip().removesuffix("%"))
        except ValueError:
            value = None
        # A second bare figure is most likely a decimal comma, as in 0,5.
        if value is None or metric.strip().lower() in percents:
            raise MicrobenchError(
                f"Cannot read --fail-above {' '.join(options)}",
                "give each percentage once, as in 1.5 or time=1,ram=0,flash=2",
            )
        percents[metric.strip().lower()] = value
    if (general := percents.pop("", None)) is None:
        return percents
    return {metric.key: general for metric in metrics_of(old.runs)} | percents
