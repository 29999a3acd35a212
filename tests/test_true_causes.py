"""Only defined values are judged, and a run that is not ok is told its true cause."""

import json
from pathlib import Path

import msgspec
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from model_builder import ModelBuilder
from toy import MODEL, register, warned
from unwritten_models import detection, growing_batch, with_custom_options

import microbench
from microbench.check.bounds import Tolerance
from microbench.check.judge import Judge
from microbench.check.reference import Evaluator, Reference, outputs_of
from microbench.check.samples import seeded_samples
from microbench.check.undefined import undefined_outputs
from microbench.model.circle import pack, unpack
from microbench.model.load import load_model

ECHO = Path(__file__).parent / "fixtures/echo_runtime.c"


def right_outputs(model, inputs):
    return [each.copy() for each in outputs_of(model, Evaluator(Reference(model)).walk(inputs))]


@pytest.mark.parametrize("per_box", [1, 2, 3])
def test_the_undefined_slots_are_those_that_litert_leaves_unwritten(per_box):
    model = load_model(detection(per_box))
    interpreter = Interpreter(
        model_content=model.data, experimental_op_resolver_type=OpResolverType.BUILTIN_REF
    )
    interpreter.allocate_tensors()
    unwritten = 0
    for inputs in seeded_samples(model, 0):
        for tensor in model.main.outputs:
            interpreter.tensor(tensor)().fill(np.nan)
        for tensor, values in zip(model.main.inputs, inputs, strict=True):
            interpreter.set_tensor(tensor, values)
        interpreter.invoke()
        masks = undefined_outputs(model, inputs)
        for tensor, mask in zip(model.main.outputs, masks, strict=True):
            assert np.array_equal(np.isnan(interpreter.get_tensor(tensor)), mask)
            unwritten += mask.sum()
    assert unwritten


@pytest.mark.parametrize("tolerance", [None, Tolerance(atol=0.01)])
@pytest.mark.parametrize("scales_boxes", [False, True])
def test_only_the_boxes_that_were_found_are_judged(tolerance, scales_boxes):
    model = load_model(detection(scales_boxes=scales_boxes))
    inputs = next(s for s in seeded_samples(model, 0) if 0 < right_outputs(model, s)[3][0] < 4)

    def finding(slot):
        outputs, judge = right_outputs(model, inputs), Judge(Reference(model), tolerance, False)
        outputs[0][0, slot] = outputs[2][0, slot] = 7e31
        judge.predict(inputs)
        return judge.assess({}, tuple(outputs), None)

    harmless = finding(slot=3)
    assert (harmless.mismatch, harmless.max_error) == (None, 0)
    pairs = zip(harmless.accepted, right_outputs(model, inputs), strict=True)
    assert [bounds.miss(output) for bounds, output in pairs] == [None] * 4
    assert finding(slot=0).mismatch is not None


def test_an_output_that_is_computed_from_unwritten_slots_is_named_and_its_operator_judged():
    model = load_model(detection(takes_best=True))
    inputs = next(s for s in seeded_samples(model, 0) if 0 < right_outputs(model, s)[3][0] < 4)
    for best, is_right in ((5, True), (999, False)):
        outputs, judge = right_outputs(model, inputs), Judge(Reference(model), None, False)
        outputs[2][0, 3], outputs[4][0] = 5, best
        judge.predict(inputs)
        assert (judge.assess({}, tuple(outputs), None).mismatch is None) == is_right
        assert judge.evidence().from_unwritten == 4


def test_a_frame_is_undefined_until_the_framer_has_filled():
    pytest.importorskip("tflite_micro")
    builder = ModelBuilder()
    outputs = [builder.tensor((1, 1, 8), "int16"), builder.tensor((), "bool")]
    builder.operator("SignalFramer", [builder.input((1, 4), "int16")], outputs)
    with_custom_options(builder, frame_size=8, frame_step=4, prefill=False)
    model = load_model(builder.build(outputs))
    judge, (first, second, *_) = Judge(Reference(model), None, False), seeded_samples(model, 0)
    noise = np.full((1, 1, 8), 77, np.int16)
    judge.predict(first)
    assert judge.assess({}, (noise, np.array(False)), None).mismatch is None
    judge.predict(second)
    assert judge.assess({}, (noise, np.array(True)), None).mismatch is not None


@pytest.mark.parametrize("tolerance", [(), ("--atol", 1e9)])
def test_a_shape_that_the_file_misstates_is_the_cause(compare, config, tolerance):
    Path("grows.tflite").write_bytes(growing_batch())
    config.write_text(f"[runtimes.echo]\nadapter = {json.dumps(str(ECHO))}\narena = false\n")
    (run,) = compare("grows.tflite", "--runtime", "echo", *tolerance, status=1)["runs"]
    assert (run["status"], run["cause"], run["blamed"]) == ("wrong_output", "wrong_shape", [0, 0])
    assert "is 4x2x2x1, but the file says 1x2x2x1" in run["reason"]
    assert "batch_size=1" in run["reason"]


@pytest.mark.parametrize(("value", "is_named"), [(50, True), (0.5, False)])
def test_an_input_outside_the_quantized_range_is_named(value, is_named):
    builder = ModelBuilder()
    quantized = builder.tensor((1, 2), "int8", scale=1 / 128)
    model = load_model(
        builder.build([builder.operator("QUANTIZE", [builder.input((1, 2))], quantized)])
    )
    judge = Judge(Reference(model), None, False)
    judge.predict((np.float32([[value, 0]]),))
    beyond = judge.assess({}, (np.int8([[-100, 0]]),), None).mismatch.overflow
    assert (beyond and (beyond.value, beyond.low, beyond.high)) == (
        (50, -1, 127 / 128) if is_named else None
    )


