"""A digest of the user's inputs as they were given. It shows that two models saw the same data."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from microbench.dataset.folders import files_in
from microbench.dataset.reading import ReadLog, SampleSource
from microbench.dataset.samples import locate_file
from microbench.support.files import digest_of, open_binary


def source_digest(source: SampleSource) -> str | None:
    """Return the digest, or None for a pipe, which cannot be read again."""
    if isinstance(source, Mapping):
        return digest_of(part for name in sorted(source) for part in _of_array(source[name]))
    if isinstance(source, list | tuple):
        return digest_of(part for each in source for part in _of_array(each))
    if not isinstance(source, str | os.PathLike):
        return digest_of(_of_array(source))
    path, array = locate_file(source)
    if path.is_dir():
        return digest_of((name, _of_file(path / name)) for name in files_in(path, (), ReadLog()))
    return digest_of((_of_file(path), array)) if path.is_file() else None


def _of_array(values: object) -> tuple[object, ...]:
    array = np.asarray(values)
    return array.dtype.str, array.shape, array.tobytes()


def _of_file(path: Path) -> str:
    with open_binary(path, "input") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
