"""An accuracy that is nonsense gets a warning with the flag to try, and is never changed for it."""

import re
import shlex

import numpy as np
import pytest
from datasets import first_values_model, save

import microbench
from microbench.check import other_readings
from microbench.check.chance import Score, better_order
from microbench.support.files import BUNDLED_MODELS


def measured(model, runtimes="baseline", **options):
    """The count of right answers, and the doubts."""
    result = microbench.compare(model, runtimes=runtimes, **options)
    doubts = [each.message for each in result.warnings if each.code == "doubtful_data"]
    return result.runs[0].accuracy.correct, doubts


def advice_in(doubt):
    """The flags that a doubt names, as keywords."""
    words = shlex.split(re.search(r" with (--.*)\. Use", doubt)[1].replace(" and ", " "))
    return {
        flag[2:].replace("-", "_"): value
        for flag, value in zip(words[::2], words[1::2], strict=True)
    }


def test_folders_that_keras_sorted_as_text_get_the_classes_that_cure_them():
    for output, name in enumerate(sorted(map(str, range(12)))):
        save(f"set/{name}/a.bin", np.eye(12, dtype=np.float32)[output].tobytes())
    model = first_values_model((1, 12), 12)
    right, (doubt,) = measured(model, input="set")
    assert (right, advice_in(doubt)) == (2, {"classes": "0,1,10,11,2,3,4,5,6,7,8,9"})
    assert measured(model, input="set", **advice_in(doubt)) == (12, [])


@pytest.mark.parametrize("names", [["b", "it's", "a", "c"], [2, 0, 3, 1]])
def test_any_other_order_of_the_classes_is_found(names):
    outputs = np.arange(40) % 4
    model, data = first_values_model((1, 4), 4), {"input": np.eye(4)[outputs]}
    data["labels"] = [names[output] for output in outputs]
    _, (doubt,) = measured(model, **data)
    assert measured(model, **data, **advice_in(doubt)) == (40, [])


@pytest.mark.parametrize("folders", [("dark", "light"), ("night", "day")])
def test_another_range_of_pixels_is_found_with_any_order_and_once_for_all_runtimes(
    folders, monkeypatch
):
    for number in range(16):
        save(
            f"set/{folders[number % 2]}/{number}.png", np.uint8([[20 + 180 * (number % 2)] * 2] * 2)
        )
    model = first_values_model((1, 2, 2, 1), 2, weights=[[0] * 4, [1] * 4], bias=[400, 0])
    calls, original = [], other_readings.samples_to_try
    monkeypatch.setattr(
        other_readings, "samples_to_try", lambda *given: calls.append(given) or original(*given)
    )
    right, (doubt,) = measured(model, ["baseline", "baseline-small"], input="set")
    assert (right, advice_in(doubt)["input_range"], len(calls)) == (8, "0,255", 1)
    assert measured(model, input="set", **advice_in(doubt)) == (16, [])


def test_raw_pixels_that_are_unsigned_are_found():
    pixels, labels = (
        np.loadtxt(BUNDLED_MODELS / name, delimiter=",", skiprows=1, max_rows=40)
        for name in ("digits_test.csv", "digits_labels.csv")
    )
    data = {"input": save("in.bin", np.uint8(np.rint(pixels * 255)).tobytes()), "labels": labels}
    _, (doubt,) = measured("digits_int8", **data)
    assert advice_in(doubt) == {"input_type": "uint8", "input_range": "0,1"}
    assert measured("digits_int8", **data, **advice_in(doubt))[0] > 32


@pytest.mark.parametrize(("wrong", "is_doubted"), [(1, True), (0.4, False)])
def test_an_accuracy_near_chance_is_doubted_and_a_weak_model_is_not(wrong, is_doubted):
    chance = np.random.default_rng(0)
    outputs = chance.integers(4, size=500)
    labels = np.where(chance.random(500) < wrong, chance.integers(4, size=500), outputs)
    _, doubts = measured(first_values_model((1, 4), 4), input=np.eye(4)[outputs], labels=labels)
    assert ["guessing" in doubt for doubt in doubts] == [True] * is_doubted


def test_an_error_no_better_than_the_labels_mean_is_doubted():
    angles = np.linspace(0, 6, 20)
    assert not measured("sine", input=angles, labels=np.sin(angles))[1]
    assert "labels' mean" in measured("sine", input=angles * 57.3, labels=np.sin(angles))[1][0]


@pytest.mark.parametrize(("classes", "count"), [(2, 10), (2, 200), (4, 12), (12, 12), (12, 100)])
def test_luck_seldom_passes_for_another_order(classes, count):
    chance, names = np.random.default_rng(0), list(map(str, range(classes)))
    guesses = (chance.integers(classes, size=(2, count)).tolist() for _ in range(200))
    assert sum(bool(better_order(Score(*each, classes), names)) for each in guesses) <= 10


def test_always_giving_one_answer_is_chance_however_uneven_the_classes():
    labels = [0] * 90 + [1] * 10
    for answer in (0, 1):
        assert Score(labels, [answer] * 100, 2).is_near_chance
        assert better_order(Score(labels, [answer] * 100, 2), ["a", "b"]) is None
    assert not Score([0, 1], [1, 0], 2).is_near_chance


LISTED = "label_files/model.tflite --input label_files/testing --labels label_files"


@pytest.mark.parametrize(
    ("arguments", "right", "words"),
    [
        ("gas.tflite --input gas.csv", 20, None),
        ("gas.tflite --input comma --labels comma.csv", 2, None),
        ("id2.tflite --input x2.csv --labels onehot_yes_no.csv", 10, None),
        ("id2.tflite --input x2.csv --labels onehot_dummies.csv --classes up,down", 10, None),
        ("id2.tflite --input hash_label.csv --classes #1,other", 10, None),
        ("id2.tflite --input nan_rows.csv", None, "Row 3 of nan_rows.csv is empty"),
        ("id12.tflite --input keras12", 2, "--classes 0,1,10,11,2,"),
        ("id2.tflite --input ard_timestamps.txt", None, None),
        ("digits_int8 --input tif16be", 10, None),
        ("pixel_range/model.tflite --input pixel_range/images", 8, None),
        (f"{LISTED}/name_count_class.csv", 8, None),
        (f"{LISTED}/testing/info.labels", 8, None),
        ("recording/model.tflite --input recording/takes --classes lift,drop", 6, None),
    ],
)
def test_collected_data(compare, shared_case, monkeypatch, arguments, right, words):
    monkeypatch.chdir(shared_case("data"))
    result = compare(*arguments.split(), "--runtime", "baseline")
    doubts = [each["message"] for each in result["warnings"] if each["code"] == "doubtful_data"]
    assert (result["runs"][0]["accuracy"] or {}).get("correct") == right
    assert [words in doubt for doubt in doubts] == ([True] if words else [])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("id2.tflite --input split", "split/test"),
        ("digits_int8 --input tif32f", "floating-point"),
        ("grey.tflite --input lab_g.tif", "LAB"),
        ("snd.tflite --input len_zero.wav --resize crop", "unfinished"),
    ],
)
def test_collected_data_that_is_refused(cli, shared_case, arguments, words):
    done = cli("compare", *arguments.split(), "--runtime", "baseline", cwd=shared_case("data"))
    assert (done.returncode, words in done.stderr) == (2, True)
