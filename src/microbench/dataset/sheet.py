"""A CSV or TSV file as a table: its columns, its rows of data, and their numbers."""

import contextlib
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from microbench.dataset.cells import Kind, Mark, kind_of, marks_for, number_in
from microbench.dataset.headings import Headings, doubt_numbering, is_numbering
from microbench.dataset.names import is_identity_name, is_time_name
from microbench.dataset.reading import ReadLog
from microbench.dataset.rows import DELIMITERS, TextRow, delimiter_of, first_lines, split_rows
from microbench.errors import MicrobenchError, unknown_name
from microbench.support.files import name_of, open_text
from microbench.support.text import counted

_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)
_ANY_MARK = re.compile("[.,]")


class Sheet:
    def __init__(self, path: Path, account: ReadLog, expects_one_number: bool = False) -> None:
        """Where each row should hold one number, a comma in it may be a decimal mark."""
        self.path, self._account = path, account
        lines = first_lines(path)
        self._delimiter = delimiter_of(lines, path, expects_one_number)
        rows = list(split_rows(lines, self._delimiter, path))
        if all(row.is_comment for row in rows):
            raise MicrobenchError(f"{path} holds no rows", "check that it is the right file")
        headings = Headings(rows, name_of(path), account)
        self.kinds, self._start, self._header = headings.kinds, headings.start, headings.header
        self.preview = [row for row in rows if row.number >= self._start and not row.is_comment]
        self.width = max(len(self.kinds), len(self._header))
        self._counters = [
            column
            for column in self.columns("number")
            if self.is_identity(column) or is_time_name(self.name(column) or "")
        ]
        self._mark = self._decimal_mark()

    def describe(self) -> None:
        with_what = [DELIMITERS[self._delimiter]] * (self.width > 1)
        with_what += ["decimal commas"] * (self._mark == ",")
        first = self.preview[0].number if self.preview else 1
        self._account.say(
            "a table"
            + (f" with {' and '.join(with_what)}" if with_what else "")
            + (f", from row {first}" if first > 1 else "")
        )

    def rows(self) -> Iterator[TextRow]:
        """The rows of data. A header that is repeated, as in joined files, is passed over."""
        with open_text(self.path, "table") as file:
            for row in split_rows(file, self._delimiter, self.path):
                is_header = row.cells == self._header and "text" in row.kinds
                if row.number < self._start or row.is_comment or is_header:
                    continue
                if _SUMMARY.fullmatch(row.cells[0]) and not self._may_hold_labels(0):
                    self._account.say(f"the row '{row.cells[0]}' left out")
                elif (column := self._uncounted_in(row)) is not None:
                    self._account.doubt(
                        "summary",
                        f"Row {row.number} of {name_of(self.path)} has '{row.cell(column)[:40]}' "
                        f"in place of a number in {self.title(column)}. Such rows were left out, "
                        "as totals. If one is a sample, give it a number there.",
                    )
                else:
                    yield row

    def count_rows(self) -> int:
        return sum(1 for _ in self.rows())

    @property
    def may_start_with_header(self) -> bool:
        """Whether its first row of data may really be the numbers of its columns."""
        return not self._header and len(self.preview) > 1 and is_numbering(self.preview[0])

    def take_first_row(self, as_header: bool) -> None:
        """Settle what that row is, and tell the user."""
        doubt_numbering(self.preview[0], name_of(self.path), as_header, self._account)
        if as_header:
            self._start = self.preview.pop(0).number + 1

    def _uncounted_in(self, row: TextRow) -> int | None:
        """In any language, a row of totals has figures but no number or time of its own."""
        for column in self._counters:
            cell = row.cell(column)
            is_caption = self.is_identity(column) or kind_of(cell) == "text"
            if not any(map(str.isdecimal, cell)) and is_caption and "number" in row.kinds:
                return column
        return None

    def columns(self, kind: Kind) -> list[int]:
        """Those that mostly hold this kind of cell."""
        return [column for column, each in enumerate(self.kinds) if each == kind]

    def name(self, column: int) -> str | None:
        """None if the table has no header."""
        return TextRow(0, self._header).cell(column).lstrip("# ") if self._header else None

    def title(self, column: int) -> str:
        return f"column {column + 1}" + (f" ({name})" if (name := self.name(column)) else "")

    def is_identity(self, column: int) -> bool:
        """pandas and R write the rows' numbers under an empty name."""
        name = self.name(column)
        return name is not None and (is_identity_name(name) or (column == 0 and not name))

    def identities(self) -> dict[str, int]:
        """The columns that number or name the rows, by their names."""
        columns = filter(self.is_identity, range(self.width))
        return {(self.name(column) or "").casefold(): column for column in columns}

    def _may_hold_labels(self, column: int) -> bool:
        return self.kinds[column] == "text" and not self.is_identity(column)

    def find(self, name_or_number: str) -> int:
        names = [(self.name(column) or "").casefold() for column in range(self.width)]
        if name_or_number.isdecimal() and 0 < int(name_or_number) <= self.width:
            return int(name_or_number) - 1
        if name_or_number.casefold() in names:
            return names.index(name_or_number.casefold())
        if self._header:
            raise unknown_name(f"column in {self.path}", name_or_number, names)
        raise MicrobenchError(
            f"{self.path} has no header, and no column {name_or_number}",
            f"give a number from 1 to {self.width}",
        )

    def number(self, cell: str) -> float | None:
        return number_in(cell, self._mark)

    def numbers(self, row: TextRow, columns: Sequence[int]) -> list[float]:
        if len(row.cells) > self.width:
            raise MicrobenchError(
                f"{self.path}, row {row.number} has {counted(len(row.cells), 'cell')}, and the "
                f"other rows have {len(self.kinds):,}",
                "give every row the same columns",
            )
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
        number = self.number(cell)
        if number is not None and math.isfinite(number):
            return number
        where = f"{self.path}, row {row.number}, {self.title(column)}"
        if number is None and marks_for(cell):
            raise MicrobenchError(
                f"{where} is '{cell}', but other numbers have '{self._mark}' as the decimal mark",
                "use one mark throughout",
            )
        problem = f"is '{cell[:40]}', which is not a number" if cell else "is empty"
        raise MicrobenchError(f"{where} {problem}", "give it a value, or remove the row")

    def _decimal_mark(self) -> Mark:
        """The first number that can be read in only one way settles it."""
        unsure: tuple[int, str] | None = None
        columns = self.columns("number")
        for row in self.rows():
            if _ANY_MARK.search("".join(row.cells)):
                for cell in filter(_ANY_MARK.search, map(row.cell, columns)):
                    if len(marks := marks_for(cell)) == 1:
                        return marks[0]
                    unsure = unsure or ((row.number, cell) if marks else None)
        # Semicolons go with decimal commas, and the other delimiters with points.
        usual: Mark = "," if unsure and self._delimiter == ";" else "."
        if unsure is None or usual in unsure[1]:
            return usual
        raise MicrobenchError(
            f"{self.path}, row {unsure[0]} holds '{unsure[1]}', whose "
            f"'{'.' if usual == ',' else ','}' may be a decimal mark or group thousands",
            "save the numbers without grouping, with decimal points and commas between them",
        )
