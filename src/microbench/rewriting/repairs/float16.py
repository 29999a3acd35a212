"""Store float16 weights as the float32 that their DEQUANTIZE would give.

Every float16 is exactly a float32, so nothing is rounded. The weights take twice the flash.
"""

import numpy as np

from microbench.model.graph import Array, Operator
from microbench.rewriting.draft import Draft
from microbench.support.text import counted


def expand_float16(draft: Draft) -> str | None:
    kept = []
    for operator in draft.operators:
        if (values := _float16_weights(draft, operator)) is None:
            kept.append(operator)
        else:
            draft.edit(operator.outputs[0], data=values.astype(np.float32).tobytes())
    expanded, draft.operators = len(draft.operators) - len(kept), kept
    return f"stored {counted(expanded, 'float16 tensor')} as float32" if expanded else None


def _float16_weights(draft: Draft, operator: Operator) -> Array | None:
    if not draft.is_plain(operator, "DEQUANTIZE") or operator.outputs[0] in draft.outputs:
        return None
    source, result = draft.ends(operator)
    is_widened = (source.dtype, result.dtype, result.shape) == ("float16", "float32", source.shape)
    return draft.constant_input(operator, 0) if is_widened else None
