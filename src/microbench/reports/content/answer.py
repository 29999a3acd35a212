"""The sentences that open a report: who wins what, what fails, and what comes closest."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from microbench.reports.comparison import Comparison
from microbench.reports.content.cells import price, text
from microbench.reports.content.limits import standing
from microbench.reports.content.yardsticks import yardstick_names
from microbench.reports.words import listed, ratio, some
from microbench.results.durations import has_deadline, has_slower_input
from microbench.results.grouping import grouped
from microbench.results.metrics import ENERGY, FLASH, RAM, Metric
from microbench.results.ranking import Lead, missed_limits
from microbench.results.schema import Run
from microbench.results.warnings import KERNELS_ONLY
from microbench.support.text import counted

_PASSED_OVER = {
    "limits": "runs that may miss the limits",
    "status": "runs that are not ok",
    "inputs": "runs on other data",
    "timing model": "estimates from an earlier timing model",
    "supply": "runs at another voltage",
}
_FAILURES = {
    "unverified": "could not be verified",
    "wrong_output": "gave wrong outputs",
    "unsupported": "cannot run it",
    "does_not_fit": "did not fit the limits",
    "fault": "crashed",
    "timeout": "timed out",
}


def answer(table: Comparison) -> tuple[str, ...]:
    """Return the headline for one model on one board."""
    sentences = [*_outcome(table), *_winners(table, gives_margins=True)]
    if any(map(has_deadline, table.runs)) and any(map(has_slower_input, table.ranking.contenders)):
        sentences.append("Time is that of the slowest input.")
    return (*sentences, *_kernels_only(table, _leads([table])), *_failures(table))


def overall_answer(whole: Comparison, found: Sequence[Comparison]) -> tuple[str, ...]:
    """Return the headline for several models or boards. It ranks only true alternatives."""
    jobs = whole.jobs
    if whole.is_choice_of_chip:
        chips = [*_chips(jobs[0], len(found))] or _tally(whole)
        fastest = (lead for lead in _leads(jobs) if lead.metric is jobs[0].ranking.time)
        return (*_outcome(whole), *chips, *_kernels_only(whole, fastest))
    sentences = [*_outcome(whole), *(_winners(jobs[0]) if len(jobs) == 1 else ())]
    sentences += [*_most_wins(found), *_kernels_only(whole, _leads(found)), *_tally(whole)]
    if len({(job.ranking.time, job.unit) for job in jobs}) < len(jobs):
        sentences.append("Models that may do different jobs are not ranked against each other.")
    return tuple(sentences)


def _leads(tables: Iterable[Comparison]) -> list[Lead]:
    return [lead for table in tables for lead in table.ranking.leads.values()]


def _outcome(table: Comparison) -> Iterator[str]:
    """Yield the opening sentences if only the baseline ran, or if no run can win."""
    ranking = table.ranking
    if ranking.counts_yardsticks:
        yield f"No real runtime ran, only {yardstick_names(table.runs, says_built_in=True)}."
    if ranking.contenders:
        return
    subject = "No real runtime" if table.has_yardstick else "Nothing"
    if closest := ranking.closest:
        missed = filter(None, map(missed_limits, table.runs))
        is_open = any(all(limit.too_close for limit in limits) for limits in missed)
        misses = listed(standing(limit, closest) for limit in missed_limits(closest))
        yield f"{subject} {'surely meets' if is_open else 'meets'} the limits."
        yield f"{table.label(closest)} comes closest, with {misses}."
    else:
        yield f"{subject} is ok."


def _amount(metric: Metric, run: Run) -> str:
    return metric.amount.format(figure=text(metric, run), unit=metric.unit_on(run.time.unit))


def _winners(table: Comparison, gives_margins: bool = False) -> Iterator[str]:
    """Yield who wins each metric, or the costs of the only run that can win."""
    ranking, contenders = table.ranking, table.ranking.contenders
    # Nobody needs to know which of two baselines wins on one board, so only the costs are given.
    if len(contenders) == 1 or (contenders and ranking.counts_yardsticks and gives_margins):
        run = contenders[0]
        known = [metric for metric in ranking.metrics if metric.read(run) is not None]
        costs = [_amount(each, run) for each in known if each is ranking.time]
        costs += [f"{_amount(each, run)} of {each.name}" for each in known if each in (RAM, FLASH)]
        yield f"{table.label(run)} {f'takes {listed(costs)}' if costs else 'is ok'}."
        others = (each for each in known if each not in (ranking.time, RAM, FLASH))
        yield from (f"Its {each.name} is {_amount(each, run)}." for each in others)
    elif leads := [lead for lead in ranking.leads.values() if lead.runner_up]:
        # "Apart from baseline" must not open a claim that baseline has no part in.
        outright = list(takewhile(lambda lead: not lead.passed_over, leads))
        for each in filter(None, (outright, leads[len(outright) :])):
            yield _titles(table, each, gives_margins)
    elif contenders:
        yield f"{some([*map(table.label, contenders)])} tie in all that can be compared."


def _titles(table: Comparison, leads: Sequence[Lead], gives_margins: bool = False) -> str:
    """Return the sentence that names each lead's winners, with their figure or their margin."""

    def title(lead: Lead) -> tuple[str, str]:
        metric, first, second = lead.metric, lead.best[0], lead.runner_up
        detail, best = _amount(metric, first), metric.read(first) or 0
        if (
            gives_margins
            and second
            and metric.has_ratios
            and best > 0
            and not metric.more_is_better
        ):
            detail = f"{table.label(second)} takes {_excess((metric.read(second) or 0) / best)}"
        subject = f"{some([*map(table.label, lead.best)])} {'are' if lead.best[1:] else 'is'}"
        scope = " of those with a figure" if lead.is_partial else ""
        return subject, f"{metric.superlative}{scope} ({detail})"

    return _claims(map(title, leads), leads, table.runs)


