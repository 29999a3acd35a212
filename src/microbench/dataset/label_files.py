"""Labels, and the names of classes, from a source of their own."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path, PurePosixPath

import numpy as np

from microbench.dataset.arrays import ArrayStream, open_arrays
from microbench.dataset.c_arrays import find_array
from microbench.dataset.formats import format_of
from microbench.dataset.headings import MOST_TITLES, doubtful_headers
from microbench.dataset.labels import LabelList
from microbench.dataset.names import is_label_name, is_time_name
from microbench.dataset.reading import Label, ReadLog
from microbench.dataset.rows import TextRow
from microbench.dataset.samples import Read, locate_file
from microbench.dataset.sheet import Sheet
from microbench.dataset.tables import label_in
from microbench.errors import MicrobenchError
from microbench.model.graph import Array
from microbench.support.files import PathLike, name_of, open_text
from microbench.support.text import counted

LabelSource = PathLike | Array | Sequence[str] | Sequence[float]
ClassSource = PathLike | Sequence[str]

Placed = Iterator[tuple[Label, str]]


def read_labels(
    source: LabelSource, inputs: Read, column: str | None, is_one_number: bool, account: ReadLog
) -> LabelList:
    """One for each of the inputs. `is_one_number` says that the model's output is."""
    count, name = len(inputs.samples), "the labels"
    if isinstance(source, str | os.PathLike):
        path, array = locate_file(source)
        name = name_of(path)
        placed = _from_file(path, array or column, inputs, is_one_number, account)
    else:
        placed = _from_array(ArrayStream.of(source, "The labels"), name, count, account)
    found, read = LabelList(), 0
    for read, (label, place) in enumerate(placed, 1):
        if read <= count:
            found.add(label, place)
    if read != count:
        raise MicrobenchError(
            f"There are {counted(read, 'label')} in {name}, and {counted(count, 'sample')} in "
            f"{inputs.name}{doubtful_headers(inputs.account, account)}",
            "give one label for each sample, and check that each header has words in it",
        )
    return found


def read_classes(source: ClassSource) -> tuple[str, ...]:
    """A list, text with commas between the names, or a file with a name on each line."""
    if not isinstance(source, str | os.PathLike):
        return tuple(map(str, source))
    lines = [str(source)]
    if "," not in lines[0] or os.path.isfile(source):  # noqa: PTH113 - a long list is no path
        with open_text(Path(source), "list of classes") as file:
            lines = [line.strip() for line in file if line.strip()]
    if len(lines) <= 1:
        return tuple(name.strip() for name in "".join(lines).split(","))
    # Some tools write each class's index before its name.
    numbered = [re.fullmatch(rf"{at}[\s,;:]+(.+)", line) for at, line in enumerate(lines)]
    return tuple(match[1] for match in numbered if match) if all(numbered) else tuple(lines)


def _from_file(
    path: Path, chosen: str | None, inputs: Read, is_one_number: bool, account: ReadLog
) -> Placed:
    count, found = len(inputs.samples), format_of(path, "labels")
    if found == "table":
        yield from _from_table(Sheet(path, account, is_one_number), chosen, inputs, account)
        return
    if inputs.is_folder:
        _question_order(inputs, account)
    if found == "c":
        array = find_array(path, chosen, count, f"there are {counted(count, 'sample')}")
        values = ArrayStream.of(array.values(path).reshape(count, -1), str(path))
        yield from _from_array(values, name_of(path), count, account)
    elif found == "numpy":
        with open_arrays(path) as arrays:
            names = [chosen] if chosen else list(filter(is_label_name, arrays)) or list(arrays)
            if len(names) != 1 or names[0] not in arrays:
                raise MicrobenchError(
                    f"{path} holds the arrays {', '.join(arrays) or 'none'}",
                    f"choose the labels with --labels {path}:NAME",
                )
            yield from _from_array(arrays[names[0]], name_of(path), count, account)
    else:
        raise MicrobenchError(f"{path} is neither text nor arrays", "save labels as CSV or .npy")


