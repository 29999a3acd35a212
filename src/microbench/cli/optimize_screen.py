"""The screen of `optimize`: the answer, the figures, the evidence, and then the next steps."""

import textwrap
from collections.abc import Iterator

from microbench.optimizing.alternatives import UnusedChange
from microbench.optimizing.movement import Movement
from microbench.optimizing.optimization import Optimization
from microbench.optimizing.proof import Equality
from microbench.reports.content import cells
from microbench.reports.content.yardsticks import nature_of
from microbench.reports.layout import draw, paint
from microbench.reports.tables import Cell, Row, Table
from microbench.reports.words import change, listed, share
from microbench.results.durations import duration
from microbench.results.metrics import (
    ACCURACY,
    COSTS,
    DURATION,
    ERROR,
    ESTIMATE,
    FLASH,
    RAM,
    TIME,
    Metric,
    metric_named,
)
from microbench.results.schema import Limit, Run
from microbench.rewriting.catalogue import DROP_SOFTMAX
from microbench.running.costs import time_shares
from microbench.support.quantities import duration_text
from microbench.support.text import counted, printable

_WIDEST = 100


def screen(found: Optimization, width: int, color: bool) -> str:
    """Return the text that `optimize` prints."""

    def wrapped(text: str, indent: str = "") -> str:
        return textwrap.fill(
            printable(text), min(width, _WIDEST), subsequent_indent=indent,
            break_long_words=False, break_on_hyphens=False,
        )  # fmt: skip

    lines = [paint(wrapped(_answer(found)), "bad" if found.failed else "good", color)]
    if found.output:
        lines += draw([_figures(found)], width, color)
    if found.steps:
        lines += draw([_gains(found)], width, color)
    for notes in (_evidence(found), _cautions(found), _next_steps(found)):
        paragraphs = [wrapped(note, "  ") for note in notes]
        lines += ["", *paragraphs] if paragraphs else []
    return "\n".join(lines) + "\n"


def _answer(found: Optimization) -> str:
    before, after = found.before, found.after
    target = f"{after.runtime.name} on {after.board.name}"
    if found.output is None:
        return (
            f"Nothing was written, since no form of {before.model.name} runs correctly with "
            f"{target}. It is {before.status}: {before.reason}"
        )
    if not found.steps:
        opening = (
            f"No rewrite helps {before.model.name} with {target}, so {found.output} is a copy."
        )
    elif not before.has_figures:
        opening = f"Wrote {found.output}, which runs correctly with {target}. The original fails."
    else:
        opening = f"Wrote {found.output}: {_gains_in_words(before, after)}, with {target}."
    if missed := [_shortfall(each, after) for each in after.exceeded_limits.values()]:
        return f"{opening} Of all that was tried it comes closest, but {listed(missed)}."
    if any(each.too_close for each in after.limits):
        return f"{opening} Its time is too close to the deadline to tell."
    return opening + (" It meets the limits." if after.limits else "")


def _gains_in_words(before: Run, after: Run) -> str:
    parts = []
    for metric in (RAM, FLASH, ESTIMATE if before.estimate and after.estimate else TIME):
        old, new = metric.read(before) or 0, metric.read(after) or 0
        if abs(new - old) >= old / 1000 > 0:
            way = "less" if new < old else "more"
            parts.append(f"{share(abs(new - old), old)} {way} {metric.name}")
    return listed(parts) if parts else "about the same costs"


def _shortfall(limit: Limit, run: Run) -> str:
    if limit.metric == DURATION.key:
        over, deadline = duration_text(-limit.headroom), duration_text(limit.limit)
        subject = "its best estimate" if limit.too_close else "it"
        return f"{subject} is {over} over its deadline of {deadline}"
    return metric_named(limit.metric).shortfall(limit, run.time.unit)


