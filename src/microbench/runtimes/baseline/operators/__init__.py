"""Every operator that baseline runs, with the function that checks it and picks its kernel."""

from collections.abc import Callable, Mapping

from microbench.runtimes.baseline.node import Node
from microbench.runtimes.baseline.numerics import RELU_RANGES
from microbench.runtimes.baseline.operators import (
    binary,
    copies,
    reductions,
    shapes,
    unary,
    weighted,
)
from microbench.runtimes.baseline.schedule import Lowered

LOWERINGS: Mapping[str, Callable[[Node], Lowered]] = {
    "FULLY_CONNECTED": weighted.dense,
    "CONV_2D": weighted.convolution,
    "DEPTHWISE_CONV_2D": weighted.depthwise,
    **dict.fromkeys(("AVERAGE_POOL_2D", "MAX_POOL_2D"), reductions.pool),
    "MEAN": reductions.mean,
    "SOFTMAX": reductions.softmax,
    **dict.fromkeys(("ADD", "SUB", "MUL"), binary.arithmetic),
    **dict.fromkeys(RELU_RANGES, unary.relu),
    "LEAKY_RELU": unary.leaky_relu,
    **dict.fromkeys(("LOGISTIC", "TANH"), unary.sigmoid),
    "QUANTIZE": unary.quantize,
    "DEQUANTIZE": unary.dequantize,
    **dict.fromkeys(("PAD", "PADV2"), copies.pad),
    "SLICE": copies.slice_,
    "TRANSPOSE": copies.transpose,
    "CONCATENATION": copies.concatenation,
    **dict.fromkeys(("RESHAPE", "SQUEEZE", "EXPAND_DIMS"), shapes.reshape),
    "SHAPE": shapes.shape,
    "STRIDED_SLICE": shapes.strided_slice,
    "PACK": shapes.pack,
}
