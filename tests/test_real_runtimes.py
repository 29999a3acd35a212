"""The adapters against real libraries.

MICROBENCH_TEST_RUNTIMES names a settings file. Each test needs some of these names in it, and is
skipped without them. All are Cortex-M3 release builds with portable kernels, unless it says not:

    tf-micro, luci-interpreter, onert-micro
    tf-micro-2024, luci-interpreter-1.0, onert-micro-2.0    older releases
    tf-micro-asserts                                        with asserts on
    tf-micro-cmsis                                          CMSIS-NN, for Cortex-M4F and Cortex-M55
    luci-interpreter-cmsis                                  CMSIS-NN, for Cortex-M4F
    onert-micro-cmsis                                       likewise, with RESHAPE added to its list
    onert-micro-cmsis-speed                                 likewise, compiled for speed
    tf-micro-arduino                                        Arduino's library, for Cortex-M4F
    tf-micro-pico                                           the Pico SDK's, for Cortex-M0+
"""

import json
from pathlib import Path

import numpy as np
import pytest
from model_builder import ModelBuilder
from toy import by_name, codes

import microbench

NEWEST = ("tf-micro", "luci-interpreter", "onert-micro")
OLDER = ("tf-micro-2024", "luci-interpreter-1.0", "onert-micro-2.0")


@pytest.mark.parametrize("name", [*NEWEST, *OLDER, "tf-micro-asserts"])
def test_sine_runs_and_repeats(compare, real_runtimes, name):
    options = real_runtimes(name)
    result = compare("sine.tflite", *options)
    assert result == compare("sine.tflite", *options)
    (run,) = result["runs"]
    assert [operator["op"] for operator in run["operators"]] == ["FULLY_CONNECTED"] * 3
    assert 0 < run["time"]["dispatch"] < run["time"]["inference"] / 2
    assert run["memory"]["leak"] == 0
    assert run["memory"]["flash_runtime"] < 50_000  # with every kernel it is over 100,000
    assert run["runtime"]["build"]["asserts"] == (name == "tf-micro-asserts")


def test_lucis_empty_int8_kernels_get_no_number(cli, compare, real_runtimes):
    options = real_runtimes("tf-micro", "luci-interpreter")
    runs = by_name(compare("sine_int8.tflite", *options, status=1))
    assert runs["tf-micro"]["status"] == "ok"
    assert runs["luci-interpreter"]["status"] == "wrong_output"
    assert runs["luci-interpreter"]["time"]["inference"] is None
    assert runs["luci-interpreter"]["check"]["first_wrong_operator"]["index"] == 0
    assert "int8 kernels silently do nothing" in runs["luci-interpreter"]["reason"]


@pytest.mark.parametrize("name", ["luci-interpreter", "onert-micro"])
def test_a_converted_file_runs_as_the_original_does(cli, compare, real_runtimes, name):
    options = real_runtimes(name)
    cli("convert", "sine.tflite", "-o", "sine.circle")
    first, second = compare("sine.tflite", "sine.circle", *options)["runs"]
    assert first["time"] == second["time"]


def test_tf_micros_arena(compare, real_runtimes, shared_model):
    models = [
        shared_model(f"public/{name}.tflite") for name in ("person_detect", "hello_world_int8")
    ]
    person, hello = (run["memory"] for run in compare(*models, *real_runtimes("tf-micro"))["runs"])
    assert person["arena_activations"] == 55_296
    assert hello["arena_minimum"] > hello["arena_used"]


def test_too_little_ram_is_told_from_other_failures(compare, real_runtimes, tmp_path):
    builder = ModelBuilder()
    shape = (1, 600_000)  # each tensor fits, and the two together do not
    output = builder.operator("TANH", [builder.input(shape)], builder.tensor(shape))
    output = builder.operator("ADD", [output, 0], builder.tensor(shape))
    (tmp_path / "large.tflite").write_bytes(builder.build([output]))
    runs = compare("large.tflite", *real_runtimes(*NEWEST), status=1)["runs"]
    assert [run["status"] for run in runs] == ["does_not_fit"] * 3


def test_an_error_in_the_log_outweighs_a_matching_output(compare, real_runtimes, shared_model):
    model = shared_model("converter/cnn_int8_float_io.tflite")
    (run,) = compare(model, *real_runtimes("onert-micro"), status=1)["runs"]
    assert "Unsupported quantization type" in run["reason"]
    assert "FULLY_CONNECTED" in run["reason"]


def test_nested_operators_are_counted_once(compare, real_runtimes, shared_model):
    model = shared_model("converter/lstm_while_loop.tflite")
    loop, sine = compare(model, "sine.tflite", *real_runtimes("tf-micro"))["runs"]
    assert sum(operator["calls"] for operator in loop["operators"]) == 111
    # Both have three operators at the top, so their dispatch is the same to the instruction.
    assert loop["time"]["dispatch"] == sine["time"]["dispatch"]


