"""Labels in each form that people hold them, and what an output is taken to answer."""

import json
from pathlib import Path

import numpy as np
import pytest
from datasets import classes_of, load, model_with, refusal, save

from microbench.check.scoring import scorer_for
from microbench.model.builder import ModelBuilder
from microbench.model.load import load_model

INPUTS = np.zeros((4, 4), np.float32)
RIGHT = [2, 0, 1, 2]


def text(content, name="labels.csv"):
    Path(name).write_text(content)
    return name


@pytest.mark.parametrize(
    "content",
    [
        "2\n0\n1\n2\n",
        "2.000000e+00\n0.000000e+00\n1.000000e+00\n2.000000e+00\n",
        "2,0,1,2\n",
        "My test set\n\ndigit\n2\n0\n1\n2\n",
        ",0\n0,2\n1,0\n2,1\n3,2\n",
        "id;label;note\n7;2;fine\n8;0;\n9;1;blurred\n10;2;fine\n",
        "wave left\ndown\nup\nwave left\n",
        "virus\nhealthy\ninfected\nvirus\n",
        "yes\nno\nunknown\nyes\n",
        "Gesture\nwave\ndown\nup\nwave\n",
        "file,class\na.wav,wave\nb.wav,down\nc.wav,up\nd.wav,wave\n",
        ",gesture\n0,wave\n1,down\n2,up\n3,wave\n",
        "yes,no,id\n0,0,1\n1,0,0\n0,1,0\n0,0,1\n",
        "0,0,1\n1,0,0\n0,1,0\n0,0,1\n",
        "down,up,wave\nFALSE,FALSE,TRUE\nTRUE,FALSE,FALSE\nFALSE,TRUE,FALSE\nFALSE,FALSE,TRUE\n",
    ],
)
def test_tables_of_indices_names_or_one_hot_rows(content):
    assert classes_of(load(input=INPUTS, labels=text(content))) == RIGHT


@pytest.mark.parametrize(
    "labels", [RIGHT, np.eye(3)[RIGHT], list("cabc"), np.array(list("cabc"), "S")]
)
def test_arrays_of_them(labels):
    np.save("labels.npy", labels)
    for source in (labels, "labels.npy"):
        assert classes_of(load(input=INPUTS, labels=source)) == RIGHT


def test_a_c_array_of_them():
    assert classes_of(load(input=INPUTS, labels=text("int y[] = {2, 0, 1, 2};", "y.h"))) == RIGHT


@pytest.mark.parametrize(
    "classes",
    ["up, wave,down", ["up", "wave", "down"], "plain.txt", Path("numbered.txt")],
)
def test_classes_give_the_order_of_names(classes):
    text("up\nwave\ndown\n\n", "plain.txt"), text("0 up\n1 wave\n2 down\n", "numbered.txt")
    dataset = load(input=INPUTS, labels=["down", "up", "up", "down"], classes=classes)
    assert (classes_of(dataset), dataset.labels.classes) == ([2, 0, 0, 2], ("up", "wave", "down"))
    assert classes_of(load(input=INPUTS, labels=RIGHT, classes=classes)) == RIGHT


def test_labels_that_count_from_one_are_refused_until_they_are_listed():
    name = text("1\n3\n2\n1\n")
    assert "row 2 has the label '3'" in refusal(input=INPUTS, labels=name)
    assert classes_of(load(input=INPUTS, labels=name, classes="1,2,3")) == [0, 2, 1, 0]
    assert "label '0'" in refusal(input=INPUTS, labels=RIGHT, classes="1,2,3")


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        ("2\n0\n1\n", {}, "3 labels in labels.csv, and 4 samples"),
        ("a\nb\nc\na\nb\n", {}, "5 labels"),
        ("a.wav,0\nb.wav,1\nc.wav,2\nd.wav,0\ne.wav,1\n", {"label_column": "2"}, "5 labels"),
        ("a\nb\nb\na\n", {}, "3 classes apart, but the labels have 2 names (a, b)"),
        ("up\nwvae\nup\nup\n", {"classes": "up,wave,down"}, "row 2 has the label 'wvae'"),
        ("2\n0\nn/a\n2\n", {}, "row 3 has no usable label"),
        ("0\n1\nO\n2\n", {}, "row 3 has the label 'O', but the model's 3 classes are 0 to 2"),
        ("0.5\n0\n1\n2\n", {}, "row 1 has the label '0.5'"),
        ("1,0\n0,1\n1,0\n0,1\n", {}, "2 numbers as its label"),
        ("a,b\nc,d\ne,f\ng,h\n", {}, "--label-column"),
    ],
)
def test_labels_that_do_not_suit_are_explained(content, options, words):
    assert words in refusal(input=INPUTS, labels=text(content), **options)


