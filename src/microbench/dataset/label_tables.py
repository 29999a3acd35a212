"""Which columns of a table of labels hold them, and which rows go with which samples."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from microbench.dataset import column_roles as roles
from microbench.dataset.file_matching import ListedFile, by_file, file_column, question_order
from microbench.dataset.headings import MOST_TITLES
from microbench.dataset.labels import are_one_hot
from microbench.dataset.names import one_spelling
from microbench.dataset.reading import PlacedLabels, ReadLog, Request
from microbench.dataset.samples import Read
from microbench.dataset.table import DataTable
from microbench.errors import MicrobenchError
from microbench.support.files import name_of


def table_labels(
    path: Path, chosen: str | None, inputs: Read, request: Request, log: ReadLog
) -> tuple[PlacedLabels, tuple[str, ...]]:
    """Return the labels in a table, and the names of their columns if each label has several."""
    name, count, size = name_of(path), len(inputs.samples), request.label_size
    table = DataTable(path, log, max(request.elements, size, count), is_one_number=size == 1)
    if (key := file_column(table, inputs)) is None:
        question_order(inputs, log)
        is_numbering = table.may_start_with_header and not table.columns("text")
        if is_numbering and table.count_rows() == count + 1:
            table.take_first_row(as_header=True)
    table.describe()
    if key is None and [len(row.cells) for row in table.preview] == [count] and count > 1:
        row = table.preview[0]  # all the labels stand side by side
        return ((table.label(row, [at]), f"{name}, {table.title(at)}") for at in range(count)), ()
    columns = [table.find(chosen)] if chosen else _label_columns(table, key, size)
    is_named = len(columns) > 1 and all(re.search(r"\D", table.names[each]) for each in columns)
    if is_named and len(columns) == len(request.classes):
        columns = _in_order_of_classes(table, columns, request.classes)
    elif len(columns) == 1 and table.width > 1:
        log.say(table.title(columns[0]))
    names = tuple(table.names[each] for each in columns if is_named)
    rows = roles.rows_without_totals(table, columns)
    if key is not None:
        entries = [
            ListedFile(r.cell(key), table.label(r, columns), f"row {r.number}") for r in rows
        ]
        return by_file(entries, path, inputs, log), names
    _check_ids(table, columns, inputs)
    rows = islice(rows, _rows_of_titles(table, columns[0], count), None)
    return ((table.label(row, columns), f"{name}, row {row.number}") for row in rows), names


def _label_columns(table: DataTable, key: int | None, size: int) -> list[int]:
    """Return the labels' columns: one of classes, or one for each element of the output."""
    numbers = [column for column in table.columns("number") if column != key]
    firsts = table.first_numbers(numbers[0]) if key is not None and len(numbers) > 1 else []
    if firsts.count(max(size, 2)) > 0.8 * len(firsts):
        del numbers[0]  # MLPerf Tiny gives the number of classes before each label
    counters, named = roles.counters(table), roles.named_labels(table)
    others = [column for column in numbers if column not in counters]
    for row in (numbers, numbers[1:]) if numbers and numbers[0] in counters else (numbers,):
        values = [table.first_numbers(column) for column in row]
        is_filled = len(row) > 1 and set(map(len, values)) == {len(table.preview)}
        if is_filled and are_one_hot(np.transpose(values)) and (len(values[0]) > 2 or not named):
            return row
        if len(row) == size > 1 and not all(map(table.is_whole, others)):
            return row  # a real value for each element of the output
    words = [column for column in roles.words(table) if column != key]
    if len(named) > 1:
        taken = f"the labels are from {table.title(named[0])}, and not {table.title(named[1])}"
        advice = "To be sure, give --label-column."
        table.log.doubt("columns", f"In {name_of(table.path)}, {taken}. {advice}")
    columns = named[:1] or words + others or sorted({*table.columns("number", "text")} - {key})
    if len(columns) == 1 or (columns and set(columns) <= set(numbers)):
        return columns
    problem = f"Nothing says which column of {table.path} holds the labels"
    raise MicrobenchError(problem, "give its name or number in --label-column")


def _in_order_of_classes(table: DataTable, columns: list[int], classes: Sequence[str]) -> list[int]:
    """Return one-hot columns in the order of the classes.

    A column's name may have a prefix before the class, as pandas' get_dummies writes it.
    """
    positions = {name.casefold(): at for at, name in enumerate(classes)}
    ordered = {}
    for own, column in enumerate(columns):
        name = one_spelling(table.names[column]).casefold()
        endings = (name[start.end() :] for start in re.finditer(r"^|[_=. ]", name))
        ordered[next((positions[each] for each in endings if each in positions), own)] = column
    if len(ordered) < len(columns):
        problem = f"Only some columns of {table.path} have names from --classes"
        raise MicrobenchError(problem, "spell each class as its column is named")
    return [ordered[position] for position in range(len(columns))]


def _rows_of_titles(table: DataTable, column: int, count: int) -> int:
    """Return how many rows at the top of a list of class names are titles.

    If there are a few more rows than samples, the first ones are titles, provided that their text
    appears in no later row.
    """
    surplus = 0 if table.columns("number") else table.count_rows() - count
    first = [row.cell(column) for row in table.preview[:surplus] if 0 < surplus <= MOST_TITLES]
    if not first or sum(row.cell(column) in first for row in table.rows()) > surplus:
        return 0
    table.log.say(f"'{first[-1]}' taken as the header")
    return surplus


def _check_ids(table: DataTable, labels: Sequence[int], inputs: Read) -> None:
    """Warn, or raise an error, if the labels' ids differ from the samples'.

    Rows are never joined by id, since either file may have been renumbered.
    """
    own = {c: name for c, name in roles.identities(table).items() if c not in labels}
    pairs = [(column, inputs.ids[name]) for column, name in own.items() if name in inputs.ids]
    for column, theirs in pairs or list(zip(own, inputs.ids.values(), strict=False))[:1]:
        ids = [hash(row.cell(column)) for row in roles.rows_without_totals(table, labels)]
        where = f"{table.title(column).capitalize()} of {name_of(table.path)}"
        if ids != theirs and sorted(ids) == sorted(theirs):
            problem = f"{where} has the same ids as {inputs.name}, but in another order"
            raise MicrobenchError(problem, "sort both by it, or remove it if the rows go together")
        if ids != theirs:
            advice = "The rows were matched in their order. If that is right, remove the column."
            table.log.doubt("order", f"{where} has different ids from {inputs.name}. {advice}")
