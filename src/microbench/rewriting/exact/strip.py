"""Remove what no kernel reads, and store equal data once.

Inner tensors' names, their min and max, the converter's notes, and operators that lead to no output
take no part in any result. A convolution works out its rescaling from the scales of its input,
weights and output, and adds its int32 bias as it is, so the bias needs no scales of its own.
"""

from microbench.rewriting.draft import Draft
from microbench.rewriting.windows import CONVOLUTIONS, window_of


def strip(draft: Draft) -> str | None:
    draft.is_stripped = True  # The writer does the rest.
    draft.drop_unused_operators()
    return "removed names and repeated data"


def strip_with_bias_scales(draft: Draft) -> str | None:
    """Strip the draft, and drop the scales of per-channel biases, which a compiler may need."""
    readers = draft.readers()

    def is_bias_of(index: int, position: int) -> bool:
        operator = draft.operators[position]
        return (
            operator.op in CONVOLUTIONS
            and operator.inputs[2:] == (index,)
            and window_of(draft, operator) is not None
        )

    biases = [
        index
        for index, tensor in enumerate(draft.tensors)
        if tensor.dtype == "int32" and tensor.quantization and len(tensor.quantization.scales) > 1
        if index not in draft.outputs and all(is_bias_of(index, each) for each in readers[index])
    ]
    for index in biases:
        draft.edit(index, quantization=None)
    strip(draft)
    return "removed names, bias scales and repeated data" if biases else None
