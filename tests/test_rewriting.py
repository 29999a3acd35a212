"""The rewrites of a graph, on the host, held against LiteRT."""

import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from random_graphs import Network, are_equal_in_litert, litert, random_graph

from microbench.errors import MicrobenchError
from microbench.model.builder import SAME, VALID, ModelBuilder
from microbench.model.circle import pack, unpack
from microbench.model.load import load_model
from microbench.model.memory_plan import KernelLibrary
from microbench.optimizing.inputs import proof_inputs
from microbench.optimizing.keywords import GoalKeywords
from microbench.rewriting.catalogue import ALLOWABLE, REWRITES
from microbench.rewriting.draft import Draft
from microbench.rewriting.memory.layouts import layouts_of
from microbench.rewriting.memory.stripes import (
    Striping,
    apply_stripes,
    chain_slides,
    cut_into_stripes,
)
from microbench.rewriting.outlook import opportunities
from microbench.rewriting.ranges import channel_ranges
from microbench.rewriting.scope import why_untouchable
from microbench.rewriting.writer import write
from microbench.running.option_table import options_of

BY_NAME = {each.name: each for each in REWRITES}
DEFAULT = [each for each in REWRITES if each.is_exact and not each.only_repairs]


def rewritten(data, *names):
    """The file after these rewrites, or None if the last finds nothing to do."""
    draft = Draft.of(load_model(data))
    for name in names:
        draft, done = next(BY_NAME[name].attempts(draft), (draft, None))
        assert not done or done[0].isalpha(), "a leading count reads as an operator's number"
    return write(draft) if done else None


def ops_of(data):
    return [operator.op for operator in load_model(data).main.operators]


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_the_default_rewrites_change_no_bit(dtype):
    applied, lively = Counter(), 0
    for seed in range(60):
        data = random_graph(seed, dtype)
        samples = proof_inputs(load_model(data), seed)
        draft, expected = Draft.of(load_model(data)), litert(data, samples)
        lively += len({scores for _, scores in expected}) > 5
        for rewrite in DEFAULT:
            if attempt := next(rewrite.attempts(draft), None):
                draft = attempt[0]
                applied[rewrite.name] += 1
                assert litert(write(draft), samples) == expected, (seed, rewrite.name)
    assert lively >= 55, "too many of the graphs hide their input"
    assert all(applied[each.name] >= 5 for each in DEFAULT if each.name != "channels"), applied
    assert applied["channels"] >= 20 if dtype == "int8" else not applied["channels"]


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_stripes_change_no_bit(dtype):
    for seed in range(80):
        network = Network(seed, dtype)
        value = network.input((1, network.pick(23, 32, 41), 5, 3))
        for _ in range(network.pick(2, 3, 4)):
            window = network.any_window()
            if network.pick(False, False, True):
                del window["dilation"]
                value = network.pool(
                    value, network.pick("MAX_POOL_2D", "AVERAGE_POOL_2D"), **window
                )
            else:
                value = network.pick(network.conv, network.depthwise)(value, 2, **window)
        data = network.builder.build([value])
        draft = Draft.of(load_model(data))
        slides = list(chain_slides(draft).values())
        count = min(network.pick(2, 3, 7, 10), slides[-1].outputs)
        apply_stripes(draft, [Striping(range(len(slides)), cut_into_stripes(slides, count))])
        assert are_equal_in_litert(data, write(draft)), seed


def test_every_value_lies_in_its_channels_range():
    constant = 0
    for seed in range(25):
        model = load_model(random_graph(seed))
        interpreter = Interpreter(
            model_content=model.data,
            experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
            experimental_preserve_all_tensors=True,
        )
        interpreter.allocate_tensors()
        ranges = channel_ranges(Draft.of(model))
        constant += sum((low == high).sum() for low, high in ranges.values())
        for (sample,) in proof_inputs(model, seed):
            interpreter.set_tensor(model.main.inputs[0], sample)
            interpreter.invoke()
            for index, (low, high) in ranges.items():
                values = interpreter.get_tensor(index)
                assert ((low <= values) & (values <= high)).all(), (seed, index)
    assert constant > 100


def test_a_constant_that_rounding_could_split_is_not_taken_for_one():
    """Four times 0.1249 is 0 when rounded once, and 1 when rounded twice."""
    builder = ModelBuilder()
    source = builder.input((1, 2, 2, 1), "int8", scale=1.0)
    weights = builder.constant(np.zeros((2, 1, 1, 1)), "int8", scale=0.1249)
    biases = builder.constant([4, 8], "int32", scale=0.1249)
    result = builder.tensor((1, 2, 2, 2), "int8", scale=1.0)
    builder.operator("CONV_2D", [source, weights, biases], result, strideH=1, strideW=1)
    low, high = channel_ranges(Draft.of(load_model(builder.build([result]))))[result]
    assert (low.tolist(), high.tolist()) == ([0, 1], [1, 1])


