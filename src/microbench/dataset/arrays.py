"""Samples as NumPy arrays: in memory, or in .npy and .npz files, which are read as a stream."""

import contextlib
import math
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from microbench.dataset.names import is_label_name
from microbench.dataset.reading import ReadLog, Request, SampleBlock, axes_of
from microbench.dataset.store import samples_in_a_block
from microbench.errors import MicrobenchError, unknown_name
from microbench.model.graph import Array, Tensor
from microbench.support.files import open_binary, writing_atomically

_MOST_BYTES_AT_ONCE = 1 << 30


@dataclass(frozen=True)
class ArrayStream:
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    take: Callable[[int], Array]
    """The next so many elements, in row-major order."""

    @classmethod
    def of(cls, values: Any, what: str) -> "ArrayStream":
        try:
            array = np.asarray(values)
        except ValueError:
            raise MicrobenchError(f"{what} is ragged", "give arrays of one shape") from None
        rest = array.ravel()

        def take(count: int) -> Array:
            nonlocal rest
            taken, rest = rest[:count], rest[count:]
            return taken

        return cls(array.dtype, array.shape, take)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def rows(self, count: int, width: int) -> Array:
        return self.take(count * width).reshape(count, width)

    def __str__(self) -> str:
        return f"{self.dtype.name}[{','.join(map(str, self.shape))}]"


def read_memory(source: Any, request: Request, account: ReadLog) -> Iterator[SampleBlock]:
    """A list holds an array for each tensor or, for a model with only one, its samples."""
    is_listed = isinstance(source, list | tuple) and len(request.tensors) > 1
    named = (
        source
        if isinstance(source, Mapping)
        else dict(enumerate(source if is_listed else [source]))
    )
    what = f"The {request.role} data"
    arrays = {str(name): ArrayStream.of(values, what) for name, values in named.items()}
    return _blocks(arrays, what, request, account)


def read_numpy(
    path: Path, request: Request, account: ReadLog, chosen: str | None = None
) -> Iterator[SampleBlock]:
    with open_arrays(path) as arrays:
        if chosen is not None:
            if chosen not in arrays:
                raise unknown_name(f"array in {path}", chosen, arrays)
            account.say(f"the array '{chosen}'")
            arrays = {
                name: arrays[name] for name in arrays if name in (chosen, request.label_column)
            }
        of_values = arrays.keys() - {_label_array(arrays, str(path), request)}
        if len(request.tensors) == 1 and len(of_values) > 1:
            raise MicrobenchError(
                f"{path} holds the arrays {', '.join(arrays)}, but {request.wanted}",
                f"choose one as {path}:NAME, and any labels with --labels {path}:NAME",
            )
        yield from _blocks(arrays, str(path), request, account)


@contextlib.contextmanager
def open_arrays(path: Path) -> Iterator[dict[str, ArrayStream]]:
    """The arrays of an .npz by name, or the one of an .npy with no name."""
    with open_binary(path, "data") as file, contextlib.ExitStack() as stack:
        with _damage_explained(path):
            is_archive = file.read(2) == b"PK"
            file.seek(0)
            if is_archive:
                archive = stack.enter_context(zipfile.ZipFile(file))
                if not all(name.endswith(".npy") for name in archive.namelist()):
                    raise MicrobenchError(
                        f"{path} is a zip archive or a spreadsheet",
                        "unpack it and give the folder, or save it as CSV",
                    )
                arrays = {
                    name.removesuffix(".npy"): _stream(
                        stack.enter_context(archive.open(name)), path
                    )
                    for name in archive.namelist()
                }
            else:
                arrays = {"": _stream(file, path)}
        yield arrays


@contextlib.contextmanager
def _damage_explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
        raise MicrobenchError(
            f"{path} is not a whole NumPy file of numbers", "save it with numpy.save or numpy.savez"
        ) from None


def _stream(file: IO[bytes], path: Path) -> ArrayStream:
    is_first_version = np.lib.format.read_magic(file) == (1, 0)
    shape, is_column_major, dtype = (
        np.lib.format.read_array_header_1_0(file)
        if is_first_version
        else np.lib.format.read_array_header_2_0(file)
    )
    if min(shape, default=0) < 0:
        raise ValueError

    def take(count: int) -> Array:
        if dtype.hasobject:  # they are pickled, and unpickling can run any code
            raise MicrobenchError(
                f"{path} holds Python objects, which are not read",
                "save the array with astype(str) if it holds names, or else astype(float)",
            )
        with _damage_explained(path):
            values = np.frombuffer(file.read(count * dtype.itemsize), dtype, count)
        return values.astype(dtype.newbyteorder("="), copy=False)

    if not is_column_major or dtype.hasobject:
        return ArrayStream(dtype, shape, take)
    if math.prod(shape) * dtype.itemsize > _MOST_BYTES_AT_ONCE:
        raise MicrobenchError(
            f"{path} is in column-major order and over 1 GiB, so it cannot be read as a stream",
            "save numpy.ascontiguousarray of it",
        )
    return ArrayStream.of(take(math.prod(shape)).reshape(shape, order="F"), str(path))


