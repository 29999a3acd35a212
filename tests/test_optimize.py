"""`microbench optimize`, on QEMU with baseline, which follows a file's memory plan."""

import json
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from random_graphs import Network, are_equal_in_litert, random_graph
from rehearsal import BOARD, blank_board

import microbench
from microbench.model.builder import ModelBuilder
from microbench.model.circle import pack, unpack
from microbench.model.load import find_model, load_model
from microbench.model.memory_plan import has_plan, plan_fault, planned_overlap
from microbench.model.shapes import with_shapes
from microbench.model.signatures import signatures_of
from microbench.optimizing.edges import edge_warnings
from microbench.results.durations import slowest_duration
from microbench.results.metrics import COSTS, FLASH, RAM, TIME
from microbench.rewriting.draft import Draft
from microbench.rewriting.writer import write

CNN = "digits_cnn_int8.tflite"
DIGITS = {"input": "digits_test.csv", "labels": "digits_labels.csv"}


def saved(data, name="model.tflite"):
    Path(name).write_bytes(data)
    return name


def bottleneck():
    """A wide layer between two narrow ones: 24,576 bytes at its widest."""
    net = Network()
    wide = net.conv(net.input((1, 32, 16, 4)), 48)
    return saved(net.classify(net.conv(net.depthwise(wide, taps=(3, 3), stride=(2, 2)), 4)))


def names(found):
    return [step.name for step in found.steps]


def one_line(text):
    return " ".join(text.split())


def test_a_fresh_install_sees_a_gain_that_compare_confirms(cli, compare):
    done = cli("optimize", CNN, "--output", "small.tflite", "--format", "json")
    assert done.returncode == 0
    before, after = json.loads(done.stdout)["runs"]
    confirmed = compare(CNN, "small.tflite", "--runtime", "baseline")["runs"]
    for ours, theirs in zip((before, after), confirmed, strict=True):
        assert [ours[key] for key in ("model", "status", "time", "memory")] == [
            theirs[key] for key in ("model", "status", "time", "memory")
        ]
    assert after["memory"]["ram_total"] < 0.6 * before["memory"]["ram_total"]
    assert after["time"]["inference"] < 0.6 * before["time"]["inference"]
    assert planned_overlap(load_model("small.tflite")) is None

    screen = one_line(done.stderr)
    assert f"{before['memory']['ram_total']:,} {after['memory']['ram_total']:,}" in screen
    assert re.search(r"removed \d+ dead channels", screen)
    assert "equal to the bit, and so are the scores before SOFTMAX" in screen
    assert re.search(r"--allow overlap --max-ram \d+ can give [\d.]+% less RAM", screen)
    assert len(done.stderr.splitlines()) < 40


def test_by_default_nothing_gets_worse():
    found = microbench.optimize(bottleneck(), "new.tflite")
    assert all(each.read(found.after) <= each.read(found.before) for each in COSTS)
    assert "stripes" not in names(found)
    offered = RAM.read(found.smaller)
    assert offered < RAM.read(found.after) - 10_000
    assert not microbench.optimize(bottleneck(), "small.tflite", max_ram=offered).failed


def test_a_goal_wins_at_the_others_cost():
    found = microbench.optimize(bottleneck(), "new.tflite", goal="ram")
    assert RAM.read(found.after) < RAM.read(found.before) / 2
    assert TIME.read(found.after) > TIME.read(found.before)
    assert found.resolver_added == ("AddConcatenation()", "AddSlice()")
    assert not found.failed


def test_a_limit_is_met_by_the_fastest_form_or_missed_by_the_closest(cli):
    loose = microbench.optimize(bottleneck(), "loose.tflite", max_ram="22K")
    assert loose.before.status == "does_not_fit"
    assert (loose.after.status, loose.failed, loose.result.failed) == ("ok", False, False)

    done = cli("optimize", "model.tflite", "-o", "tight.tflite", "--max-ram", "2K")
    assert done.returncode == 1
    screen = one_line(done.stdout)
    assert "it comes closest, but RAM is" in screen
    assert "The least possible for this graph is" in screen
    (tight,) = microbench.compare("tight.tflite", runtimes="baseline").runs
    assert RAM.read(tight) < RAM.read(loose.after) <= 22 * 1024
    assert TIME.read(tight) > TIME.read(loose.after)


def test_a_time_too_close_to_the_deadline_is_not_said_to_meet_it(cli):
    after = microbench.optimize("sine_int8.tflite", "first.tflite", chip="nrf52840").after
    span = slowest_duration(after)
    deadline = f"{round((span.best + span.high) / 2)}us"
    options = ("--chip", "nrf52840", "--max-time", deadline, "-o", "second.tflite")
    answer = " ".join(cli("optimize", "sine_int8.tflite", *options).stdout.split("\n\n")[0].split())
    assert answer.endswith("Its time is too close to the deadline to tell.")


