"""Remove the needless copies that RESHAPE, SQUEEZE and EXPAND_DIMS make.

All three leave the bytes as they are. So a series of them can become one RESHAPE, and a series that
ends at its first shape can go. So can one before a FULLY_CONNECTED, which flattens its input
anyway.
"""

from collections import Counter
from dataclasses import replace

from microbench.model.graph import Operator
from microbench.rewriting.draft import RESHAPES, Draft, encode_alike
from microbench.support.text import counted


def merge_reshapes(draft: Draft) -> str | None:
    before = Counter(each.op for each in draft.operators if each.op in RESHAPES)
    origins: dict[int, int] = {}
    """The first tensor that held the bytes of each reshape's output."""
    for position, operator in enumerate(draft.operators):
        inputs = tuple(
            origins[index] if _can_read(draft, operator, which, origins.get(index)) else index
            for which, index in enumerate(operator.inputs)
        )
        operator = replace(operator, inputs=inputs)
        if _only_reshapes(draft, operator):
            origin = origins[operator.outputs[0]] = origins.get(inputs[0], inputs[0])
            # Written as a RESHAPE, a SQUEEZE or an EXPAND_DIMS needs no kernel of its own.
            if origin != inputs[0] or (operator.op != "RESHAPE" and len(before) > 1):
                operator = draft.reshape(origin, operator.outputs[0])
        draft.operators[position] = operator
    draft.drop_unused_operators()
    after = Counter(each.op for each in draft.operators if each.op in RESHAPES)
    if removed := before.total() - after.total():
        return f"removed {counted(removed, 'reshape')}"
    return "used one kernel for all reshapes" if len(after) < len(before) else None


def _only_reshapes(draft: Draft, operator: Operator) -> bool:
    if not draft.is_plain(operator, *RESHAPES):
        return False
    source, result = draft.ends(operator)
    is_fixed = len(operator.inputs) == 1 or draft.constant_input(operator, 1) is not None
    is_same_data = encode_alike(source, result) and source.size == result.size
    return is_fixed and is_same_data and source.data is None and bool(result.shape)


def _can_read(draft: Draft, operator: Operator, which: int, origin: int | None) -> bool:
    """Return whether the operator gives the same result if it reads an input before its reshape."""
    if origin is None or operator.is_custom:
        return False
    first, reshaped = draft.tensors[origin], draft.tensors[operator.inputs[which]]
    if (first.shape, first.open_axes) == (reshaped.shape, reshaped.open_axes):
        return True
    return (
        which == 0
        and draft.is_plain(operator, "FULLY_CONNECTED")
        and not operator.options.get("keepNumDims")
        and 2 <= len(first.shape) <= 4
    )
