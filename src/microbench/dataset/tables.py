"""Samples as the rows of a table: which columns hold the values, and which the labels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, islice, pairwise
from pathlib import Path

import numpy as np

from microbench.dataset.names import is_label_name, is_surely_label_name, is_time_name
from microbench.dataset.reading import MAX_SAMPLES, Label, ReadLog, Request, SampleBlock, axes_of
from microbench.dataset.rows import TextRow
from microbench.dataset.sheet import Sheet
from microbench.dataset.store import samples_in_a_block
from microbench.errors import MicrobenchError
from microbench.support.files import name_of, open_text
from microbench.support.text import counted

_BYTES_FOR_A_CELL = 100  # as Python's text and number
_MOST_LINES_OF_TITLES = 100  # they are looked for only in a table's preview


@dataclass(frozen=True)
class _Columns:
    values: list[int]
    label: int | None

    def with_label(self, column: int) -> "_Columns":
        return _Columns([each for each in self.values if each != column], column)


def read_table(path: Path, request: Request, account: ReadLog) -> Iterator[SampleBlock]:
    sheet = Sheet(path, account, request.elements == 1 and request.label_column is None)
    columns = _choose_columns(sheet, request, account)
    height = request.elements // len(columns.values)
    _refuse_if_too_long(path, height, request)
    if sheet.may_start_with_header:
        if height == 1:
            sheet.take_first_row(as_header=False)
        elif sheet.count_rows() % height == 1:
            sheet.take_first_row(as_header=True)
    _refuse_another_order(sheet, columns, account)
    _describe(sheet, columns, height, account)
    identities = sheet.identities()
    samples = _grouped(sheet, height, request, len(columns.values))
    step = samples_in_a_block(_BYTES_FOR_A_CELL * request.elements)
    while block := list(islice(samples, step)):
        numbers = np.array([sheet.numbers(row, columns.values) for rows in block for row in rows])
        yield SampleBlock(
            request.split(numbers.reshape(len(block), -1)),
            "text",
            [f"row {rows[0].number}" for rows in block],
            None if columns.label is None else [_label(sheet, r, columns.label) for r in block],
            {name: [rows[0].cell(at) for rows in block] for name, at in identities.items()},
        )


def label_in(sheet: Sheet, row: TextRow, column: int) -> Label:
    number = sheet.number(row.cell(column))
    return row.cell(column) if number is None else np.array([number])


def _label(sheet: Sheet, rows: list[TextRow], column: int) -> Label:
    for row in rows[1:]:
        if row.cell(column) != rows[0].cell(column):
            raise MicrobenchError(
                f"{sheet.path}, row {row.number} has another label than row {rows[0].number}, "
                "where its sample begins",
                f"give each sample {len(rows):,} rows",
            )
    return label_in(sheet, rows[0], column)


def _choose_columns(sheet: Sheet, request: Request, account: ReadLog) -> _Columns:
    values = [column for column in sheet.columns("number") if not sheet.is_identity(column)]
    found = _Columns(_in_model_order(sheet, values, request), None)
    if (label := _label_column(sheet, request)) is not None:
        found = found.with_label(label)
    # Only where there are too many columns are those set aside that might be values.
    timeless = [column for column in found.values if not is_time_name(sheet.name(column) or "")]
    choices = [found, replace(found, values=timeless)]
    if found.label is None and "z" not in ((sheet.name(each) or "").lower() for each in values):
        named = [column for column in values if is_label_name(sheet.name(column) or "")]
        choices += [choice.with_label(column) for choice in choices for column in named]
    for width in (request.elements, _row_of_tensor(request)):
        if fitting := [choice for choice in choices if len(choice.values) == width]:
            return fitting[0]
    if found.label is None and len(values) == request.elements + 1:
        return found.with_label(_unnamed_label_column(sheet, values, request, account))
    if timeless and len(request.tensors) == 1 and request.elements % len(timeless) == 0:
        return choices[1]
    raise _wrong_width(sheet, request, len(found.values))


def _row_of_tensor(request: Request) -> int | None:
    """The width of a table that has a row for each time step."""
    axes = axes_of(request.tensors[0].shape) if len(request.tensors) == 1 else ()
    return axes[-1] if len(axes) > 1 else None


def _in_model_order(sheet: Sheet, values: list[int], request: Request) -> list[int]:
    """Columns whose names begin with the tensors' names may stand in any order."""
    names = sorted(enumerate(t.short_name for t in request.tensors), key=lambda each: -len(each[1]))

    def tensor_of(column: int) -> int | None:
        return next((at for at, name in names if (sheet.name(column) or "").startswith(name)), None)

    owners = {column: tensor_of(column) for column in values} if len(names) > 1 else {}
    if set(owners.values()) >= set(range(len(names))):
        return sorted(values, key=lambda column: owners.get(column) or 0)
    return values


