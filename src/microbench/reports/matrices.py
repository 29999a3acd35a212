"""Render a result of `operators` as a table, Markdown, HTML or CSV.

In the other formats, it is written as any other result is.
"""

from collections.abc import Callable

from microbench.reports.content import matrix as content
from microbench.reports.content.builds import builds_table
from microbench.reports.formats import csv, html, markdown, table
from microbench.reports.tables import Section, Table
from microbench.results.matrix import Matrix, column_of, probe_of, rate
from microbench.results.schema import Result

# These keep the terminal's view to one screen.
_GAPS_ON_SCREEN = 5
_KERNELS_ON_SCREEN = 6
_GAPS_ON_A_PAGE = 20


def render_table(result: Result, *, width: int = 80, color: bool = False) -> str:
    matrix = Matrix.of(result)
    if len(matrix.cells) <= _KERNELS_ON_SCREEN:
        detail = [Section("", (content.verdict_table(matrix),)), content.speeds(matrix)]
    else:
        hint = "Every case is in --format html, markdown or csv. --only OP shows one operator."
        detail = [content.gaps(matrix, _GAPS_ON_SCREEN)._replace(notes=(hint,))]
    warnings = content.with_board_warnings(Section(""), result, matrix)
    return table.render_sections([content.totals(matrix), *detail, warnings], width, color)


def _builds(matrix: Matrix) -> Table:
    return builds_table((label, matrix.runs_of(at)[0]) for at, label in matrix.labels.items())


def _page(result: Result, matrix: Matrix) -> list[Section]:
    """Return the sections that come before the single cases."""
    sections = [
        content.totals(matrix),
        content.with_board_warnings(Section("Builds", (_builds(matrix),)), result, matrix),
        Section("Verdicts", (content.verdict_table(matrix),)),
        content.gaps(matrix, _GAPS_ON_A_PAGE)._replace(title="Widest gaps in time"),
        content.speeds(matrix)._replace(title="Time and flash"),
    ]
    return [each for each in sections if any(table.columns for table in each.tables)]


def render_markdown(result: Result) -> str:
    matrix = Matrix.of(result)
    cases = (content.brief_cases(matrix, kernel) for kernel in matrix.cells)
    return markdown.render_sections([*_page(result, matrix), *cases])


def render_html(result: Result) -> str:
    matrix = Matrix.of(result)
    return html.from_template(
        "matrix.html",
        title=content.title(matrix),
        version=result.microbench,
        series={},
        sections=_page(result, matrix),
        cases={content.anchor(each): content.full_cases(matrix, each) for each in matrix.cells},
    )


def render_csv(result: Result) -> str:
    records = []
    for run in result.runs:
        probe = probe_of(run)
        records.append(
            {
                **{name: getattr(probe, name) for name in ("op", "dtype", "variant")},
                **column_of(run)._asdict(),
                "verdict": probe.verdict,
                "status": run.status,
                "unit": run.time.unit,
                "inference": run.time.inference,
                **{name: getattr(probe, name) for name in ("work", "work_unit", "flash_added")},
                "time_for_each": rate(run),
                "reason": run.reason,
            }
        )
    return csv.render_records(records)


RENDERERS: dict[str, Callable[..., str]] = {
    "table": render_table,
    "markdown": render_markdown,
    "html": render_html,
    "csv": render_csv,
}
