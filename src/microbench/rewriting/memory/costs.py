"""Rough costs of operators. They only decide what is worth measuring, and are never reported."""

from microbench.model.graph import Operator
from microbench.model.memory_plan import Kernels
from microbench.rewriting.draft import Draft
from microbench.rewriting.windows import CONVOLUTIONS, POOLS, window_of

PLAIN_BOOKKEEPING = 80
"""The bytes of RAM that tf-micro keeps for an operator other than a convolution."""
_SLOWED_BY_DILATION = 1.25
_INSTRUCTIONS_TO_MOVE_AN_ELEMENT = {"SLICE": 8, "CONCATENATION": 1}


def work_of(draft: Draft, operator: Operator, kernels: Kernels = "portable") -> float:
    """Return an operator's rough time, counted in a convolution's multiply-accumulates."""
    results = sum(draft.tensors[index].elements for index in operator.outputs)
    if operator.op in _INSTRUCTIONS_TO_MOVE_AN_ELEMENT:
        return 0
    if draft.is_plain(operator, "FULLY_CONNECTED") and len(operator.inputs) > 1:
        return draft.tensors[operator.inputs[1]].elements
    window = window_of(draft, operator)
    if window is None:
        return 10 * results
    if operator.op != "CONV_2D":
        return results * (window.taps * (1 if operator.op in POOLS else 3) + 10)
    is_slowed = kernels != "portable" and window.taps == 1 and window.x.dilation > 1
    work = results * (window.taps * draft.ends(operator)[0].shape[3] + 10)
    return work * _SLOWED_BY_DILATION if is_slowed else work


def copying_of(draft: Draft, operator: Operator) -> int:
    """Return the instructions of a SLICE or CONCATENATION, which no kernel library speeds up."""
    each = _INSTRUCTIONS_TO_MOVE_AN_ELEMENT.get(operator.op, 0)
    return each * sum(draft.tensors[index].elements for index in operator.outputs)


def bookkeeping_bytes(draft: Draft, operator: Operator) -> int:
    """Return the RAM that tf-micro keeps for an operator and its output, whatever the plan."""
    if not draft.is_plain(operator, *CONVOLUTIONS):
        return PLAIN_BOOKKEEPING
    result = draft.ends(operator)[1]
    return 150 + (8 * sum(result.shape[-1:]) if result.dtype == "int8" else 0)
