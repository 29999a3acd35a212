"""Check a run against the user's limits, and against its chip's memory."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from msgspec import structs

from microbench.board.catalogue import Board
from microbench.results import warnings
from microbench.results.durations import slowest_duration
from microbench.results.metrics import ACCURACY, DURATION, FLASH, RAM, TIME, metric_named
from microbench.results.schema import Limit, Result, Run
from microbench.running.options import Options
from microbench.running.outcome import Outcome
from microbench.running.reasons import Reason
from microbench.support.quantities import duration_text


def held_to_limits(board: Board, options: Options, outcome: Outcome) -> Outcome:
    """Return the outcome with its limits, and with the status `does_not_fit` if it misses one."""
    run, deadline = outcome.run, options.deadline
    if run.time.inference is None:
        return outcome
    limits, raised = list(_counted_limits(board, options, run)), outcome.warnings
    shortfalls = [_shortfall(board, options, run, each) for each in limits if each.headroom < 0]
    is_ok = run.status == "ok"

    if deadline and (span := slowest_duration(run)):
        is_close = span.low <= deadline < span.high
        headroom = deadline - math.ceil(span.best)
        limits.append(
            Limit(metric=DURATION.key, limit=deadline, headroom=headroom, too_close=is_close)
        )
        what = "the deadline of" if deadline == options.max_duration else "--every's period of"
        over = f"{duration_text(span.best - deadline)} over {what} {duration_text(deadline)}"
        if is_close:
            warning = warnings.too_close(run.runtime.name, span.text, duration_text(deadline))
            raised = (*raised, warnings.about_run(warning, run))
            if headroom < 0:
                doubt = f"It is too close to tell, but its best estimate is {over}."
                run = structs.replace(run, reason=run.reason or doubt)
        elif headroom < 0:
            shortfalls.append(f"an estimated {over}" if run.estimate else over)
    elif deadline and is_ok:  # A deadline that could not be judged must not pass.
        why = run.not_measured.get("estimate" if board.is_emulated else "time.microseconds")
        why = why or "it was stored without an estimate"
        run = Reason("no_duration", f"The deadline cannot be judged, since {why}.").given_to(run)

    if shortfalls and is_ok:
        run = Reason("over_limit", f"It is {' and '.join(shortfalls)}.").given_to(run)
    elif shortfalls:
        run = structs.replace(run, reason=f"{run.reason} It is also {' and '.join(shortfalls)}.")
    run = structs.replace(run, limits=tuple(limits))
    return replace(outcome, run=run, warnings=raised)


def stored_within_limits(stored: Result, boards: Sequence[Board], options: Options) -> Result:
    """Return the stored runs under the live runs' limits, so that one over them cannot win."""
    by_name = {board.name: board for board in boards if options.has_limits}
    runs = (
        held_to_limits(by_name[run.board.name], options, Outcome(run)).run
        if run.board.name in by_name and run.status == "ok"
        else run
        for run in stored.runs
    )
    return structs.replace(stored, runs=tuple(runs))


def _counted_limits(board: Board, options: Options, run: Run) -> Iterator[Limit]:
    ram, flash = run.memory.ram_total, run.memory.flash_total
    chip = board.chip and board.chip.entry
    beside_stack = ram and ram - _stack_apart(board, run)
    for metric, *pairs in (
        (RAM, (ram, options.max_ram), (beside_stack, chip.ram if chip else None)),
        (FLASH, (flash, options.max_flash), (flash, chip.flash if chip else None)),
        (TIME, (run.time.worst or run.time.inference, options.max_time)),
    ):
        if rooms := [(most - used, most) for used, most in pairs if most and used is not None]:
            headroom, most = min(rooms)
            yield Limit(metric=metric.key, limit=most, headroom=headroom)
    if options.min_accuracy is not None and run.accuracy and run.accuracy.correct is not None:
        least = math.ceil(options.min_accuracy * run.accuracy.samples)
        yield Limit(metric=ACCURACY.key, limit=least, headroom=run.accuracy.correct - least)


def _stack_apart(board: Board, run: Run) -> int:
    """Return the bytes of stack that the chip holds outside its largest block of RAM."""
    chip, stack = board.chip and board.chip.entry, run.memory.stack_peak or 0
    return stack if chip and chip.tcm_apart and stack <= chip.tcm else 0


def _other_ram(board: Board, run: Run) -> str:
    """Return the words on the chip's RAM that its limit leaves out, if there is any."""
    if board.chip is None:
        return ""
    remarks = []
    if _stack_apart(board, run):
        remarks.append(f"the stack in its {board.chip.entry.tcm:,} of tightly coupled memory")
    if other := board.chip.entry.other_ram:
        remarks.append(f"{other // 1024:,} KiB more in other blocks, which one arena cannot span")
    return f" (its largest block, with {' and '.join(remarks)})" if remarks else ""


def _shortfall(board: Board, options: Options, run: Run, limit: Limit) -> str:
    metric = metric_named(limit.metric)
    amount = metric.missed_by(limit, run.time.unit)
    if metric is ACCURACY:
        percent = float(options.min_accuracy or 0) * 100
        return f"{amount} short of the {limit.limit:,} that it needs to reach {percent:g}%"
    if metric is not TIME:
        amount += f" of {metric.name}"
    is_the_users = getattr(options, f"max_{limit.metric}") == limit.limit
    whose = "the limit of" if is_the_users else f"{board.name}'s"
    remark = _other_ram(board, run) if metric is RAM and not is_the_users else ""
    return f"{amount} over {whose} {limit.limit:,}{remark}"
