"""Operators that combine many elements of one input: the pools, mean and softmax."""

import math

import numpy as np

from microbench.runtimes.baseline.geometry import MOST_WINDOW, strides, views, window
from microbench.runtimes.baseline.node import INDICES, NUMBERS, Node, Value
from microbench.runtimes.baseline.numerics import UNLIMITED, factor, fused_range, limits
from microbench.runtimes.baseline.schedule import Call, Field, Lowered

# A sum of this many 8-bit differences fits in 32 bits.
_MOST_INT8_TERMS = 1 << 23


def pool(node: Node) -> Lowered:
    source = node.input(0, NUMBERS, rank=4)
    taps = [node.option(f"filter{side}", 1, MOST_WINDOW) for side in ("Height", "Width")]
    parameters: dict[str, Field] = {
        "window": window(node, taps, source.shape[3]),
        "limits": limits(node, fused_range(node)),
        "is_max": node.operator.op == "MAX_POOL_2D",
    }
    node.expect_same_quantization(source)
    arguments = (source.storage, node.output.storage)
    return node.step(Call("pool", node.typed("pool"), parameters, arguments))


def mean(node: Node) -> Lowered:
    source = node.input(0, NUMBERS)
    shape = source.shape
    axes = {node.axis(int(axis), len(shape)) for axis in np.unique(node.constant(1, INDICES))}
    kept_shape = [1 if axis in axes else size for axis, size in enumerate(shape)]
    reduced_shape = [size if axis in axes else 1 for axis, size in enumerate(shape)]
    squeezed = [size for axis, size in enumerate(shape) if axis not in axes]
    node.expect_output(source.dtype, kept_shape if node.flag("keepDims") else squeezed)
    outputs, kept = views(kept_shape, strides(shape))
    terms, reduced = views(reduced_shape, strides(shape))
    parameters: dict[str, Field] = {
        "reduction": {"outputs": outputs, "terms": terms, "kept": kept, "reduced": reduced}
    }
    if source.dtype == "int8":
        parameters |= _mean_rescaling(node, source, math.prod(reduced_shape))
    arguments = (source.storage, node.output.storage)
    return node.step(Call("mean", node.typed("mean"), parameters, arguments))


def _mean_rescaling(node: Node, source: Value, count: int) -> dict[str, Field]:
    if count > _MOST_INT8_TERMS:
        node.refuse(f"{count:,} terms in one mean")
    scale, zero_point = node.quantization(source)
    multiplier, shift = factor(node, scale / node.quantization(node.output)[0])
    # LiteRT divides the rounded multiplier by the count, and truncates.
    extra_shift = min(count.bit_length() - 1, 31 + shift)
    return {
        "bias": -zero_point * count,
        "factor": ((multiplier << extra_shift) // count, shift - extra_shift),
        "limits": limits(node, UNLIMITED),
    }


def softmax(node: Node) -> Lowered:
    source = node.input(0, NUMBERS)
    node.expect_output(source.dtype, source.shape)
    length = source.shape[node.axis(-1, len(source.shape))]
    beta = node.real_option("beta")
    parameters: dict[str, Field] = {
        "extent": {"rows": source.tensor.elements // length, "length": length},
        **({"beta": beta} if source.dtype == "float32" else _exponentials(node, source, beta)),
    }
    arguments = (source.storage, node.output.storage)
    call = Call("softmax", node.typed("softmax"), parameters, arguments)
    return node.step(call, may_overwrite=[source])


def _exponentials(node: Node, source: Value, beta: float) -> dict[str, Field]:
    scale, zero_point = node.quantization(node.output)
    if zero_point != -128 or not math.isclose(scale, 1 / 256, rel_tol=1e-3):
        node.refuse("an output not quantized as 1/256 from -128")
    if beta < 0:
        node.refuse(f"the option beta set to {beta:g}")
    exponents = -beta * node.quantization(source)[0] * np.arange(16)
    return {
        name: np.round(np.exp(exponents * steps) * 2**31).astype(np.uint32).tobytes()
        for name, steps in (("coarse", 16), ("fine", 1))
    }
