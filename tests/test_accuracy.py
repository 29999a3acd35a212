"""Accuracy on the device, and the long pass over all of a user's samples."""

import csv
import io
import json
import os
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from toy import MODEL, by_name, register

import microbench
from microbench.running import time_left
from microbench.support.files import BUNDLED_MODELS

DIGITS = ("digits_int8.tflite", "--input", "digits_test.csv", "--labels", "digits_labels.csv")
REAL = ("tf-micro", "luci-interpreter", "onert-micro")


@pytest.fixture(scope="module")
def digits():
    """The labels, and LiteRT's answers, worked out with none of microbench."""
    pixels, labels = (
        np.loadtxt(BUNDLED_MODELS / name, delimiter=",", skiprows=1) for name in DIGITS[2::2]
    )
    model = Interpreter(
        str(BUNDLED_MODELS / DIGITS[0]), experimental_op_resolver_type=OpResolverType.BUILTIN_REF
    )
    model.allocate_tensors()
    (given,), (scores,) = model.get_input_details(), model.get_output_details()
    scale, zero = given["quantization"]
    answers = []
    for row in np.clip(np.round(pixels / scale) + zero, -128, 127).astype(np.int8):
        model.set_tensor(given["index"], row[None])
        model.invoke()
        answers.append(model.get_tensor(scores["index"]).argmax())
    return labels.astype(int), np.array(answers)


def test_the_count_of_right_answers_is_litert_s(cli, compare, digits):
    labels, answers = digits
    right, result = int((labels == answers).sum()), compare(*DIGITS, "--runtime", "baseline")
    accuracy = result["runs"][0]["accuracy"]
    counts = [accuracy[key] for key in ("samples", "correct", "reference_correct", "agree")]
    assert counts == [360, right, right, 360]
    pairs, counts = np.unique(np.stack([labels, answers], 1), axis=0, return_counts=True)
    assert accuracy["confusion"] == np.column_stack([pairs, counts]).tolist()

    Path("r.json").write_text(json.dumps(result))
    table = microbench.report("r.json")
    assert f"{right / 360:.1%}" in next(line for line in table.splitlines() if "Accuracy" in line)
    assert "Input: 360 samples from digits_test.csv" in table
    assert "Confusion matrix of baseline" in microbench.report("r.json", "html")
    record = next(csv.DictReader(io.StringIO(microbench.report("r.json", "csv"))))
    assert record["accuracy_correct"] == str(right)


def test_real_runtimes_match_it_or_show_where_they_differ(compare, real_runtimes, digits):
    labels, answers = digits
    runs = by_name(compare(*DIGITS, *real_runtimes(*REAL), status=1))
    for name in ("tf-micro", "onert-micro"):
        assert runs[name]["accuracy"]["correct"] == (labels == answers).sum()
    wrong = runs["luci-interpreter"]  # its int8 kernels do nothing
    assert (wrong["status"], len(wrong["accuracy"]["differences"])) == ("wrong_output", 100)
    for each in wrong["accuracy"]["differences"]:
        assert each["answer"] != each["reference"] == answers[each["sample"]]


@pytest.fixture
def rows():
    """Fifty samples for the toy model, whose labels are its true answers. Sample 30 stands out."""
    values = np.random.default_rng(0).uniform(-0.9, 0.9, (50, 4)).astype(np.float32)
    values[30] = [1.6, 0, 0, 0]
    np.savetxt("in.csv", values, delimiter=",", header="a,b,c,d", comments="")
    np.savetxt("labels.csv", values.argmax(1), "%d")
    return values


TOY = (MODEL, "--input", "in.csv")
LABELLED = (*TOY, "--labels", "labels.csv")


def test_a_fault_on_a_late_sample_is_found_and_placed(compare, config, rows):
    runtimes = register(
        config, good="", once="WRONG=(input[0]>1.5f?0:999)", tired="WRONG=40", falls="FAULT=35"
    )
    runs = by_name(compare(*LABELLED, *runtimes, "--save-outputs", "out", status=1))
    good, once, tired, falls = runs.values()
    assert (good["status"], good["check"]["inputs"], good["accuracy"]["correct"]) == ("ok", 50, 50)
    saved = np.load(next(Path("out").glob("*good*")))["output_0"]
    assert saved == pytest.approx(np.tanh(2 * rows[:, None]), abs=1e-6)

    assert (once["status"], once["check"]["first_wrong_operator"]["op"]) == ("wrong_output", "ADD")
    assert once["reason"].endswith("That was on sample 30 (row 32).")
    assert (once["accuracy"]["samples"], once["accuracy"]["agree"]) == (50, 49)
    assert once["accuracy"]["differences"] == [
        {"sample": 30, "place": "row 32", "label": 0, "answer": 2, "reference": 0}
    ]
    # The closer look starts afresh, so only the long pass's own outputs show this one.
    assert (tired["status"], tired["time"]["inference"]) == ("wrong_output", None)
    assert "That was on sample 40 (row 42)." in tired["reason"]
    assert (falls["status"], falls["accuracy"]) == ("fault", None)
    assert "sample 35 (row 37)" in falls["reason"]