def test_a_table_with_the_files_names_is_matched_by_them():
    Path("set").mkdir()
    for name in ("1", "10", "2"):
        np.save(f"set/{name}.npy", INPUTS[0])
    for pattern in ("{}.npy", "data\\set\\{}.npy", "{}"):
        rows = [f"{pattern.format(name)},{label}" for name, label in ((10, 0), (1, 2), (2, 1))]
        dataset = load(input="set", labels=text("\n".join(["id,label", *rows]), "set/truth.csv"))
        assert (classes_of(dataset), dataset.doubts) == ([2, 1, 0], ())
    text("id,label\n1.npy,0\n2.npy,0\n", "set/truth.csv")
    assert "no row for 10.npy" in refusal(input="set", labels="set/truth.csv")
    in_order = load(input="set", labels=text("0\n1\n2\n", "set/truth.csv"))
    assert "in the order of their names (1.npy, 2.npy, 10.npy)" in in_order.doubts[0]


def test_one_output_is_a_probability_a_class_or_a_number():
    def labels(last, values, **model):
        return load(
            model_with((1, 4), (1, 1), last=last, **model), input=INPUTS, labels=values
        ).labels

    binary = labels("LOGISTIC", [0, 1, 1, 0], dtype="int8", quantized=(1 / 256, -128))
    assert [binary.answer(np.int8([step])) for step in (-128, 0, 1)] == [0, 0, 1]
    logit = labels("FULLY_CONNECTED", list("nyyn"))
    assert [logit.answer(np.float32([value])) for value in (-0.1, 0.1, np.nan)] == [0, 1, None]
    chosen = labels("ARG_MAX", [0, 3, 1, 2])
    assert [chosen.answer(np.int32([index])) for index in (3, 4)] == [3, None]
    assert labels("FULLY_CONNECTED", [0, 1, 1, 0]).classes == ()
    assert labels("LOGISTIC", [0, 0.5, 1, 0]).classes == ()


@pytest.mark.parametrize("last", ["RESHAPE", "EXPAND_DIMS"])
def test_a_probability_stays_one_when_its_shape_changes(last):
    builder = ModelBuilder()
    probability = builder.operator("LOGISTIC", [builder.input((1,))], builder.tensor((1,)))
    inputs = [probability, builder.constant([1, 1] if last == "RESHAPE" else 0, "int32")]
    model = load_model(builder.build([builder.operator(last, inputs, builder.tensor((1, 1)))]))
    labels = load(model, input=np.zeros(2), labels=["no", "yes"]).labels
    assert [labels.answer(np.float32([value])) for value in (0.3, 0.7)] == [0, 1]


def test_a_model_with_several_outputs_needs_to_be_told_which():
    two = model_with(outputs=[(1, 2), (1, 3)])
    assert "--label-output" in refusal(two, input=INPUTS, labels=RIGHT)
    assert load(two, input=INPUTS, labels=RIGHT, label_output=1).labels.output == 1


def numbered_files():
    Path("set").mkdir()
    for name in range(3):
        np.save(f"set/{name}.npy", INPUTS[0])
    return "set"


def test_names_of_files_win_over_numbers_of_rows():
    folder = numbered_files()
    for first in ("", "id"):
        name = text(f"{first},filename,label\n0,2.npy,0\n1,0.npy,1\n2,1.npy,2\n")
        dataset = load(input=folder, labels=name)
        assert (classes_of(dataset), dataset.doubts) == ([1, 2, 0], ())
    (doubt,) = load(input=folder, labels=text(",label\n0,0\n1,1\n2,2\n")).doubts
    assert "taken for the files' names" in doubt


def test_paths_from_another_machine_are_matched_by_their_ends():
    folder, rows = numbered_files(), "file,label\n{0}2.npy,0\n{0}0.npy,1\n{0}1.npy,2\n"
    for start in ("C:\\data\\", "/home/me/"):
        dataset = load(input=folder, labels=text(rows.format(start)))
        assert (classes_of(dataset), dataset.doubts) == ([1, 2, 0], ())
    both = text(rows.format("set/") + "train/0.npy,2\n")
    assert classes_of(load(input=folder, labels=both)) == [1, 2, 0]


