"""The files of a folder that hold samples, and the labels that their paths give."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path

from microbench.dataset.formats import BY_SUFFIX, Format
from microbench.dataset.names import natural_key, one_spelling
from microbench.dataset.reading import MAX_SAMPLES, ReadLog
from microbench.errors import MicrobenchError, os_errors_as
from microbench.support.text import counted

_NOT_SAMPLES = re.compile(r"(readme|notes|licen[cs]e|(y_)?labels?|classes)(\..*)?", re.IGNORECASE)
_SET = re.compile(r"train(ing)?|test(ing)?|val(id|idation)?|dev|eval", re.IGNORECASE)


def files_in(folder: Path, others: Collection[Path], log: ReadLog) -> list[str]:
    """Return the paths of a folder's sample files, with 2.png before 10.png.

    `others` are files that serve another purpose, such as labels, and are left out.
    """
    passed = {path.resolve() for path in others}
    names = list(islice(_walk(folder, "", passed, log), MAX_SAMPLES + 1))
    if len(names) > MAX_SAMPLES:
        raise MicrobenchError(f"{folder} is over the limit of {MAX_SAMPLES:,} files", "split it")
    counts = Counter(map(_format_by_name, names))
    # If there are at least as many images and sounds as text files, the text is taken for notes or
    # a listing.
    unread = (None, "table") if counts["image"] + counts["audio"] >= counts["table"] else (None,)
    for name in (name for name in names if _format_by_name(name) in unread):
        log.leave_out("other file", name)
    if not (names := [name for name in names if _format_by_name(name) not in unread]):
        hint = f"give files that end in {', '.join(BY_SUFFIX)}"
        raise MicrobenchError(f"{folder} holds no files of samples", hint)
    log.say(counted(len(names), "file"))
    return sorted(names, key=natural_key)


def _walk(folder: Path, prefix: str, passed: set[Path], log: ReadLog) -> Iterator[str]:
    """Yield the files below a folder. Folders are added to `passed`, so links cannot loop."""
    passed.add(here := folder.resolve())
    with os_errors_as(f"Cannot read {folder}", "check its access"):
        entries = sorted((entry.name, entry.is_dir()) for entry in os.scandir(folder))
    for name, is_folder in entries:
        if name.startswith(".") or name == "__MACOSX":
            log.leave_out("hidden item", prefix + name)
        elif is_folder and (here / name).resolve() not in passed:
            yield from _walk(folder / name, f"{prefix}{name}/", passed, log)
        elif not is_folder and here / name not in passed:
            yield prefix + name


def several_sets(folder: Path, files: list[str], classes: Sequence[str]) -> MicrobenchError | None:
    """Return an error if the folder holds splits such as train and test that are not classes."""
    subfolders = {name.partition("/")[0] for name in files if "/" in name} - set(classes)
    sets = sorted(filter(_SET.fullmatch, subfolders), key=lambda name: ("test" not in name, name))
    if len(sets) < 2:
        return None
    problem = f"{folder} holds the sets {' and '.join(sets)}, which are not classes"
    return MicrobenchError(problem, f"give one of them, as in --input {folder / sets[0]}")


def labels_in_paths(files: Sequence[str], classes: Sequence[str]) -> tuple[list[str], str]:
    """Return each file's label, and words that say where the labels came from.

    A label is the file's subfolder, or else the class that its name begins with.
    """
    subfolders = [one_spelling(name.partition("/")[0]) if "/" in name else "" for name in files]
    if classes and not all(name in classes or name.isdecimal() for name in set(subfolders)):
        by_name = [_class_in_name(one_spelling(Path(name).stem), classes) for name in files]
        if all(by_name) or (any(by_name) and not any(subfolders)):
            return by_name, "the files' names"
    return subfolders, "the subfolders"


def _class_in_name(stem: str, classes: Sequence[str]) -> str:
    """Return the longest class that the name begins with: up in up_2 or up2, but not in upper."""
    beginnings = (stem[: word.end()] for word in re.finditer(r"\d+|[^\W\d_]+|.", stem))
    return max((each for each in beginnings if each in classes), default="")


def _format_by_name(path: str) -> Format | None:
    name = path.rpartition("/")[2]
    found = BY_SUFFIX.get("." + name.rpartition(".")[2].lower()) if "." in name else None
    return None if found not in ("image", "audio") and _NOT_SAMPLES.fullmatch(name) else found
