"""Whatever baseline cannot run ends in UnsupportedError, with the cause."""

import math
import random
import re
import subprocess
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from model_builder import RANDOM_OPERATORS, ModelBuilder, random_model, read_model

from microbench.errors import UnsupportedError
from microbench.model.graph import Model, Quantization
from microbench.model.load import load_model
from microbench.runtimes.baseline import generate
from microbench.support.files import FIRMWARE

INPUT, WEIGHTS, BIASES, OUTPUT = range(4)


def convolution() -> Model:
    builder = ModelBuilder()
    inputs = [
        builder.input((1, 4, 4, 2), "int8", scale=0.1),
        builder.constant(np.ones((3, 2, 2, 2)), "int8", scale=[0.1, 0.2, 0.3]),
        builder.constant(np.ones(3), "int32", scale=[0.01, 0.02, 0.03], axis=3),
    ]
    output = builder.tensor((1, 4, 4, 3), "int8", scale=0.1)
    builder.operator("CONV_2D", inputs, output, strideH=1, strideW=1)
    return read_model(builder.build([output]))


def with_tensor(model: Model, index: int, **changes: Any) -> Model:
    tensors = list(model.main.tensors)
    tensors[index] = replace(tensors[index], **changes)
    return replace(model, subgraphs=(replace(model.main, tensors=tuple(tensors)),))


def with_operator(model: Model, **changes: Any) -> Model:
    operators = (replace(model.main.operators[0], **changes), *model.main.operators[1:])
    return replace(model, subgraphs=(replace(model.main, operators=operators),))


def with_options(model: Model, **changes: Any) -> Model:
    return with_operator(model, options={**model.main.operators[0].options, **changes})


def assert_refused(model: Model, cause: str) -> None:
    with pytest.raises(UnsupportedError, match=re.escape(cause)) as refusal:
        generate(model)
    assert any(str(operator) in refusal.value.message for operator in model.main.operators)


def test_the_axis_of_a_bias_is_ignored() -> None:
    model = convolution()
    assert generate(model) == generate(with_tensor(model, BIASES, quantization=None))


@pytest.mark.parametrize(
    ("index", "changes", "cause"),
    [
        (INPUT, {"dtype": "int16"}, "int16 as input 0"),
        (INPUT, {"dtype": "float32"}, "int8 weights on float32 activations"),
        (INPUT, {"shape": (1, 4, 4, 4)}, "grouped filters"),
        (INPUT, {"shape": (4, 4, 2)}, "needs 4 dimensions"),
        (INPUT, {"quantization": None}, "an unquantized int8[1,4,4,2]"),
        (INPUT, {"quantization": Quantization((0.1,), (300,), 0)}, "a zero point of 300"),
        (WEIGHTS, {"dtype": "int4"}, "a tensor of int4"),
        (WEIGHTS, {"is_sparse": True}, "sparse"),
        (WEIGHTS, {"data": None}, "read before it is written"),
        (WEIGHTS, {"quantization": Quantization((0.1,), (5,), 0)}, "zero point is not 0"),
        (WEIGHTS, {"quantization": Quantization((1.0,) * 3, (0,) * 3, 1)}, "3 scales on axis 1"),
        (BIASES, {"shape": (2,)}, "2 biases for 3 channels"),
        (BIASES, {"is_variable": True}, "the variable int32[3]"),
        (OUTPUT, {"shape": (1, 2, 2, 3)}, "int8[1,2,2,3] where int8[1,4,4,3] is due"),
        (OUTPUT, {"shape": (0, 4, 4, 3)}, "the empty tensor"),
        (OUTPUT, {"quantization": Quantization((0.0,), (0,), 0)}, "scale of 0"),
        (OUTPUT, {"quantization": Quantization((1e-15,), (0,), 0)}, "scales that differ"),
    ],
)
def test_a_tensor_at_fault_is_named(index: int, changes: dict[str, Any], cause: str) -> None:
    assert_refused(with_tensor(convolution(), index, **changes), cause)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"op": "WHILE"}, "no kernel for operator 0 (WHILE)"),
        ({"is_custom": True}, "no kernel"),
        ({"inputs": (INPUT,)}, "input 1 missing"),
        ({"inputs": (INPUT, INPUT)}, "input 1 not a constant"),
        ({"inputs": (OUTPUT, WEIGHTS)}, "read before it is written"),
        ({"outputs": ()}, "0 outputs"),
        ({"outputs": (INPUT,)}, "given a value twice"),
        ({"options": {}}, "missing"),
    ],
)
def test_an_operator_at_fault_is_named(changes: dict[str, Any], cause: str) -> None:
    assert_refused(with_operator(convolution(), **changes), cause)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"strideW": 0}, "strideW set to 0"),
        ({"padding": 2}, "padding set to 2"),
        ({"padding": 1, "dilationHFactor": 4}, "a window of 5 on an axis of 4"),
        ({"fusedActivationFunction": 4}, "the fused activation TANH"),
    ],
)
def test_an_option_at_fault_is_named(changes: dict[str, Any], cause: str) -> None:
    assert_refused(with_options(convolution(), **changes), cause)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("cnn_int16x8", "int16"),
        ("dense_dynamic_range", "int8 weights on float32 activations"),
        ("dense_float16_weights", "float16"),
        ("flex_op", "FlexMatrixInverse"),
        ("lstm_while_loop", "WHILE"),
    ],
)
def test_real_models_are_refused_by_name(
    shared_model: Callable[[str], Path], name: str, cause: str
) -> None:
    assert_refused(load_model(shared_model(f"converter/{name}.tflite")), cause)


