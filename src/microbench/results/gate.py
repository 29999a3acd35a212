"""Whether a change in one case passes a gate."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from microbench.results.changes import CaseDiff, Change, is_no_slower_but_retimed
from microbench.results.metrics import DURATION, ENERGY, TIME, Metric, metric_named
from microbench.results.pairing import why_not_comparable
from microbench.results.schema import Run


class GateFailure(NamedTuple):
    text: str
    is_regression: bool
    """Whether the case got worse. If not, it fails only because it could not be judged."""


@dataclass(frozen=True)
class Gate:
    """The rules by which `diff` fails: how much each metric may worsen, in percent."""

    fail_above: Mapping[str, float]
    allows_model_change: bool

    def failures(self, old: Run | None, new: Run | None, case: CaseDiff) -> list[GateFailure]:
        found = list(_over_budget(old, new))
        if not self.fail_above:
            return found
        if new is None:
            return [GateFailure(case.reason or "", False)]
        if old is None:  # A new case that fails has no old run to excuse it.
            is_failing = new.failed and not found
            return [GateFailure(case.reason or "", False)] if is_failing else found
        if case.another_model and not self.allows_model_change and old.has_figures:
            reason = (
                case.reason
                if case.verdict == "not_comparable"
                else f"{case.reason}, on another model"
            )
            hint = f"; {case.way_to_judge}" if case.way_to_judge else ""
            return [*found, GateFailure(f"{reason}{hint}", False)]
        found += self._in_status(old, new, case)
        worse: dict[str, str] = {}
        for change in (*case.changes, *case.further_changes):
            metric = metric_named(change.metric)
            if text := self._beyond(metric, change, self._allowance(metric, old, case)):
                # Metrics that share a gate are reported once.
                worse.setdefault(metric.gated_as or metric.key, text)
        return found + [GateFailure(text, True) for text in worse.values()]

    def _in_status(self, old: Run, new: Run, case: CaseDiff) -> Iterator[GateFailure]:
        # A suite may expect a status of a case that it names, but that never excuses its figures.
        # The operator matrix expects every failure, so its gate ignores that to catch new ones.
        is_expected = new.expected and not new.probe and old.model.name == new.model.name
        if case.verdict == "broke" and not is_expected:
            yield GateFailure(case.reason or "", new.status != "error")
        elif case.verdict == "not_ok" and new.status != old.status and new.failed:
            yield GateFailure(case.reason or "", False)
        elif old.has_figures and new.has_figures and not case.changes and case.verdict != "fixed":
            yield GateFailure(f"not comparable: {why_not_comparable(old, new)}", False)
        elif old.status == new.status == "unverified" and not is_expected:
            yield GateFailure(case.reason or "", False)

    def _allowance(self, metric: Metric, old: Run, case: CaseDiff) -> float | None:
        """Return the percentage by which the metric may worsen, if it is gated."""
        keys = [metric.gated_as or metric.key]
        if metric is TIME and case.retimed and old.energy:  # Instructions stand in for energy too.
            keys.append(ENERGY.key)
        return min((self.fail_above[key] for key in keys if key in self.fail_above), default=None)

    def _beyond(self, metric: Metric, change: Change, limit: float | None) -> str | None:
        """Return the failure's text if the change is worse than `limit` percent, or else None."""
        name = metric.name
        if limit is None or change.old is None or not change.significant:
            return None
        if change.new is None:
            return f"{name} is no longer measured"
        # Fractions are exact, so 1% more passes a gate of 1%, and one instruction fails a gate of
        # 0%.
        old, new, allowed = (Fraction(str(each)) for each in (change.old, change.new, limit))
        if 100 * metric.worsening(0, 1) * (new - old) <= allowed * old:
            return None
        amount = f"from {change.old:,} to {change.new:,}"
        amount += f" {metric.unit}" if metric.has_odd_unit else ""
        # The gate judges the percentage, so that comes first. Tables show a share's points.
        sizes = [f"{change.percent:+,.2f}%"] if abs(change.percent or 0) >= 0.005 else []
        if change.out_of:
            sizes.append(f"{100 * (change.new - change.old) / change.out_of:+.2f} points")
        amount += f" ({', or '.join(sizes)})" if sizes else ""
        worst = max(change.parts, key=lambda part: part.growth, default=None)
        cause = f", most of all in {worst.name}" if worst and worst.growth > 0 else ""
        cause += f", since {change.cause}" if change.cause else ""
        moved = "fell" if metric.more_is_better else "grew"
        return f"{name} {moved} {amount}{cause}; the gate allows {limit:g}%"


def _over_budget(old: Run | None, new: Run | None) -> Iterator[GateFailure]:
    if new is None or not new.failed:
        return
    for limit in new.exceeded_limits.values():
        text = metric_named(limit.metric).shortfall(limit, new.time.unit)
        if old and limit.metric == DURATION.key and is_no_slower_but_retimed(old, new):
            yield GateFailure(f"{text} by the new timing model, with no more instructions", False)
        else:
            yield GateFailure(text, True)