def dead_chain(network=None, **window):
    network = network or Network(3)
    wide = network.conv(network.input((1, 6, 6, 3)), 16, dead=9)
    return network, wide, network.conv(wide, 4, **window)


def test_dead_channels_leave_a_multiple_of_four():
    network, _, result = dead_chain()
    model = load_model(rewritten(network.builder.build([result]), "channels"))
    assert model.outputs_of(model.main.operators[0])[0].shape == (1, 6, 6, 8)


def test_channels_that_are_an_output_or_that_an_unknown_operator_reads_stay():
    network, wide, result = dead_chain()
    assert rewritten(network.builder.build([result, wide]), "channels") is None
    network, wide, result = dead_chain()
    other = network.builder.operator("MyOwn", [wide], network.builder.tensor((1,)))
    assert rewritten(network.builder.build([result, other]), "channels") is None


def test_weights_that_another_layer_shares_are_not_edited():
    network, _, result = dead_chain()
    builder, first = network.builder, network.builder.graph.operators[0]
    twin = builder.tensor((1, 6, 6, 16), "int8", scale=0.03)
    builder.operator("CONV_2D", first.inputs, twin, strideH=1, strideW=1)
    data = builder.build([result, twin])
    assert are_equal_in_litert(data, rewritten(data, "channels"))


def test_int16_and_groups_are_left_alone():
    network, _, result = dead_chain(Network(3, "int16"))
    data = network.builder.build([result])
    assert rewritten(data, "channels") is None
    assert chain_slides(Draft.of(load_model(data))) == {}

    network, _, result = dead_chain()
    weights = network.builder.graph.tensors[network.builder.graph.operators[1].inputs[1]]
    weights.shape = [4, 1, 1, 8]
    data = network.builder.build([result])
    assert rewritten(data, "channels") is None
    assert list(chain_slides(Draft.of(load_model(data)))) == [0]


@pytest.mark.parametrize(
    ("size", "margin", "stride", "folds"),
    [(8, (0, 1), 2, True), (8, (1, 1), 2, False), (9, (1, 1), 2, True), (8, (1, 0), 1, False)],
)
def test_a_pad_folds_only_where_same_padding_is_the_same(size, margin, stride, folds):
    network = Network()
    padded = network.pad(network.input((1, size, size, 2)), margin, margin)
    result = network.conv(padded, 4, taps=(3, 3), stride=(stride, stride), padding=VALID)
    assert bool(rewritten(network.builder.build([result]), "pads")) == folds


def test_a_pad_before_a_pool_or_a_padded_layer_stays():
    for layer in (Network.pool, lambda n, v: n.conv(v, 4, taps=(3, 3), padding=SAME)):
        network = Network()
        result = layer(network, network.pad(network.input((1, 7, 7, 2)), (0, 1), (0, 1)))
        assert rewritten(network.builder.build([result]), "pads") is None


def test_the_names_signatures_and_metadata_that_a_program_uses_stay():
    original = load_model("digits_cnn_int8.tflite")
    tables = unpack(original.data)
    tables.metadata[0].name = b"my labels"
    data = rewritten(pack(tables, b"TFL3"), "strip", "pads", "reshapes", "channels")
    model = load_model(data)
    assert (model.inputs, model.outputs) == (original.inputs, original.outputs)
    assert sum(bool(tensor.name) for tensor in model.main.tensors) == 2
    assert [each.name for each in unpack(data).metadata] == [b"my labels"]
    pixels = np.arange(64, dtype=np.int8)[None]
    before, after = (
        Interpreter(
            model_content=each, experimental_op_resolver_type=OpResolverType.BUILTIN_REF
        ).get_signature_runner()(pixels=pixels)
        for each in (original.data, data)
    )
    assert {k: v.tolist() for k, v in before.items()} == {k: v.tolist() for k, v in after.items()}


def test_weights_are_aligned_in_the_file():
    for seed in range(10):
        data = rewritten(random_graph(seed), "strip")
        for tensor in load_model(data).main.tensors:
            if tensor.data and len(tensor.data) > 32:
                assert data.index(tensor.data) % 16 == 0


def test_an_open_batch_stays_open_when_its_shape_operators_are_folded():
    network = Network(dtype="float32")
    result = network.dense(network.flatten(network.conv(network.input((1, 4, 4, 1)), 2)), 3)
    for tensor in network.builder.graph.tensors:
        if tensor.type == 0 and not tensor.buffer:
            tensor.shapeSignature = [-1, *tensor.shape[1:]]
    data = rewritten(network.builder.build([result]), "strip", "constants")
    assert ops_of(data) == ["CONV_2D", "RESHAPE", "FULLY_CONNECTED"]
    interpreter = Interpreter(model_content=data)
    interpreter.resize_tensor_input(0, (5, 4, 4, 1), strict=True)
    interpreter.allocate_tensors()
    assert interpreter.get_output_details()[0]["shape"].tolist() == [5, 3]


