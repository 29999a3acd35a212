"""Fit tables into a terminal's width.

Tables with the same columns are drawn as one. If that is too wide, each is fitted alone; then its
ratios move under their figures; then its columns are split into bands.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, groupby, zip_longest
from typing import NamedTuple

from microbench.reports.tables import Cell, Row, Table
from microbench.support.text import printable

_GAP = 2
_INDENT = 2
# Longer labels and words are broken over lines before a table is split.
_LABEL_WIDTH = 28
_WORD_WIDTH = 13
_JOINT = re.compile(r"::|(?<=[^\W_])[-_]| ")
_STYLES = {"good": "32", "bad": "31", "warning": "33", "heading": "1", "rule": "2"}


class _Column(NamedTuple):
    position: int
    width: int
    note_width: int
    """0 where notes go under their figures."""
    unbroken_width: int
    """The width at which no words would wrap."""


class _Layout(NamedTuple):
    label_width: int
    columns: list[_Column]

    @property
    def width(self) -> int:
        return self.label_width + sum(_GAP + column.width for column in self.columns)


def _width(text: str) -> int:
    """The columns that it takes in a terminal, where a Chinese character takes two."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _padded(text: str, width: int, fill: str = " ") -> str:
    return text + fill * (width - _width(text))


def paint(text: str, style: str, color: bool) -> str:
    return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if color and style and text.strip() else text


def draw(tables: Sequence[Table], width: int, color: bool) -> Iterator[str]:
    """The lines of the tables, with an empty line before each heading."""
    for _, group in groupby(map(_with_printable_text, tables), key=lambda table: table.columns):
        alike = list(group)
        fit_together = len(_bands(alike, width, inline_choices=(True,))) == 1
        for joined in [alike] if fit_together else [[table.trimmed()] for table in alike]:
            for band in _bands(joined, width):
                yield ""
                yield from _draw_band(joined, _widen(band, joined, width), color)


def _with_printable_text(table: Table) -> Table:
    def clean(row: Row) -> Row:
        cells = tuple(cell._replace(text=printable(cell.text)) for cell in row.cells)
        return row._replace(label=printable(row.label), cells=cells)

    columns, rows = tuple(map(printable, table.columns)), tuple(map(clean, table.rows))
    return table._replace(title=printable(table.title), columns=columns, rows=rows)


def _label_width(tables: Sequence[Table], most: int) -> int:
    # The first title can wrap. The others lie in a rule, with an aside's title over its figures.
    first_word = tables[0].title.partition(" ")[0]
    titles = [
        Row(first_word, (), aside=tables[0].aside_title),
        *(
            Row(table.title, (), aside=table.aside_title)
            for table in tables[1:]
            if table.aside_title
        ),
    ]
    return max(
        min(row.depth * _INDENT + _width(row.label), most)
        + (_width(row.aside) + 1 if row.aside else 0)
        for row in chain(titles, *(table.figures for table in tables))
    )


def _measure(tables: Sequence[Table], position: int, inline_notes: bool) -> _Column:
    cells = [row.cells[position] for table in tables for row in table.figures]
    phrases = [tables[0].columns[position], *(cell.text for cell in cells if cell.wraps)]
    pieces = [piece for phrase in phrases for piece in phrase.replace("-", "- ").split()]
    figures = max((_width(cell.text) for cell in cells if not cell.wraps), default=1)
    notes = max((_width(cell.note) for cell in cells), default=0)
    note_width = notes + 1 if notes and inline_notes else 0
    longest_word = min(max(map(_width, pieces), default=0), _WORD_WIDTH)
    width = max(figures + note_width, notes, longest_word)
    return _Column(position, width, note_width, max(width, *map(_width, phrases)))


