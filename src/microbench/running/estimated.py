"""A case's estimate of cycles and milliseconds, from a pass that a QEMU plugin follows."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from itertools import accumulate

from msgspec import structs

from microbench.check.workload import TIMED
from microbench.image.symbols import Symbols
from microbench.measure.sequence import Job, Measurement, follow
from microbench.results import warnings
from microbench.results.schema import Estimate, OperatorEstimate, OperatorResult, Run
from microbench.running.case import Case, Program
from microbench.running.outcome import MEASURED_INSTEAD, Outcome
from microbench.running.remote import measure_through
from microbench.timing import execution
from microbench.timing.cycles import PARTS, Costs
from microbench.timing.disassembly import disassemble
from microbench.timing.memory import memory_of
from microbench.timing.pipelines import pipeline_for
from microbench.timing.track_record import TrackRecord, track_record_for
from microbench.wire.protocol import OperatorCall, OperatorId

_MOST_UNACCOUNTED = 0.01
"""The stopwatch's own instructions around a line of the log are followed, but not counted."""

Parts = Mapping[str, float]


def with_estimate(
    case: Case,
    program: Program,
    outcome: Outcome,
    job: Job,
    measured: Measurement,
    executor: Executor | None,
) -> Outcome:
    run, board, clock_hz = outcome.run, case.board, case.options.clock_on(case.board)
    if clock_hz and not board.is_emulated:
        return _without_estimate(outcome, MEASURED_INSTEAD)
    if not (clock_hz and run.time.inference and measured.plain and program.images):
        return outcome
    toolchain, image = program.images.toolchain, program.images.plain
    memory = memory_of(board.chip, clock_hz, run.memory.ram_total or 0)
    calls = measured.traced.performed[TIMED].calls if measured.traced else ()
    cuts = _cuts(calls, run.time.inference)
    plan = execution.plan(board, memory, Symbols(toolchain, image.path), TIMED, cuts)
    followed = measure_through(
        executor,
        replace(job, recording_plans={image.image_id: plan}),
        partial(follow, arena_size=measured.plain.arena_size),
    )
    if problem := followed.why_not_recorded or followed.device_error:
        return _without_estimate(outcome, str(problem).rstrip("."))
    segments = execution.segments(followed.recordings[image.image_id])
    seen = sum(segment.instructions for segment in segments)
    if abs(seen - run.time.inference) > _MOST_UNACCOUNTED * run.time.inference:
        gap = f"the plugin followed {seen:,} of {run.time.inference:,} instructions"
        return _without_estimate(outcome, gap)

    pipeline = pipeline_for(board.core, board.chip.entry.multiply_cycles if board.chip else 1)
    costs = Costs(disassemble(toolchain, image.path), pipeline, memory)
    parts = [costs.parts(segment) for segment in segments]
    evidence, total = track_record_for(board.core, board.chip), _rounded(_summed(parts))
    cycles = sum(total.values())
    low, high = evidence.range_around(cycles)
    cache = memory.weights and memory.weights.cache
    estimate = Estimate(
        clock_hz=clock_hz,
        cycles_low=low,
        cycles_high=high,
        milliseconds_low=low / clock_hz * 1e3,
        milliseconds_high=high / clock_hz * 1e3,
        chip=board.chip.name if board.chip else None,
        cycles=cycles,
        milliseconds=cycles / clock_hz * 1e3,
        wait_states=memory.wait_states,
        parts=total,
        weight_cycles=sum(segment.weight_stalls for segment in segments),
        weight_cache=cache.size if cache else None,
        evidence=evidence.text,
        worst_error=evidence.worst_error,
    )
    operators = _operators(run, calls, segments, parts, evidence)
    return replace(outcome, run=structs.replace(run, estimate=estimate, operators=operators))


def _without_estimate(outcome: Outcome, reason: str) -> Outcome:
    return outcome.lacking("estimate", reason, warnings.no_estimate(outcome.run.board.name, reason))


def _cuts(calls: Sequence[OperatorCall], instructions: int) -> list[int]:
    """Where each call ends in the image without hooks, with an equal share of the dispatch."""
    if not calls:
        return []
    in_calls = sum(call.time for call in calls)
    dispatch = max(instructions - in_calls, 0) / len(calls)
    scale = instructions / max(in_calls, instructions)  # the hooks add a little to nested calls
    return [round(end * scale) for end in accumulate(call.time + dispatch for call in calls[:-1])]


def _operators(
    run: Run,
    calls: Sequence[OperatorCall],
    segments: Sequence[execution.Segment],
    parts: Sequence[Parts],
    evidence: TrackRecord,
) -> tuple[OperatorResult, ...]:
    """Each operator's own instructions, at the cost that they had in its segments."""
    instructions: Counter[OperatorId] = Counter()
    spent: dict[OperatorId, list[Parts]] = defaultdict(list)
    for call, segment, its_parts in zip(calls, segments, parts, strict=False):
        instructions[call.operator] += segment.instructions
        spent[call.operator].append(its_parts)

    def estimated(operator: OperatorResult) -> OperatorResult:
        key = (operator.subgraph, operator.index)
        # One that is shorter than a block of its neighbour's has no segment to itself.
        costs, count = (spent[key], instructions[key]) if instructions[key] else (parts, 0)
        share = (operator.time or 0) / (count or run.time.inference or 1)
        own = _rounded({name: cycles * share for name, cycles in _summed(costs).items()})
        low, high = evidence.range_around(sum(own.values()), is_operator=True)
        estimate = OperatorEstimate(
            cycles=sum(own.values()), cycles_low=low, cycles_high=high, parts=own
        )
        return structs.replace(operator, estimate=estimate)

    return tuple(map(estimated, run.operators))


def _summed(parts: Iterable[Parts]) -> dict[str, float]:
    listed = list(parts)
    return {name: sum(each[name] for each in listed) for name in PARTS}


def _rounded(parts: Parts) -> dict[str, int]:
    return {name: round(cycles) for name, cycles in parts.items()}
