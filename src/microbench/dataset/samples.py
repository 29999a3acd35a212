"""Read a file, a folder or arrays as samples of a model's inputs or outputs."""

import functools
import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from microbench.dataset.array_samples import c_samples, memory_samples, numpy_samples
from microbench.dataset.conversion import Conversion
from microbench.dataset.folders import files_in, labels_in_paths, several_sets
from microbench.dataset.formats import format_of
from microbench.dataset.labels import LabelList
from microbench.dataset.raw import raw_samples
from microbench.dataset.reading import Blocks, ReadLog, Request, SampleSource
from microbench.dataset.store import Samples
from microbench.dataset.table_samples import table_samples
from microbench.errors import MicrobenchError
from microbench.support.files import BUNDLED_MODELS, PathLike, file_and_array, name_of
from microbench.support.text import counted, without_folders


@dataclass(frozen=True)
class Read:
    """The samples of one source, and all that came with them."""

    samples: Samples
    name: str
    """The source's name without its folders, since a result gets published."""
    log: ReadLog = field(default_factory=ReadLog)
    labels: LabelList = field(default_factory=LabelList)
    files: dict[str, int] = field(default_factory=dict)
    """The number of samples in each file of a folder, in order, by its path in the folder."""
    ids: dict[str, list[int]] = field(default_factory=dict)
    """The hashes of each column of ids, to compare with those in a table of labels."""
    array: str | None = None
    """The name of the array that the user chose in the file, as in FILE:NAME."""

    @property
    def sentence(self) -> str:
        return self.log.sentence(f"{counted(len(self.samples), 'sample')} from {self.name}")


def read_samples(source: SampleSource, request: Request) -> Read:
    """Return a source's samples. It is read again if its numbers prove to be already quantized."""
    read, conversions = _read(source, request, [False] * len(request.tensors))
    are_stored = [each.must_be_read_as_stored(read.name) for each in conversions]
    if any(are_stored):
        doubts = read.log.doubts
        read, conversions = _read(source, request, are_stored)
        read.log.doubts |= doubts
    for conversion in conversions:
        conversion.describe()
    return read


def locate_file(name: PathLike) -> tuple[Path, str | None]:
    """Return the file that a name means, and the array chosen in it. Bundled data needs no path."""
    path, array = file_and_array(name)
    return (path if os.path.lexists(path) else bundled_data(str(name)) or path), array


def bundled_data(name: str) -> Path | None:
    return next((path for path in BUNDLED_MODELS.glob("*.csv") if path.name == name), None)


def _read(
    source: SampleSource, request: Request, are_stored: list[bool]
) -> tuple[Read, list[Conversion]]:
    if isinstance(source, str | os.PathLike):
        path, array = locate_file(source)
        read = Read(Samples(request.tensors), name_of(path), array=array)
        blocks = _path_blocks(path, array, request, read)
    else:
        read = Read(Samples(request.tensors), "the arrays")
        blocks = memory_samples(source, request, read.log)
    conversions = [
        Conversion(tensor, request, read.log, is_stored)
        for tensor, is_stored in zip(request.tensors, are_stored, strict=True)
    ]
    for block in blocks:
        request.check_count(len(read.samples) + len(block), read.name)
        if request.columns and block.ids is None:
            raise MicrobenchError(f"{read.name} is not a table", "leave out --columns")
        locate = functools.partial(block.locate, read.name, len(read.samples))
        pairs = zip(conversions, block.columns, strict=True)
        converted = [each.convert(rows, block.meaning, locate) for each, rows in pairs]
        read.samples.extend(converted, block.places)
        if block.labels is None:
            read.labels.first_unusable = read.labels.first_unusable or locate(0)
        for number, label in enumerate(block.labels or ()):
            read.labels.add(label, locate(number))
        for column, cells in (block.ids or {}).items():
            read.ids.setdefault(column, []).extend(map(hash, cells))
    if not read.samples:
        raise MicrobenchError(f"There are no samples in {read.name}", "give at least one")
    return read, conversions


def _path_blocks(path: Path, array: str | None, request: Request, read: Read) -> Blocks:
    """Yield the samples of a file or a folder. A sample with no label takes one from its path."""
    is_folder = path.is_dir()
    names = files_in(path, request.other_files, read.log) if is_folder else [path.name]
    request.check_count(len(names), path)
    labels, origin = labels_in_paths(names, request.classes)
    if sets := several_sets(path, names, request.classes):
        read.log.doubt("sets", without_folders(f"{sets} Here they were read as one."))
    for name, label in zip(names, labels, strict=True):
        taken = 0
        for block in _file_blocks(path / name if is_folder else path, array, request, read.log):
            if label and block.labels is None and request.takes_labels:
                if sets:
                    raise sets
                read.log.say(f"labels from {origin}")
                block = replace(block, labels=[label] * len(block))
            if is_folder:
                numbered = (f"sample {n}" if n else "" for n in range(taken, taken + len(block)))
                places = [f"{name}, {at}" if at else name for at in block.places or numbered]
                block = replace(block, places=places, ids=block.ids and {})
                read.files[name] = taken = taken + len(block)
            yield block


def _file_blocks(path: Path, array: str | None, request: Request, log: ReadLog) -> Blocks:
    found = format_of(path, f"{request.role} data", request.stated_type is not None)
    if found in ("c", "numpy"):
        return (c_samples if found == "c" else numpy_samples)(path, request, log, array)
    if array is not None:
        raise MicrobenchError(f"{path} is neither an .npz nor a C file", f"leave out ':{array}'")
    # The libraries for images and sound are slow to load, and most commands need neither.
    if found == "image":
        from microbench.dataset.images import image_samples

        return image_samples(path, request, log)
    if found == "audio":
        from microbench.dataset.audio import audio_samples

        return audio_samples(path, request, log)
    return (table_samples if found == "table" else raw_samples)(path, request, log)
