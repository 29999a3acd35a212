"""Turn a diff into something to read."""

from microbench.errors import unknown_name
from microbench.reports import DIFF_FORMATS
from microbench.reports.content.changes import diff_sections
from microbench.reports.content.matrix_changes import matrix_diff_sections
from microbench.reports.formats import junit, markdown, table
from microbench.results.diff import Diff
from microbench.results.store import to_json


def render_diff(diff: Diff, format: str, *, width: int = 80, color: bool = False) -> str:
    *sections, last = matrix_diff_sections(diff) if diff.is_of_matrices else diff_sections(diff)
    sections.append(last._replace(footnotes=diff.caveats))
    if format == "table":
        return table.render_sections(sections, width, color)
    if format == "markdown":
        return markdown.render_sections(sections)
    if format == "junit":
        return junit.render_diff(diff)
    if format == "json":
        return to_json(diff)
    raise unknown_name("format of a diff", format, DIFF_FORMATS)
