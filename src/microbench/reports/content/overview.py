"""The main table: what ran, and its time, RAM and flash."""

from collections.abc import Iterator, Sequence
from operator import attrgetter

from microbench.reports.comparison import Comparison
from microbench.reports.content.accuracy import accuracy_notes, accuracy_rows
from microbench.reports.content.estimates import (
    TOO_CLOSE,
    estimate_rows,
    evidence_notes,
    has_slower_input,
)
from microbench.reports.content.ranking import (
    UNVERIFIED_MARK,
    figure,
    ranked,
    ranked_metric,
    ranked_times,
    unranked,
)
from microbench.reports.tables import Cell, Row, Table, Tone, filled, words
from microbench.reports.words import sentence
from microbench.results.metrics import DURATION, FLASH, RAM, TIME, metric_named
from microbench.results.schema import Limit, Run
from microbench.support.quantities import duration_text
from microbench.support.text import counted

Runs = Sequence[Run]


def overview(comparison: Comparison, *, brief: bool = False, memory: bool = True) -> Table:
    """`brief` keeps the totals and leaves out their parts."""
    runs = comparison.runs
    rows = [*_identity(runs, brief), *accuracy_rows(comparison), *_time(comparison, brief)]
    if memory:
        rows += [*_ram(comparison, brief), *_flash(comparison, brief)]
    return Table("", comparison.labels, filled([*rows, *_limits(runs)]))


def overview_notes(comparison: Comparison) -> Iterator[str]:
    for label, run in comparison.labelled:
        if run.status != "ok":
            mark = f" (figures marked {UNVERIFIED_MARK})" if run.status == "unverified" else ""
            reason = f": {run.reason}" if run.reason else ""
            yield sentence(f"{label}, {run.status}{mark}{reason}")
    yield from accuracy_notes(comparison)
    yield from evidence_notes(comparison.runs)


def _values(runs: Runs, path: str) -> list[int | None]:
    return list(map(attrgetter(path), runs))


def _part(label: str, runs: Runs, path: str, depth: int = 1) -> Row:
    return Row(label, unranked(runs, _values(runs, path)), depth)


def _identity(runs: Runs, brief: bool) -> Iterator[Row]:
    yield Row("Version", tuple(words(run.runtime.version or run.runtime.commit) for run in runs))
    if not brief:
        yield Row("Build", tuple(words(_build(run)) for run in runs))
    yield Row("Status", tuple(words(run.status, _status_tone(run)) for run in runs))
    yield Row("checked", tuple(words(_checked(run)) for run in runs), 1)


def _checked(run: Run) -> str | None:
    count = run.check.operators_checked
    return None if count is None else counted(count, "operator") if count else "outputs only"


def _build(run: Run) -> str:
    build = run.runtime.build
    return ", ".join(filter(None, [build.kernels, "asserts" if build.asserts else None]))


def _status_tone(run: Run) -> Tone:
    return "" if run.status in ("ok", "unverified") else "bad"


def _time(comparison: Comparison, brief: bool) -> Iterator[Row]:
    runs, unit = comparison.runs, comparison.unit
    yield Row(f"Time, {unit}", ranked_metric(comparison, TIME))
    yield Row("microseconds", tuple(figure(run, _microseconds(run)) for run in runs), 1)
    if any(map(has_slower_input, runs)):
        yield _part("slowest input", runs, "time.worst")
    if unit == "cycles":
        yield _part("spread", runs, "time.spread")
    if not brief:
        if any(run.time.outliers for run in runs):
            yield _part("outliers", runs, "time.outliers")
        yield Row("Set-up, once", ranked_times(comparison, _values(runs, "time.init")))
    yield from estimate_rows(runs)


def _microseconds(run: Run) -> str | None:
    if run.time.unit != "cycles" or run.time.microseconds is None:
        return None
    return f"{run.time.microseconds:,.1f}"


def _ram(comparison: Comparison, brief: bool) -> Iterator[Row]:
    runs = comparison.runs
    yield Row("RAM, bytes", ranked_metric(comparison, RAM))
    if brief:
        return
    yield _part("smallest arena", runs, "memory.arena_minimum")
    yield _part("reported use", runs, "memory.arena_used", 2)
    yield _part("activations", runs, "memory.arena_activations", 2)
    yield _part("heap extent", runs, "memory.heap_peak")
    if any(run.memory.allocations for run in runs):
        yield _part("mallocs/inference", runs, "memory.allocations", 2)
    if any(run.memory.leak for run in runs):
        yield _part("leak/inference", runs, "memory.leak", 2)
    yield _part("stack", runs, "memory.stack_peak")
    yield _part("static", runs, "memory.static_ram")


def _flash(comparison: Comparison, brief: bool) -> Iterator[Row]:
    runs = comparison.runs
    yield Row("Flash, bytes", ranked_metric(comparison, FLASH))
    if brief:
        return
    yield _part("model", runs, "memory.flash_model")
    yield Row("runtime", ranked(comparison, _values(runs, "memory.flash_runtime"), FLASH), 1)
    for part in dict.fromkeys(part for run in runs for part in run.memory.flash_parts):
        sizes = [run.memory.flash_parts.get(part) for run in runs]
        if any(sizes):
            yield Row(part, unranked(runs, sizes), 2)


def _limits(runs: Runs) -> Iterator[Row]:
    limits = [{(each.metric, each.limit): each for each in run.limits} for run in runs]
    for key in dict.fromkeys(key for its_limits in limits for key in its_limits):
        metric, limit = key
        cells = (_headroom(run, held.get(key)) for run, held in zip(runs, limits, strict=True))
        side = "floor" if metric_named(metric).more_is_better else "limit"
        yield Row(f"{metric_named(metric).title} {side} {_amount(metric, limit)}", tuple(cells))


def _amount(metric: str, value: int) -> str:
    return duration_text(value) if metric == DURATION.key else f"{value:,}"


def _headroom(run: Run, limit: Limit | None) -> Cell:
    if limit is None:
        return Cell()
    if limit.too_close:
        return words(TOO_CLOSE)
    text = figure(run, _amount(limit.metric, abs(limit.headroom))).text
    return Cell(text, "short", "bad") if limit.headroom < 0 else Cell(text, "spare")
