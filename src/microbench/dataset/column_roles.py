"""What a table's columns may be for. A name suggests a role, and the values must agree."""

import enum
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from microbench.dataset.names import is_identity_name, is_label_name, is_time_name
from microbench.dataset.rows import TextRow
from microbench.dataset.table import DataTable
from microbench.support.files import name_of

_TOTAL = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)
_DIGIT = re.compile(r"\d")
_ADORNED = re.compile(r"\W*\d[\d.,]*(e[-+]?\d+)?\D*")


class Counting(enum.IntEnum):
    """How the values of a column that is named like an index or a time behave.

    The higher the member, the surer it is that the column only counts, and is not for the model.
    """

    SHUFFLED = 0
    LEVEL = 1
    """The values never fall or seldom change, as the number of a recording does."""
    RISING = 2
    ROW_NUMBER = 3


def identities(table: DataTable) -> dict[int, str]:
    """Return the id columns, with their names. pandas and R write theirs first, with no name."""
    ids = {at: name.casefold() for at, name in enumerate(table.names) if is_identity_name(name)}
    return {0: ""} | ids if any(table.names) and not table.names[0] else ids


def counters(table: DataTable) -> dict[int, Counting]:
    """Return the numeric columns that may be an index or a time, and how each behaves."""
    found, ids = {}, identities(table)
    for column in table.columns("number"):
        if ids.get(column) == "" or (column in ids and table.counts_by_one(column)):
            found[column] = Counting.ROW_NUMBER
        elif column in ids or is_time_name(table.names[column]):
            found[column] = counting_of(table, column)
            if column in ids and found[column] < Counting.RISING and not table.is_whole(column):
                del found[column]
    return found


def counting_of(table: DataTable, column: int) -> Counting:
    """Return whether a column's first numbers mostly rise, stay level, or jump about."""
    numbers = table.first_numbers(column)
    steps = [(a, b) for a, b in pairwise(numbers) if b >= a or b != numbers[0]]
    rises, falls = sum(a < b for a, b in steps), sum(a > b for a, b in steps)
    # A time may go back to its start with each take, and now and then to another value.
    if 2 * rises > len(steps) and rises > 4 * falls:
        return Counting.RISING
    return Counting.SHUFFLED if falls and 2 * (rises + falls) >= len(steps) else Counting.LEVEL


def words(table: DataTable) -> list[int]:
    """Return the text columns that are not named as ids or times."""
    ids = identities(table)
    return [c for c in table.columns("text") if c not in ids and not is_time_name(table.names[c])]


def adorned_numbers(table: DataTable) -> list[int]:
    """Return the text columns that hold numbers with a unit or a bracket, such as 0.9g."""
    return [c for c in words(table) if all(_ADORNED.fullmatch(r.cell(c)) for r in table.preview)]


def named_labels(table: DataTable) -> list[int]:
    """Return the columns that are named as labels. If there is a column z, then y is an axis."""
    axis = "y" if "z" in map(str.lower, table.names) else None
    return [c for c, name in enumerate(table.names) if is_label_name(name) and name.lower() != axis]


def rows_without_totals(table: DataTable, used: Sequence[int]) -> Iterator[TextRow]:
    """Yield the table's rows, leaving out rows of totals.

    Such a row has a caption where the others have a number or an id.
    """
    ids, numbered = identities(table), [c for c in counters(table) if c not in used]
    has_digits = all(_DIGIT.search(row.cell(0)) for row in table.preview[:-1])
    may_have_totals = table.kinds[0] == "number" or (has_digits and 0 not in words(table))
    for row in table.rows():
        captions = numbered and [
            at for at in numbered if not _DIGIT.search(cell := row.cell(at)) and (cell or at in ids)
        ]
        if may_have_totals and _TOTAL.fullmatch(row.cells[0]):
            table.leave_out("total", row)
        elif captions and "number" in row.kinds:
            table.leave_out("total", row)
            found = f"Row {row.number} of {name_of(table.path)} has '{row.cell(captions[0])[:40]}'"
            advice = f"If it is a sample, give it a number in {table.title(captions[0])}."
            table.log.doubt("totals", f"{found}, so it was left out as totals. {advice}")
        else:
            yield row
