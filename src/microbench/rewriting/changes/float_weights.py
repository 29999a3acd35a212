"""Store dynamic-range weights as float32, so that a runtime with no hybrid kernels can run them.

A hybrid kernel also quantizes its input as it runs, and a float kernel does not, so the outputs
move by a little. The weights take four times the flash.
"""

import numpy as np

from microbench.rewriting.draft import Draft
from microbench.rewriting.windows import CONVOLUTIONS
from microbench.support.text import counted


def expand_hybrid_weights(draft: Draft) -> str | None:
    expanded: dict[int, int] = {}
    for position, operator in enumerate(draft.operators):
        if not draft.is_plain(operator, *CONVOLUTIONS, "FULLY_CONNECTED"):
            continue
        weights = draft.constant_input(operator, 1)
        if weights is None or (draft.ends(operator)[0].dtype, weights.dtype.name) != (
            "float32",
            "int8",
        ):
            continue
        index = operator.inputs[1]
        quantization = draft.tensors[index].quantization
        if quantization is None or any(quantization.zero_points):
            continue
        count = len(quantization.scales)
        shape = [count if axis == quantization.axis else 1 for axis in range(weights.ndim)]
        if count > 1 and weights.shape[quantization.axis :][:1] != (count,):
            continue
        if index not in expanded:
            scales = np.array(quantization.scales, np.float32).reshape(shape)
            expanded[index] = draft.add_constant(weights * scales, "float32")
        draft.set_input(position, 1, expanded[index])
    what = counted(len(expanded), "dynamic-range tensor")
    return f"stored {what} as float32" if expanded else None
