"""Keep the cache within its limit, by removing the entries that were used longest ago."""

import contextlib
import os
import re
import shutil
import time
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from microbench.errors import MicrobenchError
from microbench.support import cache
from microbench.support.quantities import parse_size

_DEFAULT_LIMIT = 1 << 30
# The folder may be one that the user keeps other files in. Only these names are ever removed.
_OURS = re.compile(rf"([0-9a-f]{{{cache.KEY_LENGTH}}})\.[\w.+]+|({cache.DRAFT_PREFIX}\w{{8}})")
_LAST_PRUNED = "last-pruned"
_SECONDS_BETWEEN_PRUNINGS = 600
_SECONDS_IN_USE = 2 * cache.RECHECK_SECONDS
_SECONDS_FOR_A_DRAFT = 3600  # longer than any compiler is given


@dataclass(frozen=True)
class CacheInfo:
    """Where the cache is and how many entries it has, with its size and limit in bytes."""

    folder: Path
    entries: int
    size: int
    limit: int


@dataclass
class _Entry:
    paths: list[Path] = field(default_factory=list)
    size: int = 0
    last_used: float = 0


def limit() -> int:
    """Return the most bytes that the cache should hold."""
    text = os.environ.get("MICROBENCH_CACHE_LIMIT")
    size = parse_size(text) if text else _DEFAULT_LIMIT
    if size is None:
        raise MicrobenchError(f"MICROBENCH_CACHE_LIMIT is '{text}'", "give a size such as 500M")
    return size


def info() -> CacheInfo:
    entries = _entries()
    return CacheInfo(cache.folder(), len(entries), sum(each.size for each in entries), limit())


def prune(most: int, spares_recent: bool = False) -> None:
    """Remove the least recently used entries until at most `most` bytes are left.

    `spares_recent` keeps the entries that another command may still be using.
    """
    entries, now = sorted(_entries(), key=lambda each: each.last_used), time.time()
    size = sum(each.size for each in entries)
    for each in entries:
        is_draft = each.paths[0].name.startswith(cache.DRAFT_PREFIX)
        is_recent = now - each.last_used < (_SECONDS_FOR_A_DRAFT if is_draft else _SECONDS_IN_USE)
        is_abandoned = is_draft and not is_recent
        is_spared = is_recent and spares_recent
        if (size > most or most == 0 or is_abandoned) and not is_spared:
            size -= each.size
            with cache.errors_explained():
                for path in each.paths:
                    shutil.rmtree(path, ignore_errors=True)
                    path.unlink(missing_ok=True)


def prune_if_due() -> None:
    """Prune the cache if it has not been pruned lately, or has grown much.

    Call this between cases. Listing a large cache is slow, so most calls do nothing.
    """
    if not cache.bytes_added:
        return
    stamp = cache.folder() / _LAST_PRUNED
    with contextlib.suppress(OSError):  # tidying must not fail a measurement
        age = time.time() - stamp.stat().st_mtime if stamp.exists() else float("inf")
        if age > _SECONDS_BETWEEN_PRUNINGS or cache.bytes_added > limit() / 10:
            stamp.touch()
            cache.bytes_added = 0
            prune(limit(), spares_recent=True)


def _entries() -> list[_Entry]:
    entries: dict[str, _Entry] = defaultdict(_Entry)
    for path in cache.folder().glob("*"):
        if match := _OURS.fullmatch(path.name):
            with contextlib.suppress(FileNotFoundError):  # another command may be pruning
                states = [
                    each.stat() for each in (list(path.iterdir()) if path.is_dir() else [path])
                ]
                entry = entries[match[1] or match[2]]
                entry.paths.append(path)
                entry.size += sum(state.st_size for state in states)
                entry.last_used = max(entry.last_used, path.stat().st_mtime)
    return list(entries.values())