def test_the_ids_of_two_tables_must_be_in_one_order():
    inputs = text(",a,b,c,d\n17,1,2,3,4\n5,1,2,3,4\n", "in.csv")
    assert not load(input=inputs, labels=text(",label\n17,0\n5,1\n")).doubts
    for name in ("", "id"):
        assert "another order" in refusal(input=inputs, labels=text(f"{name},label\n5,1\n17,0\n"))
    assert "different ids" in load(input=inputs, labels=text(",label\n0,0\n1,1\n")).doubts[0]


def test_labels_that_may_count_from_one_get_that_advice():
    assert "--classes 1,2,3" in load(input=INPUTS, labels=[1, 2, 2, 1]).doubts[0]
    assert "--classes 1,2,3" in refusal(input=INPUTS, labels=[1, 2, 3, 1])
    assert not load(input=INPUTS, labels=[1, 2, 2, 1], classes="1,2,3").doubts
    assert not load(input=INPUTS, labels=RIGHT).doubts


def test_the_header_of_an_unnamed_series_is_one_row_too_many():
    dataset = load(input=INPUTS, labels=text("0\n2\n0\n1\n2\n"))
    assert classes_of(dataset) == RIGHT
    assert "taken as a header" in dataset.doubts[0]
    one_hot = load(input=INPUTS, labels=text("0,1,2\n0,0,1\n1,0,0\n0,1,0\n0,0,1\n"))
    assert (classes_of(one_hot), one_hot.doubts) == (RIGHT, dataset.doubts)
    assert classes_of(load(input=INPUTS, labels=text("0\n2\n0\n1\n"))) == [0, 2, 0, 1]
    assert "5 labels" in refusal(input=INPUTS, labels=text("1\n2\n0\n1\n2\n"))


def test_an_array_of_objects_is_never_unpickled():
    np.save("labels.npy", np.array(list("cabc"), object))
    assert "astype(str)" in refusal(input=INPUTS, labels="labels.npy")


@pytest.mark.parametrize("header", ["down,up,wave", "Down,UP,Wave", "y_down,y_up,y_wave"])
def test_named_one_hot_columns_are_matched_to_the_classes(header):
    name = text(f"{header}\n0,0,1\n1,0,0\n0,1,0\n0,0,1\n")
    assert classes_of(load(input=INPUTS, labels=name, classes="wave,down,up")) == [0, 1, 2, 0]
    assert classes_of(load(input=INPUTS, labels=name, classes="a,b,c")) == RIGHT
    assert "Only some columns" in refusal(input=INPUTS, labels=name, classes="up,b,c")


def test_real_labels_keep_every_column_whatever_its_name():
    for header in ("x,y", "t,humidity"):
        name = text(f"{header}\n" + "0.5,7.25\n" * 4)
        labels = load(model_with(outputs=(1, 2)), input=INPUTS, labels=name).labels
        assert labels.values[0][0].tolist() == [0.5, 7.25]


def test_files_are_matched_by_their_whole_names():
    names = ["a, row 1.csv", "a, row 2.csv", "b" + "x" * 120 + ".csv", "c" + "x" * 120 + ".csv"]
    for name in names:
        save(f"set/{name}", "0.5,0,0,0\n" * 2)
    rows = [f'"{name}",{label}' for name, label in zip(names, RIGHT, strict=True)]
    dataset = load(input="set", labels=text("\n".join(["gone.csv,1", *reversed(rows)])))
    assert classes_of(dataset) == np.repeat(RIGHT, 2).tolist()
    assert "1 unmatched row left out, such as row 1" in dataset.account[1]


def test_one_file_for_each_class_is_labelled_by_its_name():
    for name in ("up.csv", "up_fast_2.csv", "down.take1.csv"):
        save(f"set/{name}", "0.5,1\n" * 4)
    assert classes_of(load(input="set", classes="up_fast,up,down")) == [2, 2, 1, 1, 0, 0]
    assert "no accuracy, unless --classes" in load(input="set").account[0]
    assert "no labels" in refusal(input="set", classes="u,d,fast")
    assert "down.take1.csv, row 1 has no usable label" in refusal(input="set", classes="u,d,up")


