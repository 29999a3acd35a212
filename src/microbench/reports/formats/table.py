"""Plain text for a terminal."""

import textwrap
from collections.abc import Iterable, Iterator

from microbench.reports import View
from microbench.reports.comparison import comparisons
from microbench.reports.content.sections import first_screens, is_brief, page
from microbench.reports.layout import draw, fits, paint
from microbench.reports.tables import Section
from microbench.results.schema import Result
from microbench.support.text import printable

_MOST_OPERATORS = 40
_LEAST_WIDTH = 40
_SCREEN_HEIGHT = 32


def render(result: Result, view: View, *, width: int = 80, color: bool = False) -> str:
    if not (result.runs and is_brief(result, view)):
        return render_sections(page(result, view, _MOST_OPERATORS), width, color)
    found, texts = comparisons(result, view.against), []
    for form in first_screens(found):
        # Only a table with columns to spare can adapt to the width.
        if form.tables[0].spare or fits(form.tables, width):
            hinted = form._replace(footnotes=(*form.footnotes, "--details shows more."))
            texts.append(render_sections([hinted], width, color))
            if texts[-1].count("\n") <= _SCREEN_HEIGHT:
                return texts[-1]
    return texts[-1]


def render_sections(sections: Iterable[Section], width: int, color: bool) -> str:
    width = max(width, _LEAST_WIDTH)
    texts = (
        "\n".join(_lines(section, width, color, at == 0)).strip("\n")
        for at, section in enumerate(sections)
    )
    return "\n\n".join(filter(None, texts)) + "\n"


def _lines(section: Section, width: int, color: bool, is_first: bool) -> Iterator[str]:
    def wrap(*texts: str, opening: str = "", style: str = "", indent: str = "  ") -> list[str]:
        wrapper = textwrap.TextWrapper(width, opening, indent, break_on_hyphens=False)
        return [paint(line, style, color) for x in texts for line in wrapper.wrap(printable(x))]

    title, table = wrap(section.title, style="heading"), [*draw(section.tables, width, color)]
    answer = wrap(" ".join(section.answer), indent="")
    answer += wrap(*section.doubts, opening="Warning: ", style="warning")
    sentences = wrap(*section.notes) + wrap(*section.findings, opening="* ")
    sentences += wrap(*section.warnings, opening="Warning: ", style="warning")
    sentences += wrap(" ".join(section.footnotes), style="faint", indent="")
    # The report opens with its answer. Further down, a reader needs the title first.
    blocks = [answer, title + table[1:]] if is_first or not answer else [title + answer, table[1:]]
    for block in filter(None, [*blocks, sentences]):
        yield from [*block, ""]