def _figures(found: Optimization) -> Table:
    before, after = found.before, found.after
    rows = [
        Row(each.heading(after.time.unit), _pair(each, each.read(before), each.read(after)))
        for each in COSTS
    ]
    if new := duration(after):
        old = duration(before)
        label = "Time, estimated" if after.estimate else "Time"
        times = (Cell(), Cell(duration_text(new.best)))
        if old:
            moved = change(old.best, new.best), cells.tone_of(TIME, old.best, new.best)
            times = (Cell(duration_text(old.best)), Cell(duration_text(new.best), *moved))
        rows.insert(1, Row(label, times))
    rows.append(Row("File, bytes", _pair(FLASH, *found.file_sizes)))
    if after.accuracy:
        score = ERROR if after.accuracy.correct is None else ACCURACY
        texts = (cells.text(score, run) for run in (before, after))
        rows.append(Row(score.title, tuple(Cell(each) if each else Cell() for each in texts)))
    if found.steps:
        return Table("", ("before", "after"), tuple(rows))
    return Table("", (before.model.name,), tuple(r._replace(cells=r.cells[:1]) for r in rows))


def _pair(metric: Metric, old: float | None, new: float | None) -> tuple[Cell, Cell]:
    if old is None or new is None:
        return Cell(), Cell() if new is None else Cell(f"{new:,}")
    return Cell(f"{old:,}"), Cell(f"{new:,}", change(old, new), cells.tone_of(metric, old, new))


def _gains(found: Optimization) -> Table:
    rows, last = [], found.before
    for step in found.steps:
        gains = []
        for metric in COSTS:
            old, new = metric.read(last), metric.read(step.run)
            growth = None if old is None or new is None else new - old
            gains.append(Cell() if growth is None else Cell(f"{growth:+,}" if growth else "0"))
        rows.append(Row(step.summary if step.is_exact else f"{step.summary} *", tuple(gains)))
        last = step.run if step.run.has_figures else last
    titles = (found.after.time.unit.title() if each is TIME else each.title for each in COSTS)
    return Table("What each rewrite gave", tuple(titles), tuple(rows))


def _evidence(found: Optimization) -> Iterator[str]:
    changes = [step.name for step in found.steps if not step.is_exact]
    if found.movement:
        yield f"* {_movement(found.movement, changes)}"
    # An inexact rewrite splits the exact ones into groups that are checked separately. Their
    # sentences would be nearly the same, so each place of checking gets only one.
    for equality in {each.where: each for each in found.evidence}.values():
        yield _equality(equality, found, bool(changes))
    if found.has_plan and found.steps:
        yield "The memory plan was checked byte by byte."
    if found.after.status == "unverified" and found.output:
        yield f"Both runs are unverified: {found.after.reason}"


def _equality(equality: Equality, found: Optimization, has_changes: bool) -> str:
    inputs = f"{equality.made_inputs} varied and extreme inputs"
    inputs += f" and your {equality.own_inputs:,}" if equality.own_inputs else ""
    scores = f", and so are the scores before {listed(equality.before)}," if equality.before else ""
    is_on_host = equality.where == "LiteRT"
    if has_changes:
        where = "in LiteRT" if is_on_host else "on the device"
        opening = f"The other rewrites change nothing: with and without them, outputs {where}"
    elif is_on_host:
        opening = "In LiteRT, outputs"
    elif found.before.has_figures:
        opening = "On the device, outputs"
    else:
        opening = "From the first form that runs there, outputs on the device"
    link = " On the device, each operator agrees with LiteRT." if is_on_host else ""
    return f"{opening} are equal to the bit{scores} on {inputs}.{link}"


def _movement(movement: Movement, changes: list[str]) -> str:
    whose = "your " if movement.are_users_inputs else ""
    inputs = f"{whose}{counted(movement.inputs, 'input')}"
    against = "the original's" + (" in LiteRT" if movement.original_on == "LiteRT" else "")
    opening = f"With {listed(changes)},"
    after_softmax = ", once put through a softmax," if DROP_SOFTMAX.name in changes else ""
    if not movement.moved:
        but = ", apart from that softmax's rounding" if after_softmax else ""
        return f"{opening} outputs{after_softmax} are the same as {against} on {inputs}{but}."
    text = (
        f"{opening} outputs{after_softmax} differ from {against} on {movement.moved:,} of "
        f"{inputs}, by up to {movement.largest:.3g}."
    )
    if movement.other_answers is not None:
        text += f" The predicted class changes on {movement.other_answers or 'none'}."
    if not movement.are_users_inputs:
        text += " Real samples can differ by much more, so check with --input and --labels."
    return text


