"""The geometry of the HTML report's charts. Only `ok` runs are drawn, since a chart ranks."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from microbench.reports.comparison import Comparison
from microbench.reports.content.operators import line_up
from microbench.reports.content.plots import (
    BOTTOM,
    LEFT,
    RIGHT,
    TOP,
    Mark,
    Plot,
    axis_for,
    labelled,
    round_axis,
)
from microbench.reports.content.summary import Field, time_of
from microbench.reports.words import three_digits
from microbench.results.fairness import has_other_inputs
from microbench.results.metrics import FLASH, RAM

_MOST_BAR_GROUPS = 16
_MOST_POINTS = 18
"""Beyond this many, a plot of the front leaves out the cases that are beaten."""
_MOST_LABELS = 60
"""A plot has no room for more, so a longer front is shown by points at even steps along it."""

Series = Mapping[str, int]
"""The colour number of each label."""


class Bar(NamedTuple):
    label: str
    series: int
    percent: float
    value: int


def time_against_ram(comparison: Comparison, series: Series) -> Plot | None:
    points = [
        (run.time.inference, run.memory.ram_total, label)
        for label, run in comparison.ranked
        if run.time.inference and run.memory.ram_total
        if not has_other_inputs(run, comparison.runs)
    ]
    if len(points) < 2:
        return None
    x = round_axis("RAM, bytes", max(ram for _, ram, _ in points), LEFT, RIGHT)
    y = round_axis(comparison.unit, max(time for time, _, _ in points), BOTTOM, TOP)
    marks = []
    for time, ram, label in points:
        tooltip = f"{label}: {time:,} {comparison.unit}, {ram:,} bytes"
        marks.append(Mark(label, series[label], x.place(ram), y.place(time), tooltip))
    return Plot("Time against RAM", x, y, labelled(marks))


def fronts(fields: Sequence[Field], series: Series) -> Iterator[Plot]:
    """Time against each memory. The cases that nothing beats are filled, and the others hollow."""
    for field in fields:
        cases = [case for case in field.contenders if time_of(case.run, field.unit)]
        is_crowded = len(cases) > _MOST_POINTS
        cases = [case for case in cases if case.is_unbeaten or not is_crowded]
        which = "only the unbeaten" if is_crowded else "filled points are unbeaten"
        if len(cases) > _MOST_LABELS:
            cases.sort(key=lambda case: time_of(case.run, field.unit) or 0)
            shown = cases[:: math.ceil(len(cases) / _MOST_LABELS)]
            cases, which = shown, f"{len(shown)} of the {len(cases):,} unbeaten"
        for metric in (RAM, FLASH):
            points = [
                (size, time_of(x.run, field.unit) or 0, x)
                for x in cases
                if (size := metric.read(x.run))
            ]
            if len(points) < 2 and not (points and is_crowded):
                continue
            x = axis_for(metric.heading(""), [size for size, _, _ in points], LEFT, RIGHT)
            y = axis_for(field.unit, [time for _, time, _ in points], BOTTOM, TOP)
            marks = [
                Mark(
                    case.name,
                    series[case.label],
                    x.place(size),
                    y.place(time),
                    f"{case.name}: {three_digits(time)} {field.unit}, {size:,} bytes",
                    is_hollow=not case.is_unbeaten,
                )
                for size, time, case in points
            ]
            yield Plot(f"Time against {metric.name}; {which}", x, y, labelled(marks))


def memory_over_time(comparison: Comparison, series: Series) -> Plot | None:
    ranked = comparison.ranked
    lines = line_up([run for _, run in ranked])
    most = max((live or 0 for line in lines for live in line.live_bytes), default=0)
    if most <= 0:
        return None
    x = round_axis("operators done", len(lines), LEFT, RIGHT)
    y = round_axis("live bytes", most, BOTTOM, TOP)
    marks = []
    for column, (label, _) in enumerate(ranked):
        lives = {n: v for n, line in enumerate(lines) if (v := line.live_bytes[column]) is not None}
        if lives:
            steps = (f"{x.place(n)} {y.place(live)}H{x.place(n + 1)}" for n, live in lives.items())
            peak = max(lives, key=lives.__getitem__)
            tooltip = f"{label}: peak of {lives[peak]:,} bytes in {lines[peak].label}"
            centre = x.place(peak + 0.5), y.place(lives[peak])
            marks.append(Mark(label, series[label], *centre, tooltip, path="M" + "L".join(steps)))
    return Plot("Memory over time", x, y, marks)


def operator_bars(comparison: Comparison, series: Series) -> dict[str, list[Bar]]:
    ranked = comparison.ranked
    runs = [run for _, run in ranked]
    by_kind = any(len(run.operators) > _MOST_BAR_GROUPS for run in runs)
    groups = {line.label: line.times for line in line_up(runs, by_kind=by_kind)}
    if groups:
        groups["dispatch overhead"] = [run.time.dispatch for run in runs]
    most = max((time or 0 for times in groups.values() for time in times), default=0) or 1
    bars = {
        name: [
            Bar(label, series[label], round(100 * time / most, 2), time)
            for (label, _), time in zip(ranked, times, strict=True)
            if time is not None
        ]
        for name, times in groups.items()
    }
    return {name: group for name, group in bars.items() if group}