def _label_column(sheet: Sheet, request: Request) -> int | None:
    if request.label_column is not None:
        return sheet.find(request.label_column)
    named = [each for each in range(sheet.width) if is_surely_label_name(sheet.name(each) or "")]
    texts = [
        column
        for column in sheet.columns("text")
        if not sheet.is_identity(column) and not is_time_name(sheet.name(column) or "")
    ]
    return named[0] if named else texts[0] if len(texts) == 1 else None


def _unnamed_label_column(
    sheet: Sheet, values: list[int], request: Request, account: ReadLog
) -> int:
    """The first or the last, if it alone holds whole numbers that do more than count the rows."""

    def could_hold_classes(column: int) -> bool:
        cells = [row.cell(column) for row in sheet.preview]
        if not all(map(str.isdecimal, cells)):
            return False
        return len(cells) < 3 or set(np.diff(list(map(float, cells)))) != {1}

    candidates = list(filter(could_hold_classes, (values[0], values[-1])))
    if len(candidates) != 1:
        raise _wrong_width(sheet, request, len(values))
    account.doubt(
        "label column",
        f"{name_of(sheet.path)} has one column more than the model takes, and "
        f"{sheet.title(candidates[0])} was taken for the labels. To be sure, give --label-column.",
    )
    return candidates[0]


def _wrong_width(sheet: Sheet, request: Request, width: int) -> MicrobenchError:
    if sheet.preview and not width and sheet.columns("number"):
        return MicrobenchError(
            f"The only numbers in {name_of(sheet.path)} are labels, times or the rows' own",
            "give the samples in --input, and their labels in --labels",
        )
    if not sheet.preview or not width:
        return MicrobenchError(
            f"{sheet.path} holds no rows of numbers", "check that it is the data"
        )
    hint = f"give each row {counted(request.elements, 'number')}"
    if width > request.elements and _label_column(sheet, request) is not None:
        hint += " beside its label, by removing the columns that the model does not take"
    elif width > request.elements and request.role == "input":
        hint += ", and name a column of labels in --label-column"
    return MicrobenchError(
        f"{sheet.path}, row {sheet.preview[0].number} has {counted(width, 'number')} for the "
        f"model, but {request.wanted}",
        hint,
    )


def _refuse_if_too_long(path: Path, height: int, request: Request) -> None:
    """Counting lines is far quicker than reading their numbers."""
    if path.stat().st_size > 2 * MAX_SAMPLES:
        with open_text(path, "table") as file:
            lines = sum(1 for line in file if line.strip(",; \t\r\n")[:1] not in ("", "#"))
        request.check_count((lines - _MOST_LINES_OF_TITLES) // height, path)


def _refuse_another_order(sheet: Sheet, columns: _Columns, account: ReadLog) -> None:
    names = [(sheet.name(column) or "").casefold() for column in columns.values]
    if other := account.file_unlike(sheet.path, tuple(sorted(names)), names):
        raise MicrobenchError(
            f"{sheet.path} has the same columns as {other} in another order",
            "put the columns of every file in the order that the model takes",
        )


def _describe(sheet: Sheet, columns: _Columns, height: int, account: ReadLog) -> None:
    sheet.describe()
    if len(columns.values) > 1 and sheet.name(columns.values[0]):
        account.say(
            f"the columns {sheet.name(columns.values[0])} to {sheet.name(columns.values[-1])}"
        )
    if height > 1:
        account.say(f"{height:,} rows to a sample")
    if columns.label is not None:
        account.say(f"labels in {sheet.title(columns.label)}")
    used = {*columns.values, columns.label}
    if unused := sorted({*sheet.columns("number"), *sheet.columns("text")} - used):
        account.say(f"{', '.join(map(sheet.title, unused))} left out")


def _grouped(sheet: Sheet, height: int, request: Request, width: int) -> Iterator[list[TextRow]]:
    """The rows of each sample, which never spans a blank line.

    Unless the rows are the tensor's own, a blank line must also end each sample.
    """
    # Some files have a blank line after every row, and then only a wider gap parts two blocks.
    spacing = min((b.number - a.number for a, b in pairwise(sheet.preview)), default=1)
    needs_gaps = height > 1 and width != _row_of_tensor(request) and spacing == 1
    blocks = groupby(enumerate(sheet.rows()), lambda each: each[1].number - spacing * each[0])
    for position, (_, block) in enumerate(blocks):
        rows, count = (row for _, row in block), 0
        while sample := list(islice(rows, height)):
            start, count = sample[0].number - spacing * count, count + len(sample)
            if len(sample) == height and not (needs_gaps and count > height):
                yield sample
                continue
            count += sum(1 for _ in rows)
            if position or next(blocks, None):
                raise MicrobenchError(
                    f"{sheet.path} has a block of {counted(count, 'row')} from row {start}, but a "
                    f"sample has {height:,}, since {request.wanted}",
                    f"give each block {height:,} rows, with no blank line or comment among them",
                )
            if needs_gaps and count > height:
                raise _wrong_width(sheet, request, width)
            raise MicrobenchError(
                f"{sheet.path} ends in a part of a sample, from row {sample[0].number}, since "
                f"{request.wanted}",
                f"give each sample {height:,} rows, or one row of {request.elements:,} numbers",
            )
