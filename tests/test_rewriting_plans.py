"""The memory planner, and the verifier that shares no code with it."""

from pathlib import Path

import numpy as np
import pytest
from random_graphs import Network, random_graph

from microbench.model import facts, memory_plan
from microbench.model.builder import VALID, ModelBuilder
from microbench.model.circle import pack, unpack
from microbench.model.load import load_model
from microbench.model.memory_plan import KernelLibrary, plan_fault, planned_overlap, read_plan
from microbench.rewriting.draft import Draft
from microbench.rewriting.memory.demands import Demands, can_plan
from microbench.rewriting.memory.layouts import layouts_of
from microbench.rewriting.memory.planner import plan_memory
from microbench.rewriting.writer import write

KERNELS = ["portable", "CMSIS-NN", "CMSIS-NN with Helium"]


def with_offsets(data, offsets):
    """The model with a plan that puts its activations here, in the order of their birth."""
    draft = Draft.of(load_model(data))
    born = [*draft.inputs, *(each.outputs[0] for each in draft.operators)]
    draft.offsets = dict(zip(born, offsets, strict=True))
    return load_model(write(draft))


def one_layer(layer, channels=4, **window):
    network = Network()
    source = network.input((1, 6, 6, channels))
    if layer == "conv":
        return network.builder.build([network.conv(source, channels, **window)])
    return network.builder.build([network.depthwise(source, **window)])


@pytest.mark.parametrize("kernels", KERNELS)
def test_every_plan_is_sound_and_near_the_least_possible(kernels):
    library, excess = KernelLibrary("tf-micro", "1", kernels, "a core"), {False: [], True: []}
    for seed in range(25):
        draft = Draft.of(load_model(random_graph(seed, "int8" if seed % 4 else "float32")))
        layouts = list(layouts_of(draft, library, may_overlap=True))
        for layout in dict.fromkeys((*layouts[:2], layouts[-1])):
            plan = plan_memory(layout.demands)
            model = load_model(write(layout.with_plan(plan, library)))
            assert plan_fault(model, plan.size, kernels) is None, seed
            assert all(offset % 16 == 0 for offset in plan.offsets.values())
            overlap = planned_overlap(model)
            assert overlap is None or (layout.may_overlap and overlap.tried_on == library)
            excess[layout.may_overlap].append(plan.size / layout.demands.least - 1)
    assert np.mean(excess[False]) < 0.01
    assert np.mean(excess[True]) < 0.05


def test_the_verifier_imports_nothing_of_the_planner():
    assert "import" in (source := Path(memory_plan.__file__).read_text())
    assert "microbench.rewriting" not in source and "microbench.model.facts" not in source


@pytest.mark.parametrize(
    ("layer", "window", "distance"),
    [
        # A pixel is 4 bytes. Its window starts a row and a pixel before it.
        ("conv", {"taps": (3, 3)}, 4 * (6 + 1 + 1)),
        ("depthwise", {"taps": (3, 3), "dilation": (2, 2)}, 4 * (12 + 2 + 1)),
        ("conv", {"taps": (3, 3), "padding": VALID}, 4),
        ("conv", {"taps": (1, 1)}, 4),
    ],
)
def test_an_output_may_trail_its_input_by_so_much_and_no_less(layer, window, distance):
    data = one_layer(layer, **window)
    assert plan_fault(with_offsets(data, [distance, 0])) is None
    fault = plan_fault(with_offsets(data, [distance - 1, 0]))
    assert (fault.kind, fault.operator.index) == ("overwrites", 0)


@pytest.mark.parametrize(
    ("data", "distance", "sound_on"),
    [
        (one_layer("conv"), 4, KERNELS[:1]),
        (one_layer("conv"), 16, KERNELS[::2]),
        (one_layer("conv", dilation=(1, 2)), 4, KERNELS),
        (one_layer("depthwise", 124, taps=(3, 3)), 124 * 8, KERNELS),
        (one_layer("depthwise", 128, taps=(3, 3)), 128 * 8, KERNELS[:2]),
    ],
    ids=["1x1", "1x1 four pixels behind", "1x1 dilated", "one block", "two blocks"],
)
def test_an_overlap_belongs_to_its_kernels(data, distance, sound_on):
    model = with_offsets(data, [distance, 0])
    assert [each for each in KERNELS if not plan_fault(model, kernels=each)] == sound_on


def test_a_tensor_that_a_later_operator_needs_is_not_written_over():
    network = Network()
    source = network.input((1, 4, 4, 4))
    branch = network.conv(network.conv(source, 4), 4)
    data = network.builder.build([network.add(source, branch)])
    assert plan_fault(with_offsets(data, [0, 64, 128, 0])) is None
    fault = plan_fault(with_offsets(data, [0, 64, 0, 128]))
    assert "operator 1 (CONV_2D) writes, over tensor 0" in fault.sentence


def test_a_plan_that_is_too_far_misaligned_or_for_other_tensors_is_named():
    builder = ModelBuilder()
    data = builder.build([builder.operator("TANH", [builder.input((4,))], builder.tensor((4,)))])
    assert plan_fault(load_model(data)) is None
    assert plan_fault(with_offsets(data, [0, 1008]), ram=1024) is None
    assert plan_fault(with_offsets(data, [0, 1012]), ram=1024).kind == "far"
    assert plan_fault(with_offsets(data, [0, -16])).kind == "far"
    assert plan_fault(with_offsets(data, [0, 18])).kind == "misaligned"
    tables = unpack(with_offsets(data, [0, 16]).data)
    for words in ([1, 0, 1, 0], [1, 0, 2, 0], [1]):
        tables.buffers[tables.metadata[0].buffer].data = np.int32(words).view(np.uint8)
        model = load_model(pack(tables, b"TFL3"))
        assert (plan_fault(model).kind, read_plan(model)) == ("count", None)


@pytest.mark.parametrize(
    ("name", "kind"), [("bad_count", "count"), ("far", "far"), ("overwrites", "overwrites")]
)
def test_collected_bad_plans_are_named(shared_case, name, kind):
    model = load_model(shared_case(f"verdicts/plan_{name}.tflite"))
    assert plan_fault(model, ram=4 << 20).kind == kind


def test_live_bytes_count_shared_bytes_once():
    data = one_layer("conv", taps=(3, 3))
    assert facts.live_by_operator(load_model(data)) == {(0, 0): 288}
    assert facts.live_by_operator(with_offsets(data, [32, 0])) == {(0, 0): 176}
    assert planned_overlap(with_offsets(data, [32, 0])).tried_on is None
    assert planned_overlap(with_offsets(data, [144, 0])) is None


def test_state_and_custom_operators_get_no_plan():
    for op, is_variable in (("ADD", True), ("MyOwn", False)):
        builder = ModelBuilder()
        other = builder.tensor((4,), is_variable=True) if is_variable else builder.input((4,))
        result = builder.operator(op, [builder.input((4,)), other], builder.tensor((4,)))
        assert not can_plan(Draft.of(load_model(builder.build([result]))))


def test_a_very_wide_graph_is_left_to_the_runtime():
    builder = ModelBuilder()
    source = builder.input((4,))
    results = [builder.operator("TANH", [source], builder.tensor((4,))) for _ in range(200)]
    draft = Draft.of(load_model(builder.build(results)))
    assert plan_memory(Demands.of(draft, "portable", may_overlap=False)) is None
