"""At most three sentences on what stands out in a comparison's `ok` runs."""

from collections.abc import Iterator

from microbench.reports.comparison import Comparison
from microbench.reports.content.operators import line_up
from microbench.reports.words import listed, ratio
from microbench.results.metrics import TIME
from microbench.results.schema import Run

_MOST_FINDINGS = 3
# A finding below these thresholds is too small to be worth a line.
_LEAST_GAP = 0.05
_LEAST_SHARE = 0.2
_LEAST_WAITING = 0.1
_LEAST_ARENA_EXCESS = 0.05
_LEAST_FRAGMENTATION = 1024

Labelled = list[tuple[str, Run]]


def findings(comparison: Comparison) -> tuple[str, ...]:
    runs = comparison.ok
    # A profile's headline already explains the gap in time. And a gap on the timed input could
    # contradict a ranking by estimate, or by the slowest input.
    has_no_gap = comparison.profiled or comparison.ranking.time is not TIME
    gap = _gap([] if has_no_gap else closest_rivals(comparison))
    others = (find(runs) for find in (_soft_float, _arena, _fragmentation, _dispatch))
    firsts = (next(sentences, None) for sentences in (outgrown_cache(runs), gap, *others))
    return tuple(filter(None, firsts))[:_MOST_FINDINGS]


def closest_rivals(comparison: Comparison) -> Labelled:
    """Return the two fastest runs, the faster first.

    The baseline counts only if fewer than two real runtimes were timed.
    """
    timed = [run for run in comparison.ranking.in_order(TIME) if run.time.inference]
    real = [run for run in timed if not run.runtime.is_yardstick]
    return [(comparison.label(run), run) for run in (real if len(real) > 1 else timed)[:2]]


def _gap(rivals: Labelled) -> Iterator[str]:
    """Yield how much slower the second run is than the first, and where it loses that time."""
    if len(rivals) < 2:
        return
    (fast_label, fast), (slow_label, slow) = rivals
    least, most = fast.time.inference or 0, slow.time.inference or 0
    if most - least < _LEAST_GAP * least or not TIME.differs(fast, slow):
        return
    opening = f"{slow_label} takes {ratio(most, least)} the {fast.time.unit} of {fast_label}"
    shares = {cause: excess / (most - least) for cause, excess in _causes(fast, slow)}
    # Take the most specific cause that explains over half of the gap, or else the largest one.
    cause = next((cause for cause in shares if shares[cause] > 0.5), None)
    cause = cause or max(shares, key=shares.__getitem__, default=None)
    if cause and shares[cause] >= _LEAST_SHARE:
        part = "the whole gap" if shares[cause] >= 0.995 else f"{shares[cause]:.0%} of the gap"
        if shares[cause] > 1.005:  # The slower run wins some time back elsewhere.
            part = "more than the whole gap"
        yield f"{opening}; {part} is in {cause}."


def _causes(fast: Run, slow: Run) -> Iterator[tuple[str, int]]:
    """Yield the possible causes of the gap, each with the time that the slow run loses in it.

    They are the worst operator, the worst kind of operator, and dispatch, in that order.
    """
    if any(not run.operators or None in {o.time for o in run.operators} for run in (fast, slow)):
        return
    for by_kind, phrase in ((False, "operator {}"), (True, "the {} operators")):
        lines = line_up([fast, slow], by_kind=by_kind)
        excess, label = max(((x.times[1] or 0) - (x.times[0] or 0), x.label) for x in lines)
        if len(lines) > 1 or not by_kind:  # Naming the only kind would explain nothing.
            yield phrase.format(label), excess
    if fast.time.dispatch is not None and slow.time.dispatch is not None:
        yield "dispatch overhead", slow.time.dispatch - fast.time.dispatch


def outgrown_cache(runs: Labelled) -> Iterator[str]:
    """Return a sentence for each run that waits much for weights that outgrow the chip's cache.

    The run that waits for the largest share of its time comes first.
    """
    found = []
    for label, run in runs:
        estimate, size = run.estimate, run.memory.flash_model or 0
        if estimate and estimate.cycles and size > (estimate.weight_cache or size):
            waiting = (estimate.weight_cycles or 0) / estimate.cycles
            cache = f"{estimate.chip}'s cache of {estimate.weight_cache:,} bytes"
            cost = f"waiting for weights is {waiting:.0%} of {label}'s time"
            found.append((waiting, f"The model's {size:,} bytes outgrow {cache}; {cost}."))
    return (text for waiting, text in sorted(found, reverse=True) if waiting >= _LEAST_WAITING)


def _soft_float(runs: Labelled) -> Iterator[str]:
    shares = []
    for label, run in runs:
        total = sum(function.self for function in run.functions)
        soft = sum(function.self for function in run.functions if function.group == "soft float")
        if total > 0 and soft / total >= _LEAST_SHARE:
            shares.append(f"{soft / total:.0%} of {label}'s instructions")
    if shares:
        yield f"Soft float takes {listed(shares)}."


def _arena(runs: Labelled) -> Iterator[str]:
    for label, run in runs:
        used, least = run.memory.arena_used, run.memory.arena_minimum
        if used and least and least - used >= _LEAST_ARENA_EXCESS * used:
            yield (
                f"{label} needs an arena of {least:,} bytes, "
                f"{least / used - 1:.0%} more than the {used:,} that it reports."
            )


def _fragmentation(runs: Labelled) -> Iterator[str]:
    for label, run in runs:
        live, extent = run.memory.heap_live_peak, run.memory.heap_peak
        if live and extent and extent - live >= max(_LEAST_FRAGMENTATION, _LEAST_SHARE * live):
            yield f"{label}'s heap spans {extent:,} bytes, though at most {live:,} are in use."


def _dispatch(runs: Labelled) -> Iterator[str]:
    shares = [
        (run.time.dispatch / run.time.inference, label)
        for label, run in runs
        if run.operators and run.time.dispatch and run.time.inference
    ]
    for part, label in sorted(shares, reverse=True):
        if part >= _LEAST_SHARE:
            yield f"{label} spends {part:.0%} of the inference outside its operators."
