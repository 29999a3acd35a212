"""Models for tests: long chains, and random uses of baseline's operators."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from microbench.model.builder import NONE, RELU, RELU6, RELU_N1_TO_1, SAME, VALID, ModelBuilder
from microbench.model.flatbuffer import read_subgraphs
from microbench.model.graph import Model


def dense_chain(operators: int, width: int = 8) -> bytes:
    """A float model of FULLY_CONNECTED and TANH by turns, with this many operators in all."""
    random = np.random.default_rng(0)
    builder = ModelBuilder()
    value = builder.input((1, width))
    for index in range(operators):
        output = builder.tensor((1, width))
        if index % 2:
            value = builder.operator("TANH", [value], output)
        else:
            # Orthogonal weights never amplify a rounding error, however long the chain.
            weights = builder.constant(np.linalg.qr(random.normal(size=(width, width)))[0])
            biases = builder.constant(random.normal(0, 0.1, width))
            value = builder.operator(
                "FULLY_CONNECTED", [value, weights, biases], output, fusedActivationFunction=NONE
            )
    return builder.build([value])


def random_model(ops: Iterable[str], dtype: str, seed: int = 0, cases: int = 1) -> bytes:
    """Independent uses of these RANDOM_OPERATORS, each with its own shapes, options and output."""
    builder = ModelBuilder()
    outputs: list[int] = []
    for op in ops:
        draw = _RandomCases(builder, op, dtype, seed)
        outputs += [RANDOM_OPERATORS[op](draw) for _ in range(cases)]
    return builder.build(outputs)


class _RandomCases:
    """Each public method adds one use of the operator, and returns its output."""

    def __init__(self, builder: ModelBuilder, op: str, dtype: str, seed: int) -> None:
        self.builder = builder
        self._op, self._dtype = op, dtype
        self._random = np.random.default_rng([seed, *op.encode()])

    def dense(self) -> int:
        depth, channels, keeps = self._size(40), self._size(11), self._pick(False, True)
        outer = self._shape(most_rank=2)
        source = self._input((*outer, depth))
        shape = (*outer, channels) if keeps else (np.prod(outer), channels)
        return self._weighted(source, (channels, depth), 0, shape, keepNumDims=keeps)

    def convolution(self) -> int:
        depth, is_depthwise = self._pick(1, 2, 4, 5, 8), self._op == "DEPTHWISE_CONV_2D"
        taps, dilations = self._pick((1, 1), (self._size(4), self._size(4)), (3, 3)), self._pair()
        image, out, options = self._slide(taps, dilations)
        options |= {"dilationHFactor": dilations[0], "dilationWFactor": dilations[1]}
        source = self._input((*image, depth))
        if is_depthwise:
            options["depthMultiplier"] = self._pick(1, 1, 2, 3)
            channels = depth * options["depthMultiplier"]
            return self._weighted(source, (1, *taps, channels), 3, (*out, channels), **options)
        channels = self._size(9)
        return self._weighted(source, (channels, *taps, depth), 0, (*out, channels), **options)

    def pool(self) -> int:
        taps, channels, same = (self._size(4), self._size(4)), self._size(4), self._quantization()
        image, out, options = self._slide(taps, (1, 1))
        options |= {"filterHeight": taps[0], "filterWidth": taps[1], **self._activation()}
        return self._add([self._input((*image, channels), same)], (*out, channels), same, **options)

    def binary(self) -> int:
        whole = self._shape(most_rank=5)
        left, right = self._pick(whole, self._shrunk(whole)), self._pick(whole, self._shrunk(whole))
        operands = [self._input(left), self._pick(self._input, self._constant)(right)]
        return self._add(operands, np.broadcast_shapes(left, right), **self._activation())

    def mean(self) -> int:
        shape, keeps, quantization = self._shape(4), self._pick(False, True), self._quantization()
        axes = self._random.integers(-len(shape), len(shape), self._size(len(shape)))
        out = np.zeros(shape).mean(tuple(set(axes % len(shape))), keepdims=keeps).shape
        inputs = [self._input(shape, quantization), self.builder.constant(axes, "int32")]
        return self._add(inputs, out, self._pick(quantization, None), keepDims=keeps)

    def pad(self) -> int:
        shape, same = self._shape(most_rank=4), self._quantization()
        margins = self._random.integers(0, 3, (len(shape), 2))
        inputs = [self._input(shape, same), self.builder.constant(margins, "int32")]
        if self._op == "PADV2":
            inputs.append(self._constant((1,), same))
        return self._add(inputs, shape + margins.sum(axis=1), same)

    def transpose(self) -> int:
        shape, same = self._shape(most_rank=5), self._quantization()
        order = self._random.permutation(len(shape))
        inputs = [self._input(shape, same), self.builder.constant(order, "int32")]
        return self._add(inputs, np.take(shape, order), same)

    def concatenation(self) -> int:
        shape, same = list(self._shape(most_rank=4)), self._quantization()
        axis = int(self._random.integers(-len(shape), len(shape)))
        sizes = [self._size(3) for _ in range(1 + self._size(2))]
        parts: list[int] = []
        for shape[axis] in sizes:
            parts.append(
                (self._pick(self._input, self._constant) if parts else self._input)(shape, same)
            )
        shape[axis] = sum(sizes)
        return self._add(parts, shape, same, axis=axis)

    def reshape(self) -> int:
        shape, same = self._shape(most_rank=3), self._quantization()
        if self._op == "SQUEEZE":
            return self._add([self._input((1, *shape), same)], shape, same, squeezeDims=[0])
        out, how = ((1, *shape), [0]) if self._op == "EXPAND_DIMS" else ((np.prod(shape),), [-1])
        return self._add([self._input(shape, same), self.builder.constant(how, "int32")], out, same)

    def activation(self) -> int:
        shape = (self._size(3), self._size(60))
        fixed = {"SOFTMAX": (1 / 256, -128), "LOGISTIC": (1 / 256, -128), "TANH": (1 / 128, 0)}
        options = {
            "SOFTMAX": {"beta": self._pick(1.0, 0.4, 3.0)},
            "LEAKY_RELU": {"alpha": self._pick(0.01, 0.3, 1.5)},
        }
        source = self._input(shape)
        return self._add([source], shape, fixed.get(self._op), **options.get(self._op, {}))

    def quantize(self) -> int:
        shape = (self._size(200),)
        dtype = self._pick("int8", "uint8")
        source = self._input(shape, dtype=self._pick("int8", "uint8") if self._is_int8 else None)
        output = self.builder.tensor(shape, dtype, **self._details(None, dtype))
        return self.builder.operator(self._op, [source], output)

    def dequantize(self) -> int:
        shape = (self._size(200),)
        source = self._input(shape, dtype="int8" if self._is_int8 else "uint8")
        return self.builder.operator(self._op, [source], self.builder.tensor(shape))

    @property
    def _is_int8(self) -> bool:
        return self._dtype == "int8"

    def _pick(self, *choices: Any) -> Any:
        return choices[self._random.integers(len(choices))]

    def _size(self, most: int) -> int:
        return int(self._random.integers(1, most + 1))

    def _pair(self) -> Any:
        return self._pick((1, 1), (self._size(3), self._size(3)))

    def _shape(self, most_rank: int) -> tuple[int, ...]:
        return tuple(self._size(4) for _ in range(self._size(most_rank)))

    def _shrunk(self, shape: Sequence[int]) -> tuple[int, ...]:
        """A shape that broadcasts to this one."""
        return tuple(self._pick(size, 1) for size in shape[self._size(len(shape) + 1) - 1 :])

    def _activation(self) -> dict[str, int]:
        return {"fusedActivationFunction": self._pick(NONE, NONE, RELU, RELU_N1_TO_1, RELU6)}

    def _quantization(self) -> tuple[float, int]:
        return self._random.uniform(0.02, 0.08), int(self._random.integers(-100, 100))

    def _details(self, quantization: tuple[float, int] | None, dtype: str) -> dict[str, Any]:
        if dtype == "float32":
            return {}
        scale, zero_point = quantization or self._quantization()
        return {"scale": scale, "zero_point": zero_point + 128 * (dtype == "uint8")}

    def _input(self, shape: Any, quantization: Any = None, dtype: str | None = None) -> int:
        dtype = dtype or self._dtype
        return self.builder.input(shape, dtype, **self._details(quantization, dtype))

    def _constant(self, shape: Any, quantization: Any = None) -> int:
        values = self._random.uniform(-1, 1, shape) * (127 if self._is_int8 else 3)
        return self.builder.constant(
            values, self._dtype, **self._details(quantization, self._dtype)
        )

    def _add(self, inputs: list[int], shape: Any, quantization: Any = None, **options: Any) -> int:
        output = self.builder.tensor(shape, self._dtype, **self._details(quantization, self._dtype))
        return self.builder.operator(self._op, inputs, output, **options)

    def _slide(self, taps: Any, dilations: Any) -> tuple[Any, Any, dict[str, Any]]:
        """The input's and the output's shape without channels, and the options between them."""
        strides, padding, batches = self._pair(), self._pick(SAME, VALID), self._pick(1, 1, 2)
        overhangs = (np.array(taps) - 1) * dilations * (padding == VALID)
        positions = self._random.integers(1, 7, 2)
        options = {"strideH": strides[0], "strideW": strides[1], "padding": padding}
        return (batches, *(positions + overhangs)), (batches, *-(-positions // strides)), options

    def _weighted(self, source: int, shape: Any, axis: int, out: Any, **options: Any) -> int:
        channels = shape[axis]
        spread = np.sqrt(channels / np.prod(shape))  # keeps the sums inside the output's range
        weights, biases = self._random.uniform(-1, 1, shape), self._random.uniform(-1, 1, channels)
        if self._is_int8:
            scales = self._random.uniform(0.5, 1, self._pick(1, channels)) * spread / 127
            bias_scales = scales * self.builder.graph.tensors[source].quantization.scale
            constants = [
                self.builder.constant(weights * 127, "int8", scale=scales, axis=axis),
                self.builder.constant(biases / bias_scales, "int32", scale=bias_scales),
            ]
        else:
            constants = [self.builder.constant(weights * spread), self.builder.constant(biases)]
        if self._op == "FULLY_CONNECTED":  # LiteRT's convolutions insist on a bias
            constants[1] = self._pick(constants[1], constants[1], -1)
        return self._add([source, *constants], out, **options, **self._activation())


RANDOM_OPERATORS: dict[str, Callable[[_RandomCases], int]] = {
    op: method
    for ops, method in {
        "FULLY_CONNECTED": _RandomCases.dense,
        "CONV_2D DEPTHWISE_CONV_2D": _RandomCases.convolution,
        "AVERAGE_POOL_2D MAX_POOL_2D": _RandomCases.pool,
        "ADD SUB MUL": _RandomCases.binary,
        "MEAN": _RandomCases.mean,
        "PAD PADV2": _RandomCases.pad,
        "TRANSPOSE": _RandomCases.transpose,
        "CONCATENATION": _RandomCases.concatenation,
        "RESHAPE SQUEEZE EXPAND_DIMS": _RandomCases.reshape,
        "SOFTMAX LOGISTIC TANH LEAKY_RELU": _RandomCases.activation,
        "RELU RELU6 RELU_N1_TO_1 RELU_0_TO_1": _RandomCases.activation,
        "QUANTIZE": _RandomCases.quantize,
        "DEQUANTIZE": _RandomCases.dequantize,
    }.items()
    for op in ops.split()
}


def read_model(data: bytes) -> Model:
    """As microbench sees the file."""
    return Model("built.tflite", "", "tflite", data, read_subgraphs(data, "tflite"))
