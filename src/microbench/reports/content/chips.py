"""One table for a model on several chips: which chip and runtime meet the limits."""

import math
from collections.abc import Sequence
from itertools import islice

from microbench.reports.comparison import Comparison
from microbench.reports.content.estimates import TOO_CLOSE, evidence_notes, milliseconds
from microbench.reports.content.findings import outgrown_cache
from microbench.reports.content.ranking import figure
from microbench.reports.content.verdicts import failure_notes, meets_limits, verdict
from microbench.reports.tables import Cell, Row, Section, Table
from microbench.reports.words import listed
from microbench.results.durations import slowest_duration
from microbench.results.fairness import has_other_inputs
from microbench.results.metrics import DURATION, FLASH, RAM
from microbench.results.schema import Run
from microbench.support.quantities import duration_text

_COLUMNS = ("ms", "Range", "RAM", "Flash", "Verdict")
_MOST_CHIPS_NAMED = 4


def is_choice_of_chip(found: Sequence[Comparison]) -> bool:
    """Whether it is one model on nothing but chips. Measurements never stand among them."""
    return len({each.model for each in found}) == 1 and all(x.runs[0].board.chip for x in found)


def chip_section(found: Sequence[Comparison], has_own_tables: bool) -> Section:
    rows: list[Row] = []
    for at, comparison in sorted(enumerate(found, 1), key=lambda x: min(map(_time, x[1].runs))):
        clocks = {run.estimate.clock_hz for run in comparison.runs if run.estimate}
        title = ", ".join([comparison.board, *(f"{hz / 1e6:g} MHz" for hz in sorted(clocks))])
        rows.append(Row.heading(title, f"case-{at}"))
        rows += [_row(*pair) for pair in sorted(comparison.labelled, key=lambda p: _time(p[1]))]
    section = Section(
        title=f"{found[0].model}, estimated on its slowest input",
        answer=(_answer(found),),
        tables=(Table("", _COLUMNS, tuple(rows)),),
    )
    if has_own_tables:
        return section
    runs = [run for comparison in found for run in comparison.runs]
    return section._replace(
        notes=(*failure_notes(found), *evidence_notes(runs)),
        findings=tuple(text for each in found for text in islice(outgrown_cache(_ran(each)), 1)),
    )


def _ran(comparison: Comparison) -> list[tuple[str, Run]]:
    return [(label, run) for label, run in comparison.labelled if run.estimate]


def _time(run: Run) -> float:
    span = slowest_duration(run)
    return span.best if span and run.status in ("ok", "does_not_fit") else math.inf


def _answer(group: Sequence[Comparison]) -> str:
    everyone = [(each.board, label, run) for each in group for label, run in each.labelled]
    # The yardstick decides nothing where a runtime that could be shipped ran too.
    runs = [each for each in everyone if not each[2].runtime.is_yardstick] or everyone
    deadlines = {x.limit for *_, run in runs for x in run.limits if x.metric == DURATION.key}
    goal = "the limits"
    if len(deadlines) == 1:
        goal += f", with a deadline of {duration_text(*deadlines)}"
    met = sorted((each for each in runs if meets_limits(each[2])), key=lambda x: _time(x[2]))
    if {chip for chip, _, run in everyone if meets_limits(run)} - {chip for chip, _, _ in met}:
        goal += " (baseline is a yardstick, and does not count)"
    close = dict.fromkeys(chip for chip, _, run in runs if run.status == "ok")
    if not met:
        doubt = f" On {listed(close)} it is {TOO_CLOSE}." if close else ""
        return f"No chip {'surely ' if close else ''}meets {goal}.{doubt}"
    chips = dict.fromkeys(chip for chip, _, _ in met)
    named = (
        listed(chips) if len(chips) <= _MOST_CHIPS_NAMED else f"{len(chips)} of {len(group)} chips"
    )
    answer = f"{named} {'meet' if len(chips) > 1 else 'meets'} {goal}."
    tables = {each.board: each.runs for each in group}
    for chip, label, run in met:
        if _time(run) < math.inf and not has_other_inputs(run, tables[chip]):
            return f"{answer} {label} on {chip} is fastest, at about {duration_text(_time(run))}."
    return answer


def _row(label: str, run: Run) -> Row:
    span = slowest_duration(run)
    low, best, high = (milliseconds(each / 1000) for each in span) if span else (None,) * 3
    sizes = (metric.read(run) for metric in (RAM, FLASH))
    cells = (
        figure(run, best),
        Cell(f"{low}-{high}") if span else Cell(),
        *(figure(run, None if size is None else f"{size:,}") for size in sizes),
        verdict(run),
    )
    return Row(label, cells, 1)
