"""A diff as sections: the verdict, a line for each case, then the detail of those that changed."""

from collections import Counter
from collections.abc import Iterator

from microbench.reports.content.cells import tone_of
from microbench.reports.tables import Cell, Row, Section, Table, words
from microbench.reports.words import change as percent_change
from microbench.reports.words import sentence
from microbench.results.changes import CaseDiff, Change
from microbench.results.diff import Diff
from microbench.results.grouping import grouped
from microbench.results.metrics import COSTS, METRICS, Metric, metric_named
from microbench.support.text import counted

_MOST_PARTS = 8


def diff_sections(diff: Diff) -> Iterator[Section]:
    yield _verdict(diff)
    for board, cases in grouped((case.board, case) for case in diff.cases).items():
        compared = {change.metric for case in cases for change in case.changes}
        metrics = [each for each in METRICS.values() if each in COSTS or each.key in compared]
        rows = tuple(
            Row(f"{case.model}, {case.runtime}", _summary(case, metrics)) for case in cases
        )
        table = Table("", ("case", *(each.name for each in metrics)), rows)
        notes = (
            sentence(f"{case.model}, {case.runtime}: {case.reason}")
            for case in cases
            if case.reason and not any(case.reason in failure for failure in case.failures)
        )
        yield Section(f"Changes on {board}", (table,), tuple(notes))
    yield from (
        _detail(case)
        for case in diff.cases
        if case.further_changes or any(x.significant for x in case.changes)
    )


def _name(case: CaseDiff) -> str:
    return f"{case.model} on {case.board}, {case.runtime}"


def _summary(case: CaseDiff, metrics: list[Metric]) -> tuple[Cell, ...]:
    text = (
        "another model" if case.another_model and case.changes else case.verdict.replace("_", " ")
    )
    verdict = words(text, "bad" if case.failures else "")
    cells = {change.metric: _brief(change) for change in case.changes}
    return (verdict, *(cells.get(metric.key, Cell()) for metric in metrics))


def _brief(change: Change) -> Cell:
    if change.old is None or change.new is None:
        return Cell()
    if not change.significant:
        return Cell("same" if change.old == change.new else "noise")
    text = percent_change(change.old, change.new, change.out_of) or _difference(
        change.old, change.new
    )
    return Cell(text, tone=tone_of(metric_named(change.metric), change.old, change.new))


def _difference(old: float, new: float) -> str:
    return f"{round(new - old, 9):+,}"  # Rounding removes floating-point noise.


def _row(label: str, old: float | None, new: float | None, last: Cell, depth: int = 0) -> Row:
    figures = (Cell() if value is None else Cell(f"{value:,}") for value in (old, new))
    return Row(label, (*figures, last), depth)


def _growth(change: Change, old: float, new: float) -> Cell:
    tone = tone_of(metric_named(change.metric), old, new)
    return Cell(_difference(old, new), percent_change(old, new, change.out_of), tone)


def _detail(case: CaseDiff) -> Section:
    rows = []
    if case.old_version != case.new_version:
        rows.append(Row("Version", (words(case.old_version), words(case.new_version), Cell(""))))
    for name, values in case.build_changes.items():
        rows.append(Row(f"Build: {name}", (*map(words, values), Cell(""))))
    for change in (*case.changes, *case.further_changes):
        last = _brief(change)
        if change.significant and change.old is not None and change.new is not None:
            last = _growth(change, change.old, change.new)
        heading = metric_named(change.metric).heading(case.unit)
        rows.append(_row(heading, change.old, change.new, last))
        rows += [
            _row(part.name, part.old, part.new, _growth(change, part.old or 0, part.new or 0), 1)
            for part in change.parts[:_MOST_PARTS]
        ]
        if rest := change.parts[_MOST_PARTS:]:
            old, new = sum(part.old or 0 for part in rest), sum(part.new or 0 for part in rest)
            rows.append(_row(counted(len(rest), "other"), old, new, _growth(change, old, new), 1))
    title = f"{_name(case)}, as another model" if case.another_model else _name(case)
    causes = tuple(f"Note that {each.cause}." for each in case.changes if each.cause)
    return Section(title, (Table("", ("old", "new", "change"), tuple(rows)),), causes)


def _verdict(diff: Diff) -> Section:
    counts = Counter(case.verdict.replace("_", " ") for case in diff.cases)
    tally = ", ".join(f"{count:,} {verdict}" for verdict, count in counts.items()) or "no runs"
    failures = (sentence(f"{_name(case)}: {why}") for case in diff.cases for why in case.failures)
    return Section(headline(diff, tally), notes=tuple(_hints(diff)), findings=tuple(failures))


def _hints(diff: Diff) -> Iterator[str]:
    """Yield what to do if a changed model kept its runs from being compared."""
    added, vanished = (
        {(case.board, case.runtime) for case in diff.cases if case.verdict == verdict}
        for verdict in ("added", "vanished")
    )
    if added & vanished:
        yield "To compare a changed model with the old one, measure it under the same file name."
    unjudged = (x for x in diff.cases if x.verdict == "not_comparable" and not x.failures)
    yield from {sentence(case.way_to_judge) for case in unjudged if case.way_to_judge}


def headline(diff: Diff, tally: str) -> str:
    outcome = "Failed" if diff.failed else "Passed" if diff.fail_above else "No gate was set"
    return f"{outcome}. Cases: {tally}"
