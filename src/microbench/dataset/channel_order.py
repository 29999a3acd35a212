"""Notice a table that orders a sample's values unlike the model, and put them in the model's order.

An input of 64x3 takes x0, y0, z0, x1 and so on, and one of 3x64 takes x0, x1 and so on. Both take
192 numbers, so only the table's header or the shape of its rows shows which order it has.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from microbench.dataset.names import natural_key
from microbench.dataset.reading import Request, axes_of
from microbench.dataset.table import DataTable
from microbench.model.graph import Array, Tensor
from microbench.support.files import name_of

# Most numbers in a name count time steps, but some name the channel, as in ch1_t0 and t0_ch1. These
# are the choices of numbers to keep: none, the first, the last, or all but the last or the first.
_CHANNEL_NUMBERS = (slice(0), slice(1), slice(-1, None), slice(-1), slice(1, None))


class _Channels(NamedTuple):
    """The number of channels that a header names, and which of them each column belongs to."""

    number: int
    of_column: tuple[int, ...]

    @property
    def grouped(self) -> Array:
        """The order of the columns that gives x0, x1, y0, y1."""
        return np.argsort(self.of_column, kind="stable")

    @property
    def interleaved(self) -> Array:
        """The order of the columns that gives x0, y0, x1, y1."""
        return self.grouped.reshape(self.number, -1).T.ravel()


def model_order(table: DataTable, columns: Sequence[int], request: Request) -> Array:
    """Return, for each value that the model takes, its position among a sample's numbers."""
    positions = np.arange(request.elements)
    _doubt_second_header(table, columns)
    if len(columns) < request.elements:
        return _order_of_rows(table, positions.reshape(-1, len(columns)), request.tensors[0])
    orders = []
    for tensor, (own,) in zip(request.tensors, request.split(positions[None]), strict=True):
        names = [table.names[columns[at]] for at in own]
        orders.append(own[_order_by_names(table, names, tensor, is_chosen=bool(request.columns))])
    return np.concatenate(orders)


def doubt_samples_in_columns(table: DataTable, columns: Sequence[int], request: Request) -> None:
    """Warn if a table that is read in windows of rows would also fit with a sample in each column.

    Names such as x and y, or blank lines between the windows, show that it would not.
    """
    names = [table.names[at] for at in columns]
    is_in_windows = 1 < len(columns) < request.elements
    has_blocks = len({b.number - a.number for a, b in pairwise(table.preview)}) > 1
    if not is_in_windows or has_blocks or _differ_in_words(names):
        return
    if table.has_rows(request.elements):
        height = request.elements // len(columns)
        found = f"{name_of(table.path)} has as many rows as a sample has values"
        taken = f"but was read with {height:,} rows to a sample"
        advice = "If each column is a sample, transpose the table."
        table.log.doubt("transposed", f"{found}, {taken}. {advice}")


def _doubt_second_header(table: DataTable, columns: Sequence[int]) -> None:
    """Warn if the first row of numbers looks like the time steps under a header of x, x, y, y."""
    named = (at for at in columns if table.names[at] and table.preview)
    steps: dict[str, list[str]] = {}
    for at in named:
        steps.setdefault(table.names[at], []).append(table.preview[0].cell(at))
    first, *others = steps.values() or [[]]
    if others and len(set(first)) == len(first) > 1 and all(each == first for each in others):
        found = f"In {name_of(table.path)}, row {table.preview[0].number} was taken as data"
        advice = "If it is a second header, remove it."
        table.log.doubt("steps", f"{found}, though it is the same under each name. {advice}")