def test_a_small_file_cannot_ask_for_vast_work() -> None:
    builder = ModelBuilder()
    part = builder.constant(np.zeros(1 << 18), "int32")
    output = builder.tensor((200 << 18,), "int32")
    builder.operator("CONCATENATION", [part] * 300, output, axis=0)
    assert_refused(read_model(builder.build([output])), "MiB of constants")


def damaged(model: Model, draw: random.Random) -> Model:
    """One field changed to another value that the reader would accept."""
    operator, index = model.main.operators[0], draw.randrange(len(model.main.tensors))
    tensor = model.main.tensors[index]
    number = draw.choice([0, 1, 2, 3, -1, -7, 200, 2**31 - 1, -(2**31)])
    real = draw.choice([0.0, -1.0, 1e-44, 1e-17, 1e17, 3e38, math.inf, math.nan])
    scales = (abs(real) if math.isfinite(real) else 1.0,) * draw.choice([1, 1, 2])
    shape = tuple(draw.choice([0, 1, 1, 2, 3]) for _ in range(draw.randrange(6)))
    data = draw.randbytes(max(8 * tensor.elements, 8 * math.prod(shape), 1))
    kept = data if tensor.data else None
    indices = range(len(model.main.tensors))
    option = draw.choice([*operator.options, "axis"])
    tensor_changes: list[dict[str, Any]] = [
        {"shape": shape, "data": kept},
        {"dtype": draw.choice(["int8", "int64", "float32"]), "data": kept},
        {"data": draw.choice([None, data])},
        {"quantization": None},
        {"quantization": Quantization(scales, (0,), number)},
        {"quantization": Quantization((0.1,), (number,), 0)},
    ]
    operator_changes: list[dict[str, Any]] = [
        {"inputs": tuple(draw.choices([-1, *indices], k=draw.randrange(5)))},
        {"op": draw.choice([*RANDOM_OPERATORS, "SHAPE", "STRIDED_SLICE", "PACK"])},
        {"options": {**operator.options, option: draw.choice([number, real, None])}},
    ]
    if draw.random() < 0.6:
        return with_tensor(model, index, **draw.choice(tensor_changes))
    return with_operator(model, **draw.choice(operator_changes))


@pytest.mark.filterwarnings("error")
def test_a_damaged_model_is_refused_or_compiles(tmp_path: Path) -> None:
    draw = random.Random(0)
    sources, refusals = set(), 0
    for op in RANDOM_OPERATORS:
        for dtype in ("float32", "int8"):
            model = read_model(random_model([op], dtype))
            for _ in range(100):
                try:
                    sources.add(generate(damaged(damaged(model, draw), draw)).source)
                except UnsupportedError:
                    refusals += 1
    assert refusals > 1000 and len(sources) > 50
    # With their own names for what they define, they all compile as one file.
    defined = r"\b(layer_\d+|arena_bytes|planned_arena|mb_(setup|in\w+|output|arena\w+))\b"
    together = "".join(re.sub(defined, rf"\1_{n}", text) for n, text in enumerate(sorted(sources)))
    (tmp_path / "all.c").write_text(together)
    flags = ["-std=gnu11", "-Wall", "-Wextra", "-Werror", "-fsyntax-only"]
    includes = [f"-I{FIRMWARE / folder}" for folder in ("include", "baseline")]
    subprocess.run(["arm-none-eabi-gcc", *flags, *includes, tmp_path / "all.c"], check=True)


@pytest.mark.parametrize(
    ("corner", "sizes", "cause"),
    [
        ([0, 2], [1, 3], "bounds outside"),
        ([0, -1], [1, 3], "bounds outside"),
        ([0, 5], [1, -1], "is due"),
        ([0], [1], "bounds that do not suit"),
    ],
)
def test_a_slice_may_not_leave_its_input(corner: list[int], sizes: list[int], cause: str) -> None:
    builder = ModelBuilder()
    inputs = [builder.input((1, 4)), *(builder.constant(each, "int32") for each in (corner, sizes))]
    result = builder.operator("SLICE", inputs, builder.tensor((1, 3)))
    assert_refused(read_model(builder.build([result])), cause)


@pytest.mark.parametrize(
    ("order", "cause"), [([0, 0], "not an order"), ([1], "not an order"), ([2, 0], "axis 2")]
)
def test_a_transpose_names_each_axis_once(order: list[int], cause: str) -> None:
    builder = ModelBuilder()
    inputs = [builder.input((3, 3)), builder.constant(order, "int32")]
    result = builder.operator("TRANSPOSE", inputs, builder.tensor((3, 3)))
    assert_refused(read_model(builder.build([result])), cause)
