"""Operators that only move values: to or from a part of a tensor, or into another order."""

from collections.abc import Sequence

import numpy as np

from microbench.runtimes.baseline.geometry import strides, views
from microbench.runtimes.baseline.node import INDICES, NUMBERS, Node, Value
from microbench.runtimes.baseline.operators.shapes import folded
from microbench.runtimes.baseline.schedule import Buffer, Call, Field, Lowered, Storage


def pad(node: Node) -> Lowered:
    source = node.input(0, NUMBERS)
    paddings = node.constant(1, INDICES)
    if paddings.shape != (len(source.shape), 2) or paddings.min() < 0:
        node.refuse(f"paddings that do not suit {source.tensor}")
    margins = paddings.tolist()
    shape = [size + sum(margin) for size, margin in zip(source.shape, margins, strict=True)]
    node.expect_output(source.dtype, shape)
    node.expect_same_quantization(source)
    parameters: dict[str, Field] = {
        "size": node.output.tensor.size,
        "pattern": _pattern(node, source),
    }
    fill = Call("copy", "fill", parameters, (node.output.storage,))
    return node.step(fill, _scatter(node, source, [before for before, _ in margins]))


def _pattern(node: Node, source: Value) -> tuple[int, ...]:
    """Return the first four bytes of the padding."""
    if node.has_input(2):
        value = node.constant(2, [source.dtype])
        if value.size != 1:
            node.refuse(f"{value.size} padding values")
        node.expect_same_quantization(node.input(2, [source.dtype]))
    else:
        zero = node.quantization(node.output)[1] if source.dtype == "int8" else 0
        value = np.array(zero, source.dtype)
    return tuple((value.tobytes() * 4)[:4])


def concatenation(node: Node) -> Lowered:
    first = node.input(0, NUMBERS + INDICES)
    parts = [node.input(position, [first.dtype]) for position in range(len(node.inputs))]
    rank = len(first.shape)
    axis = node.axis(node.option("axis", -(2**31), 2**31, default=0), rank)
    node.option("fusedActivationFunction", 0, 0, default=0)
    before, after = first.shape[:axis], first.shape[axis + 1 :]
    for part in parts:
        if (len(part.shape), part.shape[:axis], part.shape[axis + 1 :]) != (rank, before, after):
            node.refuse(f"{first.tensor} and {part.tensor}, which do not join on axis {axis}")
    node.expect_output(first.dtype, (*before, sum(part.shape[axis] for part in parts), *after))
    if first.dtype in INDICES:
        arrays = [node.constant(position, INDICES) for position in range(len(parts))]
        return folded(node, np.concatenate(arrays, axis))
    calls, corner = [], [0] * rank
    for part in parts:
        node.expect_same_quantization(part)
        calls.append(_scatter(node, part, corner))
        corner[axis] += part.shape[axis]
    return node.step(*calls)


def slice_(node: Node) -> Lowered:
    source = node.input(0, NUMBERS)
    corner, sizes = (node.constant(position, INDICES, rank=1).tolist() for position in (1, 2))
    if not len(corner) == len(sizes) == len(source.shape):
        node.refuse(f"bounds that do not suit {source.tensor}")
    room = [size - start for size, start in zip(source.shape, corner, strict=True)]
    shape = [most if size == -1 else size for size, most in zip(sizes, room, strict=True)]
    if min(corner, default=0) < 0 or any(n > most for n, most in zip(shape, room, strict=True)):
        node.refuse(f"bounds outside {source.tensor}")
    node.expect_output(source.dtype, shape)
    node.expect_same_quantization(source)
    parameters = _part_of(source, node.output, corner)
    return node.step(Call("copy", "slice", parameters, (source.storage, node.output.storage)))


def transpose(node: Node) -> Lowered:
    source = node.input(0, NUMBERS)
    rank = len(source.shape)
    order = [node.axis(axis, rank) for axis in node.constant(1, INDICES, rank=1).tolist()]
    if sorted(order) != list(range(rank)):
        node.refuse(f"the axes {order}, which are not an order of those of {source.tensor}")
    node.expect_output(source.dtype, [source.shape[axis] for axis in order])
    node.expect_same_quantization(source)
    steps = strides(source.shape)
    extent, view = views(node.output.shape, [steps[axis] for axis in order])
    operands = (source.storage, node.output.storage)
    if source.dtype == "float32":
        return node.step(Call("copy", "transpose_f32", {"extent": extent, "view": view}, operands))
    return node.step(Call("copy", "slice", {"extent": extent, "start": 0, "view": view}, operands))


def whole_copy(source: Storage, result: Buffer) -> Call:
    extent, view = views((result.size,), (1,))
    return Call("copy", "scatter", {"extent": extent, "start": 0, "view": view}, (source, result))


def _scatter(node: Node, source: Value, corner: Sequence[int]) -> Call:
    """Return a call that copies `source` into the output, starting at the index `corner`."""
    parameters = _part_of(node.output, source, corner)
    return Call("copy", "scatter", parameters, (source.storage, node.output.storage))


def _part_of(whole: Value, part: Value, corner: Sequence[int]) -> dict[str, Field]:
    element_size = np.dtype(part.dtype).itemsize
    byte_strides = strides((*whole.shape, element_size))
    extent, view = views((*part.shape, element_size), byte_strides)
    start = sum(index * stride for index, stride in zip(corner, byte_strides[:-1], strict=True))
    return {"extent": extent, "start": start, "view": view}
