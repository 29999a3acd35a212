"""The words for a yardstick: the built-in baseline, or a plug-in of the same kind."""

from collections.abc import Iterable

from microbench.reports.words import listed
from microbench.results.schema import Run, RuntimeInfo


def yardstick_names(runs: Iterable[Run], *, says_built_in: bool = False) -> str:
    """Return the names of the yardsticks among these runs as a list, or "" if there is none."""
    names = dict.fromkeys(
        "the built-in baseline" if says_built_in and each.is_baseline else each.name
        for each in (run.runtime for run in runs)
        if each.is_yardstick
    )
    return listed(names) if names else ""


def nature_of(yardstick: RuntimeInfo) -> str:
    """Return the words that complete "It is ..." for a yardstick."""
    return "plain C with no runtime" if yardstick.is_baseline else "not meant to ship"
