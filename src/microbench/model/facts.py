"""What follows from a graph alone: arithmetic, live memory, state."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate

from microbench.errors import UnsupportedError
from microbench.model.graph import Model, Operator, Subgraph
from microbench.model.memory_plan import read_plan

KEEPS_VALUES = ("QUANTIZE", "DEQUANTIZE", "RESHAPE", "SQUEEZE", "EXPAND_DIMS", "CAST")
"""These operators change only the type or the shape of their first input."""

DETECTOR = "TFLite_Detection_PostProcess"

_STATEFUL = ("VAR_HANDLE", "CIRCULAR_BUFFER")


def macs(model: Model, operator: Operator) -> int | None:
    """Return the multiply-accumulates in one call, padding included, or None if it has none."""
    inputs, outputs = model.inputs_of(operator), model.outputs_of(operator)
    if len(inputs) < 2 or not outputs or not inputs[0].shape or not inputs[1].shape:
        return None
    results, weights = outputs[0].elements, inputs[1].shape
    match operator.op:
        case "FULLY_CONNECTED":
            return results * weights[-1]
        case "CONV_2D" | "CONV_3D":
            return results * math.prod(weights[1:] if operator.op == "CONV_2D" else weights[:-1])
        case "DEPTHWISE_CONV_2D":
            return results * math.prod(weights[1:3])
        case "TRANSPOSE_CONV" if len(inputs) > 2:
            return inputs[2].elements * math.prod(weights[:-1])
        case "BATCH_MATMUL" if len(inputs[0].shape) > 1:
            return results * inputs[0].shape[-2 if operator.options.get("adjX") else -1]
        case "SVDF" | "UNIDIRECTIONAL_SEQUENCE_LSTM":
            matrices = (t.elements for t in inputs if t.data is not None and len(t.shape) == 2)
            return math.prod(inputs[0].shape[:-1]) * sum(matrices)
    return None


def total_macs(model: Model) -> int:
    return sum(macs(model, operator) or 0 for operator in model.operators())


def computes_in_float(model: Model) -> bool:
    """Return whether most multiply-accumulates are in float. With none, it goes by the results."""
    weigh = macs if total_macs(model) else _results
    by_kind = Counter[bool]()
    for operator in model.operators():
        is_float = any(t.dtype.startswith("float") for t in model.outputs_of(operator))
        by_kind[is_float] += weigh(model, operator) or 0
    return by_kind[True] > by_kind[False]


def _results(model: Model, operator: Operator) -> int:
    return sum(tensor.elements for tensor in model.outputs_of(operator))


def work(model: Model) -> int:
    """Return a rough cost of one inference, to scale deadlines and the number of test inputs."""
    written = (t.elements for operator in model.operators() for t in model.outputs_of(operator))
    return (total_macs(model) + 10 * sum(written)) * (100 if len(model.subgraphs) > 1 else 1)


def is_stateful(model: Model) -> bool:
    """Return whether the model may keep state between inferences. Any custom operator may."""
    tensors = (tensor for subgraph in model.subgraphs for tensor in subgraph.tensors)
    return any(tensor.is_variable for tensor in tensors) or any(
        operator.op in _STATEFUL or operator.is_custom for operator in model.operators()
    )


def state_holders(model: Model) -> set[str]:
    """Return the kinds of operator that keep state, or may do so because they are custom."""
    return {
        operator.op
        for operator in model.operators()
        if operator.op in _STATEFUL
        or (operator.is_custom and operator.op != DETECTOR)
        or any(tensor.is_variable for tensor in model.inputs_of(operator))
    }


def has_only_lstm_state(model: Model) -> bool:
    """Return whether fused LSTMs hold all the state.

    The file does not say whether such an LSTM should carry its state to the next inference.
    """
    return state_holders(model) == {"UNIDIRECTIONAL_SEQUENCE_LSTM"}


def lifetimes(
    operators: Sequence[Operator], inputs: Iterable[int], outputs: Iterable[int]
) -> dict[int, tuple[int, int]]:
    """Return the positions of the first and last operator during which each activation is alive."""
    born = dict.fromkeys(inputs, 0)
    last_used = dict(born)
    for position, operator in enumerate(operators):
        for index in operator.outputs:
            born.setdefault(index, position)
        last_used |= dict.fromkeys((*operator.inputs, *operator.outputs), position)
    last_used |= dict.fromkeys(outputs, len(operators) - 1)
    return {index: (first, last_used[index]) for index, first in born.items()}


def live_activations(subgraph: Subgraph, offsets: Mapping[int, int] | None = None) -> list[int]:
    """Return the bytes of the tensors alive while each operator runs.

    With a plan's offsets, the bytes that an operator's output shares with its inputs count once.
    """
    count, tensors = len(subgraph.operators), subgraph.tensors
    change = [0] * (count + 2)
    alive = lifetimes(subgraph.operators, subgraph.inputs, subgraph.outputs)
    for index, (first, last) in alive.items():
        change[first] += tensors[index].size
        change[last + 1] -= tensors[index].size
    live = list(accumulate(change[:count]))
    for operator in subgraph.operators if offsets else ():
        used = {*operator.inputs, *operator.outputs} & alive.keys()
        spans = [
            (offsets[i], offsets[i] + tensors[i].size) for i in used if offsets and i in offsets
        ]
        reached = 0
        for start, end in sorted(spans):
            live[operator.index] -= max(min(reached, end) - max(start, 0), 0)
            reached = max(reached, end)
    return live


def live_by_operator(model: Model) -> dict[tuple[int, int], int]:
    """Return the live bytes by subgraph and operator, with the tensors of its caller added."""
    live: dict[tuple[int, int], int] = {}
    of_callers, plan = {0: 0}, read_plan(model)
    for number, subgraph in enumerate(model.subgraphs):
        sizes = live_activations(subgraph, plan[number] if plan else None)
        for operator, size in zip(subgraph.operators, sizes, strict=True):
            total = live[number, operator.index] = size + of_callers.get(number, 0)
            for called in operator.subgraph_calls.values():
                of_callers[called] = max(of_callers.get(called, 0), total)
    return live


def output_slots(model: Model) -> list[int]:
    """Return the tensors that the main graph's operators write, in the harness's order of slots.

    Every operator's first output comes first, with -1 for one that has none. The others follow.
    """
    operators = model.main.operators
    first = [operator.outputs[0] if operator.outputs else -1 for operator in operators]
    return first + [tensor for operator in operators for tensor in operator.outputs[1:]]


def missing_kernels(
    operators: Iterable[Operator], hint: str = "", owner: str = "The library"
) -> UnsupportedError:
    """Return an error that names the first use of each of these kinds of operator."""
    first_uses: dict[str, str] = {}
    for operator in operators:
        first_uses.setdefault(operator.op, str(operator))
    *others, last = first_uses.values()
    listed = f"{', '.join(others)} or {last}" if others else last
    return UnsupportedError(f"{owner} has no kernel for {listed}", hint)
