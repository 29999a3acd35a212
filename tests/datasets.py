"""Reading data, for models that are little more than their inputs and outputs."""

import math
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from microbench.dataset.load import DataOptions, load_dataset
from microbench.errors import MicrobenchError
from microbench.model.builder import ModelBuilder
from microbench.model.graph import Model, Operator, Quantization, Subgraph, Tensor


def model_with(
    inputs=(1, 4), outputs=(1, 3), dtype="float32", quantized=None, names=(), last="SOFTMAX"
):
    """A list stands for several shapes. `quantized` is a scale and a zero point."""
    quantization = quantized and Quantization(quantized[:1], quantized[1:], 0)
    inputs, outputs = (each if isinstance(each, list) else [each] for each in (inputs, outputs))
    tensors = tuple(
        Tensor(names[at] if at < len(names) else f"t{at}", dtype, shape, quantization)
        for at, shape in enumerate([*inputs, *outputs])
    )
    ends = tuple(range(len(inputs))), tuple(range(len(inputs), len(tensors)))
    graph = Subgraph(tensors, (Operator(0, 0, last, *ends),), *ends)
    return Model("m.tflite", "0" * 64, "tflite", b"", (graph,))


def first_values_model(shape, classes, weights=None, bias=0, quantize=None):
    """Saves a model whose scores are its first values, unless it is given weights.

    `quantize` is the scale and zero point of a first QUANTIZE.
    """
    builder, size = ModelBuilder(), math.prod(shape)
    value = builder.input(shape)
    if quantize:
        value = builder.operator("QUANTIZE", [value], builder.tensor(shape, "int8", *quantize))
        value = builder.operator("DEQUANTIZE", [value], builder.tensor(shape))
    weights = builder.constant(np.eye(classes, size) if weights is None else weights)
    operands = [value, weights, builder.constant(np.zeros(classes) + bias)]
    scores = builder.tensor((1, classes))
    builder.operator("FULLY_CONNECTED", operands, scores, keepNumDims=False)
    return save("model.tflite", builder.build([scores]))


def save(name, data):
    """Text, bytes, or an array as an image."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    if isinstance(data, np.ndarray):
        Image.fromarray(data).save(name)
    else:
        Path(name).write_bytes(data.encode() if isinstance(data, str) else data)
    return name


def load(model=None, **sources):
    return load_dataset(DataOptions(**sources), model or model_with())


def refusal(model=None, **sources):
    with pytest.raises(MicrobenchError) as caught:
        load(model, **sources)
    assert caught.value.hint
    return str(caught.value)


def rows_of(dataset):
    return [sample[0].ravel().tolist() for sample in dataset.inputs]


def classes_of(dataset):
    return [int(sample[0]) for sample in dataset.labels.values]