def test_a_runtime_that_is_wrong_from_the_start_is_still_scored(compare, config, rows):
    (run,) = compare(*LABELLED, *register(config, bad="WRONG=0"), status=1)["runs"]
    assert run["status"] == "wrong_output"
    assert run["accuracy"]["correct"] == (rows.argmax(1) == 2).sum()
    assert run["accuracy"]["reference_correct"] == 50


def test_expected_outputs_and_tolerances_hold_for_every_sample(compare, config, rows):
    expected = np.tanh(2 * rows)
    expected[44, 1] += 0.01
    np.savetxt("out.csv", expected)
    options = (*TOY, *register(config, good=""), "--expected", "out.csv")
    (run,) = compare(*options, status=1)["runs"]
    assert "against --expected. That was on sample 44" in run["reason"]
    (run,) = compare(*options, "--atol", 0.02)["runs"]
    assert run["check"]["max_error"] == pytest.approx(0.01, abs=1e-5)
    assert "sample 44" in compare(*options, "--atol", 0.005, status=1)["runs"][0]["reason"]


def test_the_slowest_input_and_the_deepest_stack_may_come_late(config, rows):
    register(config)
    Path("late.c").write_text(
        '#include "microbench_adapter.h"\n#include <math.h>\nstatic float x[4], y[4];\n'
        "__attribute__((noinline)) static void toil(void) {\n"
        "  volatile char frame[3000]; for (int i = 0; i < 3000; i++) frame[i] = 0; }\n"
        "mb_status mb_setup(uint8_t *arena, size_t size) { return MB_OK; }\n"
        "mb_status mb_invoke(void) { if (x[0] > 1.5f) toil();\n"
        "  for (int i = 0; i < 4; i++) y[i] = tanhf(2 * x[i]);\n  return MB_OK; }\n"
        "void *mb_input(unsigned i) { return x; }\n"
        "const void *mb_output(unsigned i) { return y; }\n"
    )
    config.write_text('[runtimes.late]\nadapter = "late.c"\n')
    early, whole = (
        microbench.compare(MODEL, runtimes="late", input=values).runs[0]
        for values in (rows[:30], rows)
    )
    assert whole.time.inference == early.time.inference
    assert whole.time.worst > early.time.worst + 3000
    assert whole.memory.stack_peak > 3000 > early.memory.stack_peak


def test_real_labels_give_the_mean_and_worst_error():
    angles = np.linspace(0, 6, 20, dtype=np.float32)
    options = {"runtimes": "baseline", "input": angles, "labels": np.sin(angles)}
    result = microbench.compare(["sine", "sine_int8"], save_outputs="out", **options)
    real, quantized = (run.accuracy for run in result.runs)
    errors = np.abs(np.load(next(Path("out").glob("sine.*")))["output_0"].ravel() - np.sin(angles))
    assert (real.mean_error, real.worst_error) == pytest.approx((errors.mean(), errors.max()))
    assert real.reference_mean_error == pytest.approx(real.mean_error, abs=1e-6)
    assert real.correct is None
    assert real.mean_error < quantized.mean_error < 0.05
    assert "Mean error" in microbench.report(result)
    with pytest.raises(microbench.MicrobenchError, match="real values"):
        microbench.compare("sine", min_accuracy="90%", **options)
    with pytest.raises(microbench.MicrobenchError, match="cannot serve them all"):
        microbench.compare(["sine", "sine_int8"], input=np.int8([1, 2]))


