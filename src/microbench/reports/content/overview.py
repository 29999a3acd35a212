"""The main table, with a column for each runtime: what ran, and each metric with its parts."""

from collections.abc import Iterator, Sequence

from microbench.reports.comparison import Comparison
from microbench.reports.content.cells import figure, ranked, text, unranked
from microbench.reports.content.energy import days, inference_share
from microbench.reports.content.estimates import estimate_range
from microbench.reports.content.limits import bound, is_floor, lowest_clock, used, verdict
from microbench.reports.tables import Cell, Row, Table, filled, words
from microbench.results.durations import SLOWEST_COUNT, has_slower_input, in_milliseconds
from microbench.results.metrics import (
    COSTS,
    DURATION,
    ENERGY,
    FLASH,
    RAM,
    TIME,
    Metric,
    metric_named,
)
from microbench.results.schema import Limit, Run
from microbench.support.text import counted

# These are the rows under each metric, as a label, a field of Run and a depth.
_DETAILS = {
    "ram": (
        ("smallest arena", "memory.arena_minimum", 1),
        ("reported use", "memory.arena_used", 2),
        ("activations", "memory.arena_activations", 2),
        ("heap extent", "memory.heap_peak", 1),
        ("mallocs/inference", "memory.allocations", 2),
        ("leak/inference", "memory.leak", 2),
        ("stack", "memory.stack_peak", 1),
        ("static", "memory.static_ram", 1),
    ),
    "flash": (("model", "memory.flash_model", 1),),
    "accuracy": (
        ("samples", "accuracy.samples", 1),
        ("right", "accuracy.correct", 1),
        ("reference right", "accuracy.reference_correct", 1),
        ("agree with it", "accuracy.agree", 1),
    ),
    "error": (
        ("samples", "accuracy.samples", 1),
        ("worst error", "accuracy.worst_error", 1),
        ("reference's mean", "accuracy.reference_mean_error", 1),
        ("reference's worst", "accuracy.reference_worst_error", 1),
    ),
}
_ONLY_ABOVE_ZERO = ("memory.allocations", "memory.leak", "time.outliers")


def overview(comparison: Comparison, *, brief: bool = False, memory: bool = True) -> Table:
    """Return the main table. `brief` leaves out the build, set-up and the parts of each cost."""
    runs = comparison.runs
    rows = [Row("Version", tuple(words(r.runtime.version or r.runtime.commit) for r in runs))]
    rows += [] if brief else [Row("Build", tuple(words(_build(run)) for run in runs))]
    rows.append(Row("Status", tuple(map(verdict, runs))))
    rows.append(Row("checked", tuple(map(_checked, runs)), 1))
    rows += _time(comparison, brief)
    for metric in comparison.ranking.metrics[1:]:
        if memory or metric not in (RAM, FLASH):
            title = metric.heading(comparison.unit) if metric.has_ratios else metric.title
            rows.append(Row(title, ranked(comparison, metric)))
            if not (brief and metric in COSTS):
                rows += [_detail(comparison, *each) for each in _DETAILS.get(metric.key, ())]
                rows += _flash_parts(comparison) if metric is FLASH else ()
            rows += _battery(runs) if metric is ENERGY else ()
    return Table("", comparison.labels, filled([*rows, *_limits(comparison, brief)]))


def _battery(runs: Sequence[Run]) -> Iterator[Row]:
    yield Row("Battery life, days", tuple(figure(run, days(run)) for run in runs))
    yield Row("inference's share", tuple(figure(run, inference_share(run)) for run in runs), 1)


def _detail(comparison: Comparison, label: str, path: str, depth: int = 1) -> Row:
    part, _, field = path.partition(".")
    values = [getattr(getattr(run, part), field, None) for run in comparison.runs]
    if path in _ONLY_ABOVE_ZERO and not any(values):
        return Row(label, ())
    texts = (v if v is None else f"{v:.4g}" if isinstance(v, float) else f"{v:,}" for v in values)
    return Row(label, tuple(map(figure, comparison.runs, texts)), depth)


def _checked(run: Run) -> Cell:
    count = run.check.operators_checked
    return words(None if count is None else counted(count, "operator") if count else "outputs only")


def _build(run: Run) -> str:
    build = run.runtime.build
    return ", ".join(filter(None, [build.kernels, "asserts" if build.asserts else None]))


