"""One table for many models or boards: a row for each case, and those that nothing beats."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from microbench.reports.comparison import Comparison
from microbench.reports.content.answer import SUPERLATIVES, costs, lead_in, standing
from microbench.reports.content.estimates import evidence_notes, has_deadline, milliseconds
from microbench.reports.content.ranking import figure
from microbench.reports.content.verdicts import failure_notes, meets_limits, verdict
from microbench.reports.tables import Cell, Row, Section, Table
from microbench.reports.words import listed, share
from microbench.results.durations import duration, slowest_duration
from microbench.results.fairness import has_other_inputs
from microbench.results.metrics import COSTS, ERROR, FLASH, RAM, TIME, Metric, metrics_of
from microbench.results.schema import Run
from microbench.support.text import counted

ESTIMATED = "ms, estimated"

_MOST_FAILURE_NOTES = 4
_WIDEST_RATIO_OF_MACS = 1000
"""Models whose MACs differ by a larger factor are no alternatives, so none is called best."""


class SummaryRow(NamedTuple):
    name: str
    """With only the names that tell it from the other cases."""
    label: str
    run: Run
    is_contender: bool
    has_other_inputs: bool
    is_unbeaten: bool = False


class Field(NamedTuple):
    """The cases whose times are in one unit. Only they are set against each other."""

    unit: str
    groups: list[tuple[str, int, list[SummaryRow]]]
    """Each comparison's name and position, with its cases."""

    @property
    def cases(self) -> list[SummaryRow]:
        return [case for *_, cases in self.groups for case in cases]

    @property
    def contenders(self) -> list[SummaryRow]:
        return [case for case in self.cases if case.is_contender]


def fields(found: Sequence[Comparison]) -> list[Field]:
    models, boards = ({getattr(each, name) for each in found} for name in ("model", "board"))
    labels = {label for each in found for label in each.labels}
    has_shippable = any(each.has_shippable for each in found)
    by_unit = defaultdict(list)
    for position, each in enumerate(found):
        name = each.board if len(models) == 1 else each.model if len(boards) == 1 else each.title
        cases = [
            SummaryRow(
                f"{label} with {name}" if len(labels) > 1 else name,
                label,
                run,
                run.status == "ok" and not (has_shippable and run.runtime.is_yardstick),
                has_other_inputs(run, each.runs),
            )
            for label, run in each.labelled
        ]
        by_unit[ESTIMATED if each.runs[0].board.chip else each.unit].append((name, position, cases))
    return [_with_front(Field(unit, groups)) for unit, groups in by_unit.items()]


def time_of(run: Run, unit: str) -> float | None:
    """With a deadline, it is the slowest input's, since that is what was judged."""
    is_judged = has_deadline(run)
    if unit == ESTIMATED:
        span = (slowest_duration if is_judged else duration)(run)
        return span.best / 1000 if span else None
    return (is_judged and run.time.worst) or run.time.inference


def _standing(metric: Metric, case: SummaryRow, unit: str) -> float:
    """Less is better. A figure that is missing, or cannot be ranked, is infinite."""
    if metric.depends_on_inputs and case.has_other_inputs:
        return math.inf
    value = time_of(case.run, unit) if metric is TIME else standing(metric, case.run, [case.run])
    return math.inf if value is None else value


def _with_front(field: Field) -> Field:
    metrics = metrics_of(case.run for case in field.contenders)
    scores = {
        id(case): tuple(_standing(metric, case, field.unit) for metric in metrics)
        for case in field.contenders
    }
    # In this order, whatever beats a case comes before it.
    front: set[tuple[float, ...]] = set()
    for score in sorted(set(scores.values())):
        if not any(all(a <= b for a, b in zip(other, score, strict=True)) for other in front):
            front.add(score)
    groups = [
        (name, at, [case._replace(is_unbeaten=scores.get(id(case)) in front) for case in cases])
        for name, at, cases in field.groups
    ]
    return Field(field.unit, groups)


