"""A clean measurement's passes, turned into the figures of a Run."""

from dataclasses import dataclass

from msgspec.structs import replace

from microbench.check.workload import TIMED, Workload
from microbench.measure import clock
from microbench.measure.passes import Pass
from microbench.measure.sequence import Measurement
from microbench.model import facts
from microbench.model.graph import Model
from microbench.results.grouping import grouped
from microbench.results.schema import Memory, OperatorResult, Time, Unit
from microbench.results.statistics import summarise
from microbench.running.case import Case, Program
from microbench.wire.protocol import OperatorId

_MOST_PARTS_NAMED = 4  # More would push the figures out of a table.
_UNSEEN_IN_A_PROJECT = {
    "flash_runtime": "microbench did not link the image",
    "static_ram": "microbench did not link the image",
    "stack_peak": "the stack is the project's",
    "heap_peak": "the heap is the project's",
    "arena_minimum": "a project's faults are its own, so smaller arenas were not tried",
    "ram_total": "some of its parts were not measured",
}


@dataclass(frozen=True)
class Figures:
    time: Time
    operators: tuple[OperatorResult, ...]
    memory: Memory
    not_measured: dict[str, str]


def unit_of(case: Case) -> Unit:
    return "instructions" if case.board.is_emulated else "cycles"


def figures(
    case: Case, program: Program, workload: Workload, measured: Measurement, plain: Pass
) -> Figures:
    memory = _memory(program, measured, plain)
    operators = _operators(case, program, measured.traced, plain, memory)
    time = _time(case, workload, measured, plain, operators)
    reasons = _reasons(case, program, time, operators, memory)
    if program.images is None:
        unseen = dict(_UNSEEN_IN_A_PROJECT)
        if program.recipe.model_sections:
            unseen["flash_model"] = "some weights lie among code that microbench did not link"
        memory = replace(memory, **dict.fromkeys(unseen))
        reasons |= {f"memory.{name}": why for name, why in unseen.items()}
    return Figures(time, operators, memory, reasons)


def _time(
    case: Case,
    workload: Workload,
    measured: Measurement,
    plain: Pass,
    operators: tuple[OperatorResult, ...],
) -> Time:
    pairs = zip(workload.inferences, plain.performed, strict=True)
    samples = tuple(performed.invoke.time for inference, performed in pairs if inference.is_timed)
    summary = summarise(samples)
    in_operators = sum(operator.time or 0 for operator in operators)
    stated, observed = plain.hello.clock_hz, measured.observed_clock_hz
    checked_hz = stated if stated and observed and clock.agrees(stated, observed) else None
    slowest_of_rest = measured.long.slowest if measured.long else 0
    is_exact = case.board.is_emulated
    return Time(
        unit=unit_of(case),
        init=plain.steps[0].time,
        inference=summary.median,
        samples=samples,
        prepare=plain.performed[TIMED].prepare.time,
        dispatch=summary.median - in_operators if 0 < in_operators <= summary.median else None,
        spread=None if is_exact else summary.spread,
        outliers=None if is_exact else summary.outliers,
        microseconds=round(summary.median / checked_hz * 1e6, 3) if checked_hz else None,
        worst=max([summary.median, *_times_of_other_inputs(workload, plain), slowest_of_rest]),
    )


def _times_of_other_inputs(workload: Workload, plain: Pass) -> list[int]:
    times = [each.invoke.time for each in plain.performed]
    # With a single sample, its first inference is only a warm-up. The inputs that microbench added
    # count only if the user gave none.
    given = range(workload.sample_count if workload.sample_count > 1 else 0)
    further = range(len(times) - workload.further_count, len(times))
    positions = given if workload.seed is None else [*given, *further]
    return [times[at] for at in positions if not workload.inferences[at].is_timed]


def _memory(program: Program, measured: Measurement, plain: Pass) -> Memory:
    setup, traced = plain.steps[0], measured.traced
    footprint = program.images.plain.footprint if program.images else None
    stack = max(step.stack or 0 for step in plain.steps)
    heap = plain.steps[-1].heap_extent
    if long := measured.long:
        stack = max(stack, long.deepest_stack)
        if heap is not None and not measured.leak:  # a leak grows with the number of samples
            heap = max(heap, long.heap_extent or 0)
    has_arena = plain.arena_size > 0
    live = allocations = None
    if traced and traced.steps[0].heap_live is not None:
        timed = traced.performed[TIMED]
        levels = [step.heap_live for step in traced.steps] + [c.heap_live for c in timed.calls]
        live = max(level or 0 for level in levels)
        allocations = timed.prepare.allocations + timed.invoke.allocations
    total = None
    if footprint and heap is not None:
        total = footprint.static_ram + plain.arena_size + heap + stack
    return Memory(
        ram_total=total,
        arena_used=setup.arena_used if has_arena else None,
        arena_minimum=plain.arena_size if has_arena else None,
        arena_activations=setup.arena_activations if has_arena else None,
        heap_peak=heap,
        stack_peak=stack,
        static_ram=footprint.static_ram if footprint else None,
        flash_runtime=footprint.flash_runtime if footprint else None,
        flash_model=footprint.flash_model if footprint else len(program.recipe.model),
        heap_live_peak=live,
        allocations=allocations,
        leak=measured.leak,
        flash_parts=footprint.flash_parts if footprint else {},
    )