def _time(comparison: Comparison, brief: bool) -> Iterator[Row]:
    runs = comparison.runs

    def row(label: str, form: Metric, depth: int = 0) -> Row:
        """Return a row for one form of time, with ratios only if the headline ranks by it."""
        if form is comparison.ranking.time:
            return Row(label, ranked(comparison, form), depth)
        return Row(label, tuple(figure(run, text(form, run)) for run in runs), depth)

    estimated, estimated_slowest = in_milliseconds(True, False), in_milliseconds(True, True)
    is_by_slowest = comparison.ranking.time in (SLOWEST_COUNT, estimated_slowest)
    has_slowest = is_by_slowest or any(map(has_slower_input, runs))
    yield row(f"Time, {comparison.unit}", TIME)
    if comparison.unit == "cycles":
        measured = [run.time.microseconds for run in runs]
        texts = (None if each is None else f"{each:,.1f}" for each in measured)
        yield Row("microseconds", tuple(map(figure, runs, texts)), 1)
        yield _detail(comparison, "spread", "time.spread")
    if has_slowest:
        yield row("slowest input", SLOWEST_COUNT, 1)
    if not brief:
        yield _detail(comparison, "outliers", "time.outliers")
        yield Row("Set-up, once", ranked(comparison, TIME, (run.time.init for run in runs)))
    if clocks := dict.fromkeys(run.estimate.clock_hz for run in runs if run.estimate):
        at = " or ".join(f"{clock / 1e6:g}" for clock in clocks)
        best = row(f"Estimate, ms at {at} MHz", estimated)
        # The first release stored only the range, which still needs this heading.
        yield best if filled([best]) else best._replace(cells=(Cell(""),) * len(runs))
        yield Row("range", tuple(words(estimate_range(run)) for run in runs), 1)
        if has_slowest:
            yield row("slowest input", estimated_slowest, 1)
        # A deadline is judged on the slowest input's range, so a close call shows it.
        if any(limit.too_close for run in runs for limit in run.limits):
            yield Row("range", tuple(words(estimate_range(run, slowest=True)) for run in runs), 2)
        if not brief:
            yield _detail(comparison, "cycles", "estimate.cycles")
            yield from _parts(comparison, [r.estimate.parts if r.estimate else {} for r in runs])


def _flash_parts(comparison: Comparison) -> Iterator[Row]:
    memories = [run.memory for run in comparison.runs]
    yield Row("runtime", ranked(comparison, FLASH, (each.flash_runtime for each in memories)), 1)
    yield from _parts(comparison, [each.flash_parts for each in memories])


def _parts(comparison: Comparison, columns: list[dict[str, int]]) -> Iterator[Row]:
    for name in dict.fromkeys(name for parts in columns for name, size in parts.items() if size):
        yield Row(name, unranked(comparison.runs, (parts.get(name) for parts in columns)), 2)


def _limits(comparison: Comparison, brief: bool) -> Iterator[Row]:
    runs, unit = comparison.runs, comparison.unit
    held = [{_limit_label(limit, run): limit for limit in run.limits} for run in runs]
    for label, metric in {label: x.metric for own in held for label, x in own.items()}.items():
        limits = [own.get(label) for own in held]
        yield Row(label, tuple(map(_used, limits)))
        if not brief:
            spare = unranked(runs, (each.headroom if each else None for each in limits))
            yield Row(f"{metric_named(metric).unit_on(unit)} to spare", spare, 1)
        if metric == DURATION.key:
            yield Row("lowest clock, MHz", tuple(figure(run, lowest_clock(run)) for run in runs), 1)


def _limit_label(limit: Limit, run: Run) -> str:
    """Return a label such as "RAM limit 2,048". The metric's own row gives the unit."""
    amount = bound(limit, run).removesuffix(f" {run.time.unit}").removesuffix(" bytes")
    return f"{metric_named(limit.metric).title} {'floor' if is_floor(limit) else 'limit'} {amount}"


def _used(limit: Limit | None) -> Cell:
    if limit is None:
        return Cell()
    if limit.headroom < 0:
        return words("missed" if is_floor(limit) else f"{used(limit)} used", "bad")
    return words("met" if is_floor(limit) else f"{used(limit)} used")
