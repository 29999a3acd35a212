"""Join the inputs of a large CONCATENATION a few at a time.

Joining neighbours first, along the same axis, puts every element where it was. The inner results
are encoded as the output is, so each element is rescaled at most once, as before.
"""

from dataclasses import replace

from microbench.model.graph import Operator
from microbench.rewriting.draft import Draft
from microbench.support.text import counted

MOST_INPUTS = 10
"""The most inputs that tf-micro's CONCATENATION takes."""


def nest_concatenations(draft: Draft) -> str | None:
    operators, nested = [], 0
    for operator in draft.operators:
        if len(operator.inputs) > MOST_INPUTS and _is_understood(draft, operator):
            nested += 1
            waiting = list(operator.inputs)
            start = 0
            while (excess := len(waiting) - MOST_INPUTS) > 0:
                start = start if start + 1 < len(waiting) else 0
                end = start + min(excess + 1, MOST_INPUTS)
                operators.append(_inner(draft, operator, tuple(waiting[start:end])))
                waiting[start:end] = operators[-1].outputs
                start += 1
            operator = replace(operator, inputs=tuple(waiting))
        operators.append(operator)
    draft.operators = operators
    what = f"{counted(nested, 'CONCATENATION operator')} of over {MOST_INPUTS} inputs"
    return f"nested {what}" if nested else None


def _is_understood(draft: Draft, operator: Operator) -> bool:
    if not draft.is_plain(operator, "CONCATENATION") or -1 in operator.inputs:
        return False
    rank = len(draft.ends(operator)[1].shape)
    return (
        not operator.options.get("fusedActivationFunction")
        and -rank <= operator.options.get("axis", 0) < rank
        and all(len(draft.tensors[index].shape) == rank for index in operator.inputs)
    )


def _inner(draft: Draft, operator: Operator, parts: tuple[int, ...]) -> Operator:
    axis, shape = operator.options.get("axis", 0), list(draft.ends(operator)[1].shape)
    shape[axis] = sum(draft.tensors[index].shape[axis] for index in parts)
    joined = draft.add_like(operator.outputs[0], shape=tuple(shape))
    return replace(operator, inputs=parts, outputs=(joined,))
