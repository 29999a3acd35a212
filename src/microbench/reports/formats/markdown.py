"""Markdown for a release note: the answer, its table, and the builds."""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote

from microbench.reports import View
from microbench.reports.comparison import comparisons
from microbench.reports.content.builds import builds_table
from microbench.reports.content.sections import page
from microbench.reports.tables import Cell, Section, Table
from microbench.results.schema import Result
from microbench.support.text import printable

# An underscore inside a word is plain text, and operator names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[#+-](?=[ #+-])")
# On GitHub, a name with @someone or #12 in it would notify that person or link that issue.
_REFERENCE = re.compile(r"(?<!\w)@(?=\w)|#(?=\d)")
# Our sentences put commands and keys of the settings in backticks. A user's name may hold backticks
# too, so a span is code only if it starts with one of these words.
_CODE_STARTS = (
    *("microbench", "runtime add", "pip", "pyocd", "sudo", "brew"),
    *("arena", "chip", "operators", "toolchain", "TFLMRegistration"),
)
_CODE = re.compile(rf"(?<!\S)(`(?:{'|'.join(_CODE_STARTS)})\b[^`]*`)(?![^\s.,;:)])")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def render(result: Result, view: View) -> str:
    sections = [*map(_without_builds, page(result, view))]
    builds = builds_table(pair for each in comparisons(result) for pair in each.labelled)
    if builds.columns:
        sections.append(Section("Builds", (builds,)))
    return render_sections(sections)


def render_sections(sections: Iterable[Section]) -> str:
    return "\n\n".join(block for section in sections for block in _blocks(section)) + "\n"


def _without_builds(section: Section) -> Section:
    """Return the section without its Version and Build rows, which the table of builds has."""
    tables = (
        table._replace(
            rows=tuple(r for r in table.rows if r.depth or r.label not in ("Version", "Build"))
        )
        for table in section.tables
    )
    return section._replace(tables=tuple(tables))


def _escape(text: str) -> str:
    return _as_text(printable(text).strip())


def _prose(text: str) -> str:
    """Return sentences with their commands as code, and all the rest as plain text."""
    pieces = _CODE.split(printable(text).strip())
    return "".join(piece if at % 2 else _as_text(piece) for at, piece in enumerate(pieces))


def _as_text(text: str) -> str:
    plain = _MARKUP.sub(r"\\\g<0>", text).translate(_ENTITIES)
    return _REFERENCE.sub(r"\g<0>&ZeroWidthSpace;", plain)


def _blocks(section: Section) -> Iterator[str]:
    if section.title:
        yield f"### {_escape(section.title)}"
    if section.answer:
        yield _escape(" ".join(section.answer))
    yield from (f"> **Warning:** {_prose(text)}" for text in section.doubts)
    yield from map(_table, section.tables)
    if sentences := (*section.notes, *section.findings):
        yield "\n".join(f"- {_prose(text)}" for text in sentences)
    yield from (f"> **Warning:** {_prose(text)}" for text in section.warnings)
    if section.footnotes:
        yield _prose(" ".join(section.footnotes))


def _table(table: Table) -> str:
    asides = [table.aside_title] if table.aside_title else []
    lines = [
        [_escape(name) for name in (table.title, *asides, *table.columns)],
        [":--", *["--:"] * (len(asides) + len(table.columns))],
    ]
    for row in table.rows:
        label = "&emsp;" * row.depth + _escape(row.label)
        cells = [*([row.aside] if asides else []), *map(_cell, row.cells)]
        lines.append([label, *cells] if row.cells else [f"**{label}**", *[""] * len(table.columns)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(cell: Cell) -> str:
    text = f"**{_escape(cell.text)}**" if cell.tone == "good" else _escape(cell.text)
    text = f"[{text}](#{quote(cell.link)})" if cell.link else text
    note = cell.note.strip("()")
    return f"{text} ({_escape(note)})" if note not in ("", "best") else text
