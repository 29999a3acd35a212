"""Tell a table's titles, header and units from its data, by its first rows."""

import re
from collections import Counter
from collections.abc import Sequence

from microbench.dataset.cells import Kind, kind_of
from microbench.dataset.names import is_label_name, is_surely_label_name
from microbench.dataset.reading import ReadLog
from microbench.dataset.rows import TextRow

MOST_TITLES = 3
"""The most title rows to allow above a table of text, in which a title looks like any other row."""
MAY_BE_NUMBERING = "may be the header that pandas gives to columns with no names, and was taken as"
"""The middle of a warning about a row of 0, 1, 2. It is followed by "a header" or "data"."""
_LEAST_NUMBERED_COLUMNS = 3  # a row of just 0 and 1 is likely to be data
_FRACTION = re.compile(r"\d[.,]\d")
_NUMBER_AS_A_WORD = re.compile(r"(^|\s)[-+]?\d")  # as in "about 5" or "5V", but not "x5"


def is_numbering(row: TextRow) -> bool:
    """Return whether a row's numbers are 0, 1, 2 and so on, like pandas' default header."""
    numbers = [cell for cell in row.cells if kind_of(cell) == "number"]
    return bool(numbers) and numbers == list(map(str, range(len(numbers))))


class Headings:
    """What a table's first rows show: where its data starts, and which row names its columns."""

    def __init__(self, rows: Sequence[TextRow], delimiter: str, name: str, log: ReadLog) -> None:
        self._rows, self._delimiter, self._file_name, self._log = rows, delimiter, name, log
        self.kinds = self._usual_kinds()
        """The kind of each cell in a usual row of data."""
        self.start = self._first_row_of_data()
        self.header = self._header_among([row for row in rows if row.number < self.start])
        """The header's cells, if there is one."""

    def doubt(self, row: TextRow, why: str) -> None:
        self._log.doubt_header(f"Row {row.number} of {self._file_name} {why}")

    def is_comment(self, row: TextRow) -> bool:
        """Return whether the row is a # comment, and not data whose first cell begins with #."""
        if not row.has_hash:
            return False
        if row.cells[0] == "#" and self._delimiter != " " and not is_numbering(row):
            return "number" not in row.kinds or row.kinds[1:] != self.kinds[1:]
        return not (row.cells[0][1:2].strip() and row.kinds == self.kinds)

    def _usual_kinds(self) -> tuple[Kind, ...]:
        """Return the commonest pattern of cell kinds among the later rows, as titles come first."""
        rows = [row for row in self._rows if not row.has_hash]
        # The data's own rows may all begin with #, as in "#1".
        if not any("number" in row.kinds for row in rows):
            rows = [row for row in self._rows if "number" in row.kinds[1:]] or rows or [*self._rows]
        later = [row for row in rows[len(rows) // 2 :] if row.cells != rows[0].cells] or rows[-1:]
        return Counter(row.kinds for row in reversed(later)).most_common(1)[0][0]

    def _first_row_of_data(self) -> int:
        start = 1
        for position, row in enumerate(self._rows):
            if self.is_comment(row) or self._is_heading(row, self._rows[position + 1 :]):
                start = row.number + 1
            elif row.kinds == self.kinds and ("number" in self.kinds or position >= MOST_TITLES):
                break
        return start

    def _is_heading(self, row: TextRow, later: Sequence[TextRow]) -> bool:
        if self._names_its_labels(row):
            return True
        if "number" not in self.kinds:
            return False
        if later and self._numbers_its_columns(row, later):
            return True
        cells = [row.cell(column) for column, kind in enumerate(self.kinds) if kind == "number"]
        is_above_data = bool(later) and later[0].kinds == self.kinds
        is_lone_cell = is_above_data and len(cells) == 1
        if is_lone_cell and _FRACTION.search(cells[0]):
            return False  # it is more likely a mistyped number
        kinds = Counter(kind_of(cell) for cell in cells if cell != "-")  # a dash stands for no unit
        has_names = kinds["text"] > 0 and 2 * kinds["number"] < kinds.total()
        if is_lone_cell and has_names and _NUMBER_AS_A_WORD.search(cells[0]):
            self.doubt(row, f"has '{cells[0][:40]}', and was taken as a header")
        return has_names or row.kinds == ("text",)

    def _names_its_labels(self, row: TextRow) -> bool:
        """Return whether the row has a cell such as "label", which marks it as the header."""
        # A class may be called "target", but then it usually appears in more than one row. In a
        # header from pandas, an empty cell for the index and then one name, any name counts.
        is_name = bool if row.kinds == ("empty", "text") else is_surely_label_name
        named = ((at, cell) for at, cell in enumerate(row.cells) if is_name(cell))
        names = [cell for at, cell in named if sum(r.cell(at) == cell for r in self._rows) == 1]
        if names and row.kinds == self.kinds and "number" in self.kinds and not is_numbering(row):
            self.doubt(row, f"has numbers, but was taken as a header since it has '{names[0]}'")
        return bool(names)

    def _numbers_its_columns(self, row: TextRow, later: Sequence[TextRow]) -> bool:
        """Return whether the row looks like pandas' header 0, 1, 2 and not like a sample."""
        if not is_numbering(row):
            return False
        if not row.cells[0] and self.kinds[0] != "empty":
            # The empty cell heads pandas' index, unless this is a sample that lacks its first
            # value.
            above = (each for each in self._rows if each.number < row.number)
            is_below_names = any(each.kinds == ("text",) * len(self.kinds) for each in above)
            is_above_values = self.kinds[0] == "number" and any(
                _FRACTION.search(each.cell(0)) for each in later
            )
            return not (is_below_names or is_above_values)
        is_header = row.kinds.count("number") >= _LEAST_NUMBERED_COLUMNS and any(
            _FRACTION.search(cell) for other in later for cell in other.cells
        )
        if is_header:
            self.doubt(row, f"{MAY_BE_NUMBERING} a header")
        return is_header

    def _header_among(self, rows: Sequence[TextRow]) -> list[str]:
        """Return the cells that name the columns. Titles may stand above them, and units below."""
        least = len(self.kinds) - self.kinds.count("empty")
        if least > 2 or any(not row.cells[0] for row in rows):
            least -= 1  # a column of the rows' numbers may have no name
        full = [row.cells for row in rows if len(row.cells) - row.cells.count("") >= least]
        named = (cells for cells in full if any(map(is_label_name, cells)))
        header = next(named, full[-1] if full else [])
        if header[:1] == ["#"]:  # numpy.savetxt writes a # before the names, which is not a column
            return header[1:] if len(header) == len(self.kinds) + 1 else header
        # R writes no header cell above its row names.
        is_from_r = len(header) == len(self.kinds) - 1 and any(header[:1])
        return ["", *header] if is_from_r else header
