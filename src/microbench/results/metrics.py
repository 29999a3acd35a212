"""The metrics. Rankings, tables, headlines, the gate and history all work from these records."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction

from microbench.results.schema import Limit, Run
from microbench.results.statistics import times_differ
from microbench.support.quantities import significant


@dataclass(frozen=True, kw_only=True, eq=False)
class Metric:
    """One kind of figure: how to read it from a run, compare it and put it in words."""

    key: str
    """The name in options, limits and JSON."""
    name: str
    """The name inside a sentence."""
    unit: str | None
    """The figure's unit, or None for the board's unit of time."""
    read: Callable[[Run], float | None]
    """A function that gives a run's figure, or None. Most are whole numbers."""
    superlative: str = "best"
    """The words that a headline uses for the winner."""
    missed: str = "over a limit"
    """The verdict on a run that misses a limit on this metric."""
    needs: str = "the same options"
    """The option that a run needs to have the figure, which an error names when it is missing."""
    show: Callable[[Run], str | None] | None = None
    """A function that gives the figure as a table shows it, if that is not a plain count."""
    amount: str = "{figure} {unit}"
    """The template by which a sentence gives the figure."""
    has_odd_unit: bool = False
    """Whether the unit is one that a reader would not guess, so that a change must state it."""
    has_ratios: bool = True
    out_of: Callable[[Run], int | None] = lambda run: None
    """The total that the figure is a share of. It then shows in percent, and changes in points."""
    parts: Callable[[Run], Mapping[str, int | None]] = lambda run: {}
    """A function that gives the parts that add up to a run's figure, by name."""
    is_beyond_noise: Callable[[Run, Run], bool] = lambda first, second: True
    """Whether two unequal figures really differ."""
    more_is_better: bool = False
    depends_on_inputs: bool = False
    rests_on_timing_model: bool = False
    """Whether a new timing model changes this figure in a run that has an estimate."""
    column: str | None = None
    """A shorter heading, for a table with a column for each metric."""
    gated_as: str | None = None
    """The key of the metric whose --fail-above applies to this one, if it has none of its own."""

    @property
    def title(self) -> str:
        return self.name[0].upper() + self.name[1:]

    def unit_on(self, time_unit: str) -> str:
        return self.unit or time_unit

    def heading(self, time_unit: str) -> str:
        return f"{self.title}, {self.unit_on(time_unit)}"

    def field_name(self, time_unit: str) -> str:
        """Return the name in CSV and JUnit, such as ram_bytes."""
        return f"{self.key}_{self.unit_on(time_unit)}".replace(" ", "_")

    def shortfall(self, limit: Limit, time_unit: str) -> str:
        """Return the words that say by how much a run misses the limit."""
        side = "under its floor" if self.more_is_better else "over its budget"
        return f"{self.name} is {self.missed_by(limit, time_unit)} {side} of {limit.limit:,}"

    def missed_by(self, limit: Limit, time_unit: str) -> str:
        """Return the amount by which a run misses the limit, such as "3 bytes"."""
        unit = self.unit_on(time_unit)
        return f"{-limit.headroom:,} {unit.removesuffix('s') if limit.headroom == -1 else unit}"

    def differs(self, first: Run, second: Run) -> bool:
        figures = (self.read(first), self.read(second))
        return figures[0] != figures[1] and (None in figures or self.is_beyond_noise(first, second))

    def worsening(self, old: float, new: float) -> float:
        """Return by how much the new figure is worse. It is negative for an improvement."""
        return old - new if self.more_is_better else new - old


def relative_spread(run: Run) -> float:
    """Return the spread of a board's timed inferences, as a share of their median."""
    return (run.time.spread or 0) / (run.time.inference or 1)


def within_spread(metric: Metric) -> Metric:
    """Return the metric with figures tied if they differ by less than the inference's spread.

    This suits figures that have no samples of their own.
    """

    def is_beyond_noise(*runs: Run) -> bool:
        first, second = (metric.read(run) or 0 for run in runs)
        return abs(first - second) > max(first, second) * max(map(relative_spread, runs))

    return replace(metric, is_beyond_noise=is_beyond_noise)


def operator_label(subgraph: int, index: int, op: str) -> str:
    return f"{subgraph}:{index} {op}" if subgraph else f"{index} {op}"


