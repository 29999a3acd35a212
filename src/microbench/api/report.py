"""Merge stored results, choose among their runs, and render them."""

import os
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from microbench.errors import MicrobenchError, unknown_name
from microbench.reports import View, render
from microbench.results.merge import merge
from microbench.results.schema import Result, ResultWarning, Run
from microbench.results.store import load
from microbench.support.files import PathLike
from microbench.support.text import name_matches

ResultSource = Result | PathLike
Patterns = str | Iterable[str]


def report(
    results: ResultSource | Iterable[ResultSource],
    format: str = "table",
    *,
    models: Patterns = (),
    boards: Patterns = (),
    runtimes: Patterns = (),
    details: bool = False,
    against: str | None = None,
    width: int = 80,
    color: bool = False,
) -> str:
    """Return one report of these results, or of the files that hold them. It needs no tools."""
    combined = combine(results, models, boards, runtimes)
    return render(combined, format, view=View(details, against), width=width, color=color)


def combine(
    results: ResultSource | Iterable[ResultSource],
    models: Patterns = (),
    boards: Patterns = (),
    runtimes: Patterns = (),
) -> Result:
    """Return the results as one, with only the runs whose names match the patterns."""
    loaded = [as_result(source) for source in as_sources(results)]
    chosen = selected(loaded, models, boards, runtimes)
    # Merging checks the builds' fairness again, so that runs that were left out cause no warning.
    return loaded[0] if len(loaded) == 1 and chosen[0] is loaded[0] else merge(chosen)


def as_sources(results: ResultSource | Iterable[ResultSource]) -> list[ResultSource]:
    sources = [results] if isinstance(results, Result | str | os.PathLike) else list(results)
    if not sources:
        raise MicrobenchError("There is no result to report", "name at least one")
    return sources


def as_result(source: ResultSource) -> Result:
    return source if isinstance(source, Result) else load(source)


def selected(
    results: Sequence[Result], models: Patterns, boards: Patterns, runtimes: Patterns
) -> Sequence[Result]:
    """Return each result with only the runs that match, and the warnings that concern them."""
    runs = [run for result in results for run in result.runs]
    kept: dict[str, set[str]] = {}
    for kind, given in (("model", models), ("board", boards), ("runtime", runtimes)):
        names = {getattr(run, kind).name for run in runs}
        for pattern in [given] if isinstance(given, str) else given:
            if not (matching := {name for name in names if name_matches(pattern, name)}):
                raise unknown_name(f"{kind} in the result", pattern, names)
            kept[kind] = kept.get(kind, set()) | matching
    if not kept:
        return results

    def is_kept(run: Run) -> bool:
        return all(getattr(run, kind).name in names for kind, names in kept.items())

    if not any(map(is_kept, runs)):
        raise MicrobenchError("No run matches all of those names", "give fewer of them")
    dropped = {run.runtime.name for run in runs} - {r.runtime.name for r in filter(is_kept, runs)}

    def concerns(warning: ResultWarning) -> bool:
        return warning.runtime not in dropped and all(
            getattr(warning, kind) in (None, *names) for kind, names in kept.items()
        )

    return [
        replace(
            result,
            runs=tuple(filter(is_kept, result.runs)),
            warnings=tuple(filter(concerns, result.warnings)),
        )
        for result in results
    ]