def _blocks(
    arrays: dict[str, ArrayStream], source: str, request: Request, account: ReadLog
) -> Iterator[SampleBlock]:
    label_name = _label_array(arrays, source, request)
    labels = None if label_name is None else arrays.pop(label_name)
    ordered = _in_model_order(arrays, source, request, account)
    pairs = list(zip(ordered, request.tensors, strict=True))
    counts = {
        _sample_count(array, tensor, f"{request.role} {number}", source)
        for number, (array, tensor) in enumerate(pairs)
    }
    if len(counts) > 1:
        raise MicrobenchError(
            f"{source} holds {' and '.join(map(str, sorted(counts)))} samples",
            f"give each {request.role} the same number",
        )
    count = min(counts, default=0)
    request.check_count(count, source)
    account.say(" and ".join(map(str, ordered)))
    if labels is not None:
        if labels.shape[:1] != (count,):
            raise MicrobenchError(
                f"{source} holds {count:,} samples, but its array '{label_name}' is {labels}",
                "give one label for each sample",
            )
        account.say(f"labels in the array '{label_name}'")
    step = samples_in_a_block(np.dtype(float).itemsize * request.elements)
    for start in range(0, count, step):
        taken = min(step, count - start)
        yield SampleBlock(
            tuple(array.rows(taken, tensor.elements) for array, tensor in pairs),
            labels=list(labels.rows(taken, labels.size // count)) if labels else None,
        )


def _label_array(arrays: dict[str, ArrayStream], source: str, request: Request) -> str | None:
    if request.label_column is not None and request.label_column not in arrays:
        raise MicrobenchError(
            f"{source} has no array named '{request.label_column}'",
            "give the labels in --labels, or correct --label-column",
        )
    if request.label_column is None and len(arrays) == len(request.tensors) + 1:
        return next(filter(is_label_name, arrays), None)
    return request.label_column


def _in_model_order(
    arrays: dict[str, ArrayStream], source: str, request: Request, account: ReadLog
) -> list[ArrayStream]:
    tensors, role = request.tensors, request.role
    if len(arrays) != len(tensors):
        names = f" ({', '.join(arrays)})" if any(arrays) else ""
        raise MicrobenchError(
            f"{source} holds {len(arrays)} array(s){names}, but the model has {len(tensors)} "
            f"{role}(s): {', '.join(map(str, tensors))}",
            f"save one array for each {role} in an .npz",
        )
    full, short = [t.name for t in tensors], [t.short_name for t in tensors]
    numbered = [f"{role}_{number}" for number in range(len(tensors))]
    for known in (full, short, numbered):
        if set(known) == set(arrays):
            return [arrays[name] for name in known]
    if len(arrays) > 1:
        account.say(f"arrays taken in order as {', '.join(short)}")
    return list(arrays.values())


def _sample_count(array: ArrayStream, tensor: Tensor, label: str, source: str) -> int:
    """A sample has the tensor's shape, or else one of the two is flat."""
    wanted, whole, each = axes_of(tensor.shape), axes_of(array.shape), axes_of(array.shape[1:])
    is_flattened = math.prod(each) == tensor.elements and 1 in (len(each), len(wanted))
    is_one_row = len(whole) == 1 and whole[0] % max(tensor.elements, 1) == 0
    is_shaped = wanted in (whole, each) or is_flattened or (is_one_row and array.shape == whole)
    if array.dtype.hasobject:
        raise MicrobenchError(f"{source} holds Python objects", "convert it with astype(float)")
    if array.dtype.kind not in "biufc" or not (is_shaped or whole == (tensor.elements,)):
        raise MicrobenchError(
            f"{source} holds {array}, but the model's {label} is {tensor}",
            "save numbers in that shape or flattened, or a stack of them along a first axis",
        )
    return array.size // max(tensor.elements, 1)


def write_outputs(path: Path, outputs: Sequence[Sequence[Array]]) -> None:
    """An .npz that `read_numpy` reads back. Several samples are stacked along a first axis."""
    stack = (len(outputs),) if len(outputs) > 1 else ()
    with writing_atomically(path) as file, zipfile.ZipFile(file, "w") as archive:
        for position, first in enumerate(outputs[0]):
            header = {
                "descr": first.dtype.str,
                "fortran_order": False,
                "shape": stack + first.shape,
            }
            with archive.open(f"output_{position}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array_header_1_0(member, header)
                for sample in outputs:
                    member.write(sample[position].tobytes())
