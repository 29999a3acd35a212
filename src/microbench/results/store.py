"""Results as JSON files."""

import gzip
import io
import re
import zlib
from pathlib import Path

import msgspec

from microbench.errors import MicrobenchError
from microbench.results.schema import SCHEMA, Result
from microbench.results.upgrade import upgraded
from microbench.support.files import PathLike, read_bytes, write_atomically
from microbench.support.text import decode

_MAX_BYTES = 1 << 30
_MOST_EXPANSION = 1032
"""gzip's highest ratio. A file whose last bytes state a larger size was cut short."""
_MAKE_ONE = "make one with `microbench compare MODEL --format json --output FILE`"
_RESTORE = "restore the file, or measure again"
# JSON allows these control characters unescaped, but a terminal would act on them.
_CONTROLS = re.compile("[\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class _Header(msgspec.Struct):
    """The fields that are read first, since the rest of a newer file may have any shape."""

    schema: int
    microbench: str | None = None


def load(path: PathLike) -> Result:
    """Read a result that `save` or a command wrote, and that gzip may have compressed since."""
    data = read_bytes(Path(path), "result", _MAX_BYTES)
    try:
        if data.startswith(b"\x1f\x8b"):
            data = _expanded(data, path)
        text = _text_or_nothing(data)
        header = _header(text, path)
        result = msgspec.json.decode(text, type=Result)
    except (msgspec.DecodeError, RecursionError, EOFError, OSError, zlib.error) as error:
        raise MicrobenchError(f"{path} is damaged ({error})", _RESTORE) from None
    # The field's default is this version, which did not write the file.
    return upgraded(msgspec.structs.replace(result, microbench=header.microbench))


def save(result: Result, path: PathLike) -> None:
    """Write a result so that a crash leaves the old file or the new one."""
    write_atomically(Path(path), to_json(result).encode())


def to_json(value: object) -> str:
    text = msgspec.json.format(msgspec.json.encode(value), indent=2).decode()
    return _CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text) + "\n"


def _expanded(data: bytes, path: PathLike) -> bytes:
    # A gzip file ends with its size. That can be too small, so the bytes are counted as well.
    size = int.from_bytes(data[-4:], "little")
    with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
        if size <= _MAX_BYTES or size > len(data) * _MOST_EXPANSION:
            size = file.seek(_MAX_BYTES + 1)
    if size > _MAX_BYTES:
        raise MicrobenchError(
            f"{path} expands to over the limit of {_MAX_BYTES >> 20} MiB",
            "check that it is a result",
        )
    return gzip.decompress(data)


def _text_or_nothing(data: bytes) -> str:
    try:
        return decode(data)
    except UnicodeDecodeError:
        return ""


def _header(text: str, path: PathLike) -> _Header:
    not_a_result = MicrobenchError(f"{path} is not a microbench result", _MAKE_ONE)
    if not text.lstrip().startswith("{"):
        raise not_a_result
    try:
        header = msgspec.json.decode(text, type=_Header)
    except msgspec.ValidationError:
        raise not_a_result from None
    if header.schema > SCHEMA:
        raise MicrobenchError(
            f"{path} has the newer schema {header.schema}, and this microbench reads {SCHEMA}",
            "upgrade microbench",
        )
    if header.schema < 1:
        raise not_a_result
    return header
