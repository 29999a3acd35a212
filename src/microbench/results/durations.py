"""A run's time in microseconds, whether it was measured or estimated."""

from typing import NamedTuple

from microbench.results.schema import Run
from microbench.support.quantities import duration_text


class DurationRange(NamedTuple):
    """All three are equal for a measurement."""

    low: float
    best: float
    high: float

    @property
    def text(self) -> str:
        return f"{duration_text(self.low).removesuffix(' ms')} to {duration_text(self.high)}"


def duration(run: Run) -> DurationRange | None:
    """Of the timed input."""
    if (measured := run.time.microseconds) is not None:
        return DurationRange(measured, measured, measured)
    if (estimate := run.estimate) is None or estimate.milliseconds is None:
        return None
    figures = (estimate.milliseconds_low, estimate.milliseconds, estimate.milliseconds_high)
    return DurationRange(*(1000 * each for each in figures))


def slowest_duration(run: Run) -> DurationRange | None:
    """The slowest input's instructions are taken to cost what the timed input's do, on average."""
    span, time = duration(run), run.time
    if span is None or not (time.worst and time.inference):
        return span
    return DurationRange(*(each * time.worst / time.inference for each in span))