def _cautions(found: Optimization) -> Iterator[str]:
    for warning in found.result.warnings:
        if warning.model_sha256 in (None, found.after.model.sha256):
            yield warning.message
    if (runtime := found.after.runtime).is_yardstick:
        command = found.how_to_get_a_runtime or "microbench runtime add"
        yield (
            f"These figures are for {runtime.name}, which is {nature_of(runtime)}. "
            f"Name a runtime that you could ship in --runtime. If you have none, run `{command}`."
        )
    for name, why in found.left_out.items():
        yield f"The rewrite '{name}' was left out: {why}"
    for name, unused in found.unused.items():
        yield f"--allow {name} was not used{_why_unused(unused)}"


def _why_unused(unused: UnusedChange) -> str:
    if not unused.applies:
        return ", since it found nothing that it can change."
    if unused.runs is None:
        return ", since it gave no better model."
    advice = f" To make that trade, give --goal {unused.goal}." if unused.goal else ""
    return f". By itself, it gives {_gains_in_words(*unused.runs)}.{advice}"


def _next_steps(found: Optimization) -> Iterator[str]:
    if added := ", ".join(found.resolver_added):
        lead = (
            "Add to the firmware's operator resolver"
            if found.has_resolver
            else "The model now also needs"
        )
        yield f"{lead}: {added}."
    if dropped := ", ".join(found.resolver_dropped):
        lead = "The resolver may drop" if found.has_resolver else "The model no longer needs"
        yield f"{lead}: {dropped}."
    yield from _obstacles(found)
    yield from _offers(found)


def _offers(found: Optimization) -> Iterator[str]:
    for run, allow in ((found.smaller, ""), (found.smaller_with_overlap, "--allow overlap ")):
        if run:
            option = f"{allow}--max-ram {run.memory.ram_total}"
            # Under a limit on RAM alone, the search would give up a change that only saves flash.
            if found.movement:
                option += f" --max-flash {run.memory.flash_total}"
            risk = ", but ties the file to these kernels" if allow else ""
            yield f"{option} can give {_gains_in_words(found.after, run)} than this{risk}."
    changes = []
    for offer in found.offers:
        if "repair" in offer.helps:
            yield f"--allow {offer.name} would {offer.phrase}, which may make it run."
        else:
            gains = ", ".join(metric_named(each).name for each in offer.helps)
            changes.append(f"--allow {offer.name} ({gains})")
    if changes:
        yield f"These may save more, but can change outputs or their types: {', '.join(changes)}."


def _obstacles(found: Optimization) -> Iterator[str]:
    """Yield how near the model is to its least possible RAM, and why it misses a limit."""
    run, floor, memory = found.after, found.floor, found.after.memory
    missed, used = run.exceeded_limits.keys(), memory.arena_activations
    if found.steps and memory.arena_minimum:
        yield f"Give it an arena of {memory.arena_minimum:,} bytes."
    if floor:
        tensors = [
            *floor.tensors[:3],
            *(["others"] if floor.tensors[3:] or floor.has_others else []),
        ]
        peak = f"{floor.operator}, with {listed(tensors)}"
        taken = "" if used is None else f"Activations and scratch take {used:,} bytes. "
        yield f"{taken}The least possible for this graph is {floor.activations:,} bytes, at {peak}."
    if RAM.key in missed and memory.is_arena_set_by_setup:
        yield "Smaller tensors would save nothing, since the runtime needs that arena for set-up."
    elif RAM.key in missed and used is not None and memory.ram_total:
        yield f"The other {memory.ram_total - used:,} bytes of RAM are the runtime's own."
    if floor and memory.flash_total and (FLASH.key in missed or not found.steps):
        yield (
            f"Of {memory.flash_total:,} bytes of flash, {floor.weights:,} are the model's "
            f"constants, and {memory.flash_runtime:,} the runtime's code."
        )
    timed, shares = [each for each in run.operators if each.time], time_shares(run)
    if missed & {TIME.key, DURATION.key} and timed and shares:
        slowest = sorted(timed, key=lambda each: -shares[each.subgraph, each.index])[:3]
        parts = (
            f"{share(shares[each.subgraph, each.index], 1)} in operator {each.index} ({each.op})"
            for each in slowest
        )
        yield f"The time is spent {listed(parts)}."