@pytest.mark.parametrize(
    ("op", "npu"),
    [("NeutronGraph", "Neutron"), ("edgetpu-custom-op", "Edge TPU"), ("ethos-u", "Vela")],
)
def test_a_model_for_any_npu_is_named_as_one(op, npu):
    builder = ModelBuilder()
    data = builder.build([builder.operator(op, [builder.input((1, 2))], builder.tensor((1, 2)))])
    (run,) = microbench.compare(data, runtimes="baseline").runs
    assert (run.status, npu in run.reason) == ("unsupported", True)
    assert "Give the .tflite from before" in run.reason
    assert [each.code for each in microbench.inspect(data).trouble] == ["npu"]


def two_signatures():
    first = ModelBuilder()
    second = ModelBuilder(first)
    outputs = {}
    for builder, units in ((first, 2), (second, 5)):
        inputs = [builder.input((1, 4)), builder.constant(np.eye(units, 4) + 0.5), -1]
        outputs[builder] = [builder.operator("FULLY_CONNECTED", inputs, builder.tensor((1, units)))]
    second.end(outputs[second])
    tables = unpack(first.build(outputs[first]))
    tables.signatureDefs = [schema.SignatureDefT(), schema.SignatureDefT()]
    for number, name in enumerate(("calibrate", "detect")):
        tables.signatureDefs[number].signatureKey = name
        tables.signatureDefs[number].subgraphIndex = number
    Path("two.tflite").write_bytes(pack(tables, b"TFL3"))
    return "two.tflite"


def test_signatures_are_named_and_one_can_be_chosen(cli, compare):
    usual = compare(model := two_signatures(), "--runtime", "baseline")
    chosen = compare(model, "--runtime", "baseline", "--signature", "detect")
    facts = [result["runs"][0]["model"] for result in (usual, chosen)]
    assert [(each["signature"], each["macs"]) for each in facts] == [
        ("calibrate", 8),
        ("detect", 20),
    ]
    (warning,) = warned(usual, "several_signatures").values()
    assert all(word in warning for word in ("calibrate", "detect", "--signature"))
    pair = (msgspec.convert(each, microbench.Result) for each in (usual, chosen))
    (case,) = microbench.diff(*pair, 1e6, allow_model_change=True).cases
    assert "another signature (calibrate, then detect)" in case.failures[0]
    assert [microbench.inspect(model, signature=s).macs for s in (None, "detect")] == [8, 20]
    assert "Signatures: calibrate, detect. This is calibrate" in cli("inspect", model).stdout
    assert "the nearest, 'detect'" in cli("compare", model, "--signature", "detekt").stderr


def test_a_reason_has_its_cause_and_its_operator_as_fields(compare, config):
    result = compare(
        MODEL, *register(config, wrong="WRONG=0", refuses="REFUSE", right=""), status=1
    )
    assert [(run["cause"], run["blamed"]) for run in result["runs"]] == [
        ("wrong_result", [0, 0]),
        ("refusal", [0, 1]),
        (None, None),
    ]
    assert result["runs"][2]["check"]["reference_version"].count(".") == 2


def test_a_dynamic_batch_is_trouble_only_where_it_added_operators():
    builder = ModelBuilder()
    source = builder.input((1, 4), open_axes=[0])
    harmless = builder.build([builder.operator("TANH", [source], builder.tensor((1, 4)))])
    assert microbench.inspect(harmless).trouble == ()
    assert [each.code for each in microbench.inspect(growing_batch()).trouble] == [
        "dynamic_batch",
        "stale_shape",
    ]


@pytest.mark.parametrize("limit", [("--max-ram", "1M"), ("--chip", "nrf52840")])
def test_limits_fail_where_no_runtime_is_ok(compare, limit):
    Path("grows.tflite").write_bytes(growing_batch())
    assert {run["status"] for run in compare("grows.tflite")["runs"]} == {"unsupported"}
    compare("grows.tflite", "sine.tflite", *limit, status=1)


@pytest.mark.parametrize("name", ["tf-micro", "tf-micro-cmsis"])
def test_tf_micro_is_right_on_a_detector_with_few_boxes(cli, compare, real_runtimes, name):
    options = (*real_runtimes(name), "--board", "qemu-m4")
    Path("few.tflite").write_bytes(detection(scales_boxes=True))
    rng = np.random.default_rng(0)
    np.savez("many.npz", *(rng.uniform(-1, 1, (40, 1, 6, n)).astype("f") for n in (4, 3)))
    runs = [
        compare("few.tflite", *options, *more)["runs"][0]
        for more in ((), ("--seed", 1), ("--input", "many.npz"))
    ]
    assert len({run["memory"]["arena_minimum"] for run in runs}) == 1
    assert max(run["check"]["max_error"] for run in runs) < 1e-3
    Path("bare.tflite").write_bytes(detection(states_shapes=False))
    (run,) = compare("bare.tflite", *options, status=1)["runs"]
    assert (run["cause"], "gives it no shape" in run["reason"]) == ("wrong_shape", True)
    cli("scaffold", "few.tflite", *options, "-o", "model")
    known = Path("model/model_self_test.c").read_text().partition("output2[] = {")[2]
    assert known.partition("}")[0].count(",") < 4
