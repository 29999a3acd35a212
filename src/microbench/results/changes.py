"""What changed between two runs of one case."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal

from msgspec import Struct, field

from microbench.results.fairness import build_properties
from microbench.results.matrix import is_fault
from microbench.results.metrics import (
    DURATION,
    ENERGY,
    HIDDEN_COSTS,
    Metric,
    metrics_of,
    operator_label,
)
from microbench.results.pairing import is_like_for_like, is_retimed, why_not_comparable
from microbench.results.schema import Run

RETIMED = (
    "The timing model changed between these results, so estimates of time and energy are not "
    "compared. Instructions are judged in their place."
)

CaseChange = Literal[
    "same", "changed", "added", "vanished", "broke", "fixed", "not_ok", "not_comparable"
]


class Part(Struct, frozen=True, kw_only=True):
    """An operator's time, or a part of RAM or flash, in two runs.

    The figure is None for a run that has no such part.
    """

    name: str
    old: int | None
    new: int | None

    @property
    def growth(self) -> int:
        return (self.new or 0) - (self.old or 0)


class Change(Struct, frozen=True, kw_only=True):
    """One metric's figures in the old run and the new one."""

    metric: str
    """A key of METRICS or of HIDDEN_COSTS."""
    old: float | None
    new: float | None
    percent: float | None
    significant: bool
    """Whether the figures really differ. Times within a board's noise do not."""
    parts: tuple[Part, ...]
    """The parts of the figure that changed, the largest change first."""
    out_of: int | None = None
    """The total that the figures are a share of, such as the number of samples."""
    cause: str | None = None
    """Another change that accounts for this one, such as the power behind an energy."""