def _order_of_rows(table: DataTable, rows: Array, tensor: Tensor) -> Array:
    """Return the order of a sample that takes several rows, which may be transposed."""
    axes, (height, width) = axes_of(tensor.shape), rows.shape
    if len(axes) < 2 or width in np.cumprod(axes[::-1]):
        return rows.ravel()
    found = f"In {name_of(table.path)}, each sample has {height:,} rows of {width:,} values"
    if width != axes[0] and (height != axes[-1] or axes.count(height) > 1):
        taken = f"which does not follow the shape of {tensor}. They were taken as they are written"
        table.log.doubt("rows", f"{found}, {taken}. Check that this is the model's order.")
        return rows.ravel()
    table.log.say(f"each sample transposed to fit {tensor}")
    if not any(table.names):  # Without a header, the rows may just be one long row, wrapped.
        advice = "If the values were in the model's order already, save each sample as one row."
        table.log.doubt("rows", f"{found}, and was transposed to fit {tensor}. {advice}")
    return rows.T.ravel()


def _order_by_names(table: DataTable, names: list[str], tensor: Tensor, is_chosen: bool) -> Array:
    """Return the order of one tensor's columns. `is_chosen` says that --columns gave them."""
    axes, as_written = axes_of(tensor.shape), np.arange(len(names))
    if len(axes) < 2 or not (names and all(names)):
        return as_written
    found = f"In {name_of(table.path)}, the columns {_first_of(names)}"
    advice = "If their numbers count time steps or pixels, save them in the order of those."
    if names == sorted(names) != sorted(names, key=natural_key):
        table.log.doubt("sorted", f"{found} are sorted as text, with 10 before 2. {advice}")
    elif not is_chosen and _are_out_of_order(names):
        table.log.doubt("sorted", f"{found} are not numbered in rising order. {advice}")

    fitting = [each for each in _channels_in(names) if each.number in (axes[0], axes[-1])]
    if not fitting:
        return as_written
    # An image's rows and columns look like channels too, but there are more of them.
    fewest = min(each.number for each in fitting)
    orders = [each.interleaved for each in fitting if each.number == fewest == axes[-1]]
    orders += [each.grouped for each in fitting if each.number == fewest == axes[0]]
    is_as_written = [np.array_equal(order, as_written) for order in orders]
    wanted = _first_of([names[at] for at in orders[0]])
    if not any(is_as_written):
        if not is_chosen:
            table.log.say(f"the columns reordered as {wanted}, to fit {tensor}")
            return orders[0]
        taken = f"were taken in the order of --columns, but {tensor} suggests {wanted}"
        table.log.doubt("channels", f"{found} {taken}. For that order, leave out --columns.")
    elif not is_as_written[0] and axes[0] == axes[-1] and not is_chosen and _differ_in_words(names):
        taken = f"were taken in that order, but {tensor} also fits {wanted}"
        table.log.doubt("channels", f"{found} {taken}. To be sure, list them in --columns.")
    return as_written


def _channels_in(names: Sequence[str]) -> Iterator[_Channels]:
    """Yield each way in which the names form channels that have equally many columns."""
    parts = [(_words(name), re.findall(r"\d+", name)) for name in names]
    for kept in _CHANNEL_NUMBERS:
        channel_of = [(words, *numbers[kept]) for words, numbers in parts]
        sizes = Counter(channel_of)
        if len(set(sizes.values())) == 1:
            numbered = {channel: number for number, channel in enumerate(sizes)}
            yield _Channels(len(sizes), tuple(numbered[channel] for channel in channel_of))


def _are_out_of_order(names: Sequence[str]) -> bool:
    """Return whether some channel's steps do not rise, as in x1, y1, x0, y0."""
    steps: dict[str, list[int]] = {}
    for name in names:
        # In t-2, t-1 the hyphen may be a minus, and of several numbers any may be the step.
        if match := re.fullmatch(r"[^\d-]*(\d{1,9})\D*", name):
            steps.setdefault(_words(name), []).append(int(match[1]))
    return any(each != sorted(each) for each in steps.values())


def _differ_in_words(names: Sequence[str]) -> bool:
    """Return whether the names differ in more than their numbers, as x0 and y0 do."""
    return len(set(map(_words, names))) > 1


def _words(name: str) -> str:
    return re.sub(r"[\W\d_]", "", name)


def _first_of(names: Sequence[str]) -> str:
    return f"{', '.join(name[:40] for name in names[:4])} and so on"