def _bands(
    tables: Sequence[Table], width: int, inline_choices: Sequence[bool] = (True, False)
) -> list[_Layout]:
    """The fewest bands that hold the columns, with notes beside figures if that costs no band."""
    label_width = _label_width(tables, min(_LABEL_WIDTH, width // 2))
    options = []
    for inline_notes in inline_choices:
        columns = [_measure(tables, n, inline_notes) for n in range(len(tables[0].columns))]
        fewest = _pack(columns, label_width, width, len(columns))
        even = _pack(columns, label_width, width, -(-len(columns) // len(fewest)))
        options += [even, fewest]
    return min(options, key=len)


def _pack(columns: list[_Column], label_width: int, width: int, most: int) -> list[_Layout]:
    bands = [_Layout(label_width, [])]
    for column in columns:
        band = bands[-1]
        if band.columns and (len(band.columns) == most or band.width + _GAP + column.width > width):
            bands.append(_Layout(label_width, []))
        bands[-1].columns.append(column)
    return bands


def _widen(band: _Layout, tables: Sequence[Table], width: int) -> _Layout:
    """Spend spare width on what would otherwise wrap: the cheapest columns, then the labels."""
    spare = max(width - band.width, 0)
    columns = []
    for column in sorted(band.columns, key=lambda column: column.unbroken_width - column.width):
        extra = column.unbroken_width - column.width
        columns.append(column._replace(width=column.unbroken_width) if extra <= spare else column)
        spare -= columns[-1].width - column.width
    heading = f"{tables[0].title}  {tables[0].aside_title}".strip()
    room_for_asides = any(table.aside_title for table in tables)
    wanted = max(_label_width(tables, width) + room_for_asides, _width(heading))
    return _Layout(min(wanted, band.label_width + spare), sorted(columns))


def _draw_band(tables: Sequence[Table], layout: _Layout, color: bool) -> Iterator[str]:
    first = tables[0]
    names = tuple(Cell(name, wraps=True) for name in first.columns)
    for line in _draw_row(Row(first.title, names, aside=first.aside_title), layout, False):
        yield paint(line, "heading", color)
    for table in tables:
        title = "" if table is first else f"{table.title} "
        if title and table.aside_title:
            title = _padded(title, layout.label_width - _width(table.aside_title), "-")
            title = f"{title[:-1]} {table.aside_title} "
        yield paint(title, "heading", color) + paint(
            "-" * (layout.width - _width(title)), "rule", color
        )
        for row in table.rows:
            if row.cells:
                yield from _draw_row(row, layout, color)
            else:
                yield from (
                    paint(line, "heading", color) for line in _wrap(row.label, layout.width)
                )


def _draw_row(row: Row, layout: _Layout, color: bool) -> Iterator[str]:
    indent = " " * (row.depth * _INDENT)
    room = layout.label_width - (_width(row.aside) + 1 if row.aside else 0)
    labels = [indent + line for line in _wrap(row.label, room - len(indent))]
    labels[0] = _padded(labels[0], layout.label_width - _width(row.aside)) + row.aside
    cells = [_cell_lines(row.cells[column.position], column) for column in layout.columns]
    for label, *texts in zip_longest(labels, *cells, fillvalue=""):
        line = _padded(label, layout.label_width)
        for column, text in zip(layout.columns, texts, strict=True):
            padding = " " * (_GAP + column.width - _width(text))
            line += padding + paint(text, row.cells[column.position].tone, color)
        yield line.rstrip()


def _cell_lines(cell: Cell, column: _Column) -> list[str]:
    if cell.wraps:
        return _wrap(cell.text, column.width)
    if column.note_width:
        return [cell.text + cell.note.rjust(column.note_width)]
    return [cell.text, cell.note] if cell.note else [cell.text]


def _wrap(text: str, width: int) -> list[str]:
    """Unlike textwrap, this breaks the names of functions and operators at their joints."""
    lines, width = [], max(width, 1)
    while _width(text) > width:
        fitting = max(sum(_width(text[: end + 1]) <= width for end in range(width)), 1)
        joints = (joint.end() for joint in _JOINT.finditer(text, 0, fitting + 1))
        end = max((end for end in joints if _width(text[:end].rstrip()) <= width), default=fitting)
        lines.append(text[:end].rstrip())
        text = text[end:]
    return [*lines, text]
