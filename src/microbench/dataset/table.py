"""A CSV or TSV file as named columns and numbered rows. `columns.py` decides what they are for."""

import contextlib
import functools
import math
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from microbench.dataset.cells import Kind, Mark, marks_for, number_in
from microbench.dataset.headings import MAY_BE_NUMBERING, Headings, is_numbering
from microbench.dataset.reading import Label, ReadLog
from microbench.dataset.rows import DELIMITERS, TextRow, delimiter_of, lines_of, preview, split_rows
from microbench.errors import MicrobenchError, unknown_name
from microbench.support.files import name_of, open_text

_ANY_MARK = re.compile("[.,]")
_MOST_LINES_OF_TITLES = 100  # titles are looked for only in the preview


class DataTable:
    """A text table, whose rows are read from the file again on each pass."""

    def __init__(self, path: Path, log: ReadLog, needed_columns: int, is_one_number: bool) -> None:
        """Read the first lines, to find the delimiter and the header.

        `is_one_number` says that each row should be one number, which may have a decimal comma.
        """
        self.path, self.log = path, log
        self._lines = functools.partial(lines_of, path, needed_columns)
        lines = preview(self._lines())
        self._delimiter = delimiter_of(lines, path, is_one_number)
        rows = [row for row in split_rows(lines, self._delimiter, path) if row.cells]
        if not rows:
            raise MicrobenchError(f"{path} holds no rows", "check that it is the right file")
        self._headings = headings = Headings(rows, self._delimiter, name_of(path), log)
        self.kinds, self._start, self._header = headings.kinds, headings.start, headings.header
        self.preview = [row for row in rows if row.number >= self._start and not self._why_not(row)]
        """The first rows of data, up to a hundred, by which the columns are judged."""
        self.width = max(len(self.kinds), len(self._header))
        names = [re.sub(r"^#+(?=[^#\d])\s*", "", name) for name in self._header]
        self.names = names + [""] * (self.width - len(names))
        self.last_left_out: dict[str, int] = {}

    def describe(self) -> None:
        delimiter = f" with {DELIMITERS[self._delimiter]}" if self.width > 1 else ""
        mark = " (decimal commas)" if self._mark == "," else ""
        start = f", from row {self._start}" if self._start > 1 else ""
        self.log.say(f"a table{delimiter}{mark}{start}")

    def rows(self) -> Iterator[TextRow]:
        """Yield the rows of data.

        Other rows below the header are counted in the log as left out.
        """
        for row in split_rows(self._lines(), self._delimiter, self.path):
            if row.number >= self._start and (kind := self._why_not(row)):
                self.leave_out(kind, row)
            elif row.number >= self._start:
                yield row

    def _why_not(self, row: TextRow) -> str | None:
        """Return the kind of a row that is not data, such as "comment", or None for data."""
        if not row.cells:
            return "empty row"
        if row.cells == self._header and "text" in row.kinds:
            return "repeated header"
        return "comment" if self._headings.is_comment(row) else None

    def leave_out(self, kind: str, row: TextRow) -> None:
        if row.number > self.last_left_out.get(kind, 0):  # a further pass meets it again
            self.last_left_out[kind] = row.number
            self.log.leave_out(kind, f"row {row.number} of {name_of(self.path)}")

    def count_rows(self) -> int:
        return sum(1 for _ in self.rows())

    def has_rows(self, count: int) -> bool:
        """Return whether there are exactly so many rows of data, reading no further than needed."""
        return sum(1 for _ in islice(self.rows(), count + 1)) == count

    def or_transposed(self, hint: str, elements: int) -> str:
        """Return an error's hint, with the advice to transpose if each column could be a sample."""
        if min(elements, self.width) > 1 and self.has_rows(elements):
            return f"if each column is a sample, transpose the table; otherwise {hint}"
        return hint

    def least_rows(self) -> int:
        """Return a lower bound on the rows of data. It is far quicker than counting them."""
        with open_text(self.path, "table") as file:
            lines = sum(1 for line in file if line.strip(",; \t\r\n")[:1] not in ("", "#"))
        return lines - _MOST_LINES_OF_TITLES

    @property
    def may_start_with_header(self) -> bool:
        """Whether the first row of data may really be a header of column numbers: 0, 1, 2."""
        return not self._header and len(self.preview) > 1 and is_numbering(self.preview[0])

    def take_first_row(self, as_header: bool) -> None:
        """Settle whether a first row of 0, 1, 2 is a header or data, and tell the user."""
        taken_as = "a header" if as_header else "data"
        self._headings.doubt(self.preview[0], f"{MAY_BE_NUMBERING} {taken_as}")
        if as_header:
            self._start = self.preview.pop(0).number + 1

    def columns(self, *kinds: Kind) -> list[int]:
        """Return the columns that mostly hold one of these kinds of cell."""
        return [column for column, kind in enumerate(self.kinds) if kind in kinds]

    def title(self, column: int) -> str:
        return f"column {column + 1}" + (f" ({name})" if (name := self.names[column]) else "")

    def name_or_number(self, column: int) -> str:
        """Return how a user can refer to a column in --columns."""
        name = self.names[column]
        return name if name.isidentifier() and self.find(name) == column else str(column + 1)

    def find(self, name_or_number: str) -> int:
        """Return the index of a column that the user gave by its name, or its number from 1."""
        if name_or_number.isdecimal() and 0 < int(name_or_number) <= self.width:
            return int(name_or_number) - 1
        for spell in (str, str.casefold):
            if (name := spell(name_or_number)) in (names := list(map(spell, self.names))):
                return names.index(name)
        raise unknown_name(f"column in {self.path}", name, self._header or [f"1 to {self.width}"])

    def find_range(self, names: str) -> range:
        """Return the indices of one column, or of a range of them such as ax..gz."""
        first, _, last = (names, "", "") if names in self.names else names.partition("..")
        return range(self.find(first), self.find(last or first) + 1)

    def first_numbers(self, column: int) -> list[float]:
        """Return the numbers in a column of the preview, skipping cells that are not numbers."""
        cells = (row.cell(column) for row in self.preview)
        # Digits alone need no decimal mark, which can take a pass over the whole file to find.
        numbers = (float(c) if c.isdecimal() else number_in(c, self._mark) for c in cells)
        return [number for number in numbers if number is not None]

    def is_whole(self, column: int) -> bool:
        return all(map(float.is_integer, self.first_numbers(column)))

    def counts_by_one(self, column: int) -> bool:
        steps = np.diff(self.first_numbers(column))
        return steps.size > 1 and bool((steps == 1).all())

    def label(self, row: TextRow, columns: Sequence[int]) -> Label:
        if len(columns) > 1:
            return np.array(self.numbers(row, columns))
        number = number_in(row.cell(columns[0]), self._mark)
        return row.cell(columns[0]) if number is None else np.array([number])

    def numbers(self, row: TextRow, columns: Sequence[int]) -> list[float]:
        if len(row.cells) > self.width:
            problem = f"has {len(row.cells):,} cells, and the other rows have {len(self.kinds):,}"
            raise MicrobenchError(f"{self.path}, row {row.number} {problem}", "correct it")
        with contextlib.suppress(ValueError, IndexError):  # the quick way, for plain numbers
            cells = [row.cells[column] for column in columns]
            if self._mark == ",":
                cells = [cell.replace(".", "?").replace(",", ".") for cell in cells]
            numbers = list(map(float, cells))
            if math.isfinite(sum(numbers)):
                return numbers
        return [self._number_at(row, column) for column in columns]

    def _number_at(self, row: TextRow, column: int) -> float:
        cell = row.cell(column)
        number = number_in(cell, self._mark)
        if number is not None and math.isfinite(number):
            return number
        where = f"{self.path}, row {row.number}, {self.title(column)}"
        if number is None and marks_for(cell):
            problem = f"is '{cell}', but other numbers have '{self._mark}' as the decimal mark"
            raise MicrobenchError(f"{where} {problem}", "use one mark throughout")
        problem = f"is '{cell[:40]}', which is not a number" if cell else "is empty"
        raise MicrobenchError(f"{where} {problem}", "give it a value, or remove the row")

    @functools.cached_property
    def _mark(self) -> Mark:
        """The decimal mark. The first number that can be read in only one way settles it."""
        unsure: tuple[TextRow, int] | None = None
        columns = self.columns("number")
        for row in (row for row in self.rows() if _ANY_MARK.search("".join(row.cells))):
            for column in (each for each in columns if _ANY_MARK.search(row.cell(each))):
                if len(marks := marks_for(row.cell(column))) == 1:
                    return marks[0]
                unsure = unsure or ((row, column) if marks else None)
        return self._usual_mark(*unsure) if unsure else "."

    def _usual_mark(self, row: TextRow, column: int) -> Mark:
        """Return the decimal mark for an ambiguous cell such as 1,032, or raise an error.

        Decimal commas usually go with semicolons, and decimal points with any other delimiter.
        """
        mark: Mark = "," if "," in row.cell(column) else "."
        found = f"row {row.number} holds '{row.cell(column)}', whose '{mark}' may"
        advice = "save the numbers without grouping, with decimal points and commas between them"
        if (mark == ",") != (self._delimiter == ";"):
            problem = f"{self.path}, {found} be a decimal mark or group thousands"
            raise MicrobenchError(problem, advice)
        if mark == "," and any(each.cell(column).isdecimal() for each in self.preview):
            taken = f"It was taken as a decimal mark; to be sure, {advice}."
            self.log.doubt("mark", f"In {name_of(self.path)}, {found} group thousands. {taken}")
        return mark
