"""The table with a row for each run: for many models or boards, or for many runtimes."""

import math
from collections.abc import Container, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from microbench.reports.comparison import Comparison, combined, short_titles
from microbench.reports.content.answer import overall_answer
from microbench.reports.content.cells import figure, price, ranked, text
from microbench.reports.content.energy import days, energy_notes, inference_share
from microbench.reports.content.estimates import estimate_range, evidence_notes
from microbench.reports.content.findings import outgrown_cache
from microbench.reports.content.limits import (
    limit_notes,
    lowest_clock,
    reasons,
    verdict,
    with_share,
)
from microbench.reports.content.yardsticks import nature_of
from microbench.reports.tables import Cell, Row, Section, Table, words
from microbench.results.durations import has_deadline
from microbench.results.grouping import grouped
from microbench.results.metrics import Metric
from microbench.results.ranking import Ranking
from microbench.results.schema import Run

_MOST_REASONS = 4
_SPARE = ("Version", "MHz", "range", "Inference")
_FURTHER_COLUMNS = {"Days": days, "Inference": inference_share, "Price": price}


class SummaryRow(NamedTuple):
    """A run's row in the table, with its label, the heading above it, and its link in HTML."""

    run: Run
    label: str
    heading: str = ""
    link: str = ""


def summary_section(found: Sequence[Comparison], is_short: bool = False) -> Section:
    """Return the opening for several comparisons. If short, a chip shows only its best runtime."""
    whole = combined(found)
    jobs, is_of_chips = whole.jobs, whole.is_choice_of_chip
    entries = [
        SummaryRow(run, label, title, f"case-{number}")
        for number, (each, title) in enumerate(zip(found, short_titles(found), strict=True), 1)
        for label, run in each.labelled
    ]
    runtimes, footnotes = {entry.label for entry in entries}, []
    if is_of_chips:
        entries = _by_speed(entries, jobs[0].ranking, is_short)
        footnotes += ["Each chip shows its best runtime."] if is_short and len(runtimes) > 1 else []
        runtimes = {entry.label for entry in entries}
    contests = [job.ranking for job in jobs if len(job.ranking.contenders) > 1 and not is_of_chips]
    if starred := {id(run) for ranking in contests for run in ranking.unbeaten}:
        footnotes.append(
            "A * marks the best trade-offs: no alternative is better in one figure without being "
            "worse in another."
        )
    if with_ratios := [x for x in found if x.reference and x.reference.status == "ok"]:
        footnotes.append(f"Ratios are to {found[0].against}, on the same model and board.")
    shown = [(entry.label, entry.run) for entry in entries if entry.run.status == "ok"]
    if len(runtimes) == 1:
        entries = [SummaryRow(each.run, each.heading, "", each.link) for each in entries]
    elif is_of_chips and is_short:
        # There are fewer runtimes than chips, so runtimes make the headings.
        entries = [SummaryRow(each.run, each.heading, each.label) for each in entries]

    times = {id(run): (job.ranking.time, job.unit) for job in jobs for run in job.runs}
    by_time = grouped((times[id(each.run)], each) for each in entries)
    corner = min(runtimes) if len(runtimes) == 1 else ""
    title = " with ".join(filter(None, [whole.model, corner])) if is_of_chips else ""
    return Section(
        title=title,
        answer=overall_answer(whole, found),
        tables=tuple(
            _table("" if title else corner, rows, time, starred, with_ratios)
            for (time, _), rows in by_time.items()
        ),
        notes=tuple(reasons(found, most=_MOST_REASONS)),
        findings=tuple(islice(outgrown_cache(shown), 1)),
        footnotes=(*footnotes, *table_notes(whole, is_short)),
    )


def _by_speed(entries: Sequence[SummaryRow], ranking: Ranking, is_short: bool) -> list[SummaryRow]:
    """Return the rows with the fastest chip first. If short, only each chip's best run stays."""
    chips = grouped((each.heading, each) for each in entries).values()
    chosen = [(ranking.among([each.run for each in chip]).first_choice, chip) for chip in chips]
    chosen.sort(key=lambda pair: ranking.time.read(pair[0]) or math.inf)
    short = [x for run, chip in chosen for x in chip if x.run is run and run.has_figures]
    return short if is_short and short else [each for _, chip in chosen for each in chip]


