"""Read a file, a folder or arrays as samples of a model's inputs or outputs."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from microbench.dataset.arrays import read_memory, read_numpy
from microbench.dataset.c_arrays import read_c_array
from microbench.dataset.conversion import Conversion
from microbench.dataset.folders import files_in
from microbench.dataset.formats import format_of
from microbench.dataset.labels import LabelList
from microbench.dataset.raw import read_raw
from microbench.dataset.reading import ReadLog, Request, SampleBlock, SampleSource
from microbench.dataset.store import Samples
from microbench.dataset.tables import read_table
from microbench.errors import MicrobenchError
from microbench.support.files import BUNDLED_MODELS, PathLike, file_and_array, name_of
from microbench.support.text import counted


@dataclass(frozen=True)
class Read:
    samples: Samples
    name: str
    """Of the source, without its folders, since a result gets published."""
    account: ReadLog
    labels: LabelList
    """Those that came with the samples, if any did."""
    is_folder: bool
    ids: dict[str, list[int]]
    """Hashes of the blocks' ids, to which a table of labels is held."""

    @property
    def sentence(self) -> str:
        return self.account.sentence(f"{counted(len(self.samples), 'sample')} from {self.name}")


def read_samples(source: SampleSource, request: Request, others: Collection[Path] = ()) -> Read:
    """In a folder, the `others` are not samples."""
    read, conversions = _read(source, request, others, [False] * len(request.tensors))
    are_stored = [each.must_be_read_as_stored(read.name) for each in conversions]
    if any(are_stored):
        doubts = read.account.doubts
        read, conversions = _read(source, request, others, are_stored)
        read.account.doubts |= doubts
    for conversion in conversions:
        conversion.describe()
    return read


def locate_file(name: PathLike) -> tuple[Path, str | None]:
    """The file, and the array that is chosen in it. The bundled data needs no folder."""
    path, array = file_and_array(name)
    return (path if os.path.lexists(path) else bundled_data(str(name)) or path), array


def bundled_data(name: str) -> Path | None:
    return next((path for path in BUNDLED_MODELS.glob("*.csv") if path.name == name), None)


def _read(
    source: SampleSource, request: Request, others: Collection[Path], are_stored: list[bool]
) -> tuple[Read, list[Conversion]]:
    account, samples, labels = ReadLog(), Samples(request.tensors), LabelList()
    if isinstance(source, str | os.PathLike):
        path, array = locate_file(source)
        name, is_folder = name_of(path), path.is_dir()
        blocks = (
            _folder_blocks(path, request, account, others)
            if is_folder
            else _file_blocks(path, request, account, array)
        )
    else:
        name, is_folder, blocks = "the arrays", False, read_memory(source, request, account)
    conversions = [
        Conversion(tensor, request, account, is_stored)
        for tensor, is_stored in zip(request.tensors, are_stored, strict=True)
    ]
    ids: dict[str, list[int]] = {}
    for block in blocks:
        request.check_count(len(samples) + len(block), name)
        locate = partial(_locate, name, block, len(samples))
        pairs = zip(conversions, block.columns, strict=True)
        samples.extend([c.convert(rows, block.meaning, locate) for c, rows in pairs], block.places)
        for number, label in enumerate(block.labels or ()):
            labels.add(label, locate(number))
        for column, cells in block.ids.items():
            ids.setdefault(column, []).extend(map(hash, cells))
    if not samples:
        raise MicrobenchError(f"There are no samples in {name}", "give at least one")
    return Read(samples, name, account, labels, is_folder, ids), conversions


def _locate(name: str, block: SampleBlock, first: int, number: int) -> str:
    return f"{name}, {block.places[number] if block.places else f'sample {first + number}'}"


def _file_blocks(
    path: Path, request: Request, account: ReadLog, array: str | None = None
) -> Iterator[SampleBlock]:
    found = format_of(path, f"{request.role} data", request.stated_type is not None)
    if array is not None and found not in ("c", "numpy"):
        raise MicrobenchError(f"{path} is neither an .npz nor a C file", f"leave out ':{array}'")
    # The libraries for images and sound are slow to load, and most commands need neither.
    match found:
        case "image":
            from microbench.dataset.images import read_image

            return read_image(path, request, account)
        case "audio":
            from microbench.dataset.audio import read_audio

            return read_audio(path, request, account)
        case "c":
            return read_c_array(path, request, account, array)
        case "numpy":
            return read_numpy(path, request, account, array)
    return {"table": read_table, "raw": read_raw}[found](path, request, account)


def _folder_blocks(
    folder: Path, request: Request, account: ReadLog, others: Collection[Path]
) -> Iterator[SampleBlock]:
    """A file's samples have its subfolder's name as their label, unless the file has labels."""
    names = files_in(folder, others, account)
    request.check_count(len(names), folder)
    for name in names:
        subfolder, slash, _ = name.partition("/")
        taken = 0
        for block in _file_blocks(folder / name, request, account):
            numbered = [f"sample {n}" if n else "" for n in range(taken, taken + len(block))]
            places = [f"{name}, {at}" if at else name for at in block.places or numbered]
            taken += len(block)
            if block.labels is None and slash:
                account.say("labels from the subfolders")
                block = replace(block, labels=[subfolder] * len(block))
            yield replace(block, places=places, ids={})