# The models that each runtime gets right. All the others must fail in a named operator.
FLOAT_MODELS = {"cnn_float", "deep_300_ops", "two_inputs_two_outputs"}
RIGHT_ON = {
    "tf-micro": FLOAT_MODELS
    | {"cnn_dynamic_batch", "cnn_int16x8", "cnn_int8_float_io", "cnn_int8_uint8_io"}
    | {"dense_int8_per_channel", "dense_int8_per_tensor", "lstm_while_loop"},
    "luci-interpreter": FLOAT_MODELS | {"dense_dynamic_range"},
    "onert-micro": FLOAT_MODELS
    | {"cnn_dynamic_batch", "dense_dynamic_range", "dense_int8_per_tensor"},
}


@pytest.mark.parametrize("name", NEWEST)
def test_each_converter_model_gets_its_known_verdict(compare, real_runtimes, shared_model, name):
    models = sorted(shared_model("converter").glob("*.tflite"))
    runs = compare(*models, *real_runtimes(name), status=1)["runs"]
    right = {run["model"]["name"].removesuffix(".tflite") for run in runs if run["status"] == "ok"}
    assert right == RIGHT_ON[name]
    for run in runs:
        assert run["status"] == "ok" or " operator " in run["reason"], run["reason"]


def test_rounding_is_no_error_however_deep_or_close(compare, real_runtimes, shared_case):
    models = [shared_case(f"check/{name}.tflite") for name in ("mlp24_1", "argmax")]
    result = compare(*models, "--seed", 17, *real_runtimes("tf-micro"))
    assert [run["check"]["operators_checked"] for run in result["runs"]] == [24, 5]
    assert not result["warnings"]


def test_a_wrong_while_is_blamed_and_not_what_follows(compare, real_runtimes, shared_case):
    models = [shared_case(f"check/{name}.tflite") for name in ("gru_while", "slice_alone")]
    loop, alone = compare(*models, *real_runtimes("onert-micro"), status=1)["runs"]
    assert loop["check"]["first_wrong_operator"]["op"] == "WHILE"
    assert "output 2" in loop["reason"]
    assert alone["status"] == "ok"


def test_stateful_models_are_followed_across_inferences(compare, real_runtimes, shared_model):
    models = [
        shared_model(f"public/{name}.tflite") for name in ("keyword_scrambled", "trained_lstm_int8")
    ]
    runs = compare(*models, *real_runtimes("tf-micro"), "--runs", 3)["runs"]
    assert [run["check"]["passed"] for run in runs] == [True, True]


def test_an_lstm_that_starts_afresh_is_right_and_called_out(compare, real_runtimes, shared_model):
    model = shared_model("public/trained_lstm_int8.tflite")
    result = compare(model, "--board", "qemu-m4", *real_runtimes("tf-micro", "tf-micro-cmsis"))
    references = [run["check"]["reference"] for run in result["runs"]]
    assert ["state cleared" in reference for reference in references] == [False, True]
    warned = [each["runtime"] for each in result["warnings"] if each["code"] == "clears_state"]
    assert warned == ["tf-micro-cmsis"]


@pytest.mark.parametrize("name", ["tf-micro-arduino", "tf-micro-pico"])
def test_the_libraries_of_arduino_and_the_pico(compare, real_runtimes, shared_model, name):
    model = shared_model("public/kws_ref_model.tflite")
    result = compare(model, "--board", "qemu-m4", *real_runtimes(name))
    (run,) = result["runs"]
    assert len(run["operators"]) == run["check"]["operators_checked"] == 13
    assert run["runtime"]["build"]["kernels"] == "CMSIS-NN"
    assert ("second_core" in codes(result)) == (name == "tf-micro-pico")
    halves = shared_model("converter/dense_float16_weights.tflite")
    (refused,) = compare(halves, "--board", "qemu-m4", *real_runtimes(name), status=1)["runs"]
    assert any("DEQUANTIZE" in line for line in refused["log"])


def test_only_the_kernels_of_the_models_types_are_linked(compare, real_runtimes, shared_model):
    model = shared_model("public/person_detect.tflite")
    (run,) = compare(model, "--board", "qemu-m4", *real_runtimes("tf-micro-cmsis"))["runs"]
    assert run["memory"]["flash_runtime"] < 50_000  # with every type it is 70,000


def test_asserts_reverse_the_winner_and_are_called_out(compare, real_runtimes, shared_model):
    options = real_runtimes("tf-micro", "onert-micro", "tf-micro-asserts")
    result = compare(shared_model("public/kws_ref_model.tflite"), *options, "--runtime", "baseline")
    release, onert, asserts, baseline = (run["time"]["inference"] for run in result["runs"])
    assert 2 * baseline <= release < onert < asserts
    assert any("asserts" in warning["message"] for warning in result["warnings"])
    *interpreters, least = (run["memory"]["ram_total"] for run in result["runs"])
    assert least < min(interpreters)