def _excess(factor: float) -> str:
    if factor >= 2:
        return ratio(factor, 1)
    return f"{factor - 1:.0%} more" if factor >= 1.01 else "under 1% more"


def _claims(titles: Iterable[tuple[str, str]], leads: Sequence[Lead], runs: Sequence[Run]) -> str:
    """Return one sentence of who wins what. It names any better runs that could not win."""
    claims = "; ".join(f"{subject} {listed(won)}" for subject, won in grouped(titles).items())
    passed_over = {exclusion for lead in leads for exclusion in lead.passed_over}
    apart = [yardstick_names(runs)] if "yardstick" in passed_over else []
    apart += [words for exclusion, words in _PASSED_OVER.items() if exclusion in passed_over]
    return f"Apart from {listed(apart)}, {claims}." if apart else f"{claims}."


def _kernels_only(table: Comparison, leads: Iterable[Lead]) -> Iterator[str]:
    """Yield a note if the figures of a winner, or of the closest run, leave out its runtime."""
    bare = {each.runtime for each in table.general_warnings if each.code == KERNELS_ONLY}
    quoted = [run for lead in leads for run in lead.best] or filter(None, [table.ranking.closest])
    if names := sorted({run.runtime.name for run in quoted} & bare):
        yield f"The figures of {listed(names)} count only the kernels, with no runtime."


def _failures(table: Comparison) -> Iterator[str]:
    faults = grouped(
        (_FAILURES.get(run.status, "failed") if run.status != "ok" else "may miss a limit", label)
        for label, run in table.labelled
        if (table.ranking.contenders if missed_limits(run) else run.status != "ok")
        and not (run.runtime.is_yardstick and run.expected)
    )
    if faults:
        yield "; ".join(f"{listed(labels)} {fault}" for fault, labels in faults.items()) + "."


def _chips(table: Comparison, count: int) -> Iterator[str]:
    """Yield which chips meet the limits, and which are fastest, lowest in energy and cheapest."""
    ranking, means = table.ranking, " with a real runtime" if table.has_yardstick else ""
    if chips := list(dict.fromkeys(run.board.name for run in ranking.contenders if run.limits)):
        named = listed(chips) if len(chips) <= 3 else f"{len(chips)} of {count} chips"
        yield f"{named} {'meet' if len(chips) > 1 else 'meets'} the limits{means}."
    if fastest := ranking.lead_in(ranking.time):
        yield _titles(table, [fastest])
    if (thriftiest := ranking.lead_in(ENERGY)) and thriftiest.runner_up:
        yield _titles(table, [thriftiest])
    if cheapest := ranking.cheapest:
        names = list(dict.fromkeys(run.board.name for run in cheapest))
        scope = "" if all(run.board.price for run in ranking.contenders) else " and have a price"
        verb = "are" if names[1:] else "is"
        yield f"Of those that pass{scope}, {some(names)} {verb} cheapest ({price(cheapest[0])})."


def _most_wins(found: Sequence[Comparison]) -> Iterator[str]:
    """Yield which runtime wins each metric most often. A run with no rival is no win."""
    contests = [
        each
        for each in found
        if sum(run.has_figures and not run.runtime.is_yardstick for run in each.runs) > 1
    ]
    if len({each.label(run) for each in contests for run in each.ranking.contenders}) < 2:
        return
    leads = [(each, lead) for each in contests for lead in each.ranking.leads.values()]
    wins = grouped((x.metric.superlative, each.label(run)) for each, x in leads for run in x.best)
    titles: list[tuple[str, str]] = []
    out_of = counted(len(contests), "comparison")
    if len(contests) < len(found):
        out_of += " with a rival"
    for superlative, counts in zip(wins, map(Counter, wins.values()), strict=True):
        most, total = max(counts.values()), "" if titles else f" of {out_of}"
        leaders = sorted(label for label in counts if counts[label] == most)
        subject = f"{listed(leaders)} {'are each' if len(leaders) > 1 else 'is'}"
        titles.append((subject, f"{superlative} in {most:,}{total}"))
    yield _claims(titles, [lead for _, lead in leads], [run for x in contests for run in x.runs])


def _tally(whole: Comparison) -> Iterator[str]:
    """Yield how many cases meet the limits or, unless all have limits, how many are not `ok`."""
    contenders = whole.ranking.contenders
    if contenders and all(run.limits for run in contenders):
        cases = sum(whole.ranking.exclusion(run) != "yardstick" for run in whole.runs)
        means = " with a real runtime" if cases < len(whole.runs) else ""
        yield f"The limits are met in {len(contenders):,} of {counted(cases, 'case')}{means}."
    elif contenders:
        totals = Counter(run.runtime.name for run in whole.runs)
        failing = Counter(run.runtime.name for run in whole.runs if run.status != "ok")
        counts = [f"{name} in {n:,} of {totals[name]:,}" for name, n in failing.most_common()]
        yield f"Not ok: {listed(counts)}." if counts else "Every case is ok."