def summary_section(found: Sequence[Comparison], has_own_tables: bool) -> Section:
    """Where each comparison has its own table, the reasons for failures stand there."""
    all_fields = fields(found)
    failures = [] if has_own_tables else list(failure_notes(found))
    notes = failures[:_MOST_FAILURE_NOTES]
    if len(failures) > len(notes):
        notes.append(f"--details gives {counted(len(failures) - len(notes), 'more reason')}.")
    runs = [run for each in found for run in each.runs]
    if any(map(has_deadline, runs)):
        notes.append("Where there is a deadline, the time is the slowest input's.")
    shippable = "shippable " * any(each.has_shippable for each in found)
    notes.append(f"* marks the {shippable}cases that no other beats on every metric.")
    runtimes = list(_best_runtimes(found))
    sizes = [run.model.macs for run in runs if run.model.macs]
    is_survey = bool(runtimes and sizes and max(sizes) > _WIDEST_RATIO_OF_MACS * min(sizes))
    cases = [] if is_survey else [text for field in all_fields for text in _best_cases(field)]
    return Section(
        title="",
        answer=tuple(filter(None, [*cases, *runtimes, _tally(runs)])),
        tables=tuple(map(_table, all_fields)),
        notes=(*notes, *(() if has_own_tables else evidence_notes(runs))),
    )


def _best_cases(field: Field) -> Iterator[str]:
    front = [case for case in field.cases if case.is_unbeaten]
    if len(front) == 1:
        claim = "is best on every metric, at" if len(field.contenders) > 1 else "takes"
        yield f"{front[0].name} {claim} {costs(front[0].run)}."
    elif len(front) > 1:
        titles = defaultdict(list)
        for metric in metrics_of(case.run for case in front):
            best = min(front, key=lambda case: _standing(metric, case, field.unit))
            if _standing(metric, best, field.unit) < math.inf:
                amount = _amount(metric, best.run, field.unit)
                titles[best.name].append(f"{SUPERLATIVES[metric.key]} ({amount})")
        yield "; ".join(f"{name} is {listed(won)}" for name, won in titles.items()) + "."


def _best_runtimes(found: Sequence[Comparison]) -> Iterator[str]:
    if len({label for each in found if each.has_shippable for label, _ in each.contenders}) < 2:
        return
    wins = defaultdict(list)
    for metric in COSTS:
        leads = (lead_in(metric, each) for each in found)
        counts = Counter(label for lead in leads if lead for label in lead.labels)
        if most := max(counts.values(), default=0):
            leaders = sorted(label for label, count in counts.items() if count == most)
            subject = f"{listed(leaders)} {'are each' if len(leaders) > 1 else 'is'}"
            wins[subject].append(f"{SUPERLATIVES[metric.key]} in {most:,}")
    clauses = "; ".join(f"{subject} {listed(won)}" for subject, won in wins.items())
    yield f"Of {counted(len(found), 'comparison')}, {clauses}."


def _tally(runs: Sequence[Run]) -> str:
    if any(run.limits for run in runs):
        return (
            f"{sum(map(meets_limits, runs)):,} of {counted(len(runs), 'case')} meet their limits."
        )
    failing = Counter(run.runtime.name for run in runs if run.status != "ok")
    totals = Counter(run.runtime.name for run in runs)
    counts = [f"{name} in {count:,} of {totals[name]:,}" for name, count in failing.most_common()]
    return f"Not ok: {listed(counts)}." if counts else ""


def _text(metric: Metric, run: Run, unit: str) -> str | None:
    value = time_of(run, unit) if metric is TIME else metric.read(run)
    if value is None:
        return None
    if metric in COSTS or run.accuracy is None:
        return milliseconds(value) if metric is TIME and unit == ESTIMATED else f"{value:,}"
    if metric is ERROR:
        return f"{run.accuracy.mean_error:.4g}"
    return share(value, run.accuracy.samples)


def _amount(metric: Metric, run: Run, unit: str) -> str:
    units = {TIME.key: f" {unit}", RAM.key: " bytes", FLASH.key: " bytes"}
    return f"{_text(metric, run, unit)}{units.get(metric.key, '')}"


def _table(field: Field) -> Table:
    metrics = metrics_of(case.run for case in field.cases)
    is_flat = len({case.label for case in field.cases}) == 1
    rows = []
    for name, position, cases in field.groups:
        link = f"case-{position + 1}"
        rows += [Row.heading(name, link)] * (not is_flat)
        for case in cases:
            cells = (
                *(figure(case.run, _text(metric, case.run, field.unit)) for metric in metrics),
                verdict(case.run),
                Cell("*", tone="good") if case.is_unbeaten else Cell(""),
            )
            rows.append(Row(name, cells, link=link) if is_flat else Row(case.label, cells, 1))
    titles = (field.unit if metric is TIME else metric.title for metric in metrics)
    return Table(field.cases[0].label * is_flat, (*titles, "Verdict", "*"), tuple(rows))
