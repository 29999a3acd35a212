"""Which columns of a table hold the model's values, and which the labels.

Each way to read the table is listed with the number of guesses that it needs. Of the readings that
fit the model, the one with the fewest is taken. If several are as good, the user chooses.
"""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from microbench.dataset.column_roles import (
    Counting,
    adorned_numbers,
    counters,
    counting_of,
    named_labels,
    words,
)
from microbench.dataset.names import is_surely_label_name
from microbench.dataset.reading import Request
from microbench.dataset.table import DataTable
from microbench.errors import MicrobenchError
from microbench.support.files import name_of
from microbench.support.text import counted

_UNSUITED = 3
"""The guesses that it counts as to take labels from a column whose numbers are not all classes."""
_MOST_COLUMNS_LISTED = 12


@dataclass(frozen=True)
class Reading:
    """One way to read a table: the columns of values, the column of labels, and its guesses."""

    values: tuple[int, ...]
    label: int | None
    guesses: int

    def flags(self, table: DataTable) -> str:
        """Return the command-line options that choose this reading."""
        names = [table.name_or_number(column) for column in self.values]
        if len(names) > _MOST_COLUMNS_LISTED and self.values[-1] - self.values[0] == len(names) - 1:
            names = [f"{self.values[0] + 1}..{self.values[-1] + 1}"]
        label = "" if self.label is None else f" --label-column {self.label + 1}"
        return f"--columns {shlex.quote(','.join(names))}{label}"


def choose_reading(table: DataTable, request: Request) -> Reading:
    """Return the reading that fits the model with the fewest guesses."""
    value_choices = list(_value_choices(table, request))
    readings = [
        Reading(tuple(column for column in values if column != label), label, guesses + more)
        for label, more in _label_choices(table, request, value_choices[0][0])
        for values, guesses in value_choices
    ]
    readings.sort(key=lambda each: each.guesses)
    # A row is first tried as a whole sample, then as one time step, then as any part that divides
    # the sample. Some such part nearly always fits, so the only parts tried are those that the
    # plainest reading gives, as it is or with more columns left out as counters.
    plainest, size = readings[0], request.elements if len(request.tensors) == 1 else 1
    widths = (len(each.values) for each in readings if each.label == plainest.label)
    parts = (width for width in widths if 0 < width <= len(plainest.values) and size % width == 0)
    for width in (request.elements, request.time_step, *parts):
        if width and (fitting := [each for each in readings if len(each.values) == width]):
            best = _the_one(table, fitting)
            if not request.columns:
                _question_columns(table, request, best, readings)
            return best
    raise _no_fit(table, request, plainest)


def _value_choices(table: DataTable, request: Request) -> Iterator[tuple[list[int], int]]:
    """Yield each list of columns that may be the values, with its guesses, the plainest first."""
    if request.columns is not None:
        yield [column for each in request.columns for column in table.find_range(each)], 0
        return
    numbers, found = _in_model_order(table, request), counters(table)
    least = sum(each == Counting.ROW_NUMBER for each in found.values())
    usual = sum(each >= Counting.LEVEL for each in found.values())
    # The surest counters are left out first. Equally sure ones go from the left or from the right.
    orders = [sorted(each, key=lambda column: -found[column]) for each in (found, reversed(found))]
    for count in (usual, usual + 1, usual + 2, usual - 1, least):
        choices = [set(order[:count]) for order in orders if least <= count <= len(found)]
        for left_out in choices:
            guesses = abs(count - usual) + (choices[0] != choices[1])
            yield [column for column in numbers if column not in left_out], guesses


def _in_model_order(table: DataTable, request: Request) -> list[int]:
    """Return the numeric columns, sorted by tensor if their names begin with the tensors' names."""
    names = sorted(enumerate(t.short_name for t in request.tensors), key=lambda each: -len(each[1]))
    owners = {
        column: next((at for at, name in names if table.names[column].startswith(name)), -1)
        for column in table.columns("number")
    }
    is_named = len(names) > 1 and set(owners.values()) >= set(range(len(names)))
    return sorted(owners, key=owners.__getitem__) if is_named else list(owners)


def _label_choices(
    table: DataTable, request: Request, values: Sequence[int]
) -> list[tuple[int | None, int]]:
    """Return each column that may hold the labels (or None for no labels), with its guesses."""
    if request.label_column is not None:
        return [(table.find(request.label_column), 0)]
    guesses: dict[int | None, int] = {}
    for column in named_labels(table):
        if not (request.columns and column in values):
            is_sure = request.columns or is_surely_label_name(table.names[column])
            guesses[column] = (0 if is_sure else 1) + _unsuitedness(table, column, request)
    if 0 not in guesses.values():
        guesses[words(table)[0] if len(words(table)) == 1 else None] = 0
    has_no_name = None in guesses and 1 not in guesses.values() and not request.columns
    for column in (*values[:1], *values[-1:]) if has_no_name else ():
        cells = [row.cell(column) for row in table.preview]
        if all(map(str.isdecimal, cells)) and not table.counts_by_one(column):
            guesses[column] = 1 + _unsuitedness(table, column, request)
    return list(guesses.items())


