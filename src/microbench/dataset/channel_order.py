"""Notice a table that orders a sample's values unlike the model, and put them in the model's order.

An input of 64x3 takes x0, y0, z0, x1 and so on, and one of 3x64 takes x0, x1 and so on. Both take
192 numbers, so only the table's header or the shape of its rows shows which order it has.
"""

import re
from collections.abc import Iterator, Sequence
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
    """The number of channels that a header names, and how their columns are arranged."""

    number: int
    are_grouped: bool
    """True for x0, x1, y0, y1, and False for x0, y0, x1, y1."""


def model_order(table: DataTable, columns: Sequence[int], request: Request) -> Array:
    """Return, for each value that the model takes, its position among a sample's numbers."""
    positions = np.arange(request.elements)
    if len(columns) < request.elements:
        rows = positions.reshape(-1, len(columns))
        is_transposed = axes_of(request.tensors[0].shape) == rows.T.shape != rows.shape
        if is_transposed:
            table.log.say(f"each sample transposed to fit {request.tensors[0]}")
        return rows.T.ravel() if is_transposed else positions
    orders = []
    for tensor, (own,) in zip(request.tensors, request.split(positions[None]), strict=True):
        names = [table.names[columns[at]] for at in own]
        orders.append(own[_order_by_names(table, names, tensor, is_chosen=bool(request.columns))])
    return np.concatenate(orders)


def _order_by_names(table: DataTable, names: list[str], tensor: Tensor, is_chosen: bool) -> Array:
    """Return the order of one tensor's columns. `is_chosen` says that --columns gave them."""
    axes, as_written = axes_of(tensor.shape), np.arange(len(names))
    if len(axes) < 2 or not (names and all(names)):
        return as_written
    found = f"In {name_of(table.path)}, the columns {_first_of(names)}"
    if names == sorted(names) != sorted(names, key=natural_key):
        advice = "If their numbers count time steps or pixels, save them in the order of those."
        table.log.doubt("sorted", f"{found} are sorted as text, with 10 before 2. {advice}")

    fitting = [each for each in _channels_in(names) if each.number in (axes[0], axes[-1])]
    if not fitting:
        return as_written
    channels = min(fitting)
    rows = (channels.number, -1) if channels.are_grouped else (-1, channels.number)
    reordered = as_written.reshape(rows).T.ravel()
    wanted = _first_of([names[at] for at in reordered])
    if channels.number != (axes[0] if channels.are_grouped else axes[-1]):
        if not is_chosen:
            table.log.say(f"the columns reordered as {wanted}, to fit {tensor}")
            return reordered
        taken = f"were taken in the order of --columns, but {tensor} suggests {wanted}"
        table.log.doubt("channels", f"{found} {taken}. For that order, leave out --columns.")
    elif channels.are_grouped and axes[0] == axes[-1] and not is_chosen and _differ_in_words(names):
        taken = f"were taken in that order, but {tensor} also fits {wanted}"
        table.log.doubt("channels", f"{found} {taken}. To be sure, list them in --columns.")
    return as_written


def _channels_in(names: Sequence[str]) -> Iterator[_Channels]:
    """Yield each way in which the names form whole channels, either grouped or interleaved."""
    parts = [(_words(name), re.findall(r"\d+", name)) for name in names]
    for kept in _CHANNEL_NUMBERS:
        channel_of = [(words, *numbers[kept]) for words, numbers in parts]
        distinct = list(dict.fromkeys(channel_of))
        steps = len(names) // len(distinct)
        if channel_of == [channel for channel in distinct for _ in range(steps)]:
            yield _Channels(len(distinct), are_grouped=True)
        elif channel_of == distinct * steps:
            yield _Channels(len(distinct), are_grouped=False)


def _differ_in_words(names: Sequence[str]) -> bool:
    """Return whether the names differ in more than their numbers, as x0 and y0 do."""
    return len(set(map(_words, names))) > 1


def _words(name: str) -> str:
    return re.sub(r"[\W\d_]", "", name)


def _first_of(names: Sequence[str]) -> str:
    return f"{', '.join(name[:40] for name in names[:4])} and so on"
