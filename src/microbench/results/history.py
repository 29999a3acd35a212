"""Each case's figures over commits or releases, and the steps in them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from microbench.results.changes import (
    RETIMED,
    Change,
    Part,
    compare_runs,
    differ_only_by_timing_model,
)
from microbench.results.metrics import ESTIMATE, HIDDEN_COSTS, METRICS, Metric, metric_named
from microbench.results.pairing import is_retimed, why_not_comparable
from microbench.results.schema import Result, Run
from microbench.results.warnings import caveats

StepKind = Literal["worse", "better", "broke", "fixed", "not_comparable"]

_MOST_PARTS = 5
_WORKS = ("ok", "unverified")


def followed() -> tuple[Metric, ...]:
    """Return the metrics that a history records at every point."""
    return (*METRICS.values(), ESTIMATE)


class Point(Struct, frozen=True, kw_only=True):
    """One case's figures in one result of a history."""

    name: str
    """The run's label, or else its commit, its version or its result's file name."""
    commit: str | None
    date: str | None
    status: str
    figures: dict[str, float | None]
    """The figures by metric. An estimate is None if the latest one is by another timing model."""
    out_of: dict[str, int] = field(default_factory=dict)
    """The total behind each figure that is a share, such as the number of samples for accuracy."""


class Step(Struct, frozen=True, kw_only=True):
    """A change between two points of a series: in a figure, the status, or what was measured."""

    at: int
    """The position of the first point that shows the change."""
    kind: StepKind
    metric: str | None = None
    """The metric that changed. For any other change it is None, and `reason` explains."""
    old: float | None = None
    new: float | None = None
    percent: float | None = None
    parts: tuple[Part, ...] = ()
    """The operators, or parts of RAM or flash, that moved most."""
    reason: str | None = None


class Series(Struct, frozen=True, kw_only=True):
    """One case's points in order, and the steps between them."""

    model: str
    board: str
    runtime: str
    unit: str
    is_by_date: bool
    """Whether the points are in order of commit date. If one has no date, they are as given."""
    points: tuple[Point, ...]
    steps: tuple[Step, ...]


class History(Struct, frozen=True, kw_only=True):
    threshold: float
    """The least change that counts as a step, in percent."""
    series: tuple[Series, ...]
    caveats: tuple[str, ...] = ()
    """Notes on what some figures leave out, and on which could not be compared."""


Named = tuple[str, Run]
"""The name of a result, and one of its runs."""


def history_of(results: Iterable[tuple[str, Result]], threshold: float) -> History:
    cases: dict[tuple[str, str, str], list[Named]] = defaultdict(list)
    said: dict[str, None] = {}
    for source, result in results:
        said |= dict.fromkeys(each.message for each in caveats(result))
        # A stored run belongs to another result, and was only shown beside this one.
        for run in (run for run in result.runs if not run.stored):
            cases[run.model.name, run.board.name, run.runtime.name].append((source, run))
    joined = list(_with_releases_joined(cases))
    if any(is_retimed(*(run for _, run in named)) for _, named in joined):
        said[RETIMED] = None
    series = (_series(name, runs, threshold) for name, runs in joined)
    return History(threshold=threshold, series=tuple(series), caveats=tuple(said))


def _with_releases_joined(
    cases: dict[tuple[str, str, str], list[Named]],
) -> Iterator[tuple[str, list[Named]]]:
    """Yield each series' runtime and runs, joining releases that were measured side by side.

    Such releases have a name each, as in tf-micro-2024, but belong in one series.
    """
    families: dict[tuple[str, str, str, str | None], list[Named]] = defaultdict(list)
    adapters = sorted({runs[0][1].runtime.adapter for runs in cases.values()})
    for (model, board, name), runs in cases.items():
        if len(runs) > 1:
            yield name, runs
        else:
            runtime = runs[0][1].runtime
            families[model, board, runtime.family(adapters), runtime.build.kernels] += runs
    for (_, _, family, _), runs in families.items():
        if len({run.runtime.version for _, run in runs}) == len(runs) > 1:
            yield family, [(source, _named_after_its_runtime(run)) for source, run in runs]
        else:
            yield from ((run.runtime.name, [(source, run)]) for source, run in runs)


