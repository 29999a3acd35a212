"""Limits and verdicts in words, and the reasons why runs are not `ok`."""

import math
from collections.abc import Iterator, Sequence

from microbench.reports.comparison import Comparison, short_titles
from microbench.reports.content.cells import UNVERIFIED_MARK
from microbench.reports.tables import Cell, words
from microbench.reports.words import listed, sentence, share, some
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


def is_floor(limit: Limit) -> bool:
    return metric_named(limit.metric).more_is_better


def used(limit: Limit) -> str:
    """The share of a budget, rounded up so that a miss never reads as 100%."""
    return f"{math.ceil(round(100 * share_used(limit), 9)):,}%"


def with_share(cell: Cell, metric: Metric, run: Run) -> Cell:
    """A metric's cell, with the share of its limit that is used in place of a ratio."""
    kinds = [(limit, metric_named(limit.metric)) for limit in run.limits]
    limits = [limit for limit, kind in kinds if metric.key in (kind.key, kind.gated_as)]
    if not limits or cell == Cell():
        return cell
    limit = max(limits, key=share_used)
    note = cell.note if is_floor(limit) else used(limit)
    return cell._replace(note=note, tone="bad" if limit.headroom < 0 else cell.tone)


def bound(limit: Limit, run: Run) -> str:
    """The limit itself, with its unit."""
    metric = metric_named(limit.metric)
    if whole := metric.out_of(run):
        return share(limit.limit, whole)
    if metric is DURATION:
        return duration_text(limit.limit)
    return f"{limit.limit:,} {metric.unit_on(run.time.unit)}"


def standing(limit: Limit, run: Run) -> str:
    """How a run stands against a limit that it may miss."""
    metric = metric_named(limit.metric)
    if is_floor(limit):
        return f"{metric.name} {-limit.headroom:,} {metric.unit} under its floor"
    doubt = ", which is too close to tell" if limit.too_close else ""
    return f"{metric.name} at {used(limit)} of {bound(limit, run)}{doubt}"


def limit_notes(runs: Sequence[Run], varies_by: str) -> Iterator[str]:
    pairs = ((metric_named(x.metric).name, bound(x, run)) for run in runs for x in run.limits)
    bounds = {name: set(texts) for name, texts in grouped(pairs).items()}
    parts = [f"{name} {min(texts)}" for name, texts in bounds.items() if len(texts) == 1]
    if varying := [name for name, texts in bounds.items() if len(texts) > 1]:
        parts.append(f"{listed(varying)} by {varies_by}")
    if parts:
        yield f"Limits, with the share used beside each figure: {'; '.join(parts)}."


def reasons(found: Sequence[Comparison], with_misses: bool = False) -> Iterator[str]:
    """The first reason for each runtime and status. A missed limit also shows in the figures."""
    failed = grouped(
        ((label, run.status), (title, run.reason))
        for each, title in zip(found, short_titles(found), strict=True)
        for label, run in each.labelled
        if run.status != "ok" and (with_misses or not missed_limits(run))
    )
    for (label, status), cases in failed.items():
        mark = f" (figures marked {UNVERIFIED_MARK})" if status == "unverified" else ""
        where = f" for {some([title for title, _ in cases], 2)}" if len(found) > 1 else ""
        reason = f"{'. The first' if cases[1:] else ''}: {cases[0][1]}" if cases[0][1] else ""
        yield sentence(f"{label}, {status}{mark}{where}{reason}")
