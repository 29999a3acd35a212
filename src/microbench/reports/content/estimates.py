"""The rows and notes of an estimate. They get no ratios, so none is to a measurement."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from microbench.reports.content.ranking import figure
from microbench.reports.tables import Cell, Row
from microbench.reports.words import listed
from microbench.results.durations import slowest_duration
from microbench.results.metrics import DURATION, TIME
from microbench.results.schema import Estimate, Run
from microbench.support.quantities import duration_text

TOO_CLOSE = "too close to tell"

_NOTABLY_SLOWER = 1.005
"""A few saturations or roundings make almost any two inputs differ by less."""


def has_deadline(run: Run) -> bool:
    return any(limit.metric in (TIME.key, DURATION.key) for limit in run.limits)


def has_slower_input(run: Run) -> bool:
    """Whether its slowest input deserves a row. With a deadline, any difference does."""
    factor = 1 if has_deadline(run) else _NOTABLY_SLOWER
    return (run.time.worst or 0) > factor * (run.time.inference or 0)


def milliseconds(value: float) -> str:
    return duration_text(1000 * value).removesuffix(" ms")


def estimate_rows(runs: Sequence[Run]) -> Iterator[Row]:
    for clock_hz in dict.fromkeys(run.estimate.clock_hz for run in runs if run.estimate):
        yield from _rows_at(clock_hz, runs)


def _rows_at(clock_hz: int, runs: Sequence[Run]) -> Iterator[Row]:
    def row(label: str, text: Callable[[Run, Estimate], str | None], depth: int = 1) -> Row:
        cells = (
            figure(run, text(run, run.estimate))
            if run.estimate and run.estimate.clock_hz == clock_hz
            else Cell()
            for run in runs
        )
        return Row(label, tuple(cells), depth)

    def best(run: Run, estimate: Estimate) -> str:
        """The first release stored only the range."""
        return "" if estimate.milliseconds is None else milliseconds(estimate.milliseconds)

    def slowest(run: Run, estimate: Estimate) -> str | None:
        span = slowest_duration(run)
        return milliseconds(span.best / 1000) if span else None

    def part(name: str) -> Row:
        return row(name, lambda _, e: f"{e.parts[name]:,}" if name in e.parts else None, 2)

    yield row(f"Estimate, ms at {clock_hz / 1e6:g} MHz", best, 0)
    yield row("low", lambda _, e: milliseconds(e.milliseconds_low))
    yield row("high", lambda _, e: milliseconds(e.milliseconds_high))
    if any(map(has_slower_input, runs)):
        yield row("slowest input", slowest)
    yield row("cycles", lambda _, e: f"{e.cycles:,}" if e.cycles else None)
    spent = (name for run in runs if run.estimate for name, n in run.estimate.parts.items() if n)
    yield from map(part, dict.fromkeys(spent))


def evidence_notes(runs: Sequence[Run]) -> Iterator[str]:
    estimates = (run.estimate for run in runs if run.estimate)
    chips: dict[tuple[str, bool], dict[str, None]] = defaultdict(dict)
    for each in estimates:
        chips[each.evidence, each.chip is not None][each.chip or ""] = None
    for (evidence, is_on_chip), names in chips.items():
        if is_on_chip:
            yield f"Estimates for {listed(names)}, against silicon: {evidence}."
        else:
            yield (
                f"The estimate assumes no wait states, and is {evidence}. "
                "--chip adds a real chip's memory."
            )
