"""Limits and verdicts in words, and the reasons why runs are not `ok`."""

import math
from collections.abc import Iterator, Sequence
from operator import attrgetter

from microbench.reports.comparison import Comparison, short_titles
from microbench.reports.content.cells import UNVERIFIED_MARK
from microbench.reports.tables import Cell, words
from microbench.reports.words import listed, sentence, some
from microbench.results.grouping import grouped
from microbench.results.metrics import DURATION, Metric, metric_named
from microbench.results.ranking import missed_limits, share_used
from microbench.results.schema import Limit, Run
from microbench.support.quantities import duration_text


def verdict(run: Run) -> Cell:
    missed = missed_limits(run)
    if sure := {metric_named(each.metric).missed for each in missed if not each.too_close}:
        return words(min(sure) if len(sure) == 1 else f"over {len(sure)} limits", "bad")
    if run.status != "ok" or not run.limits:
        return words(run.status, "" if run.status in ("ok", "unverified") else "bad")
    return words("too close") if missed else words("meets limits", "good")


def lowest_clock(run: Run) -> str | None:
    """Return the lowest clock at which a chip would still meet its deadline, in megahertz."""
    clocks = filter(None, (limit.lowest_clock_hz for limit in run.limits))
    return next((f"{hertz / 1e6:g}" for hertz in clocks), None)


def is_floor(limit: Limit) -> bool:
    """Return whether the limit is a minimum, as for accuracy."""
    return metric_named(limit.metric).more_is_better


def used(limit: Limit) -> str:
    """Return the used share of a limit in percent, rounded up so that a miss is never 100%."""
    return f"{math.ceil(round(100 * share_used(limit), 9)):,}%"


def with_share(cell: Cell, metric: Metric, run: Run, keeps_ratio: bool) -> Cell:
    """Return the cell with the used share of the metric's limit beside or in place of its ratio."""
    kinds = [(limit, metric_named(limit.metric)) for limit in run.limits]
    limits = [limit for limit, kind in kinds if metric.key in (kind.key, kind.gated_as)]
    if not limits or cell == Cell():
        return cell
    limit = max(limits, key=share_used)
    ratio = f" {cell.note:>5}" if keeps_ratio else ""
    note = cell.note if is_floor(limit) else used(limit) + ratio
    return cell._replace(note=note, tone="bad" if limit.headroom < 0 else cell.tone)


def bound(limit: Limit, run: Run) -> str:
    """Return the limit as text with its unit, such as "2,048 bytes"."""
    metric = metric_named(limit.metric)
    if whole := metric.out_of(run):
        # As a percentage, this would differ from the one that the user gave.
        return f"{limit.limit:,} of {whole:,}"
    if metric is DURATION:
        return duration_text(limit.limit)
    return f"{limit.limit:,} {metric.unit_on(run.time.unit)}"


def standing(limit: Limit, run: Run) -> str:
    """Return the words for a missed limit, such as "RAM at 132% of 1,000 bytes"."""
    metric = metric_named(limit.metric)
    if is_floor(limit):
        return f"{metric.name} {metric.missed_by(limit, run.time.unit)} under its floor"
    doubt = ", which is too close to tell" if limit.too_close else ""
    return f"{metric.name} at {used(limit)} of {bound(limit, run)}{doubt}"


def limit_notes(runs: Sequence[Run], varies_by: str) -> Iterator[str]:
    """State each limit that the runs share, and name those that differ or that some runs lack."""
    judged = [run for run in runs if run.limits or run.status == "ok"]
    pairs = ((metric_named(x.metric).name, (bound(x, r), r)) for r in runs for x in r.limits)
    parts, varying = [], []
    for name, held in grouped(pairs).items():
        bounds, holders = zip(*held, strict=True)
        if len(set(bounds)) > 1:
            varying.append(name)
        else:
            parts.append(f"{name} {bounds[0]}{_only_for(holders, judged)}")
    parts += [f"{listed(varying)} by {varies_by}"] if varying else []
    if parts:
        yield f"Limits, with the share used beside each figure: {'; '.join(parts)}."


def _only_for(holders: Sequence[Run], runs: Sequence[Run]) -> str:
    """Return the words that tell which of the runs have a limit, unless all of them do."""
    if len(holders) >= len(runs):
        return ""
    for name_of in map(attrgetter, ("model.name", "board.name", "runtime.name")):
        names = list(dict.fromkeys(map(name_of, holders)))
        if sum(name_of(run) in names for run in runs) == len(holders):
            return f" for {some(names)} only"
    return " in some cases only"


def reasons(
    found: Sequence[Comparison], with_misses: bool = False, most: int | None = None
) -> list[str]:
    """Return why runs are not `ok`: the first reason for each runtime and status.

    Runtimes with the same reason share a sentence. A missed limit shows in the figures, so it gets
    a sentence only if `with_misses` is set.

    """
    failed = grouped(
        ((label, run.status), (title, run.reason))
        for each, title in zip(found, short_titles(found), strict=True)
        for label, run in each.labelled
        if run.status != "ok" and (with_misses or not missed_limits(run))
    )
    endings = []
    for (label, status), cases in failed.items():
        mark = f" (figures marked {UNVERIFIED_MARK})" if status == "unverified" else ""
        where = f" for {some([title for title, _ in cases], 2)}" if len(found) > 1 else ""
        reason = f"{'. The first' if cases[1:] else ''}: {cases[0][1]}" if cases[0][1] else ""
        endings.append((f"{status}{mark}{where}{reason}", label))
    notes = [sentence(f"{listed(labels)}, {ending}") for ending, labels in grouped(endings).items()]
    if most and len(notes) > most + 1:
        notes[most:] = [f"--details gives {len(notes) - most:,} more reasons."]
    return notes
