"""A model of one operator, written once in real values and quantized as the converter would.

Only exactly rounded arithmetic goes into a model, so it has the same bytes on every host.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from microbench.check.samples import seeded_noise
from microbench.model.builder import NONE, RELU, RELU6, RELU_N1_TO_1, ModelBuilder
from microbench.model.graph import Array, Tensors

Shape = Sequence[int]
Span = tuple[float, float]
"""The least and the greatest real value of a tensor, as calibration would find them."""

USUAL: Span = (-5, 8)
"""The default span. It is lopsided so that the zero point is not 0, and it exceeds RELU6's ends."""
OTHER: Span = (-7, 3)
POSITIVE: Span = (0.25, 6)
_CLAMPS: dict[int, Span] = {
    NONE: (-math.inf, math.inf),
    RELU: (0, math.inf),
    RELU6: (0, 6),
    RELU_N1_TO_1: (-1, 1),
}

_SAMPLES = ("noise", "noise", "tied", "quiet")
"""The kind of each sample. The second is timed.

A tied sample has many equal elements and reaches the span's ends. A quiet one is near zero.
"""
_TIED_LEVELS = 8  # few, so that two inputs are often equal


class _Input(NamedTuple):
    tensor: int
    span: Span


def clamped(span: Span, activation: int) -> Span:
    """Return what is left of a span after a fused activation."""
    low, high = _CLAMPS[activation]
    return max(span[0], low), min(span[1], high)


class Sketch:
    """A builder of one case's model, which takes real spans and works out the quantization.

    Tensors are referred to by index, and have the case's type unless they are given another.
    """

    def __init__(self, op: str, dtype: str, seed: str) -> None:
        self.op, self.dtype = op, dtype
        self.builder = ModelBuilder()
        self._seed = seed
        self._inputs: list[_Input] = []

    @property
    def is_quantized(self) -> bool:
        return self.dtype in ("int8", "int16")

    def unit_span(self, is_signed: bool) -> Span:
        """Return the output span that the format fixes for a sigmoid, a softmax and their like."""
        if self.dtype == "int16":
            return 0, 32767 / 32768
        return (-1, 127 / 128) if is_signed else (0, 255 / 256)

    def tensor(
        self, shape: Shape, span: Span | None = USUAL, dtype: str | None = None, **details: Any
    ) -> int:
        dtype = dtype or self.dtype
        return self.builder.tensor(shape, dtype, **self._quantization(span, dtype), **details)

    def input(
        self,
        shape: Shape,
        span: Span | None = USUAL,
        dtype: str | None = None,
        within: Span | None = None,
    ) -> int:
        """Add an input. Its samples fill the span, or only the part of it that `within` gives."""
        tensor = self.tensor(shape, span, dtype)
        self.builder.graph.inputs.append(tensor)
        self._inputs.append(_Input(tensor, within or span or USUAL))
        return tensor

    def constant(self, shape: Shape, span: Span = USUAL) -> int:
        details = self._quantization(span)
        values = _stored(_within(span, self._noise(shape)), self.dtype, **details)
        return self.builder.constant(values, self.dtype, **details)

    def integers(self, values: ArrayLike) -> int:
        """Add an int32 constant, such as an axis or a shape."""
        return self.builder.constant(values, "int32")

    def weights(
        self,
        shape: Shape,
        terms: int,
        axis: int | None = None,
        dtype: str = "int8",
        most: int = 127,
    ) -> int:
        """Add weights that keep a sum of `terms` products about the size of its inputs.

        If quantized, they have a scale for each index of `axis`, and their largest is `most`.
        """
        values = self._noise(shape) / math.sqrt(terms)
        others = None if axis is None else tuple(n for n in range(len(shape)) if n != axis)
        if axis is not None:  # channels differ in size, or one scale would do for all
            values *= 1 + self._noise([n if at == axis else 1 for at, n in enumerate(shape)]) / 2
        if not self.is_quantized:
            return self.builder.constant(values)
        scales = np.abs(values).max(others, keepdims=True) / most
        stored = np.round(values / scales)
        return self.builder.constant(stored, dtype, scale=scales.ravel(), axis=axis or 0)

    def bias(self, channels: int, source: int, weights: int, dtype: str | None = None) -> int:
        values = self._noise([channels])
        if not self.is_quantized:
            return self.builder.constant(values)
        tensors = self.builder.graph.tensors
        scales = tensors[source].quantization.scale * tensors[weights].quantization.scale
        dtype = dtype or ("int64" if self.dtype == "int16" else "int32")
        return self.builder.constant(np.round(values / scales), dtype, scale=scales)

    def apply(
        self,
        inputs: Sequence[int],
        shape: Shape,
        span: Span | None = USUAL,
        dtype: str | None = None,
        **options: Any,
    ) -> list[int]:
        """Add the operator, with one output of this shape and span."""
        return self.builder.operator(self.op, inputs, [self.tensor(shape, span, dtype)], **options)

    def samples(self) -> tuple[Tensors, ...]:
        """Return inputs within their spans, so that no logarithm or index is out of range."""
        return tuple(
            tuple(self._sample(each, kind, f"sample {number}") for each in self._inputs)
            for number, kind in enumerate(_SAMPLES)
        )

    def _quantization(self, span: Span | None, dtype: str | None = None) -> dict[str, Any]:
        """Return the builder's scale and zero point arguments. Integers with no span get none."""
        dtype = dtype or self.dtype
        if span is None or dtype not in ("int8", "uint8", "int16"):
            return {}
        low, high = min(span[0], 0), max(span[1], 0)
        if dtype == "int16":
            return {"scale": max(-low, high) / 32767}
        scale = (high - low) / 255
        return {"scale": scale, "zero_point": round(np.iinfo(dtype).min - low / scale)}

    def _sample(self, source: _Input, kind: str, key: str) -> Array:
        tensor = self.builder.graph.tensors[source.tensor]
        noise = self._noise(tensor.shape, f"{key} {source.tensor}")
        if kind == "tied":
            noise = np.round(noise * _TIED_LEVELS / 2) / (_TIED_LEVELS / 2)
        values = _within(source.span, noise)
        if kind == "quiet":
            centre = np.clip(0, *source.span)
            values = centre + (values - centre) / 8
        dtype, quantization = self.builder.dtype_of(source.tensor), tensor.quantization
        if dtype == "bool":
            return np.asarray(values > 0)
        if quantization is None or quantization.scale is None:
            return _stored(values, dtype)
        return _stored(values, dtype, float(quantization.scale[0]), quantization.zeroPoint[0])

    def _noise(self, shape: Shape, key: str = "") -> Array:
        """Return seeded values from -1 to 1."""
        key = key or f"{len(self.builder.graph.tensors)} {tuple(map(int, shape))}"
        return seeded_noise(f"{self._seed} {key}", shape)


def _within(span: Span, noise: Array) -> Array:
    return np.asarray(span[0] + (noise + 1) / 2 * (span[1] - span[0]))


def _stored(values: Array, dtype: str, scale: float = 1, zero_point: int = 0) -> Array:
    if dtype == "float32":
        return np.asarray(values, dtype)
    limits = np.iinfo(dtype)
    return np.asarray(np.clip(np.round(values / scale) + zero_point, limits.min, limits.max), dtype)
