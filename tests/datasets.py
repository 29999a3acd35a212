"""Reading data for models that are no more than their inputs and outputs."""

import pytest

from microbench.dataset.load import DataOptions, load_dataset
from microbench.errors import MicrobenchError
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