def test_a_suite_sets_a_floor_and_diff_gates_on_accuracy(cli, config, rows):
    register(config, toy="")
    Path("labels.csv").write_text("".join("abcd"[at] + "\n" for at in [3, *rows.argmax(1)[1:]]))
    suite = (
        f'models = ["{MODEL}"]\nruntimes = ["toy"]\nboards = ["qemu-m3"]\ninput = "in.csv"\n'
        'labels = "labels.csv"\nclasses = ["a", "b", "c", "d"]\n[[budget]]\nmin_accuracy = "{}"'
    )
    for floor, status, headroom in (("99%", "does_not_fit", -1), ("0.95", "ok", 1)):
        Path("suite.toml").write_text(suite.format(floor))
        (run,) = microbench.run("suite.toml", output="old.json").runs
        assert (run.accuracy.correct, run.status, run.limits[0].headroom) == (49, status, headroom)

    def changed(part, **values):
        result = json.loads(Path("old.json").read_text())
        result["runs"][0][part] |= values
        Path("new.json").write_text(json.dumps(result))
        return "new.json"

    done = cli("diff", "old.json", changed("accuracy", correct=48), "--fail-above", 1)
    assert done.returncode == 1
    assert "accuracy fell from 49 to 48" in " ".join(done.stdout.split())
    assert not microbench.diff("old.json", "new.json", {"accuracy": 3}).failed
    assert not microbench.diff("old.json", changed("accuracy", correct=50), 0).failed
    (case,) = microbench.diff("old.json", changed("check", labels_sha256="0" * 64), 1).cases
    assert "other labels" in case.failures[0]
    with pytest.raises(microbench.MicrobenchError, match="no error to gate on"):
        microbench.diff("old.json", "old.json", {"error": 1})


def test_progress_gives_the_samples_done_and_the_time_left(config, rows, monkeypatch):
    register(config, toy="")
    monkeypatch.setattr(time_left, "_SECONDS_BETWEEN_UPDATES", 0)
    said = []
    microbench.compare(MODEL, runtimes="toy", input=rows, progress=lambda *a: said.append(a[2]))
    assert "50/50 samples, 0:00:00 left, toy" in said


def test_doubts_are_warnings_and_names_stay_text():
    Path("in.csv").write_text("0.5,<b>up\n9,down\n")
    result = microbench.compare("sine_int8", runtimes="baseline", input="in.csv")
    (warning,) = (each for each in result.warnings if each.code == "doubtful_data")
    assert "1 of 2 values" in warning.message
    assert "in.csv, row 2" in warning.message
    page = microbench.report(result, "html")
    assert "&lt;b&gt;up" in page
    assert "<b>up" not in page


def test_a_folder_s_names_need_not_be_valid_text():
    for name, angle in ((b"caf\xe9/\xff.csv", 1.5), (b"tea/a.csv", 4.5)):
        path = Path("set", os.fsdecode(name))
        path.parent.mkdir(parents=True)
        path.write_text(str(angle))
    microbench.save(microbench.compare("sine", runtimes="baseline", input="set"), "r.json")
    (run,) = microbench.load("r.json").runs
    assert (run.accuracy.classes, run.accuracy.correct) == (("caf?", "tea"), 0)


def test_state_is_kept_between_samples_and_said_to_be(compare, real_runtimes, shared_model):
    np.save("in.npy", np.random.default_rng(0).integers(-3000, 3000, (40, 96), np.int16))
    model = shared_model("public/keyword_scrambled.tflite")
    (run,) = compare(model, "--input", "in.npy", *real_runtimes("tf-micro"))["runs"]
    assert "kept from each sample to the next" in run["check"]["data"][-1]


@pytest.mark.parametrize(
    ("model", "data", "status", "words"),
    [
        ("dense4", "rows.csv", 0, "4 samples from rows.csv"),
        ("dense4_int8", "floats.npy", 0, "quantized to int8 with scale 0.00392157"),
        ("dense4_int8", "floats_for_int8.bin", 2, "looks like 1 float32 sample"),
        ("dense4", "doubles.bin", 0, "2 samples from doubles.bin: raw bytes as float32"),
        ("dense4", "tone.wav", 2, "10 samples of sound, which do not fit"),
        ("image_int8", "grey.png", 0, "1 sample from grey.png"),
        ("image_int8", "flat_image.npy", 0, "3 samples from flat_image.npy"),
        ("dense4", "sample.h", 0, "1 sample from sample.h"),
    ],
)
def test_collected_inputs(cli, shared_case, model, data, status, words):
    paths = shared_case(f"inputs/{model}.tflite"), shared_case(f"inputs/{data}")
    done = cli("compare", paths[0], "--input", paths[1], "--runtime", "baseline")
    assert done.returncode == status
    assert words in " ".join((done.stdout + done.stderr).split())