TIME = Metric(
    key="time",
    name="time",
    unit=None,
    read=lambda run: run.time.inference,
    superlative="fastest",
    missed="too slow",
    parts=lambda run: {
        **{operator_label(each.subgraph, each.index, each.op): each.time for each in run.operators},
        "dispatch overhead": run.time.dispatch,
    },
    is_beyond_noise=lambda first, second: times_differ(first.time, second.time),
    depends_on_inputs=True,
)
RAM = Metric(
    key="ram",
    name="RAM",
    unit="bytes",
    read=lambda run: run.memory.ram_total,
    superlative="smallest in RAM",
    missed="too much RAM",
    parts=lambda run: {
        "smallest arena": run.memory.arena_minimum,
        "heap extent": run.memory.heap_peak,
        "stack": run.memory.stack_peak,
        "static": run.memory.static_ram,
    },
)
FLASH = Metric(
    key="flash",
    name="flash",
    unit="bytes",
    read=lambda run: run.memory.flash_total,
    superlative="smallest in flash",
    missed="too much flash",
    parts=lambda run: {"model": run.memory.flash_model, **run.memory.flash_parts},
)
ACCURACY = Metric(
    key="accuracy",
    name="accuracy",
    unit="right answers",
    read=lambda run: run.accuracy.correct if run.accuracy else None,
    superlative="most accurate",
    missed="inaccurate",
    needs="--labels",
    amount="{figure}",
    has_ratios=False,
    out_of=lambda run: run.accuracy.samples if run.accuracy else None,
    more_is_better=True,
    depends_on_inputs=True,
)
ERROR = Metric(
    key="error",
    name="mean error",
    unit="millionths",
    read=lambda run: _millionths(run.accuracy.mean_error if run.accuracy else None),
    superlative="lowest in mean error",
    needs="--labels",
    has_odd_unit=True,
    show=lambda run: f"{run.accuracy.mean_error:.4g}" if run.accuracy else None,
    amount="{figure}",
    has_ratios=False,
    depends_on_inputs=True,
)
"""The metric that stands in for accuracy where the labels are real values."""
ENERGY = within_spread(
    Metric(
        key="energy",
        name="energy",
        unit="microjoules",
        read=lambda run: significant(run.energy.microjoules, 4) if run.energy else None,
        superlative="lowest in energy",
        amount="about {figure} {unit}",
        needs="--chip or a board, and --current and --volts",
        depends_on_inputs=True,
        rests_on_timing_model=True,
        column="uJ",
    )
)
COSTS = (TIME, RAM, FLASH)
"""The metrics that every measured run has."""
METRICS = {metric.key: metric for metric in (*COSTS, ENERGY, ACCURACY, ERROR)}
ESTIMATE = Metric(
    key="estimate",
    name="estimated time",
    unit="cycles",
    read=lambda run: run.estimate.cycles if run.estimate else None,
    parts=lambda run: {
        operator_label(each.subgraph, each.index, each.op): each.estimate.cycles
        for each in run.operators
        if each.estimate
    },
    rests_on_timing_model=True,
    gated_as=TIME.key,
)
SLOWEST = Metric(
    key="slowest",
    name="slowest input",
    unit=None,
    read=lambda run: run.time.worst,
    # Only an emulator's figure is reliable, since a board times each input once. The added inputs
    # must match too, since the reference chooses them.
    is_beyond_noise=lambda first, second: (
        first.time.unit == "instructions"
        and first.check.further_inputs == second.check.further_inputs
    ),
    gated_as=TIME.key,
)
LEAK = Metric(
    key="leak",
    name="leak",
    unit="bytes",
    read=lambda run: run.memory.leak,
    gated_as=RAM.key,
)
HIDDEN_COSTS = (ESTIMATE, SLOWEST, LEAK)
"""The costs that can worsen while time, RAM and flash stay the same."""
DURATION = Metric(
    key="duration",
    name="time",
    unit="microseconds",
    read=lambda run: None,
    missed=TIME.missed,
    gated_as=TIME.key,
)
"""Time in microseconds. Only a deadline uses this metric, so it reads no figure."""


def _millionths(value: float | None) -> float | None:
    if value is None:
        return None
    # Labels in small units, such as amperes, can have errors far under one millionth.
    return round(Fraction(value) * 10**6) if value >= 1 else significant(value * 10**6, 4)


def metrics_of(runs: Iterable[Run]) -> list[Metric]:
    """Return time, RAM and flash, and each other metric that one of the runs has."""
    runs = list(runs)
    return [
        metric
        for metric in METRICS.values()
        if metric in COSTS or any(metric.read(run) is not None for run in runs)
    ]


def metric_named(key: str) -> Metric:
    """Return the metric with this key, or a placeholder for one that a later release added."""
    unknown = Metric(key=key, name=key or "?", unit="units", read=lambda run: None)
    known = (*METRICS.values(), *HIDDEN_COSTS, DURATION)
    return next((metric for metric in known if metric.key == key), unknown)