def _from_array(array: ArrayStream, name: str, count: int, account: ReadLog) -> Placed:
    is_one_row = count == 1 or array.shape == (1, count) or not array.shape
    rows = count if is_one_row and array.size else array.shape[0]
    account.say(str(array))
    for number in range(rows):
        label = array.take(array.size // rows)
        yield (label.astype(str) if label.dtype.hasobject else label), f"{name}, label {number}"


def _from_table(sheet: Sheet, chosen: str | None, inputs: Read, account: ReadLog) -> Placed:
    name, count = name_of(sheet.path), len(inputs.samples)
    key = _file_column(sheet, inputs, account) if inputs.is_folder else None
    if inputs.is_folder and key is None:
        _question_order(inputs, account)
    is_all_numbers = key is None and not sheet.columns("text")
    if is_all_numbers and sheet.may_start_with_header and sheet.count_rows() == count + 1:
        sheet.take_first_row(as_header=True)
    sheet.describe()
    if len(sheet.preview) == 1 and len(sheet.preview[0].cells) == count > 1:
        (row,) = sheet.preview
        yield from ((label_in(sheet, row, at), f"{name}, {sheet.title(at)}") for at in range(count))
        return
    columns = _label_columns(sheet, chosen, key)
    if len(columns) == 1 and sheet.width > 1:
        account.say(sheet.title(columns[0]))
    if key is not None:
        account.say(f"matched to the files by {sheet.title(key)}")
        rows = _by_file(sheet, key, inputs)
    else:
        _check_ids(sheet, inputs, account)
        rows = _without_titles(sheet, columns[0], count, account)
    for row in rows:
        label = (
            label_in(sheet, row, columns[0])
            if len(columns) == 1
            else np.array(sheet.numbers(row, columns))
        )
        yield label, f"{name}, row {row.number}"


def _label_columns(sheet: Sheet, chosen: str | None, key: int | None) -> list[int]:
    if chosen is not None:
        return [sheet.find(chosen)]
    filled = sorted({*sheet.columns("number"), *sheet.columns("text")} - {key})
    others = [c for c in filled if not (sheet.is_identity(c) or is_time_name(sheet.name(c) or ""))]
    named = [column for column in others if is_label_name(sheet.name(column) or "")]
    if named and "z" not in ((sheet.name(column) or "").lower() for column in others):
        return named[:1]
    columns = others or filled
    if len(columns) == 1 or (columns and set(columns) <= set(sheet.columns("number"))):
        return columns
    raise MicrobenchError(
        f"Nothing says which column of {sheet.path} holds the labels",
        "give its name or number in --label-column",
    )


def _without_titles(sheet: Sheet, column: int, count: int, account: ReadLog) -> Iterator[TextRow]:
    """Above names, a header looks like one more name. It is one too many, and is never repeated."""
    surplus = 0
    if not sheet.columns("number"):
        surplus = sheet.count_rows() - count
        first = [row.cell(column) for row in sheet.preview[:surplus]]
        uses = Counter(cell for row in sheet.rows() if (cell := row.cell(column)) in first)
        if 0 < surplus <= MOST_TITLES and uses.total() == surplus:
            account.say(f"'{first[-1]}' taken as the header")
        else:
            surplus = 0
    return islice(sheet.rows(), surplus, None)


def _check_ids(sheet: Sheet, inputs: Read, account: ReadLog) -> None:
    """Rows are not joined by their ids, since one table may have been numbered afresh."""
    own = sheet.identities()
    pairs = [(column, inputs.ids[name]) for name, column in own.items() if name in inputs.ids]
    for column, theirs in pairs or list(zip(own.values(), inputs.ids.values(), strict=False))[:1]:
        ids = [hash(row.cell(column)) for row in sheet.rows()]
        if ids == theirs:
            continue
        if sorted(ids) == sorted(theirs):
            raise MicrobenchError(
                f"{sheet.path} has the same ids as {inputs.name} in {sheet.title(column)}, but in "
                "another order",
                "sort both by that column, or remove it if their rows already go together",
            )
        account.doubt(
            "order",
            f"The labels were matched in the order of the rows, though {name_of(sheet.path)} has "
            f"other ids than {inputs.name} in {sheet.title(column)}. If that is right, remove the "
            "column.",
        )


def _spellings(place: str) -> list[str]:
    """The ways in which a table may name a sample's file, most exact first."""
    path = PurePosixPath(place.rpartition(", ")[0] if re.search(r", \w+ \d", place) else place)
    return [str(path), str(path.with_suffix("")), path.name, path.stem]


def _file_column(sheet: Sheet, inputs: Read, account: ReadLog) -> int | None:
    if len(sheet.kinds) < 2 or not sheet.preview:
        return None
    known = _known_files(inputs)
    ranks = {}
    for column, kind in enumerate(sheet.kinds):
        if kind == "text" or sheet.is_identity(column):
            paths = _paths_in(sheet, column, inputs.name, known)
            if len(set(paths)) > len(paths) / 2 and (found := known.intersection(paths)):
                # Numbers come last, since those of the rows can equal the files' names by chance.
                ranks[column] = kind == "text", len(found), bool(sheet.name(column))
    best = max(ranks, key=ranks.__getitem__, default=None)
    if (
        best is not None
        and sheet.kinds[best] != "text"
        and (ranks.keys() - {best} or not sheet.name(best))
    ):
        account.doubt(
            "order",
            f"The numbers in {sheet.title(best)} of {name_of(sheet.path)} were taken for the "
            "files' names. To be sure, write the names with their endings.",
        )
    return best


def _known_files(inputs: Read) -> set[str]:
    places = map(inputs.samples.place, range(len(inputs.samples)))
    return {name for place in places for name in _spellings(place)}


def _paths_in(sheet: Sheet, column: int, folder: str, known: set[str]) -> list[str]:
    """If none leads into the folder, the files have moved, and the paths' ends are matched."""
    paths = [_as_path(row.cell(column), folder) for row in sheet.rows()]
    return [_known_end(path, known) for path in paths] if known.isdisjoint(paths) else paths


def _known_end(path: str, known: set[str]) -> str:
    ends = (path.split("/", cuts)[-1] for cuts in range(path.count("/") + 1))
    return next((end for end in ends if end in known), path)


def _as_path(cell: str, folder: str) -> str:
    """From the folder of samples."""
    return f"/{cell}".replace("\\", "/").rpartition(f"/{folder}/")[2].lstrip("./")


def _by_file(sheet: Sheet, key: int, inputs: Read) -> Iterator[TextRow]:
    rows: dict[str, TextRow] = {}
    paths = _paths_in(sheet, key, inputs.name, _known_files(inputs))
    for path, row in zip(paths, sheet.rows(), strict=True):
        earlier = rows.setdefault(path, row)
        if earlier.cells != row.cells:
            raise MicrobenchError(
                f"{sheet.path}, rows {earlier.number} and {row.number} are both for "
                f"{row.cell(key)}",
                "give each file one row, with its subfolder",
            )
    for number in range(len(inputs.samples)):
        names = _spellings(inputs.samples.place(number))
        found = next((rows[name] for name in names if name in rows), None)
        if found is None:
            raise MicrobenchError(f"{sheet.path} has no row for {names[0]}", "add its label")
        yield found


def _question_order(inputs: Read, account: ReadLog) -> None:
    first = ", ".join(inputs.samples.place(at) for at in range(min(len(inputs.samples), 3)))
    account.doubt(
        "order",
        f"The labels were matched to the files in the order of their names ({first}), with 2 "
        "before 10. To be sure, give a table with the files' names in it.",
    )