def _operators(
    case: Case, program: Program, traced: Pass | None, plain: Pass, memory: Memory
) -> tuple[OperatorResult, ...]:
    if traced is None or not traced.performed[TIMED].calls:
        return ()
    timed = traced.performed[TIMED]
    calls = grouped((call.operator, call) for call in timed.calls)
    # The cost of entering and leaving a hook is charged to the enclosing operator. The traced and
    # plain passes differ by just that cost, so their difference is what to subtract.
    hook_cost = max(timed.invoke.time - plain.performed[TIMED].invoke.time, 0) / len(timed.calls)
    in_arena = _live_in_arena(case, program, memory)
    results = []
    for (subgraph, index), made in sorted(calls.items()):
        operator = case.model.find_operator(subgraph, index)
        macs = facts.macs(case.model, operator) if operator else None
        heap = [call.heap_live for call in made if call.heap_live is not None]
        arena = in_arena.get((subgraph, index)) if memory.arena_minimum else 0
        is_known = arena is not None and (heap or memory.arena_minimum)
        results.append(
            OperatorResult(
                subgraph=subgraph,
                index=index,
                op=operator.op if operator else "UNKNOWN",
                calls=len(made),
                time=max(round(sum(c.time - c.nested_calls * hook_cost for c in made)), 0),
                live_bytes=(arena or 0) + max(heap, default=0) if is_known else None,
                macs=macs * len(made) if macs else None,
            )
        )
    fusions = program.recipe.fusions
    return _fused(case.model, results, fusions) if fusions else tuple(results)


def _fused(
    model: Model, marked: list[OperatorResult], fusions: tuple[tuple[int, ...], ...]
) -> tuple[OperatorResult, ...]:
    """Return the operators' results, with each fusion's parts replaced by one result for all."""
    rest = {(each.subgraph, each.index): each for each in marked}
    results = []
    for indices in map(sorted, fusions):
        if parts := [rest.pop((0, index)) for index in indices if (0, index) in rest]:
            operators = [model.main.operators[index] for index in indices]
            whole = OperatorResult(
                subgraph=0,
                index=indices[0],
                op="+".join(_shortened([each.op for each in operators])),
                calls=1,
                time=sum(each.time or 0 for each in parts),
                live_bytes=max(each.live_bytes or 0 for each in parts) or None,
                macs=sum(facts.macs(model, each) or 0 for each in operators) or None,
                fused=tuple(indices[1:]),
            )
            results.append(whole)
    return tuple(sorted([*results, *rest.values()], key=lambda each: (each.subgraph, each.index)))


def _shortened(names: list[str]) -> list[str]:
    if len(names) <= _MOST_PARTS_NAMED:
        return names
    shown = _MOST_PARTS_NAMED - 1
    return [*names[:shown], f"{len(names) - shown} more"]


def _live_in_arena(case: Case, program: Program, memory: Memory) -> dict[OperatorId, int]:
    """Return the arena in use during each operator: the persistent part plus live tensors."""
    if (planned := program.recipe.live_bytes) is not None:
        used, activations = memory.arena_used, memory.arena_activations
        persistent = used - activations if used and activations else 0
        return {(0, index): persistent + size for index, size in enumerate(planned)}
    if memory.arena_used is None:
        return {}
    activations = memory.arena_activations or 0
    return {
        operator: memory.arena_used - activations + min(size, activations)
        for operator, size in facts.live_by_operator(case.model).items()
    }


def _reasons(
    case: Case,
    program: Program,
    time: Time,
    operators: tuple[OperatorResult, ...],
    memory: Memory,
) -> dict[str, str]:
    """Return why each missing figure was not measured, by its path in the Run."""
    no_hooks = "there was no image with hooks that fits the board"
    untraced = None if program.traced else no_hooks if program.images else "the image has no hooks"
    no_operators = untraced or "the adapter marks no operators"
    no_arena = "the adapter does not report it" if memory.arena_minimum else "it uses no arena"
    exact = "emulated counts are exact"
    why = {
        "time.dispatch": "it is too small to tell from the hooks" if operators else no_operators,
        "time.spread": exact,
        "time.outliers": exact,
        "time.microseconds": (
            "an emulator counts instructions"
            if case.board.is_emulated
            else "the host could not confirm the board's clock"
        ),
    }
    why |= {f"memory.arena_{part}": no_arena for part in ("used", "minimum", "activations")}
    for name in ("heap_live_peak", "allocations", "leak"):
        why[f"memory.{name}"] = untraced or "the heap is not the harness's"
    parts = {"time": time, "memory": memory}
    reasons = {
        path: reason
        for path, reason in why.items()
        if getattr(parts[path.partition(".")[0]], path.partition(".")[2]) is None
    }
    if not operators:
        reasons["operators"] = no_operators
    elif any(operator.live_bytes is None for operator in operators):
        unreported = "the adapter does not report its use of the arena"
        reasons["operators.live_bytes"] = (
            unreported if program.images else "the heap is the project's"
        )
    return reasons