def _named_after_its_runtime(run: Run) -> Run:
    return replace(run, label=f"{run.runtime.name} at {run.runtime.version}")


def _series(runtime: str, named: Sequence[Named], threshold: float) -> Series:
    is_by_date = all(run.runtime.date for _, run in named)
    if is_by_date:
        named = sorted(named, key=lambda each: (each[1].runtime.date, each[1].runtime.depth or 0))
    runs = [run for _, run in named]
    is_versioned = len({run.runtime.revision for run in runs}) > 1
    latest = next((run for run in reversed(runs) if run.estimate), runs[-1])

    def figure(metric: Metric, run: Run) -> float | None:
        is_outdated = metric.rests_on_timing_model and is_retimed(run, latest)
        return None if is_outdated else metric.read(run)

    points = (
        Point(
            name=run.label or (is_versioned and run.runtime.revision) or source,
            commit=run.runtime.commit,
            date=run.runtime.date,
            status=run.status,
            figures={metric.key: figure(metric, run) for metric in followed()},
            out_of={x.key: whole for x in followed() if (whole := x.out_of(run))},
        )
        for source, run in named
    )
    steps = [*_steps_in_status(runs), *_steps_in_figures(runs, threshold)]
    return Series(
        model=runs[-1].model.name,
        board=runs[-1].board.name,
        runtime=runtime,
        unit=runs[-1].time.unit,
        is_by_date=is_by_date,
        points=tuple(points),
        steps=tuple(sorted(steps, key=lambda step: step.at)),
    )


def _steps_in_status(runs: Sequence[Run]) -> Iterator[Step]:
    for at, (old, new) in enumerate(pairwise(runs), start=1):
        if differ_only_by_timing_model(old, new):
            why = f"a new timing model, by which it is {new.status}"
            yield Step(at=at, kind="not_comparable", reason=why)
        elif old.status != new.status and (old.status in _WORKS or new.status in _WORKS):
            is_fixed = new.status == "ok" or old.status not in _WORKS
            reason = compare_runs(old, new).reason
            yield Step(at=at, kind="fixed" if is_fixed else "broke", reason=reason)


def _steps_in_figures(runs: Sequence[Run], threshold: float) -> Iterator[Step]:
    """Yield each step in the figures, from the last earlier run that had any.

    A stretch of broken runs therefore hides no regression.
    """
    measured = [(at, run) for at, run in enumerate(runs) if run.has_figures]
    for (_, old), (at, new) in pairwise(measured):
        if why := why_not_comparable(old, new):
            moved = (
                f", with {metric_named(each.metric).name} {each.percent:+.1f}%"
                for each in compare_runs(old, new).changes
                if each.percent is not None and _is_step(each, threshold)
            )
            yield Step(at=at, kind="not_comparable", reason=why + next(moved, ""))
        elif any(metric.read(old) != metric.read(new) for metric in (*followed(), *HIDDEN_COSTS)):
            case = compare_runs(old, new)
            moves = [each for each in case.changes if _is_step(each, threshold)]
            # A hidden cost that moved along with its main metric is not a separate step.
            told = {each.metric for each in moves}
            moves += [
                each
                for each in case.further_changes
                if metric_named(each.metric).gated_as not in told and _is_step(each, threshold)
            ]
            yield from (_step(at, each) for each in moves)


def _is_step(change: Change, threshold: float) -> bool:
    if not change.significant or None in (change.old, change.new):
        return False
    # A rise from zero has no percentage, and is beyond any threshold.
    return change.percent is None or abs(change.percent) >= threshold


def _step(at: int, change: Change) -> Step:
    old, new = change.old or 0, change.new or 0
    same_way = (part for part in change.parts if (part.growth > 0) == (new > old))
    return Step(
        at=at,
        kind="worse" if metric_named(change.metric).worsening(old, new) > 0 else "better",
        metric=change.metric,
        old=old,
        new=new,
        percent=change.percent,
        parts=tuple(same_way)[:_MOST_PARTS],
        reason=change.cause,
    )
