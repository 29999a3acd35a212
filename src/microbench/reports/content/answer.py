"""The sentences that open a comparison: which runtime wins what, by how much, and what fails."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from microbench.reports.comparison import Comparison
from microbench.reports.content.estimates import has_deadline
from microbench.reports.words import listed, ratio, share
from microbench.results.durations import duration, slowest_duration
from microbench.results.fairness import has_other_inputs
from microbench.results.metrics import Metric, metrics_of
from microbench.results.schema import Run
from microbench.support.quantities import duration_text

SUPERLATIVES = {
    "time": "fastest",
    "ram": "smallest in RAM",
    "flash": "smallest in flash",
    "accuracy": "most accurate",
    "error": "most accurate",
}
_FAILURES = {
    "unverified": "could not be verified",
    "wrong_output": "gave wrong outputs",
    "unsupported": "cannot run it",
    "does_not_fit": "did not fit the limits",
    "fault": "crashed",
    "timeout": "timed out",
}


class Lead(NamedTuple):
    labels: tuple[str, ...]
    """Several if they tie."""
    margin: str | None
    """How the next one compares, if there is one."""
    beats_any: bool
    """False if the others tie, or have no figure that can be ranked."""


def answer(comparison: Comparison) -> tuple[str, ...]:
    contenders = comparison.contenders
    sentences = list(_failures(comparison))
    if contenders and not comparison.has_shippable:
        label, run = contenders[0]
        opening = f"No real runtime ran. {label}, a yardstick in plain C, takes {costs(run)}."
    elif len(contenders) > 1:
        opening = _winners(comparison)
    elif contenders:
        ((label, run),) = contenders
        has_rivals = sum(not each.runtime.is_yardstick for each in comparison.runs) > 1
        opening = f"Only {label} is ok. It takes" if has_rivals else f"{label} takes"
        opening += f" {costs(run)}."
    else:
        opening = f"No {'shippable ' * bool(comparison.ranked)}runtime is ok."
    if bare := [label for label, run in contenders if run.runtime.name in comparison.kernels_only]:
        opening += f" For {listed(bare)}, that counts the kernels alone, with no runtime."
    return opening, *sentences


def costs(run: Run) -> str:
    time, memory = f"{run.time.inference or 0:,} {run.time.unit}", run.memory
    if span := (slowest_duration if has_deadline(run) else duration)(run):
        time = f"{'about ' * bool(run.estimate)}{duration_text(span.best)}"
    parts = [time]
    parts += [f"{memory.ram_total:,} bytes of RAM"] if memory.ram_total else []
    parts += [f"{memory.flash_total:,} bytes of flash"] if memory.flash_total else []
    if (accuracy := run.accuracy) and accuracy.correct is not None:
        return f"{listed(parts)}, and gets {share(accuracy.correct, accuracy.samples)} right"
    return listed(parts)


def standing(metric: Metric, run: Run, field: Sequence[Run]) -> float | None:
    """The figure to rank by, less being better. Estimates say more than instructions do."""
    if metric.key == "time" and all(each.estimate and each.estimate.cycles for each in field):
        return run.estimate.milliseconds if run.estimate else None
    value = metric.read(run)
    if metric.key == "accuracy" and value is not None and run.accuracy:
        return -value / run.accuracy.samples
    return value


def lead_in(metric: Metric, comparison: Comparison) -> Lead | None:
    field = [
        (label, run)
        for label, run in comparison.contenders
        if not (metric.depends_on_inputs and has_other_inputs(run, comparison.runs))
    ]
    runs = [run for _, run in field]
    scored = [
        (v, label, run) for label, run in field if (v := standing(metric, run, runs)) is not None
    ]
    if not scored:
        return None
    scored.sort(key=lambda each: each[0])
    best, _, winner = scored[0]
    tied = [x for x in scored if x[0] == best or not metric.is_beyond_noise(x[2], winner)]
    rest = [each for each in scored if each not in tied]
    margin = None
    if rest and best > 0 and metric.key != "error":
        margin = f"{rest[0][1]} takes {_excess(rest[0][0], best)}"
    return Lead(tuple(label for _, label, _ in tied), margin, bool(rest))


def _excess(value: float, best: float) -> str:
    more = value / best - 1
    return (
        ratio(value, best) if more >= 1 else f"{more:.0%} more" if more >= 0.01 else "under 1% more"
    )


def _winners(comparison: Comparison) -> str:
    titles: dict[tuple[str, ...], list[str]] = defaultdict(list)
    leads = {metric.key: lead_in(metric, comparison) for metric in metrics_of(comparison.runs)}
    for key, lead in leads.items():
        if lead and lead.beats_any:
            margin = f" ({lead.margin})" if lead.margin else ""
            titles[lead.labels].append(SUPERLATIVES[key] + margin)
    clauses = [
        f"{listed(labels)} {'are' if len(labels) > 1 else 'is'} {listed(won)}"
        for labels, won in titles.items()
    ]
    if clauses:
        return f"{'; '.join(clauses)}."
    everyone = [label for label, _ in comparison.contenders]
    is_complete = all(lead and len(lead.labels) == len(everyone) for lead in leads.values())
    return f"{listed(everyone)} tie{'' if is_complete else ' in all that can be compared'}."


def _failures(comparison: Comparison) -> Iterator[str]:
    by_fault = defaultdict(list)
    for label, run in comparison.labelled:
        is_worth_saying = not (run.runtime.is_yardstick and run.expected)
        if run.status != "ok" and is_worth_saying:
            by_fault[_FAILURES.get(run.status, "failed")].append(label)
        elif any(limit.too_close for limit in run.limits):
            by_fault["came too close to the deadline to tell"].append(label)
    if by_fault:
        yield "; ".join(f"{listed(labels)} {fault}" for fault, labels in by_fault.items()) + "."
