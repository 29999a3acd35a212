"""Reading labels, and the names of classes, that are given apart from the inputs."""

import contextlib
import json
import os
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from microbench.dataset.arrays import ArrayStream, c_arrays, choose_array, numpy_arrays
from microbench.dataset.file_matching import ListedFile, by_file, question_order
from microbench.dataset.formats import Format, format_of
from microbench.dataset.label_tables import table_labels
from microbench.dataset.labels import LabelList
from microbench.dataset.names import is_label_name, labels_for, one_spelling
from microbench.dataset.reading import PlacedLabels, ReadLog, Request
from microbench.dataset.samples import Read, locate_file
from microbench.errors import MicrobenchError
from microbench.model.graph import Array
from microbench.support.files import PathLike, name_of, read_bytes
from microbench.support.text import counted, decode

LabelSource = PathLike | Array | Sequence[str] | Sequence[float]
ClassSource = PathLike | Sequence[str]

_MOST_BYTES_READ_WHOLE = 64 << 20
_MOST_SURPLUS = 10_000  # the most surplus labels that are counted for the error message


def read_labels(source: LabelSource, inputs: Read, request: Request, log: ReadLog) -> LabelList:
    """Return one label for each input sample, or raise an error if the counts differ."""
    found, count, name, read = LabelList(), len(inputs.samples), "the labels", 0
    if isinstance(source, str | os.PathLike):
        path, array = locate_file(source)
        _check_exists(path)
        name, chosen = name_of(path), array or request.label_column
        if path.suffix.lower() == ".labels" and (entries := _edge_impulse_entries(path)):
            placed = by_file(entries, path, inputs, log)
        elif (kind := format_of(path, "labels")) == "table":
            placed, found.column_names = table_labels(path, chosen, inputs, request, log)
        else:
            placed = _from_arrays(path, kind, chosen, inputs, log)
    else:
        placed = _from_array(ArrayStream.of(source, "The labels"), name, count, log)
    for label, place in islice(placed, count + _MOST_SURPLUS):
        found.add(label, place)
        read += 1
    if read != count:
        raise MicrobenchError(
            f"There are {'over ' if next(placed, None) else ''}{counted(read, 'label')} in {name}, "
            f"and {counted(count, 'sample')} in {inputs.name}{inputs.log.on_header}{log.on_header}",
            "give one label for each sample, and check that each header has words in it",
        )
    return found


def read_classes(source: ClassSource) -> tuple[str, ...]:
    """Return the class names in a list, in text with commas, or in a file with one on each line."""
    if not isinstance(source, str | os.PathLike):
        return tuple(one_spelling(str(name)) for name in source)
    lines = [str(source)]
    if "," not in lines[0] or os.path.isfile(source):  # noqa: PTH113 - a long list is no path
        data = read_bytes(Path(source), "list of classes", _MOST_BYTES_READ_WHOLE)
        lines = list(filter(None, map(str.strip, decode(data, "backslashreplace").splitlines())))
    if len(lines) <= 1:
        lines = [name.strip() for name in "".join(lines).split(",")]
    elif all(re.fullmatch(rf"{at}[\s,;:]+.+", line) for at, line in enumerate(lines)):
        lines = [re.sub(r"^\d+[\s,;:]+", "", line) for line in lines]  # each has its index first
    return tuple(map(one_spelling, lines))


def _check_exists(path: Path) -> None:
    """Raise an error if there is no such file, as when --labels was given a column's name."""
    with contextlib.suppress(OSError):  # opening the file explains any other trouble
        if not path.exists():
            hint = "check the path, or name a column of --input in --label-column"
            raise MicrobenchError(f"There is no file of labels at {path}", hint)


def _edge_impulse_entries(path: Path) -> list[ListedFile]:
    """Return the files that an Edge Impulse info.labels lists, or none if it is no JSON object."""
    text = decode(read_bytes(path, "labels", _MOST_BYTES_READ_WHOLE), "replace")
    try:
        files = json.loads(text)["files"] if text.lstrip().startswith("{") else []
        pairs = [(str(each["path"]), str(each["label"].get("label", ""))) for each in files]
    except (ValueError, RecursionError, LookupError, TypeError, AttributeError):
        problem = f"{path} is not JSON that gives each file a path and a label"
        raise MicrobenchError(problem, "give the info.labels of an export") from None
    return [ListedFile(file, label, f"the entry for {file}") for file, label in pairs]


def _from_arrays(
    path: Path, kind: Format, chosen: str | None, inputs: Read, log: ReadLog
) -> PlacedLabels:
    count = len(inputs.samples)
    if kind not in ("c", "numpy"):
        raise MicrobenchError(f"{path} is neither text nor arrays", "save labels as CSV or .npy")
    question_order(inputs, log)
    with contextlib.nullcontext(c_arrays(path)) if kind == "c" else numpy_arrays(path) as arrays:
        fit = [name for name, array in arrays.items() if array.size % count == 0]
        name = choose_array(path, arrays, chosen, _likeliest(fit, inputs.array), "--labels")
        if len(arrays) > 1:
            log.say(f"the array '{name}' of {len(arrays):,}")
        alike = [x for x in fit if x != name and arrays[x].shape == arrays[name].shape]
        if alike and not chosen and name not in labels_for(fit, inputs.array):
            taken = f"The labels are from '{name}' in {name_of(path)}, but '{alike[0]}' also fits"
            log.doubt("columns", f"{taken}. To be sure, give --labels {name_of(path)}:NAME.")
        yield from _from_array(arrays[name], name_of(path), count, log, kind == "c" and name in fit)


def _likeliest(names: list[str], samples: str | None) -> list[str]:
    """Return the names most likely to be the labels of the array that is named `samples`."""
    return labels_for(names, samples) or [*filter(is_label_name, names)] or names


def _from_array(
    array: ArrayStream, name: str, count: int, log: ReadLog, is_flat: bool = False
) -> PlacedLabels:
    is_flat = is_flat or count == 1 or array.shape == (1, count)
    rows = count if is_flat and array.size else array.shape[0] if array.shape else 1
    log.say(str(array))
    for number in range(rows):
        yield array.rows(number, number + 1, array.size // rows)[0], f"{name}, label {number}"
