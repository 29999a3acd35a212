"""Give a model's open axes their sizes, and carry the shapes through the graph with LiteRT."""

import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from microbench.errors import MicrobenchError, unknown_name
from microbench.model.circle import pack, unpack
from microbench.model.flatbuffer import (
    MAX_TENSOR_BYTES,
    TFLITE_VERSION,
    InvalidModelError,
    with_data,
)
from microbench.model.graph import Model, Tensor
from microbench.model.reference_interpreter import reference_interpreter
from microbench.support import host_worker

Shapes = tuple[tuple[str, tuple[int, ...]], ...]
"""Pairs of an input's name (or "" if none was given) and its shape."""
ShapeSource = str | Sequence[str] | Sequence[int] | Mapping[str, Sequence[int]]

_SECONDS = 120


def parse_shapes(given: ShapeSource | None) -> Shapes:
    if isinstance(given, Mapping):
        given = [f"{name}={'x'.join(map(str, shape))}" for name, shape in given.items()]
    elif given and not all(isinstance(each, str) for each in given):
        given = "x".join(map(str, given))
    shapes = []
    for text in map(str, [given] if isinstance(given, str) else given or ()):
        name, _, sizes = text.rpartition("=")
        words = re.split(r"\s*[xX,\u00d7]\s*", sizes.strip(" []()").rstrip(","))
        if not all(re.fullmatch(r"0*[1-9][0-9]{0,8}", word) for word in words):
            raise MicrobenchError(f"'{text}' is not a shape", "write it like 1x96x96x1")
        shapes.append((name.strip(), tuple(map(int, words))))
    return tuple(shapes)


def with_open_axes(model: Model) -> list[Tensor]:
    """Return the inputs that have an axis of unstated size, other than the batch."""
    return [tensor for tensor in model.inputs if tensor.needs_shape]


def open_shape(tensor: Tensor) -> str:
    """Return the shape as text, with a ? for each open axis but the batch, as in 1x?x?x3."""
    sizes = enumerate(tensor.shape)
    return "x".join("?" if axis and axis in tensor.open_axes else str(n) for axis, n in sizes)


def with_shapes(model: Model, shapes: Shapes) -> Model:
    """Return the model as it would be if it had been converted with these input shapes."""
    if not shapes:
        return model
    chosen = tuple(sorted(_by_position(model, shapes).items()))
    try:
        return with_data(model, _resized_in_worker(model.data, chosen))
    except (host_worker.HostRunError, InvalidModelError) as error:
        raise MicrobenchError(
            f"{model.name} cannot take that shape ({error})", "give one that its layers allow"
        ) from None


def _by_position(model: Model, shapes: Shapes) -> dict[int, tuple[int, ...]]:
    names = {n: i for i, t in enumerate(model.inputs) for n in (str(i), t.short_name, t.name)}
    open_inputs = [i for i, tensor in enumerate(model.inputs) if tensor.needs_shape]
    candidates = open_inputs or list(range(len(model.inputs)))
    chosen = {}
    for name, shape in shapes:
        if name and name not in names:
            raise unknown_name("input", name, (tensor.short_name for tensor in model.inputs))
        if not name and len(candidates) != 1:
            listed = ", ".join(model.inputs[i].short_name for i in candidates)
            raise MicrobenchError(f"{model.name} has several inputs ({listed})", "give NAME=SHAPE")
        position = names[name] if name else candidates[0]
        tensor = model.inputs[position]
        if position in chosen:
            raise MicrobenchError(f"{tensor.short_name} has two shapes", "give it one")
        if len(shape) != len(tensor.shape) or any(
            new != old and axis not in tensor.open_axes
            for axis, (new, old) in enumerate(zip(shape, tensor.shape, strict=True))
        ):
            raise MicrobenchError(
                f"{tensor.short_name} of {model.name} is {open_shape(tensor)}, "
                f"which {'x'.join(map(str, shape))} does not fit",
                "keep the sizes that are fixed, or convert the model again",
            )
        if replace(tensor, shape=shape).size > MAX_TENSOR_BYTES:
            limit = f"{MAX_TENSOR_BYTES >> 20} MiB"
            raise MicrobenchError(f"That shape is over the limit of {limit}", "give a smaller one")
        chosen[position] = shape
    return chosen


@functools.lru_cache(maxsize=8)
def _resized_in_worker(data: bytes, shapes: tuple[tuple[int, tuple[int, ...]], ...]) -> bytes:
    return host_worker.call(_resized, data, dict(shapes), timeout=_SECONDS)


def _resized(data: bytes, shapes: dict[int, tuple[int, ...]]) -> bytes:
    tables = unpack(data)
    tables.version = TFLITE_VERSION
    interpreter = reference_interpreter(pack(tables, b"TFL3"))
    inputs = [int(index) for index in tables.subgraphs[0].inputs]
    for position, shape in shapes.items():
        interpreter.resize_tensor_input(inputs[position], shape)
    interpreter.allocate_tensors()
    for each in interpreter.get_input_details():
        interpreter.set_tensor(each["index"], np.ones(each["shape"], each["dtype"]))
    interpreter.invoke()  # a shape that an operator computes is known only now
    still_open = {index for position, index in enumerate(inputs) if position not in shapes}
    for number, graph in enumerate(tables.subgraphs):
        for each in interpreter.get_tensor_details(number):
            if each["index"] < len(graph.tensors) and (number or each["index"] not in still_open):
                tensor = graph.tensors[each["index"]]
                has_open_batch = (
                    tensor.shapeSignature is not None and -1 in tensor.shapeSignature[:1]
                )
                tensor.shape = each["shape"]
                tensor.shapeSignature = [-1, *each["shape"][1:]] if has_open_batch else None
    return pack(tables, b"CIR0" if data[4:8] == b"CIR0" else b"TFL3")
