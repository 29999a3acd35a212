from collections.abc import Sequence
from statistics import mean
from typing import TYPE_CHECKING

import click

import microbench
from microbench.cli.output import paragraph, plain_table
from microbench.cli.progress import progress_display

if TYPE_CHECKING:
    from microbench.api.validate import Validation


@click.command("validate")
@click.argument("models", nargs=-1, metavar="[MODEL]...")
@click.option("--operators", is_flag=True, help="Also show the figures for kinds of operator.")
def command(models: tuple[str, ...], operators: bool) -> None:
    """Show estimates against published measurements on silicon.

    Given model files, it runs them on whichever of the published builds are registered. Without,
    it shows the estimates that were recorded for this release.
    """
    with progress_display() as progress:
        found = microbench.validate(models, progress=progress)
    shown = [each for each in found if operators or each.op is None]
    for other_chip in dict.fromkeys(each.ratio_to for each in shown):
        _show_errors([each for each in shown if each.ratio_to == other_chip])
    problems = dict.fromkeys(f"{x.runtime}, {x.model}: {x.problem}" for x in found if x.problem)
    for text in (
        f"Figures are cycles, and the estimates are {'of this run' if models else 'as recorded'}.",
        *problems,
        *dict.fromkeys(f"{each.source}: {each.credit}." for each in found),
    ):
        click.echo(paragraph(text))
    if problems:
        raise SystemExit(1)


def _show_errors(found: Sequence["Validation"]) -> None:
    rows = [
        (
            *(each.source, each.chip, f"  {each.op}" if each.op else each.model),
            *(f"{each.silicon:,}", "-" if each.estimate is None else f"{each.estimate:,}"),
            "-" if each.error is None else f"{each.error:+.1%}",
        )
        for each in found
    ]
    if other := found[0].ratio_to:
        click.echo(paragraph(f"The same build cannot be had, so these check ratios to {other}:"))
    click.echo(
        plain_table(
            rows, ("Source", "Chip", "Model", "Silicon", "Estimate", "Error"), right=(3, 4, 5)
        )
    )
    if errors := [abs(each.error) for each in found if each.op is None and each.error is not None]:
        click.echo(f"The error is {mean(errors):.1%} on average, and {max(errors):.1%} at worst.")
    click.echo()
