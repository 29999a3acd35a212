"""Warnings as a reader sees them: each once, however many tables it concerns."""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence

from microbench.reports.comparison import Comparison, general_warnings
from microbench.reports.content.means import by_board
from microbench.reports.words import listed
from microbench.results.fairness import build_differences
from microbench.results.schema import Result
from microbench.support.text import counted

_MOST_PLACES_NAMED = 3

Placed = tuple[str, str]
"""The words that say where a warning applies, which may be none, and its message."""


def said_once(
    result: Result, found: Sequence[Comparison], has_own_tables: bool
) -> tuple[list[Comparison], tuple[str, ...]]:
    """The comparisons with only the warnings that are theirs alone, and then all the others.

    Unless they get tables of their own, every warning is among the others.
    """
    general, names = _unplaced(_general(result)), {run.runtime.name for run in result.runs}
    if len(found) == 1:
        own_warnings = _joined(_unplaced(found[0].warnings), names)
        return [found[0]._replace(warnings=own_warnings)], _joined(general, names)
    # These name the runtimes of one table, so they would differ a little from table to table.
    audited = {each.message for each in result.warnings if each.code == "unequal_builds"}
    places: dict[str, list[Comparison]] = defaultdict(list)
    for models in by_board(found):
        if any(audited.intersection(each.warnings) for each in models):
            runs = (run for each in models for run in each.runs if run.has_figures)
            for warning in build_differences([r for r in runs if not r.runtime.is_yardstick]):
                places[warning.message] += models
    for comparison in found:
        for message in (each for each in comparison.warnings if each not in audited):
            places[message].append(comparison)

    own = {
        message: where[0] for message, where in places.items() if len(where) == 1 and has_own_tables
    }
    kept: dict[int, list[str]] = defaultdict(list)
    for message, comparison in own.items():
        kept[id(comparison)].append(message)
    shared = ((_opening(where, found), text) for text, where in places.items() if text not in own)
    tables = [each._replace(warnings=_joined(_unplaced(kept[id(each)]), names)) for each in found]
    return tables, _joined([*shared, *general], names)


def _unplaced(messages: Iterable[str]) -> list[Placed]:
    return [("", message) for message in messages]


def _joined(messages: Iterable[Placed], runtimes: Container[str]) -> tuple[str, ...]:
    """Those that say the same of several runtimes become one."""
    subjects: dict[Placed, list[str]] = defaultdict(list)
    for place, message in messages:
        subject, _, rest = message.partition(" ")
        if subject in runtimes:
            subjects[place, f" {rest}"].append(subject)
        else:
            subjects.setdefault((place, message), [])
    return tuple(
        place + "Each of " * (len(names) > 1) + (listed(names) if names else "") + rest
        for (place, rest), names in subjects.items()
    )


def _general(result: Result) -> tuple[str, ...]:
    # The advice to register a runtime is the same for every board but for the core's name.
    advice = [*dict.fromkeys(w.message for w in result.warnings if w.code == "only_baseline")]
    return tuple(message for message in general_warnings(result) if message not in advice[1:])


def _opening(where: Sequence[Comparison], found: Sequence[Comparison]) -> str:
    """Where a warning applies, in the fewest words that are true."""
    if len(where) == len(found):
        return ""
    for word, field in (("On", "board"), ("For", "model")):
        names = dict.fromkeys(getattr(each, field) for each in where)
        covered = sum(getattr(each, field) in names for each in found)
        if covered == len(where) and len(names) <= _MOST_PLACES_NAMED:
            return f"{word} {listed(names)}: "
    if len(where) <= _MOST_PLACES_NAMED:
        return f"For {listed(each.title for each in where)}: "
    return f"For {where[0].title} and {counted(len(where) - 1, 'other')}: "
