"""Inputs and outputs in files: .npy, .npz or raw bytes."""

import io
import os
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from microbench.errors import MicrobenchError
from microbench.files import PathLike, read_bytes, write_atomically
from microbench.model.graph import Array, Tensor, Tensors

MAX_SAMPLES = 10_000
_MAX_UNPACKED_BYTES = 1 << 30


SampleSource = PathLike | Array | Sequence[Array] | Mapping[str, Array]
"""A file; one array; or an array for each tensor, in order or by name."""


def read_samples(source: SampleSource, tensors: Sequence[Tensor], role: str) -> tuple[Tensors, ...]:
    """Samples for the model's inputs or outputs (`role`). A leading axis holds several."""
    if isinstance(source, str | os.PathLike):
        path = str(source)
        data = read_bytes(Path(source), f"{role} data")
        is_numpy = data.startswith((b"\x93NUMPY", b"PK\x03\x04")) or path.lower().endswith(
            (".npy", ".npz")
        )
        arrays = _load(data, path) if is_numpy else None
    else:
        path, arrays = f"The {role} data", _named_arrays(source, len(tensors), role)
    if arrays is None:
        columns = _split_raw(data, tensors, path, role)
    else:
        ordered = zip(_in_model_order(arrays, tensors, path, role), tensors, strict=True)
        columns = [_fitted(*pair, f"{role} {number}", path) for number, pair in enumerate(ordered)]
    counts = {len(column) for column in columns}
    if len(counts) != 1 or not 0 < min(counts) <= MAX_SAMPLES:
        raise MicrobenchError(
            f"{path} holds {' and '.join(map(str, sorted(counts))) or 'no'} samples",
            f"give each {role} the same number, from 1 to {MAX_SAMPLES:,}",
        )
    return tuple(tuple(np.asarray(column[i]) for column in columns) for i in range(min(counts)))


def write_samples(path: Path, samples: Sequence[Tensors]) -> None:
    """An .npz that `read_samples` reads back."""
    columns = [np.stack(c) if len(samples) > 1 else c[0] for c in zip(*samples, strict=True)]
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **{f"output_{i}": c for i, c in enumerate(columns)})
    write_atomically(path, file.getvalue())


def _named_arrays(source: Any, count: int, role: str) -> dict[str, Array]:
    """A list holds an array for each tensor or, for a model with only one, its samples."""
    is_listed = isinstance(source, list | tuple) and count > 1
    named = (
        source
        if isinstance(source, Mapping)
        else dict(enumerate(source if is_listed else [source]))
    )
    try:
        return {str(name): np.asarray(values) for name, values in named.items()}
    except ValueError:
        raise MicrobenchError(f"The {role} data is ragged", "give arrays of one shape") from None


def _load(data: bytes, path: str) -> dict[str, Array]:
    try:
        loaded = np.load(io.BytesIO(data), allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"": loaded}
        if sum(member.file_size for member in loaded.zip.infolist()) > _MAX_UNPACKED_BYTES:
            raise MicrobenchError(f"{path} unpacks to over 1 GiB", "keep fewer samples in it")
        return {name: np.asarray(loaded[name]) for name in loaded.files}
    except (ValueError, OSError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error):
        raise MicrobenchError(
            f"{path} is not a whole NumPy file of numbers", "save it with numpy.save or numpy.savez"
        ) from None


def _in_model_order(
    arrays: dict[str, Array], tensors: Sequence[Tensor], path: str, role: str
) -> list[Array]:
    if len(arrays) != len(tensors):
        raise MicrobenchError(
            f"{path} holds {len(arrays)} array(s), but the model has {len(tensors)} {role}(s): "
            + ", ".join(map(str, tensors)),
            f"save one array for each {role} in an .npz",
        )
    full, short = [t.name for t in tensors], [t.short_name for t in tensors]
    numbered = [f"{role}_{number}" for number in range(len(tensors))]
    for names in (full, short, numbered):
        if set(names) == set(arrays):
            return [arrays[name] for name in names]
    return list(arrays.values())


def _fitted(array: Array, tensor: Tensor, label: str, path: str) -> Array:
    """The array as samples of the tensor, if that changes no value beyond float rounding."""
    found = f"{path} holds {array.dtype.name}[{','.join(map(str, array.shape))}]"
    wanted = f"but the model's {label} is {tensor}"

    def without_ones(shape: tuple[int, ...]) -> list[int]:
        return [size for size in shape if size != 1]

    if without_ones(tensor.shape) not in (without_ones(array.shape), without_ones(array.shape[1:])):
        raise MicrobenchError(
            f"{found}, {wanted}", "save that shape, or a stack of them along a first axis"
        )
    kind = np.dtype(tensor.dtype).kind
    same_kind = array.dtype.kind == kind or {array.dtype.kind, kind} == {"i", "u"}
    if not same_kind or (kind != "f" and not np.array_equal(array.astype(tensor.dtype), array)):
        hint = f"save it as {tensor.dtype}"
        if (q := tensor.quantization) and kind in "iu":
            hint += f", quantized as round(x / {q.scales[0]:.9g}) + {q.zero_points[0]}"
        raise MicrobenchError(f"{found}, {wanted}", hint)
    return array.astype(tensor.dtype).reshape(array.size // max(tensor.elements, 1), *tensor.shape)


def _split_raw(data: bytes, tensors: Sequence[Tensor], path: str, role: str) -> list[Array]:
    size = sum(tensor.size for tensor in tensors)
    if not data or not size or len(data) % size:
        raise MicrobenchError(
            f"{path} holds {len(data):,} raw bytes, but one sample of the model's {role} "
            f"({', '.join(map(str, tensors))}) is {size:,}",
            "give whole samples, or an .npy or .npz file",
        )
    layout = [(str(i), tensor.dtype, tensor.shape) for i, tensor in enumerate(tensors)]
    records = np.frombuffer(data, layout)
    return [records[name] for name, _, _ in layout]
