"""What the generator promises about memory, and about the text that it writes."""

from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from model_builder import ModelBuilder, dense_chain, read_model

from microbench.model.load import load_model
from microbench.runtimes.baseline import GeneratedCode, generate
from microbench.runtimes.baseline.arena_plan import plan_memory
from microbench.runtimes.baseline.lower import lower


def program_of(builder: ModelBuilder, *outputs: int) -> GeneratedCode:
    return generate(read_model(builder.build(outputs)))


def test_a_chain_needs_only_its_largest_pair_of_tensors() -> None:
    widths = [27, 18, 18, 36, 9, 40, 2, 30, 24]  # placing the largest first needs more
    builder = ModelBuilder()
    value = builder.input((1, widths[0]))
    for before, after in pairwise(widths):
        weights = builder.constant(np.ones((after, before)))
        value = builder.operator("FULLY_CONNECTED", [value, weights], builder.tensor((1, after)))
    plan = plan_memory(lower(read_model(builder.build([value]))))
    assert plan.live_bytes == tuple(4 * sum(pair) for pair in pairwise(widths))
    assert plan.size == 4 * 54


def test_an_input_is_overwritten_only_by_its_last_reader() -> None:
    builder = ModelBuilder()
    source = builder.input((10,))
    squashed = builder.operator("TANH", [source], builder.tensor((10,)))
    total = builder.operator("ADD", [source, squashed], builder.tensor((10,)))
    result = builder.operator("RELU", [total], builder.tensor((10,)))
    assert program_of(builder, result).live_bytes == (80, 80, 40)


@pytest.mark.parametrize(
    ("name", "size"),
    [("kws_ref_model", 16_000), ("person_detect", 55_296), ("vww_96_int8", 55_296)],
)
def test_real_models_take_the_least_arena(
    shared_model: Callable[[str], Path], name: str, size: int
) -> None:
    assert plan_memory(lower(load_model(shared_model(f"public/{name}.tflite")))).size == size


def test_shared_weights_are_stored_once() -> None:
    builder = ModelBuilder()
    value, weights = builder.input((1, 4)), builder.constant(np.eye(4))
    for _ in range(3):
        value = builder.operator("FULLY_CONNECTED", [value, weights], builder.tensor((1, 4)))
    assert program_of(builder, value).constants.count(np.eye(4, dtype="f4").tobytes()) == 1


def test_names_do_not_reach_the_source() -> None:
    def program(name: str) -> GeneratedCode:
        builder = ModelBuilder()
        source, output = builder.input((4,), name=name), builder.tensor((4,), name=name)
        return program_of(builder, builder.operator("TANH", [source], output))

    assert program('*/ "\n#error injected') == program("plain")


def test_functions_do_not_grow_with_the_model() -> None:
    def longest_function(operators: int) -> int:
        source = generate(read_model(dense_chain(operators, width=1))).source
        return max(text.count("kernel_") for text in source.split("\n}\n"))

    assert longest_function(300) == longest_function(60)
