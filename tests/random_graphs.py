"""Seeded networks for the rewrites: branches, odd sizes, strides, dilations and both paddings."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from microbench.model.builder import NONE, RELU, RELU6, SAME, VALID, ModelBuilder
from microbench.model.load import load_model
from microbench.optimizing.inputs import proof_inputs
from microbench.optimizing.scores import score_tensors


def random_graph(seed, dtype="int8", layers=6):
    network = Network(seed, dtype)
    pick = network.pick
    value = network.input((1, pick(9, 12, 17, 22), pick(7, 10, 13), pick(1, 2, 3)))
    value = network.conv(value, pick(4, 8, 12), **network.any_window())
    blocks = (network.bottleneck, network.padded, network.residual, network.fork, network.plain)
    for _ in range(layers // 2):
        value = pick(*blocks)(value)
    return network.classify(value)


def litert(data, samples):
    """The outputs and the scores before a softmax, as bytes, from LiteRT's reference kernels."""
    model = load_model(data)
    wanted = [*model.main.outputs, *(index for index, _ in score_tensors(model).values())]
    interpreter = Interpreter(
        model_content=data,
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
        experimental_preserve_all_tensors=True,
    )
    interpreter.allocate_tensors()
    results = []
    for sample in samples:
        for index, array in zip(model.main.inputs, sample, strict=True):
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        results.append([interpreter.get_tensor(index).tobytes() for index in wanted])
    return results


def are_equal_in_litert(first, second):
    samples = proof_inputs(load_model(first), seed=7)
    return litert(first, samples) == litert(second, samples)


