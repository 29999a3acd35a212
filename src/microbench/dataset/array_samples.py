"""Named arrays as samples: which array fills each tensor, and which holds the labels."""

import io
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from microbench.dataset.arrays import Arrays, ArrayStream, c_arrays, choose_array, numpy_arrays
from microbench.dataset.names import is_label_name, labels_for
from microbench.dataset.raw import split_bytes
from microbench.dataset.reading import Blocks, ReadLog, Request, SampleBlock, axes_of
from microbench.dataset.store import samples_in_a_block
from microbench.errors import MicrobenchError, unknown_name
from microbench.model.graph import Tensor
from microbench.support.text import counted


def memory_samples(source: Any, request: Request, log: ReadLog) -> Blocks:
    """Return the blocks of samples in arrays that were passed from Python.

    A list holds an array for each tensor or, if there is only one tensor, its samples.
    """
    if not isinstance(source, Mapping):
        is_listed = isinstance(source, list | tuple) and len(request.tensors) > 1
        source = dict(enumerate(source if is_listed else [source]))
    what = f"The {request.role} data"
    arrays = {str(name): ArrayStream.of(values, what) for name, values in source.items()}
    labels = _take_labels(arrays, what, request, log)
    return _blocks(arrays, labels, what, request, log)


def numpy_samples(path: Path, request: Request, log: ReadLog, chosen: str | None) -> Blocks:
    """Yield the samples in an .npy or .npz file. `chosen` is the NAME in FILE:NAME."""
    with numpy_arrays(path) as arrays:
        labels = _take_labels(arrays, str(path), request, log, chosen)
        if chosen is not None or len(arrays) > len(request.tensors) == 1:
            fit = [name for name in arrays if _holds_samples(arrays[name], request.tensors[0])]
            chosen = choose_array(path, arrays, chosen, fit, request.option)
            log.say(f"the array '{chosen}' of {len(arrays):,}")
            arrays = {chosen: arrays[chosen]}
        yield from _blocks(arrays, labels, str(path), request, log)


def c_samples(path: Path, request: Request, log: ReadLog, chosen: str | None) -> Blocks:
    """Yield the samples in a C array, which holds each sample's tensors one after another."""
    arrays, width = c_arrays(path), request.elements
    fit = [name for name, array in arrays.items() if width and array.size % width == 0]
    name = choose_array(path, arrays, chosen, fit, request.option)
    array, own = arrays[name], {tensor.dtype for tensor in request.tensors}
    values, problem = array.part(0, array.size), f"In {path}, {name} is {array}"
    if name not in fit:
        raise MicrobenchError(f"{problem}, but {request.wanted}", "give whole samples")
    log.say(f"the C array {name}")
    if array.c_type != "uint8" or (own == {"uint8"} and not request.stated_type):
        is_typed = array.c_type == "float" or own == {array.c_type}
        yield SampleBlock(request.split(values.reshape(-1, width)), "typed" if is_typed else "text")
    elif request.stated_type:
        yield from split_bytes(io.BytesIO(values.tobytes()), values.size, path, request, log)
    else:
        raise MicrobenchError(
            f"{problem}, which may be numbers or a dump of other data, and {request.wanted}",
            f"give {request.option}-type uint8 or {request.option}-type {min(own)}",
        )


def _take_labels(
    arrays: Arrays, source: str, request: Request, log: ReadLog, chosen: str | None = None
) -> ArrayStream | None:
    """Remove the labels from among the arrays, and return them.

    `chosen` names the array of samples, if the user did.
    """
    name = request.label_column
    if name is None and chosen is not None:
        name = _only_partner(arrays, chosen, request) if request.takes_labels else None
    elif name is None and len(arrays) == len(request.tensors) + 1:
        name = next(filter(is_label_name, arrays), None)
    if name is None:
        return None
    if name not in arrays:
        raise unknown_name(f"array of labels in {source}", name, arrays)
    log.say(f"labels in the array '{name}'" if request.takes_labels else f"'{name}' left out")
    return arrays.pop(name)


def _only_partner(arrays: Arrays, chosen: str, request: Request) -> str | None:
    """Return the array that by its name and length holds the chosen one's labels, if one does."""
    count = arrays[chosen].size // max(request.elements, 1) if chosen in arrays else None
    fitting = [name for name in labels_for(arrays, chosen) if arrays[name].shape[:1] == (count,)]
    return fitting[0] if len(fitting) == 1 else None


def _blocks(
    arrays: Arrays, labels: ArrayStream | None, source: str, request: Request, log: ReadLog
) -> Blocks:
    pairs = list(zip(_ordered(arrays, source, request, log), request.tensors, strict=True))
    for number, (array, tensor) in enumerate(pairs):
        if array.dtype.hasobject:
            raise MicrobenchError(f"{source} holds Python objects", "convert it with astype(float)")
        if not _holds_samples(array, tensor):
            raise MicrobenchError(
                f"{source} holds {array}, but the model's {request.role} {number} is {tensor}",
                "save numbers in that shape or flattened, or a stack of them along a first axis",
            )
    counts = {array.size // max(tensor.elements, 1) for array, tensor in pairs}
    if len(counts := counts | set(labels.shape[:1] or [0] if labels else ())) > 1:
        problem = f"{source} holds {' and '.join(map(str, sorted(counts)))} samples"
        raise MicrobenchError(problem, f"give each {request.role}, and any labels, the same number")
    count, step = min(counts, default=0), samples_in_a_block(8 * request.elements)
    request.check_count(count, source)
    log.say(" and ".join(str(array) for array, _ in pairs))
    for start in range(0, count, step):
        stop = min(start + step, count)
        yield SampleBlock(
            tuple(array.rows(start, stop, tensor.elements) for array, tensor in pairs),
            labels=list(labels.rows(start, stop, labels.size // count)) if labels else None,
        )


def _ordered(arrays: Arrays, source: str, request: Request, log: ReadLog) -> list[ArrayStream]:
    """Return the arrays in the tensors' order: by name if the names match, or else as they come."""
    tensors, role = request.tensors, request.role
    if len(arrays) != len(tensors):
        problem = f"{source} holds {counted(len(arrays), 'array')}, but {request.wanted}"
        raise MicrobenchError(problem, f"save one array for each {role} in an .npz")
    full, short = [t.name for t in tensors], [t.short_name for t in tensors]
    for known in (full, short, [f"{role}_{number}" for number in range(len(tensors))]):
        if set(known) == set(arrays):
            return [arrays[name] for name in known]
    if len(arrays) > 1:
        log.say(f"arrays taken in order as {', '.join(short)}")
    return list(arrays.values())


def _holds_samples(array: ArrayStream, tensor: Tensor) -> bool:
    """Return whether the array is one or more samples, each in the tensor's shape or flattened."""
    wanted, whole, each = axes_of(tensor.shape), axes_of(array.shape), axes_of(array.shape[1:])
    is_flattened = math.prod(each) == tensor.elements and 1 in (len(each), len(wanted))
    is_one_row = len(array.shape) == len(whole) == 1 and array.size % max(tensor.elements, 1) == 0
    is_shaped = wanted in (whole, each) or whole == (tensor.elements,) or is_flattened or is_one_row
    return array.dtype.kind in "biufc" and is_shaped
