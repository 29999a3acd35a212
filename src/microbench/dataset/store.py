"""Samples and pipes in temporary files, which can be read again and take no memory."""

import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, overload

import numpy as np

from microbench.errors import MicrobenchError
from microbench.model.graph import Array, Tensor, Tensors
from microbench.support.files import open_binary

BLOCK_BYTES = 1 << 20
"""The bytes handled at once: enough for NumPy to be quick, and few enough to hold in memory."""
_MOST_PIPED_BYTES = 1 << 30
_PLACE_BYTES = 100
"""The room for the text that says where a sample came from. A longer text keeps its end."""


class Samples(Sequence[Tensors]):
    """A list of samples: an array for each tensor, and a place in the data, such as "row 7"."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        self.tensors = tuple(tensors)
        self._fields = [str(number) for number in range(len(tensors))]
        layout = [(str(number), each.dtype, each.shape) for number, each in enumerate(tensors)]
        self._record = np.dtype([*layout, ("place", f"S{_PLACE_BYTES}", ())])
        self._file = tempfile.SpooledTemporaryFile(BLOCK_BYTES)  # noqa: SIM115 - see the next line
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()  # the cases of one model share its samples
        self._count = 0

    def extend(self, columns: Sequence[Array], places: Sequence[str] | None = None) -> None:
        """Add samples, from an array for each tensor whose first axis counts them."""
        records = np.zeros(len(columns[0]), self._record)
        for name, column in zip(self._fields, columns, strict=True):
            records[name] = column.reshape(records[name].shape)
        if places is not None:
            records["place"] = [each.encode(errors="replace")[-_PLACE_BYTES:] for each in places]
        self._write(records.tobytes())

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: int) -> Tensors: ...
    @overload
    def __getitem__(self, index: slice) -> list[Tensors]: ...
    def __getitem__(self, index: int | slice) -> Tensors | list[Tensors]:
        if isinstance(index, slice):
            return [self[each] for each in range(self._count)[index]]
        record = self._read(range(self._count)[index], 1)
        return tuple(np.array(record[name][0]) for name in self._fields)

    def place(self, index: int) -> str:
        return bytes(self._read(index, 1)["place"][0]).decode(errors="ignore")

    def blocks(self, position: int) -> Iterator[Array]:
        """Yield all the samples of one tensor, a block at a time."""
        step = samples_in_a_block(self._record.itemsize)
        for start in range(0, self._count, step):
            yield self._read(start, step)[self._fields[position]]

    def _read(self, start: int, count: int) -> Array:
        with self._lock:
            self._file.seek(start * self._record.itemsize)
            return np.frombuffer(self._file.read(count * self._record.itemsize), self._record)

    def _write(self, data: bytes) -> None:
        with self._lock:
            self._file.seek(0, os.SEEK_END)
            self._file.write(data)
            self._file.flush()
            self._count += len(data) // self._record.itemsize

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the contents, since a worker on a cluster cannot see the temporary file."""
        return Samples, (self.tensors,), self._read(0, self._count).tobytes()

    def __setstate__(self, data: bytes) -> None:
        self._write(data)


def copy_of_pipe(pipe: Path, owner: object) -> Path:
    """Copy a pipe to a temporary file of the same name, which lasts as long as `owner`."""
    copy = Path(tempfile.mkdtemp(prefix="microbench-pipe-"), pipe.name)
    weakref.finalize(owner, shutil.rmtree, copy.parent, ignore_errors=True)
    with open_binary(pipe, "data") as source, copy.open("wb") as file:
        while file.write(source.read(BLOCK_BYTES)):
            if file.tell() > _MOST_PIPED_BYTES:
                raise MicrobenchError(f"{pipe} gives more than the limit of 1 GiB", "give a file")
    return copy


def samples_in_a_block(sample_bytes: int) -> int:
    return max(BLOCK_BYTES // max(sample_bytes, 1), 1)