def test_a_model_that_is_too_large_for_the_board_is_made_to_run_there():
    found = microbench.optimize(bottleneck(), "new.tflite", board="qemu-m0")
    assert (found.before.status, found.before.has_figures) == ("does_not_fit", False)
    assert (found.after.status, found.evidence[0].where) == ("ok", "LiteRT")
    assert "stripes" in names(found)


def test_overlap_is_recorded_and_said_and_can_be_taken_out_again():
    found = microbench.optimize(CNN, "tied.tflite", allow="overlap", **DIGITS)
    assert names(found)[-1] == "overlap"
    assert planned_overlap(load_model("tied.tflite")).tried_on == found.overlap_tried_on
    assert "safe only with baseline" in found.result.warnings[0].message
    assert (found.evidence[0].where, found.evidence[0].own_inputs) == ("device", 360)
    assert found.after.accuracy.correct == found.before.accuracy.correct > 320
    # A second pass finds nothing better, and must not spoil the plan.
    again = microbench.optimize("tied.tflite", "again.tflite")
    assert Path("again.tflite").read_bytes() == Path("tied.tflite").read_bytes()
    assert again.steps == ()


@pytest.mark.parametrize(("seed", "dtype"), [(1, "int8"), (2, "float32"), (3, "int8"), (4, "int8")])
def test_random_graphs_keep_their_outputs_in_their_smallest_form(seed, dtype):
    data = random_graph(seed, dtype)
    found = microbench.optimize(saved(data), "new.tflite", max_ram=1, allow=["overlap"])
    assert found.left_out == {}
    assert RAM.read(found.after) < RAM.read(found.before)
    assert are_equal_in_litert(data, Path("new.tflite").read_bytes())


def test_if_nothing_helps_it_says_so_and_writes_a_copy(cli):
    microbench.optimize("sine.tflite", "once.tflite")
    done = cli("optimize", "once.tflite", "-o", "twice.tflite")
    assert done.returncode == 0
    assert "No rewrite helps" in done.stdout
    assert "The least possible for this graph is 128 bytes" in one_line(done.stdout)
    assert Path("twice.tflite").read_bytes() == Path("once.tflite").read_bytes()


def test_a_change_to_the_outputs_needs_leave_and_is_measured():
    found = microbench.optimize(CNN, "scores.tflite", allow="drop-softmax", **DIGITS)
    assert [step.name for step in found.steps if not step.is_exact] == ["drop-softmax"]
    assert "AddSoftmax()" in found.resolver_dropped
    assert load_model("scores.tflite").outputs[0].name == load_model(CNN).outputs[0].name
    assert (found.movement.inputs, found.movement.other_answers) == (360, 0)
    assert 0 < found.movement.largest <= 1 / 256 + 1e-6
    assert found.after.accuracy.correct >= found.before.accuracy.correct - 2


def test_int8_edges_give_the_same_values():
    net = Network()
    builder, quantized = net.builder, net.tensor((1, 6, 6, 2), (0.5, -100))
    builder.operator("QUANTIZE", [builder.input((1, 6, 6, 2), name="image")], quantized)
    result = builder.tensor((1, 6, 6, 4), name="map")
    data = builder.build([builder.operator("DEQUANTIZE", [net.conv(quantized, 4)], result)])
    found = microbench.optimize(saved(data), "new.tflite", allow="int8-io")
    model = load_model("new.tflite")
    edges = [(each.name, each.dtype) for each in (*model.inputs, *model.outputs)]
    assert edges == [("image", "int8"), ("map", "int8")]
    assert (found.movement.inputs, found.movement.moved) == (11, 0)


def dense(weights_type):
    builder, weights = ModelBuilder(), np.random.default_rng(0).uniform(-1, 1, (3, 8))
    source = builder.input((1, 8))
    if weights_type == "int8":
        stored = builder.constant(weights * 127, "int8", scale=1 / 127)
    else:
        stored = builder.constant(weights, weights_type)
    if weights_type == "float16":
        stored = builder.operator("DEQUANTIZE", [stored], builder.tensor((3, 8)))
    result = builder.tensor((1, 3))
    builder.operator("FULLY_CONNECTED", [source, stored, -1], result, fusedActivationFunction=0)
    return builder.build([result])


def with_weights_after(data):
    tables = unpack(data)
    weights, start = tables.buffers[1].data.tobytes(), 2048
    tables.buffers[1].data, tables.buffers[1].offset = None, start
    tables.buffers[1].size = len(weights)
    return pack(tables, b"TFL3").ljust(start, b"\0") + weights


