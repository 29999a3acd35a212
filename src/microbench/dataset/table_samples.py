"""A table's rows as samples. A sample is one row, or a window of consecutive rows."""

from collections.abc import Iterator
from itertools import groupby, islice, pairwise
from pathlib import Path

import numpy as np

from microbench.dataset.channel_order import doubt_samples_in_columns, model_order
from microbench.dataset.column_roles import identities, rows_without_totals
from microbench.dataset.columns import Reading, choose_reading
from microbench.dataset.reading import MAX_SAMPLES, Blocks, Label, ReadLog, Request, SampleBlock
from microbench.dataset.rows import TextRow
from microbench.dataset.store import samples_in_a_block
from microbench.dataset.table import DataTable
from microbench.errors import MicrobenchError
from microbench.support.files import name_of
from microbench.support.text import counted

_BYTES_FOR_A_CELL = 100  # roughly what a cell takes in memory, as a Python string and a float


def table_samples(path: Path, request: Request, log: ReadLog) -> Blocks:
    is_one_number = request.elements == 1 and not (request.label_column or request.columns)
    table = DataTable(path, log, request.elements, is_one_number)
    reading = choose_reading(table, request)
    height = request.elements // len(reading.values)
    if path.stat().st_size > 2 * MAX_SAMPLES:
        request.check_count(table.least_rows() // height, path)
    if table.may_start_with_header and (height == 1 or table.count_rows() % height == 1):
        table.take_first_row(as_header=height > 1)
    _describe(table, reading, height, reading.label if request.takes_labels else None)
    doubt_samples_in_columns(table, reading.values, request)
    order = model_order(table, reading.values, request)
    samples, label = _windows(table, reading, request), reading.label
    ids = {at: name for at, name in identities(table).items() if at not in reading.values}
    while block := list(islice(samples, samples_in_a_block(_BYTES_FOR_A_CELL * request.elements))):
        numbers = np.array([table.numbers(row, reading.values) for rows in block for row in rows])
        yield SampleBlock(
            request.split(numbers.reshape(len(block), -1)[:, order]),
            "text",
            [f"row {rows[0].number}" for rows in block],
            None if label is None else [_label(table, rows, label) for rows in block],
            {name: [rows[0].cell(column) for rows in block] for column, name in ids.items()},
        )


def _label(table: DataTable, rows: list[TextRow], column: int) -> Label:
    for row in rows[1:]:
        if row.cell(column) != rows[0].cell(column):
            problem = f"row {row.number} has a different label from row {rows[0].number}"
            raise MicrobenchError(
                f"{table.path}, {problem}", f"give each sample {len(rows):,} rows with one label"
            )
    return table.label(rows[0], [column])


def _describe(table: DataTable, reading: Reading, height: int, label: int | None) -> None:
    """Log how the table is read, and refuse it if its columns differ from an earlier file's."""
    log, names = table.log, [table.names[column] for column in reading.values]
    folded = [name.casefold() for name in names]
    topics: dict[object, object] = {("values", *sorted(folded)): folded, tuple(table.names): folded}
    for topic, value in (topics | ({"window": height} if height > 1 else {})).items():
        if other := log.file_unlike(table.path, topic, value):
            problem = f"has the same columns as {other} in another order, or other columns"
            raise MicrobenchError(
                f"{table.path} {problem}", "name the model's columns in --columns"
            )
    table.describe()
    if len(names) > 1 and names[0]:
        log.say(f"the columns {names[0]} to {names[-1]}")
    if height > 1:
        log.say(f"{height:,} rows to a sample")
    if label is not None:
        log.say(f"labels in {table.title(label)}")
    if unused := sorted({*table.columns("number", "text")} - {*reading.values, label}):
        log.say(f"{', '.join(map(table.title, unused))} left out")


def _windows(table: DataTable, reading: Reading, request: Request) -> Iterator[list[TextRow]]:
    """Yield the rows of each sample. A sample never spans a blank line."""
    height = request.elements // len(reading.values)
    # Some files have a blank line after every row, and then only a wider gap parts two blocks.
    spacing = min((b.number - a.number for a, b in pairwise(table.preview)), default=1)
    # If a row is not as wide as the tensor's last axis, nothing but a blank line shows
    # where a sample ends. Each block of rows must then be exactly one sample.
    is_own_row = request.time_step in (None, len(reading.values))
    is_one_to_a_block = height > 1 and spacing == 1 and not is_own_row
    numbered = enumerate(rows_without_totals(table, reading.values))
    for _, block in groupby(numbered, lambda each: each[1].number - spacing * each[0]):
        rows, count = (row for _, row in block), 0
        while sample := list(islice(rows, height)):
            start, count = sample[0].number - spacing * count, count + len(sample)
            if len(sample) < height or (is_one_to_a_block and count > height):
                count += sum(1 for _ in rows)
                hint = f"give each sample {height:,} rows, with a blank line after them, or one row"
                part = f", so it ends in a part of a sample, from row {sample[0].number}"
                raise MicrobenchError(
                    f"{table.path} has a block of {counted(count, 'row')} from row {start}, but "
                    f"{request.wanted}, which is {height:,} rows{part if count % height else ''}",
                    table.or_transposed(hint, request.elements),
                )
            if height == 1 and (empty := table.last_left_out.get("empty row")):
                problem = f"Row {empty} of {name_of(table.path)} is empty, and was left out"
                table.log.doubt("empty", f"{problem}. If it is a sample, give it its values.")
            yield sample