class CaseDiff(Struct, frozen=True, kw_only=True):
    """The difference between the old and the new run of one model, runtime and board."""

    model: str
    board: str
    runtime: str
    unit: str
    old_version: str | None
    new_version: str | None
    old_status: str | None
    new_status: str | None
    verdict: CaseChange
    reason: str | None = None
    """How the two runs differ, other than in their figures."""
    changes: tuple[Change, ...] = ()
    """A change for each metric, if both runs have figures from the same conditions.

    The model itself may differ.
    """
    further_changes: tuple[Change, ...] = ()
    """The changes in the estimate, the slowest input and a leak, where the old run has them."""
    another_model: bool = False
    """Whether the model has the same name but other contents, as after retraining."""
    build_changes: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The old and new value of each property of the library that differs, such as its kernels."""
    failures: tuple[str, ...] = ()
    old_probe_verdict: str | None = None
    """The old verdict on a case of the operator matrix, such as "right" or "crashes"."""
    new_probe_verdict: str | None = None
    retimed: bool = False
    """Whether the timing model changed between the runs, so that estimates were not compared."""

    @property
    def way_to_judge(self) -> str | None:
        """The advice for a case that was not judged, if its changed model is the only obstacle."""
        if self.another_model and self.changes:
            return "--allow-model-change would judge a changed model by its figures"
        return None


def compare_runs(old: Run | None, new: Run | None, allows_model_change: bool = False) -> CaseDiff:
    run = new or old
    assert run is not None
    verdict, reason = _verdict(old, new)
    if old and new and differ_only_by_timing_model(old, new):
        verdict = "same"
    is_other_model = bool(old and new and old.model.sha256 != new.model.sha256)
    changes: tuple[Change, ...] = ()
    further: tuple[Change, ...] = ()
    if old and new and old.has_figures and new.has_figures and is_like_for_like(old, new):
        changes = tuple(
            _change(metric, old, new) for metric in _judged(metrics_of([old, new]), old, new)
        )
        further = tuple(_further_changes(old, new, changes[0]))
    if old and new and verdict == "same":
        reason = why_not_comparable(old, new) or (reason and f"{reason}, by a new timing model")
        if not changes or (is_other_model and not allows_model_change):
            verdict, reason = "not_comparable", f"not comparable: {reason}"
        elif further or any(change.significant for change in changes):
            verdict = "changed"
    return CaseDiff(
        model=run.model.name,
        board=run.board.name,
        runtime=run.runtime.name,
        unit=run.time.unit,
        old_version=old.runtime.version if old else None,
        new_version=new.runtime.version if new else None,
        old_status=old.status if old else None,
        new_status=new.status if new else None,
        verdict=verdict,
        reason=reason,
        changes=changes,
        further_changes=further,
        another_model=is_other_model,
        build_changes=_build_changes(old, new) if old and new else {},
        old_probe_verdict=old.probe.verdict if old and old.probe else None,
        new_probe_verdict=new.probe.verdict if new and new.probe else None,
        retimed=bool(old and new and is_retimed(old, new)),
    )


def differ_only_by_timing_model(old: Run, new: Run) -> bool:
    """Return whether a new timing model alone moved a run to the other side of its deadline."""

    def deadlines(run: Run) -> list[int]:
        return [each.limit for each in run.limits if each.metric == DURATION.key]

    met, missed = (old, new) if old.status == "ok" else (new, old)
    return (
        (met.status, missed.status) == ("ok", "does_not_fit")
        and is_no_slower_but_retimed(met, missed)
        and missed.exceeded_limits.keys() <= {DURATION.key}
        and deadlines(old) == deadlines(new)
    )


def is_no_slower_but_retimed(old: Run, new: Run) -> bool:
    """Return whether only a new timing model can have made the estimate longer.

    That needs the same clock, and no more instructions on the slowest input.
    """
    clocks = {run.estimate.clock_hz for run in (old, new) if run.estimate}
    before, after = (run.time.worst or run.time.inference or 0 for run in (old, new))
    return is_retimed(old, new) and len(clocks) == 1 and after <= before


def _judged(metrics: Iterable[Metric], old: Run, new: Run) -> Iterator[Metric]:
    """Yield the metrics to compare, without those that a change in the timing model would move."""
    for metric in metrics:
        is_new_or_retimed = metric.read(old) is None or is_retimed(old, new)
        if not (metric.rests_on_timing_model and is_new_or_retimed):
            yield metric


def _further_changes(old: Run, new: Run, time: Change) -> Iterator[Change]:
    for metric in _judged(HIDDEN_COSTS, old, new):
        change = _change(metric, old, new)
        is_just_the_time = (change.old, change.new) == (time.old, time.new)
        if change.significant and change.old is not None and not is_just_the_time:
            yield change


def _build_changes(old: Run, new: Run) -> dict[str, tuple[str, str]]:
    before, after = build_properties(old), build_properties(new)
    return {name: (was, after[name]) for name, was in before.items() if after.get(name, was) != was}


def _verdict(old: Run | None, new: Run | None) -> tuple[CaseChange, str | None]:
    if new is None:
        return "vanished", "vanished: the new result has no such run"
    status = new.status + (f" ({new.reason.rstrip('.')})" if new.reason else "")
    if old is None:
        return "added", f"added, and is {status}"
    # A case can break without having been `ok`: a refusal was at least safe, and a run over a limit
    # still worked.
    if (is_fault(new) and not is_fault(old)) or (old.has_figures and not new.has_figures):
        return "broke", f"was {old.status}, and is now {status}"
    if old.status == new.status == "unverified":
        return "not_comparable", "not comparable: no output was checked"
    if old.status == new.status != "ok":
        return "not_ok", f"still {new.status}"
    if new.status != "ok":
        worked = old.status in ("ok", "unverified")
        return "broke" if worked else "not_ok", f"was {old.status}, and is now {status}"
    if old.status != "ok":
        return "fixed", f"was {old.status}, and is now ok"
    return "same", None


def _change(metric: Metric, old: Run, new: Run) -> Change:
    before, after = metric.read(old), metric.read(new)
    measured = before is not None and after is not None
    significant = metric.differs(old, new)
    kinds = _kinds_if_renumbered(old, new)
    old_parts, new_parts = _parts(metric, old, kinds), _parts(metric, new, kinds)
    parts = (
        Part(name=name, old=old_parts.get(name), new=new_parts.get(name))
        for name in old_parts | new_parts
    )
    # Parts that only one result measured would all look like growth.
    explained = measured and significant and old_parts and new_parts
    changed = [part for part in parts if explained and part.growth]
    return Change(
        metric=metric.key,
        old=before,
        new=after,
        percent=100 * (after - before) / before if before and after is not None else None,
        significant=significant,
        parts=tuple(sorted(changed, key=lambda part: -abs(part.growth))),
        out_of=metric.out_of(new),
        cause=_change_of_power(old, new) if metric is ENERGY else None,
    )


def _change_of_power(old: Run, new: Run) -> str | None:
    if not (old.energy and new.energy) or old.energy.power_text == new.energy.power_text:
        return None
    return f"the power went from {old.energy.power_text} to {new.energy.power_text}"


def _kinds_if_renumbered(old: Run, new: Run) -> dict[str, str]:
    """Return each operator's kind by its label, or nothing if the labels suit both runs.

    Where a model gained or lost an operator, one number means two operators, so they can be
    compared only by kind.
    """
    before, after = (
        {operator_label(each.subgraph, each.index, each.op): each.op for each in run.operators}
        for run in (old, new)
    )
    return before | after if old.model.sha256 != new.model.sha256 and before != after else {}


def _parts(metric: Metric, run: Run, kinds: Mapping[str, str]) -> dict[str, int]:
    """Return the parts of the run's figure by name, with the operators in `kinds` summed."""
    totals: Counter[str] = Counter()
    for name, value in metric.parts(run).items():
        if value is not None:
            totals[kinds.get(name, name)] += value
    return dict(totals)