def ranking_notes(table: Comparison) -> Iterator[str]:
    """Yield why the baseline cannot win, and why there are no ratios to --against, if so."""
    if table.has_yardstick:
        yield from dict.fromkeys(
            f"{runtime.name} is {nature_of(runtime)}, run for reference, and cannot win."
            for runtime in (run.runtime for run in table.runs)
            if runtime.is_yardstick
        )
    if table.reference and table.reference.status != "ok":
        yield f"There are no ratios to {table.against}, since it is not ok."


def table_notes(table: Comparison, is_short: bool) -> Iterator[str]:
    yield from ranking_notes(table)
    if any(map(has_deadline, table.runs)):
        yield "Times are the slowest input's."
    yield from limit_notes(table.runs, "chip" if table.is_choice_of_chip else "case")
    if any(map(lowest_clock, table.runs)):
        yield "In brackets is the lowest clock that would still meet the deadline."
    yield from evidence_notes(table.runs, is_short)
    yield from energy_notes(table.runs, is_short)


def turned_table(comparison: Comparison) -> Table:
    """Return the table of one model on one board, with a row for each runtime."""
    entries = [SummaryRow(run, label) for label, run in comparison.labelled]
    table = _table("", entries, comparison.ranking.time, (), [comparison], has_versions=True)
    # The headline names what failed, so a narrow terminal can do without the verdicts.
    return table._replace(spare=(*_SPARE, "Verdict"))


def _table(
    corner: str,
    entries: Sequence[SummaryRow],
    time: Metric,
    starred: Container[int],
    with_ratios: Sequence[Comparison],
    has_versions: bool = False,
) -> Table:
    """Return a table with a row for each entry, and a * on each run whose id is in `starred`."""
    runs = [entry.run for entry in entries]
    unit, slowest = runs[0].time.unit, any(map(has_deadline, runs))
    columns = {"Version": [words(run.runtime.version) for run in runs]} if has_versions else {}
    is_asked = any(each.against for each in with_ratios)
    for metric in Ranking(tuple(runs), time).metrics:
        cells = {id(run): figure(run, text(metric, run)) for run in runs}
        for each in with_ratios:
            cells |= zip(map(id, each.runs), ranked(each, metric), strict=True)
        title = metric.heading(unit).removesuffix(", bytes") if metric.has_ratios else metric.title
        columns[time.unit_on(unit) if metric is time else metric.column or title] = [
            with_share(cells[id(run)], metric, run, keeps_ratio=is_asked) for run in runs
        ]
        if metric is time and any(run.estimate for run in runs) and time.unit:
            columns["range"] = [figure(run, estimate_range(run, slowest)) for run in runs]
            has_lowest = any(map(lowest_clock, runs))
            columns["MHz (min)" if has_lowest else "MHz"] = list(map(_clocks, runs))
    for title, read in _FURTHER_COLUMNS.items():
        if any(map(read, runs)):
            columns[title] = [figure(run, read(run)) for run in runs]
    columns["Verdict"] = list(map(verdict, runs))
    if any(id(run) in starred for run in runs):
        columns["*"] = [Cell("*", tone="good") if id(run) in starred else Cell("") for run in runs]

    rows = []
    lines = zip(entries, zip(*columns.values(), strict=True), strict=True)
    for heading, under in grouped((line[0].heading, line) for line in lines).items():
        rows += [Row.heading(heading, under[0][0].link)] if heading else []
        rows += [Row(x.label, c, 1) if heading else Row(x.label, c, link=x.link) for x, c in under]
    # Flash and RAM may be dropped, since they hardly differ from chip to chip, and the verdict
    # covers them.
    is_crowded = not columns.keys().isdisjoint({"uJ", *_FURTHER_COLUMNS})
    return Table(
        corner,
        tuple(columns),
        tuple(rows),
        spare=(*_SPARE, *(("Flash", "RAM") if is_crowded else ())),
    )


def _clocks(run: Run) -> Cell:
    """Return the clock of the run's estimate, with the lowest that meets its deadline beside it."""
    lowest = lowest_clock(run)
    note = f"({lowest})" if lowest else ""
    return Cell(f"{run.estimate.clock_hz / 1e6:g}", note) if run.estimate else Cell()
