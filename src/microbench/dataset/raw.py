"""Samples as bare little-endian numbers, in the model's own types unless another is stated."""

from pathlib import Path
from typing import IO

import numpy as np

from microbench.dataset.formats import HEAD_BYTES
from microbench.dataset.reading import Blocks, ReadLog, Request, SampleBlock
from microbench.dataset.store import samples_in_a_block
from microbench.errors import MicrobenchError
from microbench.support.files import name_of, open_binary
from microbench.support.text import counted

_FLOATS = ("float32", "float64")
_USUAL_SIZES = (1e-7, 1e7)
"""The usual magnitudes of real data. Under a fifth of all 32-bit patterns are such floats."""
_SURE_COUNT = 4
"""The fewest floats that prove a file's type. Random bytes pass for 4 once in 1,000 times."""


def raw_samples(path: Path, request: Request, log: ReadLog) -> Blocks:
    with open_binary(path, f"{request.role} data") as file:
        size = path.stat().st_size
        if request.stated_type is None:
            _question_type(file.read(HEAD_BYTES), size, path, request, log)
            file.seek(0)
        yield from split_bytes(file, size, path, request, log)


def split_bytes(file: IO[bytes], size: int, path: Path, request: Request, log: ReadLog) -> Blocks:
    """Yield the samples in a stream of `size` bytes, each holding its tensors back to back."""
    types = [request.stated_type or tensor.dtype for tensor in request.tensors]
    pairs = enumerate(zip(types, request.tensors, strict=True))
    record = np.dtype([(str(number), name, (tensor.elements,)) for number, (name, tensor) in pairs])
    described = " and ".join(dict.fromkeys(types))
    if not record.itemsize or size % record.itemsize:
        raise MicrobenchError(
            f"{path} holds {size:,} raw bytes, but {request.wanted}, and one sample of that in "
            f"{described} is {record.itemsize:,} bytes",
            f"give whole samples, or state the file's type in {request.option}-type",
        )
    request.check_count(size // record.itemsize, path)
    log.is_for_one_type |= request.stated_type is None
    log.say(f"raw bytes as {described}")
    while data := file.read(samples_in_a_block(8 * record.itemsize) * record.itemsize):
        records = np.frombuffer(data, record)
        yield SampleBlock(tuple(records[name] for name in record.names or ()))


def _question_type(head: bytes, size: int, path: Path, request: Request, log: ReadLog) -> None:
    """Warn of, or refuse, a file that seems to hold floats of another type than the model's."""
    own_type, *more_types = {tensor.dtype for tensor in request.tensors} or {""}
    is_borne_out = own_type in _FLOATS and _looks_like(head, own_type, allows_zero=False)
    if more_types or is_borne_out or not request.elements:
        return
    for other in _FLOATS:
        width = np.dtype(other).itemsize
        if other == own_type or size % (width * request.elements) or not _looks_like(head, other):
            continue
        # Bytes that are all alike look like floats from wherever one starts.
        if own_type != "float32" and _looks_like(head[1:], other):
            continue
        samples = counted(size // (width * request.elements), f"{other} sample")
        doubt = f"looks like {samples}, but {request.wanted}"
        advice = f"give {request.option}-type {other} or {request.option}-type {own_type}"
        if own_type[0] in "iu" and size >= _SURE_COUNT * width:
            raise MicrobenchError(f"{path} {doubt}", f"to say which it holds, {advice}")
        taken = f"It was read as {own_type}; to be sure, {advice}."
        log.doubt("type", f"{name_of(path)} {doubt}. {taken}")
        return


def _looks_like(data: bytes, float_type: str, allows_zero: bool = True) -> bool:
    values = np.frombuffer(data, float_type, len(data) // np.dtype(float_type).itemsize)
    with np.errstate(invalid="ignore"):  # the bytes may hold a signalling NaN
        sizes = np.abs(values[values != 0] if allows_zero else values)
        return bool(sizes.size and ((sizes > _USUAL_SIZES[0]) & (sizes < _USUAL_SIZES[1])).all())