class Network:
    """Adds layers whose scales keep the signal alive, so that a fault reaches the scores."""

    def __init__(self, seed=0, dtype="int8"):
        self.builder, self.dtype = ModelBuilder(), dtype
        self.random = np.random.default_rng(seed)
        self._encodings = {}

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def shape(self, value):
        return tuple(self.builder.graph.tensors[value].shape)

    def tensor(self, shape, encoding):
        details = dict(zip(("scale", "zero_point"), encoding, strict=True))
        index = self.builder.tensor(
            shape, self.dtype, **(details if self.dtype != "float32" else {})
        )
        self._encodings[index] = encoding
        return index

    def input(self, shape):
        index = self.tensor(shape, (0.02, 0 if self.dtype == "int16" else self.pick(-128, -9, 0)))
        self.builder.graph.inputs.append(index)
        return index

    def any_window(self):
        stride, dilation = self.pick((1, 1), (1, 1), (2, 2), (2, 1), (1, 3)), (1, 1)
        if stride == (1, 1):
            dilation = self.pick((1, 1), (1, 1), (2, 2), (2, 1))
        taps = self.pick((3, 3), (3, 3), (1, 1), (2, 2), (5, 3), (1, 4))
        padding = self.pick(SAME, SAME, VALID)
        return {"taps": taps, "stride": stride, "dilation": dilation, "padding": padding}

    def with_negative_filters(self, value, count):
        """Make the first filters of the layer that gave this tensor all negative."""
        weights = self.builder.graph.tensors[self.builder.graph.operators[-1].inputs[1]]
        buffer = self.builder._buffers[weights.buffer]
        filters = buffer.data.view(np.int8).reshape(weights.shape).copy()
        filters[:count] = -abs(filters[:count])
        buffer.data = filters.ravel().view(np.uint8)
        return value

    def conv(self, value, channels, dead=0, **window):
        return self._weighted("CONV_2D", value, channels, dead, **window)

    def depthwise(self, value, multiplier=1, **window):
        channels = self.shape(value)[3] * multiplier
        return self._weighted("DEPTHWISE_CONV_2D", value, channels, 0, **window)

    def pool(self, value, op="MAX_POOL_2D", taps=(2, 2), stride=(2, 2), padding=SAME):
        size, options = self._slide(value, taps, stride, (1, 1), padding)
        result = self.tensor((1, *size, self.shape(value)[3]), self._encodings[value])
        window = {"filterHeight": taps[0], "filterWidth": taps[1], **options}
        return self.builder.operator(op, [value], result, **window)

    def pad(self, value, rows, columns):
        margins = [(0, 0), rows, columns, (0, 0)]
        shape = np.add(self.shape(value), np.sum(margins, axis=1))
        inputs = [value, self.builder.constant(margins, "int32")]
        return self.builder.operator("PAD", inputs, self.tensor(shape, self._encodings[value]))

    def reshape(self, value, shape):
        inputs = [value, self.builder.constant(shape, "int32")]
        return self.builder.operator("RESHAPE", inputs, self.tensor(shape, self._encodings[value]))

    def add(self, first, second):
        scale = self._encodings[first][0] + self._encodings[second][0]
        result = self.tensor(self.shape(first), (scale, 0))
        return self.builder.operator("ADD", [first, second], result, fusedActivationFunction=NONE)

    def dense(self, value, channels):
        depth = self.shape(value)[-1]
        inputs, encoding = self._operands(value, (channels, depth), 0, depth, 0, NONE)
        result = self.tensor((1, channels), encoding)
        return self.builder.operator(
            "FULLY_CONNECTED", inputs, result, fusedActivationFunction=NONE
        )

    def flatten(self, value, rest=None):
        """As the converter does for an open batch: the shape is worked out as the model runs."""
        builder, size = self.builder, int(np.prod(self.shape(value)))
        shape = builder.operator("SHAPE", [value], builder.tensor((4,), "int32"), outType=2)
        bounds = [builder.constant([each], "int32") for each in (0, 1, 1)]
        batch = builder.tensor((), "int32")
        builder.operator("STRIDED_SLICE", [shape, *bounds], batch, shrinkAxisMask=1)
        parts = [batch, builder.constant(rest or size, "int32")]
        packed = builder.operator("PACK", parts, builder.tensor((2,), "int32"), valuesCount=2)
        result = self.tensor((1, size), self._encodings[value])
        return builder.operator("RESHAPE", [value, packed], result)

    def classify(self, value):
        size = int(np.prod(self.shape(value)))
        if self.pick(False, True):
            value = self.flatten(value)
        else:
            value = self.reshape(self.reshape(value, (1, 1, size)), (1, size))
        scores = self.dense(value, 12)
        encoding = (1 / 32768, 0) if self.dtype == "int16" else (1 / 256, -128)
        result = self.tensor((1, 12), encoding)
        return self.builder.build([self.builder.operator("SOFTMAX", [scores], result, beta=1.0)])

    def bottleneck(self, value):
        value = self.conv(value, self.pick(16, 24, 30), dead=self.pick(0, 5, 9))
        value = self.depthwise(value, **self.any_window())
        return self.conv(value, self.pick(4, 7, 8))

    def padded(self, value):
        rows = self.pick((0, 1), (1, 1), (1, 1), (1, 1), (1, 0), (2, 1))
        margins = [rows, self.pick(rows, rows, (1, 1), (0, 1))]
        window = {"taps": (3, 3), "stride": self.pick((1, 1), (2, 2)), "padding": VALID}
        value = self.pad(value, *margins)
        if self.pick(False, True):
            return self.depthwise(value, self.pick(1, 2), **window)
        return self.conv(value, 8, **window)

    def residual(self, value):
        inner = self.conv(value, 12, dead=self.pick(0, 4), taps=(3, 3))
        return self.add(
            value, self.conv(inner, self.shape(value)[3], taps=self.pick((1, 1), (3, 3)))
        )

    def fork(self, value):
        value = self.conv(value, 10, dead=self.pick(0, 6))
        sides = [self.conv(value, 4, taps=taps) for taps in ((1, 1), self.pick((1, 1), (3, 1)))]
        return self.add(*sides)

    def plain(self, value):
        value = self.conv(value, self.pick(5, 16), dead=self.pick(0, 4), **self.any_window())
        op = self.pick("MAX_POOL_2D", "AVERAGE_POOL_2D")
        taps, stride = self.pick((2, 2), (3, 3), (3, 1)), self.pick((1, 1), (2, 2))
        return self.pool(value, op, taps, stride, self.pick(SAME, VALID))

    def _slide(self, value, taps, stride, dilation, padding):
        sizes = np.array(self.shape(value)[1:3])
        reach = (np.array(taps) - 1) * dilation + 1
        size = (sizes - (1 if padding == SAME else reach)) // stride + 1
        if size.min() < 3:  # a window on a smaller image may see nothing but padding
            size, stride, padding = sizes, (1, 1), SAME
        return size, {"padding": padding, "strideH": stride[0], "strideW": stride[1]}

    def _weighted(
        self, op, value, channels, dead, taps=(1, 1), stride=(1, 1), dilation=(1, 1), padding=SAME
    ):
        size, options = self._slide(value, taps, stride, dilation, padding)
        options |= {"dilationHFactor": dilation[0], "dilationWFactor": dilation[1]}
        activation = options["fusedActivationFunction"] = self.pick(NONE, RELU, RELU6)
        depth = self.shape(value)[3]
        shape, axis, terms = (channels, *taps, depth), 0, np.prod(taps) * depth
        if op == "DEPTHWISE_CONV_2D":
            shape, axis, terms = (1, *taps, channels), 3, np.prod(taps)
            options["depthMultiplier"] = channels // depth
        inputs, encoding = self._operands(value, shape, axis, terms, dead, activation)
        result = self.tensor((1, *size, channels), encoding)
        return self.builder.operator(op, inputs, result, **options)

    def _operands(self, value, shape, axis, terms, dead, activation):
        """A dead filter is all zeros, and its bias gives the channel a value that is seldom 0."""
        channels, scale = shape[axis], self._encodings[value][0]
        weights = self.random.integers(-127, 128, shape)
        weights[self.random.permutation(channels)[:dead]] = 0
        is_per_tensor = len(shape) == 2 or self.pick(False, False, True)
        spread = self.random.uniform(0.7, 1.3, 1 if is_per_tensor else channels)
        scales = spread / (60 * np.sqrt(terms))
        biases = self.random.normal(0.2, 0.4, channels) / (scale * scales)
        if self.dtype == "float32":
            constants = [self.builder.constant(weights * scales.mean())]
            constants.append(self.builder.constant(biases * scale * scales))
        else:
            wide = "int64" if self.dtype == "int16" else "int32"
            constants = [self.builder.constant(weights, "int8", scale=scales, axis=axis)]
            constants.append(self.builder.constant(biases, wide, scale=scale * scales))
        zero_point = (
            0 if self.dtype == "int16" else self.pick(-3, 11) if activation == NONE else -128
        )
        return [value, *constants], (0.03, zero_point)