def test_train_and_test_are_sets_unless_they_are_named_as_classes():
    for name in ("train/cat/a.csv", "test/cat/a.csv", "val/cat/a.csv"):
        save(f"split/{name}", "0.5,0,0,0\n")
    assert "--input split/test." in refusal(input="split")
    assert classes_of(load(input="split", classes="train,test,val")) == [1, 0, 2]
    listed = text("train/cat/a.csv,0\ntest/cat/a.csv,1\nval/cat/a.csv,2\n")
    assert "read as one" in load(input="split", labels=listed).doubts[0]


def test_the_label_files_of_mlperf_tiny_and_edge_impulse():
    folder = numbered_files()
    listed = text("2.npy,3,0\n0.npy,3,1\n1.npy,3,2\n", "set/y_labels.csv")
    assert classes_of(load(input=folder, labels=listed)) == [1, 2, 0]
    assert "without --labels set/y_labels.csv" in load(input=folder).account[0]

    def export(label):
        files = [{"path": f"set/{at}.npy", "label": label(name)} for at, name in enumerate("bca")]
        return text(json.dumps({"version": 1, "files": files}), "set/info.labels")

    listed = export(lambda name: {"type": "label", "label": name})
    assert classes_of(load(input=folder, labels=listed)) == [1, 2, 0]
    assert classes_of(load(input=folder, classes="c,b,a")) == [1, 0, 2]
    unlabelled = export(lambda name: {"type": "unlabeled"})
    assert "set/0.npy has no usable label" in refusal(input=folder, labels=unlabelled)
    assert "a path and a label" in refusal(input=folder, labels=export(str))


def test_far_too_many_labels_are_not_all_read():
    assert "over 10,004 labels" in refusal(input=INPUTS, labels=np.zeros(50_000_000, np.uint8))


def test_the_elements_that_the_reference_leaves_undefined_add_no_error():
    dataset = load(input=INPUTS[:1], labels=[[0.5, 2, 0]])
    scorer = scorer_for(dataset.labels, dataset.inputs)
    reference = np.ma.array(np.float32([[0.5, 1, 0]]), mask=[[False, False, True]])
    scorer.add(0, (np.float32([[1, 2, 7e31]]),), (reference,))
    assert (scorer.accuracy().mean_error, scorer.accuracy().reference_worst_error) == (0.25, 1)


@pytest.mark.parametrize("name", ["activity", "info.labels"])
def test_labels_that_name_no_file_point_to_the_option_for_a_column(name):
    assert "--label-column" in refusal(input=np.zeros(4), labels=name)


def test_the_labels_of_a_chosen_array_are_those_of_its_own_split():
    np.savez("all.npz", x_train=INPUTS, y_train=RIGHT, x_test=INPUTS, y_test=[1] * 4)
    dataset = load(input="all.npz:x_train", labels="all.npz")
    assert (classes_of(dataset), dataset.doubts) == (RIGHT, ())
    assert "labels in the array 'y_train'" in dataset.account[0]
    assert classes_of(load(input="all.npz:x_train")) == RIGHT
    assert "'y_train' also fits" in load(input=INPUTS, labels="all.npz").doubts[0]


def test_two_columns_that_are_named_as_labels_are_doubted():
    labels = text("class,label\n" + "".join(f"{each},1\n" for each in RIGHT))
    assert "and not column 2 (label)" in load(input=INPUTS, labels=labels).doubts[0]
    assert not load(input=INPUTS, labels=labels, label_column="class").doubts


def test_labels_in_the_input_are_not_claimed_when_a_file_replaces_them():
    samples = text("a,b,c,d,label\n" + "0.5,0.5,0.5,0.5,1\n" * 4, "in.csv")
    dataset = load(input=samples, labels=RIGHT)
    assert classes_of(dataset) == RIGHT
    assert "column 5 (label) left out" in dataset.account[0]


@pytest.mark.parametrize(("labels", "doubts"), [([0, 1, 1], 1), ([0, 1, 0.5], 0)])
def test_labels_of_0_and_1_for_a_single_number_may_be_classes(labels, doubts):
    dataset = load(load_model("sine.tflite"), input=np.ones((3, 1)), labels=labels)
    assert ["--classes 0,1" in each for each in dataset.doubts] == [True] * doubts
