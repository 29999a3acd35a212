"""The files of a folder that hold samples, in the order in which they are read."""

import os
import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from microbench.dataset.formats import BY_SUFFIX, Format
from microbench.dataset.reading import MAX_SAMPLES, ReadLog
from microbench.errors import MicrobenchError
from microbench.support.text import counted

_NOT_SAMPLES = re.compile(r"(readme|notes|licen[cs]e|labels?|classes)(\..*)?", re.IGNORECASE)


def files_in(folder: Path, others: Collection[Path], account: ReadLog) -> list[str]:
    """As paths from the folder, with 2.png before 10.png. `others` serve another purpose."""

    def refuse(error: OSError) -> None:
        raise MicrobenchError(
            f"Cannot read {error.filename} ({error.strerror})", "check its access"
        )

    others = {path.resolve() for path in others}
    found: list[str] = []
    left_out: list[str] = []
    seen: set[Path] = set()
    for root, subfolders, names in os.walk(folder, onerror=refuse, followlinks=True):
        here = Path(root).resolve()
        seen.add(here)
        subfolders[:] = [
            name for name in subfolders if _is_shown(name) and (here / name).resolve() not in seen
        ]
        prefix = Path(root).relative_to(folder)
        for name in filter(_is_shown, names):
            is_data = _format_by_name(name) and not _NOT_SAMPLES.fullmatch(name)
            if here / name not in others:
                (found if is_data else left_out).append((prefix / name).as_posix())
        if len(found) > MAX_SAMPLES:
            break
    # Among as many images or sounds, text is notes or a list of them.
    formats = Counter(map(_format_by_name, found))
    if formats["image"] + formats["audio"] >= formats["table"] > 0:
        left_out += [name for name in found if _format_by_name(name) == "table"]
        found = [name for name in found if _format_by_name(name) != "table"]
    if not found:
        raise MicrobenchError(
            f"{folder} holds no files of samples", f"give files that end in {', '.join(BY_SUFFIX)}"
        )
    account.say(counted(len(found), "file"))
    if left_out:
        account.say(f"{counted(len(left_out), 'other file')} left out, such as {min(left_out)}")
    return sorted(found, key=_natural)


def _format_by_name(name: str) -> Format | None:
    return BY_SUFFIX.get(Path(name).suffix.lower())


def _is_shown(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def _natural(name: str) -> list[str | int]:
    parts = re.split(r"([0-9]+)", name.replace("/", "\0"))
    return [int(part) if position % 2 else part for position, part in enumerate(parts)]
