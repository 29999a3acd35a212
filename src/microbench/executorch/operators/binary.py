"""Arithmetic on two tensors, element by element."""

import math

import numpy as np

from microbench.executorch.graph import Shape, Value
from microbench.executorch.operation import Operand, Operation

FUNCTIONS = {
    "ADD": "aten.add.Tensor",
    "DIV": "aten.div.Tensor",
    "MAXIMUM": "aten.maximum.default",
    "MINIMUM": "aten.minimum.default",
    "MUL": "aten.mul.Tensor",
    "SQUARED_DIFFERENCE": "aten.sub.Tensor",
    "SUB": "aten.sub.Tensor",
}
_WITH_LIMITS = ("ADD", "SUB")  # their int8 kernels can apply an activation
_WITH_CHANNELS = ("ADD", "SUB", "MUL")  # their int8 kernels can broadcast along the channels


def arithmetic(op: Operation) -> Value:
    name, operands = op.operator.op, (op.input(0), op.input(1))
    try:
        op.expect_output(np.broadcast_shapes(*(each.shape for each in operands)))
    except ValueError:
        op.refuse(f"{operands[0].tensor} and {operands[1].tensor}, which do not broadcast")
    if op.is_quantized and name == "SQUARED_DIFFERENCE":
        op.refuse("int8 inputs")
    if op.is_quantized and name in ("MAXIMUM", "MINIMUM"):
        return _int8_extreme(op, operands)

    if all(each.tensor.elements == op.output.elements for each in operands):
        has_constant = any(each.is_constant for each in operands)
        shape, is_image = (op.output.shape, False) if has_constant else operands[0].form
        values = [op.real(each, shape, is_image) for each in operands]
    elif op.is_quantized:
        (shape, values), is_image = _by_channel(op, operands), True
    else:
        shape, is_image, values = op.output.shape, False, [op.real(each) for each in operands]
    result = op.graph.call(FUNCTIONS[name], *values)
    if name in _WITH_LIMITS:
        return op.finish(result, shape, is_image, op.fused_activation)
    stored = op.finish(result, shape, is_image)
    if name == "SQUARED_DIFFERENCE":
        return op.elementwise(FUNCTIONS["MUL"], stored, stored)
    return op.clamped(stored, op.fused_activation)


def _int8_extreme(op: Operation, operands: tuple[Operand, Operand]) -> Value:
    for each in operands:
        op.expect_same_quantization(each.tensor)
    if len(op.output.shape) > 4:
        op.refuse(f"{len(op.output.shape)} dimensions in int8")
    result = op.graph.call(FUNCTIONS[op.operator.op], *map(op.raw, operands))
    return op.graph.stored(result, op.output.shape)


def _by_channel(op: Operation, operands: tuple[Operand, Operand]) -> tuple[Shape, list[Value]]:
    """Return the result's shape and the operands, as images of which one is a single pixel.

    That is the only kind of broadcast that the int8 kernels have.
    """
    small, large = sorted(operands, key=lambda each: each.tensor.elements)
    shape = op.output.shape
    is_a_tail = any(
        math.prod(shape[axis:]) == small.tensor.elements == math.prod(small.shape[axis:])
        for axis in range(-len(small.shape), 0)
    )
    is_a_tail = is_a_tail or small.tensor.elements == 1
    is_possible = op.operator.op in _WITH_CHANNELS and large.tensor.elements == op.output.elements
    if not (is_possible and is_a_tail):
        op.refuse(f"{small.tensor} broadcast to {op.output}")
    channels = small.tensor.elements
    if channels == 1 and not isinstance(small.contents, Value):
        channels = shape[-1]  # the kernel then works a row at a time, not an element
    image: Shape = (1, 1, op.output.elements // channels, channels)
    if large.form[1] and large.form[0][3] == channels:
        image = large.form[0]

    def real(operand: Operand) -> Value:
        if operand is large:
            return op.real(large, image, is_image=True)
        if isinstance(small.contents, Value):
            return op.real(small, (1, 1, 1, channels), is_image=True)
        pixel = np.resize(small.contents, (1, channels, 1, 1))
        return op.dequantized(op.graph.constant(pixel), small.tensor)

    return image, [real(each) for each in operands]
