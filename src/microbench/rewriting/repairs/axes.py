"""Count axes from the front, since some kernels misread a negative one.

Axis -1 of a tensor with four dimensions is axis 3, by the definition of each of these operators.
"""

from microbench.model.graph import Operator
from microbench.rewriting.draft import Draft
from microbench.support.text import counted

_IN_OPTIONS = ("CONCATENATION", "PACK", "UNPACK", "GATHER")
_REDUCTIONS = ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "REDUCE_ANY", "REDUCE_ALL")
_IN_INPUT = {
    **dict.fromkeys((*_REDUCTIONS, "ARG_MAX", "ARG_MIN", "CUMSUM", "REVERSE_V2", "EXPAND_DIMS"), 1),
    "SPLIT": 0,
    "SPLIT_V": 2,
}
_OF_THE_OUTPUT = ("PACK", "EXPAND_DIMS", "SPLIT")
"""The operators whose axis counts in the output's rank.

PACK and EXPAND_DIMS add an axis, and SPLIT's first input is not its data.
"""


def count_axes_from_front(draft: Draft) -> str | None:
    changed = sum(_mend(draft, *each) for each in enumerate(draft.operators))
    return f"made the axes of {counted(changed, 'operator')} count from 0" if changed else None


def _mend(draft: Draft, position: int, operator: Operator) -> bool:
    if operator.is_custom or not (operator.inputs and operator.outputs):
        return False
    data = operator.outputs[0] if operator.op in _OF_THE_OUTPUT else operator.inputs[0]
    rank = len(draft.tensors[data].shape)
    if operator.op in _IN_OPTIONS and -rank <= operator.options.get("axis", 0) < 0:
        draft.set_options(position, axis=operator.options["axis"] + rank)
        return True
    if operator.op in _IN_INPUT:
        axes = draft.constant_input(operator, _IN_INPUT[operator.op])
        if axes is not None and axes.dtype.kind == "i" and -rank <= axes.min(initial=0) < 0:
            mended = draft.add_constant(axes + rank * (axes < 0), axes.dtype.name)
            draft.set_input(position, _IN_INPUT[operator.op], mended)
            return True
    return False