@pytest.mark.parametrize("count", [11, 19, 20, 101, 130])
def test_no_concatenation_keeps_more_than_ten_inputs(count):
    builder = ModelBuilder()
    parts = [builder.input((2, 1 + n % 3)) for n in range(count)]
    result = builder.tensor((2, sum(1 + n % 3 for n in range(count))))
    data = builder.build([builder.operator("CONCATENATION", parts, result, axis=-1)])
    repaired = rewritten(data, "concatenations", "axes")
    operators = load_model(repaired).main.operators
    assert max(len(each.inputs) for each in operators) == 10
    assert {each.options["axis"] for each in operators} == {1}
    assert are_equal_in_litert(data, repaired)


def test_a_negative_axis_in_a_tensor_is_counted_from_the_front():
    builder = ModelBuilder()
    inputs = [builder.input((2, 3, 4)), builder.constant([-1, 0], "int32")]
    data = builder.build([builder.operator("SUM", inputs, builder.tensor((3,)), keepDims=False)])
    repaired = load_model(rewritten(data, "axes"))
    assert repaired.inputs_of(repaired.main.operators[0])[1].data == np.int32([2, 0]).tobytes()
    assert are_equal_in_litert(data, repaired.data)


def test_a_quick_look_names_what_would_help():
    found = {each.name: each for each in opportunities(load_model("digits_cnn_int8.tflite"))}
    assert {"strip", "channels", "drop-softmax", "overlap"} <= found.keys()
    assert (found["strip"].allow, found["drop-softmax"].allow) == (None, "drop-softmax")
    assert "ram" in found["channels"].helps and found["channels"].ram_saved > 0


def test_a_quick_look_sees_a_missing_shape_but_not_in_a_reduction():
    for op, is_missing in (("ABS", True), ("SUM", False)):
        builder = ModelBuilder()
        inputs = [builder.input((4,)), *[builder.constant([0], "int32")] * (op == "SUM")]
        model = load_model(builder.build([builder.operator(op, inputs, builder.tensor(()))]))
        assert ("shapes" in [each.name for each in opportunities(model)]) == is_missing
        assert opportunities(model, has_wrong_shape=True)[0].name == "shapes"


def test_the_help_lists_all_that_can_be_allowed():
    text = options_of(GoalKeywords)["allow"].help
    assert [name for name in ALLOWABLE if name not in text] == []


def test_a_file_whose_numbers_count_on_its_layout_is_refused():
    tables = unpack(load_model("digits_cnn_int8.tflite").data)
    tables.metadata[0].name = b"COMPRESSION_METADATA"
    model = load_model(pack(tables, b"TFL3"))
    assert "compressed" in str(why_untouchable(model))
    assert opportunities(model) == []
    assert "circle" in str(why_untouchable(replace(model, format="circle")))


def test_no_rewrite_stumbles_on_a_senseless_graph():
    """A runtime refuses such a model, and `optimize` then tries every rewrite as a cure."""
    draw, tried = random.Random(0), 0
    graphs = [random_graph(seed, layers=2) for seed in range(10)]
    for number in range(200):
        tables = unpack(graphs[number % 10])
        graph = tables.subgraphs[0]
        tensor, operator = draw.choice(graph.tensors), draw.choice(graph.operators)
        match draw.randrange(6):
            case 0:
                tensor.shape = [draw.choice([0, 1, 2]) for _ in range(draw.randrange(5))]
            case 1:
                tensor.type = draw.choice([0, 2, 3, 5, 7, 9, 13])
            case 2:
                tensor.quantization = None
            case 3:
                operator.inputs = list(operator.inputs[: draw.randrange(3)])
            case 4:
                operator.inputs = [draw.randrange(-1, len(graph.tensors)) for _ in operator.inputs]
            case 5:
                operator.opcodeIndex = draw.randrange(len(tables.operatorCodes))
        try:
            draft = Draft.of(load_model(pack(tables, b"TFL3")))
        except MicrobenchError:
            continue
        for rewrite in (each for each in REWRITES if each.name != "shapes"):
            draft = next(rewrite.attempts(draft), [draft])[0]
        load_model(write(draft))
        list(layouts_of(draft, KernelLibrary("tf-micro", "1", "CMSIS-NN", "M4"), may_overlap=True))
        tried += 1
    assert tried > 150