def _unsuitedness(table: DataTable, column: int, request: Request) -> int:
    """Return the guesses to add if a column's numbers are not classes, counted from 0 or 1."""
    numbers, size = set(table.first_numbers(column)), request.label_size
    are_classes = all(n in range(size + 1) or f"{n:g}" in request.classes for n in numbers)
    return 0 if are_classes or size == 1 else _UNSUITED


def _the_one(table: DataTable, fitting: Sequence[Reading]) -> Reading:
    """Return the first reading, and warn of its guesses.

    Raises an error if another reading with as few guesses feeds the model other columns.
    """
    best, name = fitting[0], name_of(table.path)
    tied = {each.values: each for each in fitting if each.guesses == best.guesses}
    if len(tied) > 1:
        flags = " or ".join(each.flags(table) for each in tied.values())
        raise MicrobenchError(f"{table.path} fits the model in {len(tied)} ways", f"give {flags}")
    guesses = [
        f"{table.title(column)} was {'given to the model' if counting else 'left out'}"
        for column, counting in counters(table).items()
        if (counting > Counting.SHUFFLED) == (column in best.values) and best.guesses
    ]
    named = named_labels(table)
    if best.guesses and best.label is not None and best.label not in named:
        guesses.append(f"{table.title(best.label)} was taken for the labels")
    rivals = [each for each in fitting if each.label in named and each.label != best.label]
    if rivals and rivals[0].guesses < _UNSUITED:
        choice = f"It was read with {best.flags(table)}, but also fits {rivals[0].flags(table)}."
        table.log.doubt("columns", f"{name} does not show which column holds the labels. {choice}")
    elif guesses and (len(best.values) > 1 or best.values[0] not in counters(table)):
        advice = f"To be sure, give {best.flags(table)}."
        table.log.doubt("columns", f"To fit {name} to the model, {guesses[0]}. {advice}")
    return best


def _question_columns(
    table: DataTable, request: Request, best: Reading, readings: Sequence[Reading]
) -> None:
    """Warn of columns whose values do not suit the use that the best reading makes of them."""
    where, log = f"In {name_of(table.path)}", table.log
    for column in (each for each in adorned_numbers(table) if each != best.label):
        found = f"{table.title(column)} has text such as '{table.preview[0].cell(column)[:40]}'"
        advice = "If the model takes it, save it as plain numbers."
        log.doubt("text", f"{where}, {found}, and was left out. {advice}")
    if len(best.values) == (size := request.elements):
        return
    # Windows of rows fit so easily that the model's shape cannot reveal a column of times or labels
    # among the values.
    if best.values[:2] == (0, 1) and counting_of(table, 0) == Counting.RISING:
        found = f"{table.title(0)} counts upwards, and was given to the model"
        log.doubt("clock", f"{where}, {found}. If it is a time, name the others in --columns.")
    fitting = [each for each in readings if each.values and size % len(each.values) == 0]
    rivals = {each.label: each for each in reversed(fitting) if each.guesses < _UNSUITED}
    for column in best.values if len(best.values) != request.time_step else ():
        if column in rivals and counting_of(table, column) == Counting.LEVEL:
            found = f"{where}, {table.title(column)} seldom changes, and was given to the model"
            log.doubt("class", f"{found}. If it holds labels, give {rivals[column].flags(table)}.")


def _no_fit(table: DataTable, request: Request, plainest: Reading) -> MicrobenchError:
    if not (table.preview and table.columns("number")):
        return MicrobenchError(f"{table.path} holds no rows of numbers", "check the file")
    if not (plainest.values or adorned_numbers(table)):
        problem = f"The only numbers in {name_of(table.path)} are labels, times or row numbers"
        return MicrobenchError(problem, "give the samples in --input, and their labels in --labels")
    hint = f"give each row {counted(request.elements, 'number')}"
    if request.role == "input" and len(table.columns("number")) >= request.elements:
        hint += ", by naming them in --columns or removing the columns that the model does not take"
        hint += ", and name any labels in --label-column" if plainest.label is None else ""
    hint = table.or_transposed(hint, request.elements)
    found = f"row {table.preview[0].number} has {counted(len(plainest.values), 'number')}"
    texts = [column for column in words(table) if column not in named_labels(table)]
    text = f" and text in {table.title(texts[0])}" if texts else ""
    return MicrobenchError(f"{table.path}, {found} for the model{text}, but {request.wanted}", hint)
