"""Compute int8 dense layers as 1x1 convolutions, so that the model needs one kernel less.

The sums are the same, but runtimes work out the two kinds of multiplier differently, so an output
can move by a step.
"""

from microbench.model.builder import VALID
from microbench.model.graph import Operator
from microbench.rewriting.draft import Draft, new_operator
from microbench.rewriting.ranges import weighted_layer
from microbench.support.text import counted


def dense_as_convolution(draft: Draft) -> str | None:
    dense = [each for each in draft.operators if each.op == "FULLY_CONNECTED"]
    has_kernel = any(each.op == "CONV_2D" for each in draft.operators)
    if not (dense and has_kernel and all(_has_one_row(draft, each) for each in dense)):
        return None
    draft.operators = [
        step
        for each in draft.operators
        for step in (_as_convolution(draft, each) if each.op == "FULLY_CONNECTED" else [each])
    ]
    return f"computed {counted(len(dense), 'dense layer')} by the convolution's kernel"


def _has_one_row(draft: Draft, operator: Operator) -> bool:
    layer = weighted_layer(draft, operator)
    return layer is not None and layer.weights[0].size == draft.ends(operator)[0].elements


def _as_convolution(draft: Draft, dense: Operator) -> list[Operator]:
    source, weights, result = *dense.inputs[:2], dense.outputs[0]
    channels, depth = draft.tensors[weights].shape
    batch = (0,) if draft.tensors[result].has_open_batch else ()
    pixel = draft.add_like(source, shape=(1, 1, 1, depth), open_axes=batch)
    made = draft.add_like(result, shape=(1, 1, 1, channels), open_axes=batch)
    filters = draft.add_like(weights, shape=(channels, 1, 1, depth))
    has_bias = draft.constant_input(dense, 2) is not None
    biases = dense.inputs[2] if has_bias else draft.add_constant([0] * channels, "int32")
    activation = dense.options.get("fusedActivationFunction", 0)
    options = {"padding": VALID, "strideH": 1, "strideW": 1, "fusedActivationFunction": activation}
    return [
        draft.reshape(source, pixel),
        new_operator("CONV_2D", [pixel, filters, biases], made, **options),
        draft.reshape(made, result),
    ]
