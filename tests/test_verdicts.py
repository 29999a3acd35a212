"""A runtime that misbehaves fills its own column, and the others still appear."""

import numpy as np
import pytest
from model_builder import ModelBuilder
from toy import MODEL, by_name, register, warned

CASES = {
    "fault": ("FAULT=0", "fault", ["bus error", "0xf0000000", "misbehave+", "operator 1 (TANH)"]),
    "late_fault": ("FAULT=3", "fault", ["misbehave+", "during inference", "operator 1 (TANH)"]),
    "null_write": ("NULL_WRITE", "fault", ["forbidden memory access to 0x00000000"]),
    "asserts": ("ASSERT", "fault", ["assertion failed: inferences == 0 at toy_runtime.c:34"]),
    "overflow": ("STACK=70000", "fault", ["overflowed its 65,536-byte stack", "TANH"]),
    "logs": ('LOG_ERROR="oh,no"', "error", ["reported success", "oh,no", "TANH"]),
    "refuses": ("REFUSE", "unsupported", ["operator 1 (TANH) on float32"]),
    "greedy": ("ALLOCATE=5000000", "does_not_fit", ["request for 5,000,0", "TANH"]),
    "big_arena": ("ARENA=5000002", "does_not_fit", ["ran out of RAM during set-up"]),
    "past_heap": ("PAST_BLOCK=4000 NEXT_BLOCK=8", "fault", ["past the end of its heap"]),
    "past_block": ("PAST_BLOCK=17 NEXT_BLOCK=8", "fault", ["past the end of a heap block"]),
    "past_ram": ("PLANNED_AT=4200000", "fault", ["forbidden memory access", "TANH"]),
    "no_arena": ("STRAY_AT=3000", "fault", ["wrote past the end of its heap"]),
    "wrong": ("WRONG=0", "wrong_output", ["operator 0 (ADD)", "off by 5"]),
    "late_wrong": ("WRONG=4", "wrong_output", ["operator 0 (ADD)", "off by 5"]),
}


@pytest.mark.parametrize("name", CASES)
def test_misbehaviour_is_named(compare, config, name):
    defines, status, phrases = CASES[name]
    runs = by_name(compare(MODEL, *register(config, good="", bad=defines), status=1))
    assert runs["good"]["status"] == "ok"
    bad = runs["bad"]
    assert bad["status"] == status, bad["reason"]
    for phrase in phrases:
        assert phrase in bad["reason"]
    assert bad["time"]["inference"] is None
    assert bad["memory"]["ram_total"] is None
    assert bad["operators"] == []


def test_a_hang_ends_at_the_deadline(cli, config):
    register(config, stuck="HANG")
    done = cli("compare", MODEL, "--timeout", 3)
    assert done.returncode == 1
    assert "timeout" in done.stdout
    assert "hung during inference" in done.stdout
    assert "1 TANH" in done.stdout  # from baseline's column


def test_a_saturated_output_does_not_hide_a_wrong_network(compare, config):
    np.save("large.npy", np.full((1, 4), 50, np.float32))
    options = register(config, bad="WRONG=0")
    (run,) = compare(MODEL, "--input", "large.npy", *options, status=1)["runs"]
    assert run["check"]["max_error"] == 0
    assert run["status"] == "wrong_output"
    assert run["check"]["first_wrong_operator"] == {
        "subgraph": 0,
        "index": 0,
        "op": "ADD",
        "max_error": 5,
    }


def test_the_users_tolerance_on_the_outputs_decides(compare, config):
    np.save("in.npy", np.zeros((1, 4), np.float32))  # the bug takes one output from 0 to nearly 1
    options = (MODEL, "--input", "in.npy", *register(config, bad="WRONG=0"))
    result = compare(*options, "--atol", 1.01)
    assert result["runs"][0]["check"]["tolerance"] == "1.01"
    assert "operator 0 (ADD)" in warned(result, "beyond_tolerance")["bad"]
    (run,) = compare(*options, "--atol", 0.99, status=1)["runs"]
    assert run["check"]["first_wrong_operator"]["op"] == "ADD"


@pytest.fixture
def unknown_to_litert(config):
    """The toy's tensors, around an operator that no reference has."""
    options = register(config, toy="")
    builder = ModelBuilder()
    output = builder.operator("CUSTOM", [builder.input((1, 4))], builder.tensor((1, 4)))
    (config.parent / MODEL).write_bytes(builder.build([output]))
    return options


def test_without_a_reference_a_run_is_unverified(compare, unknown_to_litert):
    (run,) = compare(MODEL, *unknown_to_litert, status=1)["runs"]
    assert (run["status"], run["check"]["passed"]) == ("unverified", None)
    assert "--expected" in run["reason"]
    assert run["time"]["inference"] > 0


def test_expected_outputs_stand_in_for_the_reference(compare, unknown_to_litert):
    inputs = np.linspace(-1, 1, 12, dtype=np.float32).reshape(3, 1, 4)
    np.save("in.npy", inputs)
    arguments = (MODEL, *unknown_to_litert, "--input", "in.npy", "--expected", "out.npy")
    outputs = np.tanh(2 * inputs)
    np.save("out.npy", outputs)
    assert compare(*arguments)["runs"][0]["check"]["reference"] == "--expected"
    outputs[2, 0, 3] += 0.01
    np.save("out.npy", outputs)
    assert compare(*arguments, status=1)["runs"][0]["status"] == "wrong_output"


def test_baseline_fails_the_command_only_when_asked_for(compare, unknown_to_litert, config):
    config.unlink()
    assert {run["status"] for run in compare(MODEL)["runs"]} == {"unsupported"}
    compare(MODEL, "--runtime", "baseline", status=1)


def test_a_model_too_large_for_the_board(compare, tmp_path):
    def dense(inputs, outputs):
        builder = ModelBuilder()
        operands = [builder.input((1, inputs)), builder.constant(np.ones((outputs, inputs))), -1]
        return builder.build(
            [builder.operator("FULLY_CONNECTED", operands, builder.tensor((1, outputs)))]
        )

    for shape, phrase in {
        (300, 300): "bytes of flash",
        (5000, 1): "20,000",
        (3500, 1): "RAM",
    }.items():
        (tmp_path / "big.tflite").write_bytes(dense(*shape))
        arguments = ("big.tflite", "--board", "qemu-m0", "--runtime", "baseline")
        (run,) = compare(*arguments, status=1)["runs"]
        assert run["status"] == "does_not_fit"
        assert phrase in run["reason"]


def test_a_log_line_that_is_cut_says_where_the_rest_is(compare, config):
    line = "x" * 250 + "end"
    chosen = register(config, wordy=["REFUSE", f'LOG_ERROR="{line}"'])
    (run,) = compare(MODEL, *chosen, status=1)["runs"]
    assert 'x..."' in run["reason"] and "--format json has the whole line" in run["reason"]
    assert line in run["log"]