def with_stale_shape(data):
    tables = unpack(data)
    tables.subgraphs[0].tensors[tables.subgraphs[0].outputs[0]].shape = [1, 1]
    return pack(tables, b"TFL3")


@pytest.mark.parametrize(
    ("data", "repair"),
    [
        (dense("float16"), "float16"),
        (with_weights_after(dense("float32")), "inside"),
        (with_stale_shape(dense("float32")), "shapes"),
    ],
    ids=["float16", "weights after", "stale shape"],
)
def test_a_refused_model_is_repaired_and_held_against_litert(data, repair):
    found = microbench.optimize(saved(data), "new.tflite")
    assert (found.before.status, found.after.status) == ("unsupported", "ok")
    assert (names(found)[0], found.evidence[0].where) == (repair, "LiteRT")
    assert not found.failed


def test_with_no_exact_repair_nothing_is_written_and_the_cure_is_named(cli):
    done = cli("optimize", saved(dense("int8")), "-o", "new.tflite")
    assert done.returncode == 1
    assert "--allow float-weights" in done.stdout
    assert not Path("new.tflite").exists()
    found = microbench.optimize("model.tflite", "new.tflite", allow="float-weights")
    assert (found.after.status, found.movement.original_on) == ("ok", "LiteRT")
    assert 0 < found.movement.largest < 0.2


def test_a_bad_plan_is_not_passed_on_though_the_runtime_ignores_it():
    draft = Draft.of(load_model(CNN))
    draft.offsets = {each.outputs[0]: 0 for each in draft.operators}
    found = microbench.optimize(saved(write(draft)), "new.tflite")
    assert (found.before.status, names(found)[0]) == ("ok", "old-plan")
    assert plan_fault(load_model("model.tflite")) and not has_plan(load_model("new.tflite"))


@pytest.mark.parametrize(("apart", "is_followed"), [(3072, True), (1 << 20, False)])
def test_baseline_follows_a_sound_plan_that_is_not_absurd(apart, is_followed):
    draft = Draft.of(load_model(CNN))
    born = [*draft.inputs, *(each.outputs[0] for each in draft.operators)]
    draft.offsets = {index: apart * number for number, index in enumerate(born)}
    (run,) = microbench.compare(saved(write(draft)), runtimes="baseline").runs
    assert run.status == "ok"
    assert run.memory.arena_minimum == (apart * (len(born) - 1) + 12 if is_followed else 3840)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "model.tflite"], "one of the command's inputs"),
        (["-o", "link.tflite"], "one of the command's inputs"),
        (["-o", "model.cc"], "end its name in .tflite"),
        (["-o", "new.tflite", "--allow", "overlaps"], "the nearest, 'overlap'"),
        (["-o", "new.tflite", "--board", "qemu-m3", "--chip", "nrf52840"], "one board or one chip"),
        (["-o", "new.tflite", "--runtime", "baseline", "--runtime", "iree"], "--runtime once"),
    ],
)
def test_bad_usage_is_refused_and_the_input_stays(cli, arguments, message):
    data = find_model(CNN).read_bytes()
    Path("link.tflite").symlink_to(saved(data))
    done = cli("optimize", "model.tflite", *arguments)
    assert (done.returncode, Path("model.tflite").read_bytes()) == (2, data)
    assert message in one_line(done.stderr)
    assert not Path("new.tflite").exists()


def test_an_open_size_must_be_given():
    builder = ModelBuilder()
    source, result = builder.input((1, 1), open_axes=[1]), builder.tensor((1, 1), open_axes=[1])
    saved(builder.build([builder.operator("TANH", [source], result)]))
    with pytest.raises(microbench.MicrobenchError, match="--shape"):
        microbench.optimize("model.tflite", "new.tflite")
    assert microbench.optimize("model.tflite", "new.tflite", shape="1x7").after.status == "ok"
    assert load_model("new.tflite").outputs[0].shape == (1, 7)


def test_a_chosen_signature_comes_first_and_that_is_said():
    first = ModelBuilder()
    second = ModelBuilder(first)
    results = [
        each.operator(op, [each.input((4,))], each.tensor((4,)))
        for each, op in ((first, "TANH"), (second, "LOGISTIC"))
    ]
    second.end(results[1:])
    tables = unpack(first.build(results[:1]))
    ends = [[schema.TensorMapT(name, index)] for index, name in enumerate("xy")]
    tables.signatureDefs = [schema.SignatureDefT(*ends, key, n) for n, key in enumerate("ab")]
    found = microbench.optimize(saved(pack(tables, b"TFL3")), "new.tflite", signature="b")
    assert signatures_of(load_model("new.tflite")) == {"a": 1, "b": 0}
    assert "in the new file 'b' comes first" in found.result.warnings[0].message


