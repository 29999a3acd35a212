"""Plain text for a terminal."""

import textwrap
from collections.abc import Iterable, Iterator

from microbench.reports import View
from microbench.reports.content.sections import page
from microbench.reports.layout import draw, paint
from microbench.reports.tables import Section
from microbench.results.schema import Result
from microbench.support.text import printable

_MOST_OPERATORS = 40
_LEAST_WIDTH = 40


def render(result: Result, view: View, *, width: int = 80, color: bool = False) -> str:
    sections = page(result, view, most_operators=_MOST_OPERATORS)
    if not view.details and any(run.has_figures and not run.functions for run in result.runs):
        first = sections[0]
        sections[0] = first._replace(notes=(*first.notes, "--details shows every figure."))
    return render_sections(sections, width, color)


def render_sections(sections: Iterable[Section], width: int, color: bool) -> str:
    width = max(width, _LEAST_WIDTH)
    texts = (
        "\n".join(_lines(section, width, color, at == 0)).strip("\n")
        for at, section in enumerate(sections)
    )
    return "\n\n".join(filter(None, texts)) + "\n"


def _lines(section: Section, width: int, color: bool, is_first: bool) -> Iterator[str]:
    def wrap(text: str, opening: str = "") -> list[str]:
        return textwrap.wrap(
            opening + printable(text), width, subsequent_indent="  ", break_on_hyphens=False
        )

    title = [paint(line, "heading", color) for line in wrap(section.title)]
    answer = textwrap.wrap(printable(" ".join(section.answer)), width, break_on_hyphens=False)
    # The report opens with its answer. Further down, a reader needs the title first.
    upper, lower = (answer, title) if is_first else (title, answer)
    yield from [*upper, *[""] * bool(upper and lower), *lower]
    yield from draw(section.tables, width, color)
    for sentences, opening, style in (
        (section.notes, "", ""),
        (section.findings, "* ", ""),
        (section.warnings, "Warning: ", "warning"),
    ):
        if sentences:
            yield ""
        for text in sentences:
            yield from (paint(line, style, color) for line in wrap(text, opening))
