"""Operators of one tensor that keep its shape."""

from typing import Any

from microbench.matrix.family import (
    ALL,
    BOOL,
    FEATURE_MAP,
    FLOAT,
    FLOAT_AND_INT8,
    IMAGE,
    INT8,
    QUANTIZED,
    Variants,
    cases,
)
from microbench.matrix.sketch import OTHER, POSITIVE, USUAL, Shape, Sketch, Span, clamped
from microbench.model.builder import RELU, RELU6, RELU_N1_TO_1

# The spans of the input and the output, where they are not the usual one.
_SPANS: dict[str, tuple[Span, Span]] = {
    "ABS": (USUAL, (0, 8)),
    "EXP": ((-3, 2), (0, 7.4)),
    "GELU": (USUAL, (-0.17, 8)),
    "HARD_SWISH": (USUAL, (-0.375, 8)),
    "LOG": (POSITIVE, (-1.4, 1.8)),
    "RELU": (USUAL, clamped(USUAL, RELU)),
    "RELU6": (USUAL, clamped(USUAL, RELU6)),
    "RELU_0_TO_1": ((-1, 2), (0, 1)),
    "RELU_N1_TO_1": ((-2, 3), clamped(USUAL, RELU_N1_TO_1)),
    "ROUND": ((-2, 2), USUAL),  # so that tied inputs are halves
    # This stays away from 0, where LiteRT's int16 table is coarse and the check must be loose.
    "RSQRT": ((1, 6), (0.4, 1.1)),
    "SQRT": (POSITIVE, (0.5, 2.5)),
}
_SHAPES: Variants = {"speed": {"shape": FEATURE_MAP}, "odd_length": {}}
_ROWS: Variants = {
    "speed": {"shape": (16, 64)},
    "one_row": {"shape": (1, 10)},
    "batches": {"shape": (3, 7)},
    "rank_4": {"shape": IMAGE},
}


def elementwise(sketch: Sketch, shape: Shape = (2, 37), **options: Any) -> list[int]:
    source, result = _SPANS.get(sketch.op, (USUAL, USUAL))
    return sketch.apply([sketch.input(shape, source)], shape, result, **options)


def squashing(sketch: Sketch, shape: Shape = (2, 37), span: Span = USUAL) -> list[int]:
    result = sketch.unit_span(is_signed=sketch.op == "TANH")
    return sketch.apply([sketch.input(shape, span)], shape, result)


def leaky_relu(sketch: Sketch, shape: Shape = (2, 37), alpha: float = 0.2) -> list[int]:
    return sketch.apply([sketch.input(shape)], shape, (USUAL[0] * alpha, USUAL[1]), alpha=alpha)


def softmax(
    sketch: Sketch, shape: Shape = (3, 7), span: Span = USUAL, beta: float = 1
) -> list[int]:
    result = sketch.unit_span(is_signed=False)
    return sketch.apply([sketch.input(shape, span)], shape, result, beta=beta)


def log_softmax(sketch: Sketch, shape: Shape) -> list[int]:
    return sketch.apply([sketch.input(shape)], shape, (-255 / 16, 0))  # the format fixes this span


def l2_normalization(sketch: Sketch, shape: Shape) -> list[int]:
    return sketch.apply([sketch.input(shape)], shape, sketch.unit_span(is_signed=True))


def quantize(
    sketch: Sketch, shape: Shape = (2, 37), source: str = "float32", span: Span = USUAL
) -> list[int]:
    return sketch.apply([sketch.input(shape, USUAL, source)], shape, span)


def dequantize(sketch: Sketch, shape: Shape = (2, 37)) -> list[int]:
    return sketch.apply([sketch.input(shape)], shape, dtype="float32")


def cast(sketch: Sketch, to: str, shape: Shape = (2, 37)) -> list[int]:
    return sketch.apply([sketch.input(shape, None, within=(-100, 100))], shape, None, to)


CASES = (
    *cases(elementwise, "CEIL COS ELU FLOOR NEG ROUND SIGN SIN SQUARE", FLOAT, **_SHAPES),
    *cases(elementwise, "ZEROS_LIKE", FLOAT, **_SHAPES),
    *cases(elementwise, "HARD_SWISH RELU_0_TO_1 RELU_N1_TO_1", FLOAT_AND_INT8, **_SHAPES),
    *cases(elementwise, "GELU", ALL, approximate={"approximate": True}),
    *cases(elementwise, "ABS EXP GELU LOG RELU RELU6 RSQRT SQRT", ALL, **_SHAPES),
    *cases(elementwise, "LOGICAL_NOT", BOOL, **_SHAPES),
    *cases(
        squashing, "LOGISTIC TANH", ALL, **_SHAPES,
        narrow_range={"span": (-0.5, 1)},
        wide_range={"span": (-40, 25)},
    ),
    *cases(leaky_relu, "LEAKY_RELU", ALL, **_SHAPES, steep={"alpha": 1.5}),
    *cases(
        softmax, "SOFTMAX", ALL, **_ROWS,
        beta={"beta": 0.5},
        wide_range={"span": (-60, 100)},
        long_row={"shape": (1, 301)},
    ),
    *cases(log_softmax, "LOG_SOFTMAX", FLOAT_AND_INT8, **_ROWS),
    *cases(l2_normalization, "L2_NORMALIZATION", FLOAT_AND_INT8, **_ROWS),
    *cases(
        quantize, "QUANTIZE", QUANTIZED, **_SHAPES,
        saturating={"span": OTHER},
        from_int8={"source": "int8", "span": OTHER},
        from_int16={"source": "int16", "span": OTHER},
    ),
    *cases(quantize, "QUANTIZE", INT8, from_uint8={"source": "uint8"}),
    *cases(dequantize, "DEQUANTIZE", QUANTIZED, **_SHAPES),
    *cases(
        cast, "CAST", FLOAT,
        speed={"to": "int32", "shape": FEATURE_MAP},
        to_int8={"to": "int8"},
        to_int16={"to": "int16"},
    ),
    *cases(
        cast, "CAST", (*QUANTIZED, *BOOL),
        speed={"to": "float32", "shape": FEATURE_MAP},
        to_int32={"to": "int32"},
    ),
)  # fmt: skip