def test_progress_never_goes_back_or_past_its_total():
    seen = []
    microbench.optimize(CNN, "new.tflite", progress=lambda *step: seen.append(step[:2]))
    assert [done for done, _ in seen] == sorted(done for done, _ in seen)
    assert all(done <= total for done, total in seen) and seen[-1][0] >= 8


def test_it_works_on_a_physical_board(cli):
    with blank_board() as board:
        options = ("--board", BOARD, *board.options, "--runs", "1", "--format", "json")
        done = cli("optimize", "sine_int8.tflite", "-o", "new.tflite", *options)
    before, after = json.loads(done.stdout)["runs"]
    assert (done.returncode, after["time"]["unit"]) == (0, "cycles")
    assert after["time"]["inference"] < before["time"]["inference"]
    assert "On the device, outputs are equal to the bit" in done.stderr


def test_the_published_tables_are_rendered_from_the_published_figures():
    script = runpy.run_path(Path(__file__).parents[1] / "benchmarks/optimized.py")
    assert script["render"](script["stored"]()) == (script["RESULTS"] / "optimized.md").read_text()


def with_open_batch(net, result):
    for tensor in net.builder.graph.tensors:
        if not tensor.buffer and len(tensor.shape) > 1:
            tensor.shapeSignature = [-1, *tensor.shape[1:]]
    return saved(net.builder.build([result]))


def output_for_three(name):
    return with_shapes(load_model(name), (("0", (3, *load_model(name).inputs[0].shape[1:])),))


def test_stripes_leave_an_open_batch_open():
    net = Network()
    narrow = net.conv(net.conv(net.input((1, 24, 24, 1)), 16, taps=(3, 3)), 2, stride=(2, 2))
    found = microbench.optimize(with_open_batch(net, narrow), "new.tflite", goal="ram")
    assert "stripes" in names(found) and not found.result.warnings
    assert output_for_three("new.tflite").outputs[0].shape[0] == 3


def test_a_reshape_to_the_batch_and_minus_one_stays_open():
    net = Network()
    flat = net.flatten(net.conv(net.input((1, 4, 4, 2)), 4), rest=-1)
    found = microbench.optimize(with_open_batch(net, flat), "new.tflite")
    assert "constants" in names(found) and not found.result.warnings
    assert output_for_three("new.tflite").outputs[0].shape == (3, 64)


def test_a_batch_that_is_no_longer_open_is_said():
    net = Network()
    original = load_model(with_open_batch(net, net.conv(net.input((1, 4, 4, 2)), 4)))
    draft = Draft.of(original)
    assert not [*edge_warnings(original, load_model(write(draft)))]
    draft.fix_batch()
    assert [w.code for w in edge_warnings(original, load_model(write(draft)))] == ["batch_fixed"]


def test_a_change_is_credited_only_with_its_own_gain_and_its_new_scale_is_given(cli):
    plain = microbench.optimize(CNN, "plain.tflite")
    found = microbench.optimize(CNN, "scores.tflite", allow="drop-softmax,mean-as-pool,int8-io")
    shared, dropped = (FLASH.read(step.run) for step in found.steps[:2])
    real_gain = FLASH.read(plain.after) - FLASH.read(found.after)
    assert shared - dropped == pytest.approx(real_gain, rel=0.05)
    scale = load_model("scores.tflite").outputs[0].quantization.scales[0]
    assert f"output 0 is int8 with scale {scale:.9g}" in found.result.warnings[0].message
    assert not found.unused["int8-io"].applies


def test_a_dropped_softmaxs_own_rounding_is_no_change_of_the_outputs():
    found = microbench.optimize(CNN, "scores.tflite", allow="drop-softmax", **DIGITS)
    assert "drop-softmax" in names(found)
    assert (found.movement.inputs, found.movement.moved) == (360, 0)


def test_scores_are_not_compared_with_labels_that_are_probabilities():
    data = {"input": np.full((3, 64), 0.5), "labels": np.full((3, 10), 0.1)}
    found = microbench.optimize(CNN, "new.tflite", allow="drop-softmax", **data)
    assert "labels are probabilities" in found.left_out["drop-softmax"]
    assert found.after.accuracy.mean_error == found.before.accuracy.mean_error


def test_on_a_chip_the_headline_gives_the_change_in_estimated_time(cli):
    done = cli("optimize", CNN, "--chip", "nrf52840", "-o", "new.tflite", "--format", "json")
    before, after = (run["estimate"]["cycles"] for run in json.loads(done.stdout)["runs"])
    assert f"{1 - after / before:.1%} less estimated time" in one_line(done.stderr)
