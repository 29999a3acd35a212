"""Splitting a text file into rows of cells, and finding its delimiter."""

import contextlib
import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from microbench.dataset.cells import Kind, is_missing, kind_of
from microbench.errors import MicrobenchError
from microbench.support.files import open_text

DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
"""Each delimiter's name. On a tie the earlier wins, since a comma may also be a decimal mark."""

_PREVIEW_LINES = 100
_PREVIEW_CHARACTERS = 100_000
# A preview has this many lines however long they are, so that data outnumbers titles in it.
_LEAST_PREVIEW_LINES = 8
_CELLS_SAMPLED = 100  # the cells of each row that are looked at to choose the delimiter
_SPARE_COLUMNS = 10_000  # the columns allowed beyond those that the model could take
_CHARACTERS_FOR_A_CELL = 100
# The Arduino serial monitor can put this timestamp before each line.
_ARDUINO_TIME = re.compile(r"^\d\d:\d\d:\d\d[.:]\d{3} -> ?")
_WITH_DECIMAL_COMMA = re.compile(r"[-+]?\d+(,\d+([eE][-+]?\d+)?)?")


class TextRow(NamedTuple):
    number: int
    """The row's line number in the file, counted from 1."""
    cells: list[str]
    """The row's cells, without the empty ones at its end."""

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def kinds(self) -> tuple[Kind, ...]:
        return tuple(map(kind_of, self.cells))

    @property
    def has_hash(self) -> bool:
        return self.cells[0].startswith("#") and not is_missing(self.cells[0])


def lines_of(path: Path, needed_columns: int) -> Iterator[str]:
    """Yield the file's lines. One that is far wider than needed is refused before it is parsed."""
    most = needed_columns + _SPARE_COLUMNS
    longest = most * _CHARACTERS_FOR_A_CELL
    with open_text(path, "table") as file:
        for number, line in enumerate(iter(partial(file.readline, longest), ""), 1):
            if len(line) > most and (len(line) == longest or _count_cells(line) > most):
                limit = f"the limit of {most:,} columns or {longest:,} characters for this model"
                problem = f"{path}, row {number} is over {limit}"
                raise MicrobenchError(problem, "give each sample a row")
            yield _ARDUINO_TIME.sub("", line) if " ->" in line else line


def _count_cells(line: str) -> int:
    return max(map(line.count, "\t;|")) or line.count(",") or len(line.split())


def preview(lines: Iterable[str]) -> list[str]:
    """Return the first lines, enough to see how the table is written."""
    first: list[str] = []
    filled = characters = 0
    for line in lines:
        first.append(line)
        filled, characters = filled + bool(line.strip()), characters + len(line)
        is_long = characters > _PREVIEW_CHARACTERS and filled >= _LEAST_PREVIEW_LINES
        if is_long or filled == _PREVIEW_LINES or len(first) > _PREVIEW_CHARACTERS:
            break
    return first


def split_rows(lines: Iterable[str], delimiter: str, path: Path) -> Iterator[TextRow]:
    """Yield a row for each line that is not blank. A line of only delimiters has no cells."""
    if delimiter == " ":
        lines = (" ".join(line.split()) for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for written in reader:
            cells = list(map(str.strip, written))
            while cells and not cells[-1]:
                cells.pop()
            if written and not written[0].strip().startswith("sep="):
                yield TextRow(reader.line_num, cells)
    except csv.Error as error:
        problem = f"{path} cannot be read as a table ({error})"
        raise MicrobenchError(problem, "check its quotation marks") from None


def delimiter_of(lines: Sequence[str], path: Path, expects_one_number: bool) -> str:
    """Return the delimiter in Excel's sep= line, or else the one that gives the most numbers."""
    if lines and (stated := re.fullmatch(r'"?sep=([\t;|,])"?\s*', lines[0])):
        return stated[1]
    shares: dict[str, float] = {}
    for delimiter in DELIMITERS:
        # With a wrong delimiter, a long row exceeds csv's limit for one cell.
        with contextlib.suppress(MicrobenchError):
            rows = [row for row in split_rows(lines, delimiter, path) if row.cells]
            rows = [row for row in rows if not row.has_hash] or rows
            later = rows[len(rows) // 2 :]
            if 2 * sum(len(row.cells) > 1 for row in later) >= len(later) > 0:
                filled = (islice(filter(None, row.cells), _CELLS_SAMPLED) for row in later)
                kinds = [kind_of(cell) for cells in filled for cell in cells]
                shares[delimiter] = kinds.count("number") / len(kinds)
    by_spaces = shares.pop(" ", 0)  # names hold spaces, and so do some numbers
    if by_spaces > 1 / 2 > max(shares.values(), default=0):
        return " "
    # With one column, the delimiter is whichever ends the lines, if any does.
    ends = (each for each in "\t;|," if any(line.rstrip("\r\n").endswith(each) for line in lines))
    best = max(shares, key=shares.__getitem__, default=next(ends, ","))
    return ";" if best == "," and expects_one_number and _is_one_column(lines, path) else best


def _is_one_column(lines: Sequence[str], path: Path) -> bool:
    """Return whether each row is one number, so that its commas are decimal marks."""
    rows = [row for row in split_rows(lines, ",", path) if row.cells]
    data = [row for row in rows if "text" not in row.kinds]
    headings = [row for row in rows if "text" in row.kinds]
    if not (data and all(_WITH_DECIMAL_COMMA.fullmatch(",".join(row.cells)) for row in data)):
        return False
    if headings:
        return len(headings[-1].cells) == 1
    if any(len(row.cells) == 1 for row in data):
        return True
    raise MicrobenchError(
        f"{path}, row {data[0].number} is '{','.join(data[0].cells)}', which may be two numbers or "
        "one with a decimal comma",
        "add a header row that names the columns",
    )
