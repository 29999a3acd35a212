"""Where microbench keeps things, and how it reads and writes them safely."""

import contextlib
import hashlib
import io
import json
import os
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, Literal, TextIO

from microbench.errors import MicrobenchError, os_errors_as

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries these inside the package; a checkout has them at its root.
_DATA = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parents[1]
FIRMWARE = _DATA / "firmware"
BUNDLED_MODELS = _DATA / "models"

PathLike = str | os.PathLike[str]

ModelFormat = Literal["tflite", "circle"]
MODEL_IDENTIFIERS: dict[bytes, ModelFormat] = {b"TFL3": "tflite", b"CIR0": "circle"}
"""The format that each flatbuffer identifier (bytes 4 to 7 of the file) stands for."""


def digest(*parts: object) -> str:
    """Return the SHA-256 of the parts, in hex. A part that is not bytes counts by its repr."""
    return digest_of(parts)


def digest_of(parts: Iterable[object]) -> str:
    """Return the SHA-256 of parts that are read one at a time, so they need not fit in memory."""
    state = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else repr(part).encode()
        state.update(len(data).to_bytes(8, "little"))
        state.update(data)
    return state.hexdigest()


def encodable(text: str) -> str:
    """Return the text with "?" for whatever UTF-8 cannot encode.

    A file's name need not be valid UTF-8, but a result must be.
    """
    return text.encode(errors="replace").decode()


def name_of(path: Path) -> str:
    return encodable(path.absolute().name)


def file_and_array(name: PathLike) -> tuple[Path, str | None]:
    """Split a name such as data.h:second into the file and the array that it chooses, if any."""
    file, _, array = str(name).rpartition(":")
    if file and not os.path.lexists(name) and Path(file).is_file():
        return Path(file), array
    return Path(name), None


def open_binary(path: Path, what: str) -> io.BufferedReader:
    """Open a file that the user named. `what` says what it should be, for the error."""
    try:
        return path.open("rb")
    except IsADirectoryError:
        raise MicrobenchError(f"{path} is a folder", f"name the {what} file itself") from None
    except FileNotFoundError:
        raise MicrobenchError(f"There is no {what} at {path}", "check the path") from None
    except OSError as error:
        raise MicrobenchError(
            f"Cannot read {path} ({error.strerror})", "check the path and its permissions"
        ) from None


def open_text(path: Path, what: str) -> TextIO:
    """Open a user's text file, in UTF-8, UTF-16 or UTF-32.

    An invalid byte becomes a backslash escape, so that names which differ in one stay distinct.
    """
    file = open_binary(path, what)
    return io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), "backslashreplace")


def read_bytes(path: Path, what: str, limit: int = 1 << 30) -> bytes:
    """Return the bytes of a file that the user named, or refuse one of over `limit` bytes."""
    with open_binary(path, what) as file, os_errors_as(f"Cannot read {path}", "check the disk"):
        data = file.read(limit + 1) if path.stat().st_size <= limit else None
    if data is None or len(data) > limit:
        raise MicrobenchError(
            f"{path} is over the limit of {limit >> 20} MiB", f"check that it is the {what}"
        )
    return data


def write_atomically(path: Path, data: bytes) -> None:
    with writing_atomically(path) as file:
        file.write(data)


@contextlib.contextmanager
def writing_atomically(path: Path) -> Iterator[BinaryIO]:
    """Open a file for writing, so that a reader sees the old content or the new, never a part."""
    with os_errors_as(f"Cannot write {path}", "check the folder and its free space"):
        is_special = path.exists() and not path.is_file()  # a pipe must not be replaced
        with path.open("wb") if is_special else _replacing(path.resolve()) as file:
            yield file


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".microbench-{uuid.uuid4().hex}")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