@pytest.mark.parametrize("board", ["qemu-m4", "qemu-m55"])
def test_cmsis_nn(compare, real_runtimes, shared_model, board):
    options = real_runtimes("tf-micro", "tf-micro-cmsis")
    result = compare(shared_model("public/kws_ref_model.tflite"), "--board", board, *options)
    portable, cmsis = result["runs"]
    assert cmsis["runtime"]["build"]["kernels"] == "CMSIS-NN"
    assert cmsis["time"]["inference"] * 3 < portable["time"]["inference"]
    assert "unequal_builds" in codes(result)


@pytest.mark.parametrize("name", ["luci-interpreter-cmsis", "onert-micro-cmsis"])
def test_ones_cmsis_nn_counts_as_kernels(cli, real_runtimes, name):
    options = (*real_runtimes(name), "--board", "qemu-m4", "--format", "json")
    (run,) = json.loads(cli("profile", "sine_int8", *options).stdout)["runs"]
    assert run["runtime"]["build"]["kernels"] == "CMSIS-NN"
    assert {f["group"] for f in run["functions"] if f["name"].startswith("arm_")} == {"kernel"}


def test_an_inlined_iostream_is_replaced_too(compare, real_runtimes, shared_model):
    options = (*real_runtimes("onert-micro-cmsis-speed"), "--board", "qemu-m4")
    logs = shared_model("converter/dense_int8_per_channel.tflite")
    sine, per_channel = compare("sine", logs, *options, status=1)["runs"]
    assert sine["memory"]["flash_runtime"] < 60_000  # with the real one it is 215,000
    assert per_channel["log"] == [
        "[ERROR] FullyConnected.cpp:171: Unsupported quantization type encountered"
    ]


def test_lucis_clamp_at_minus_127_is_called_out(compare, real_runtimes):
    result = compare("sine_int8", "--board", "qemu-m4", *real_runtimes("luci-interpreter-cmsis"))
    assert "biased_rounding" in codes(result)


def test_ones_list_of_kernels_is_the_builds_own(compare, real_runtimes, shared_model):
    options = real_runtimes("luci-interpreter-cmsis", "onert-micro-cmsis")
    models = [
        shared_model(f"public/{name}.tflite")
        for name in ("kws_ref_model", "pretrainedResnet_quant")
    ]
    luci_kws, _, _, onert = compare(*models, "--board", "qemu-m4", *options, status=1)["runs"]
    assert "no kernel for operator 1 (DEPTHWISE_CONV_2D)" in luci_kws["reason"]
    assert onert["status"] == "ok"  # the stock list has no RESHAPE


@pytest.mark.parametrize("name", NEWEST)
def test_profiles_add_up(cli, real_runtimes, name):
    (run,) = json.loads(cli("profile", "sine", *real_runtimes(name), "--format", "json").stdout)[
        "runs"
    ]
    assert sum(function["self"] for function in run["functions"]) == run["time"]["inference"]
    for operator in run["operators"]:
        stacks = [s for s in run["stacks"] if s["operator"] == [0, operator["index"]]]
        assert abs(operator["time"] - sum(stack["self"] for stack in stacks)) <= 8


def test_the_recorded_estimates_are_those_of_this_code(cli, real_runtimes, shared_model):
    """Every range and every stated error rests on them."""
    real_runtimes("tf-micro-arduino")
    models = [shared_model(f"public/{name}.tflite") for name in ("ad01_int8", "person_detect")]
    recorded = {(x.source, x.chip, x.model, x.op): x.estimate for x in microbench.validate()}
    rerun = [each for each in microbench.validate(models[1]) if each.source == "mcufit"]
    assert [each.op for each in rerun] == [None, "DEPTHWISE_CONV_2D", "CONV_2D"]
    for each in rerun:
        expected = recorded[each.source, each.chip, each.model, each.op]
        assert each.estimate == pytest.approx(expected, rel=0.01)
    assert "1,409,600" in cli("validate", models[0]).stdout


def test_the_references_coarse_table_is_not_held_against_an_exact_rsqrt(compare, real_runtimes):
    builder = ModelBuilder()
    source = builder.input((1, 64), "int16", scale=8 / 32767)
    result = builder.operator(
        "RSQRT", [source], builder.tensor((1, 64), "int16", scale=1.94 / 32767)
    )
    Path("rsqrt.tflite").write_bytes(builder.build([result]))
    # The result reaches its limit at an input of 1,088, between two entries of that table.
    np.save("x.npy", np.arange(900, 1156, dtype=np.int16).reshape(4, 64))
    (run,) = compare("rsqrt.tflite", *real_runtimes("tf-micro"), "--input", "x.npy")["runs"]
    assert run["check"]["max_error"] > 16
