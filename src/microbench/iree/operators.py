"""Match IREE's commands to the model's operators, and find the tensors that can be seen."""

from dataclasses import dataclass
from itertools import accumulate
from operator import mul

from microbench.iree.program import Command, CompiledProgram, Dispatch, Store
from microbench.plugin import Model, Operator, Tensor

_KEEPS_BYTES = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS")
_MOVES_VALUES = (*_KEEPS_BYTES, "CONCATENATION", "PAD", "PADV2", "SLICE", "SPLIT", "STRIDED_SLICE")


@dataclass(frozen=True)
class TimedKernel:
    """One of IREE's commands, with the operator that its time is charged to."""

    command: Command
    operator: int | None
    """The index of the first operator in the fused group that this command works for."""
    shows: dict[int, Store]
    """The results that are in memory once the command has run, by their operator's index."""


@dataclass(frozen=True)
class KernelSchedule:
    """An inference's commands in order, matched to the model's operators."""

    at_start: dict[int, Store]
    """The results that exist before any command runs, as they are only views of an input."""
    steps: tuple[TimedKernel, ...]
    fusions: tuple[tuple[int, ...], ...]


def schedule(model: Model, program: CompiledProgram) -> KernelSchedule:
    """Return which operator each command works for, and which results can be read after it."""
    graph, commands = model.main, program.inference
    producers = {tensor: each.index for each in graph.operators for tensor in each.outputs}
    parts = [
        {producers[tensor] for tensor in command.origins if tensor in producers}
        if isinstance(command, Dispatch)
        else set()
        for command in commands
    ]
    last_step = {operator: step for step, operators in enumerate(parts) for operator in operators}
    shows: list[dict[int, Store]] = []
    for step, command in enumerate(commands):
        finished = [graph.operators[index] for index in parts[step] if last_step[index] == step]
        stores = command.stores if isinstance(command, Dispatch) else ()
        results = _results_among(model, finished, stores, _doubtful(model, last_step, step))
        shows.append(_by_operator(model, results))
    inputs = {
        index: Store(place, "uint8", (graph.tensors[index].size,), (1,), ())
        for index, place in zip(graph.inputs, program.inputs, strict=True)
    }
    at_start = _by_operator(model, inputs)

    fusions = _fusions(model, parts, set(at_start).union(*shows))
    first = {operator: fusion[0] for fusion in fusions for operator in fusion}
    steps = []
    for step, command in enumerate(commands):
        # A fill or a copy is charged to the next kernel or, if there is none, to the one before.
        nearest = next(filter(None, [*parts[step:], *reversed(parts[:step])]), None)
        steps.append(TimedKernel(command, first[min(nearest)] if nearest else None, shows[step]))
    return KernelSchedule(at_start, tuple(steps), fusions)


def _doubtful(model: Model, last_step: dict[int, int], step: int) -> set[int]:
    """Return the tensors whose stored bytes at this step may not be the tensor's own values.

    IREE folds some arithmetic into the operator before it, and a transposition into either
    neighbour. So a tensor is trusted only if every operator that computes with it has a later
    kernel.
    """
    doubtful: set[int] = set()
    for operator in reversed(model.main.operators):
        if operator.op == "SHAPE":  # it reads no values
            continue
        if operator.op == "TRANSPOSE":
            doubtful.update(operator.inputs, operator.outputs)
        elif operator.index not in last_step and operator.op in _MOVES_VALUES:
            doubtful.update(operator.inputs if doubtful & set(operator.outputs) else ())
        elif last_step.get(operator.index, step) == step:
            doubtful.update(operator.inputs)
    return doubtful


def _results_among(
    model: Model, finished: list[Operator], stores: tuple[Store, ...], doubtful: set[int]
) -> dict[int, Store]:
    """Return the stores that hold the finished operators' outputs, by tensor.

    A doubtful tensor is left out, since checking it could get a correct kernel called wrong.
    """
    found = {}
    for tensor in {each.outputs[0] for each in finished if len(each.outputs) == 1} - doubtful:
        own = [store for store in stores if store.origins == (tensor,)]
        if len(own) == 1 and _has_layout_of(model.main.tensors[tensor], own[0]):
            found[tensor] = own[0]
    return found


def _has_layout_of(tensor: Tensor, store: Store) -> bool:
    """Return whether the store has the tensor's type and shape, allowing for merged axes."""
    ours, theirs = (set(accumulate(each, mul, initial=1)) for each in (tensor.shape, store.shape))
    is_regrouped = max(ours) == max(theirs) and (ours <= theirs or theirs <= ours)
    return is_regrouped and tensor.dtype == store.dtype


def _by_operator(model: Model, tensors: dict[int, Store]) -> dict[int, Store]:
    """Return the stores by the operator whose output each holds, including reshaped views of it."""
    tensors, found = dict(tensors), {}
    for operator in model.main.operators:
        if operator.op in _KEEPS_BYTES and operator.inputs[0] in tensors:
            tensors[operator.outputs[0]] = tensors[operator.inputs[0]]
        if operator.outputs and operator.outputs[0] in tensors:
            found[operator.index] = tensors[operator.outputs[0]]
    return found


def _fusions(model: Model, parts: list[set[int]], shown: set[int]) -> tuple[tuple[int, ...], ...]:
    """Return the groups of operators that count as one.

    Operators that share a kernel form a group. An operator with no kernel joins its neighbour.
    """
    operators = model.main.operators
    links, accounted = list(parts), shown.union(*parts)
    for operator in (each for each in operators if each.index not in accounted):
        readers = (each for each in operators if set(each.inputs) & set(operator.outputs))
        writers = (each for each in operators if set(each.outputs) & set(operator.inputs))
        links.append({operator.index, (next(readers, None) or next(writers, operator)).index})
    groups = {each.index: {each.index} for each in operators}
    for link in links:
        joined = set().union(*(groups[index] for index in link))
        groups |= dict.fromkeys(joined, joined)
    return tuple(sorted({tuple(sorted(group)) for group in groups.values()}))
