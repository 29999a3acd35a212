"""Figures as cells. Only here is a run called best or given a ratio, and only if it is `ok`."""

from collections.abc import Callable, Sequence

from microbench.reports.tables import Cell
from microbench.reports.words import ratio
from microbench.results.fairness import has_other_inputs
from microbench.results.metrics import TIME, Metric
from microbench.results.schema import Run

UNVERIFIED_MARK = "?"

Values = Sequence[int | None]
Tied = Callable[[int, int], bool]
"""Whether the figures of two columns, given by position, are within noise of each other."""


def figure(run: Run, text: str | None) -> Cell:
    if text is None:
        return Cell()
    return Cell(text + UNVERIFIED_MARK if run.status == "unverified" else text)


def unranked(runs: Sequence[Run], values: Values) -> tuple[Cell, ...]:
    return tuple(
        figure(run, None if value is None else f"{value:,}")
        for run, value in zip(runs, values, strict=True)
    )


def ranked(
    runs: Sequence[Run], values: Values, metric: Metric, tied: Tied | None = None
) -> tuple[Cell, ...]:
    """Figures of a metric, or of a part of it. One is marked best, and the others get ratios."""
    cells = list(unranked(runs, values))
    rivals = {
        column: value
        for column, value in enumerate(values)
        if value is not None
        and runs[column].status == "ok"
        and not (metric.depends_on_inputs and has_other_inputs(runs[column], runs))
    }
    if len(rivals) < 2:
        return tuple(cells)
    best = (max if metric.more_is_better else min)(rivals, key=rivals.__getitem__)
    leaders = {c for c in rivals if rivals[c] == rivals[best] or (tied and tied(c, best))}
    for column, value in rivals.items():
        if column in leaders:
            cells[column] = Cell(cells[column].text, "tie" if len(leaders) > 1 else "best", "good")
        elif rivals[best] > 0:
            # A longer note would widen the whole column.
            note = ratio(value, rivals[best]) if value < 999.5 * rivals[best] else ">999x"
            cells[column] = Cell(cells[column].text, note)
    return tuple(cells)


def ranked_metric(runs: Sequence[Run], metric: Metric) -> tuple[Cell, ...]:
    def tied(first: int, second: int) -> bool:
        return not metric.differs(runs[first], runs[second])

    return ranked(runs, [metric.read(run) for run in runs], metric, tied)


def ranked_times(runs: Sequence[Run], values: Values) -> tuple[Cell, ...]:
    """For times with no samples of their own, which are taken to be as noisy as the inference."""

    def noise(column: int) -> float:
        time = runs[column].time
        return (values[column] or 0) * (time.spread or 0) / (time.inference or 1)

    def tied(first: int, second: int) -> bool:
        gap = abs((values[first] or 0) - (values[second] or 0))
        return gap <= max(noise(first), noise(second))

    return ranked(runs, values, TIME, tied)
