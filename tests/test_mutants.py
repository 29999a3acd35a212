"""Every bug that changes a tensor is caught with the default flags, and its operator is named."""

from itertools import groupby
from pathlib import Path

import pytest
from model_builder import random_model, read_model
from mutants import INFERENCE_MUTANTS, KERNEL_MUTANTS, Laboratory, image_classifier
from toy import by_name, warned

GROUPS = {
    "-".join(key): list(group)
    for key, group in groupby(KERNEL_MUTANTS, lambda mutant: (mutant.file, mutant.dtype))
}


def laboratory_for(data, shows_tensors=True):
    Path("model.tflite").write_bytes(data)
    return Laboratory(read_model(data), Path.cwd(), shows_tensors)


@pytest.mark.parametrize("group", GROUPS)
def test_a_bug_in_a_kernel_is_caught_in_its_operator(compare, group):
    mutants = GROUPS[group]
    ops = mutants[0].ops.split()
    laboratory = laboratory_for(random_model(ops, mutants[0].dtype, cases=max(16 // len(ops), 5)))
    for mutant in mutants:
        laboratory.add(mutant)
    result = compare("model.tflite", status=1)
    runs, leaning = by_name(result), warned(result, "biased_rounding")
    assert runs["baseline"]["status"] == "ok"
    assert set(leaning) == {mutant.name for mutant in mutants if mutant.only_leans}
    for mutant in mutants:
        run = runs[mutant.name]
        if mutant.only_leans:
            assert run["status"] == "ok", mutant.name
            assert any(f"({op})" in leaning[mutant.name] for op in ops)
        else:
            assert run["status"] == "wrong_output", mutant.name
            assert run["check"]["first_wrong_operator"]["op"] in ops


@pytest.mark.parametrize("shows_tensors", [True, False])
def test_a_runtime_that_does_not_do_the_inference_is_caught(compare, shows_tensors):
    laboratory = laboratory_for(image_classifier(), shows_tensors)
    laboratory.add_around("right", "infer();")
    for name, body in INFERENCE_MUTANTS.items():
        laboratory.add_around(name, body)
    result = compare("model.tflite", status=1)
    runs = by_name(result)
    assert {name: run["status"] for name, run in runs.items()} == {
        "baseline": "ok",
        "right": "ok",
        **dict.fromkeys(INFERENCE_MUTANTS, "wrong_output"),
    }
    assert runs["right"]["check"]["operators_checked"] == (4 if shows_tensors else 0)
    assert set(warned(result, "weak_check")) == (set() if shows_tensors else {"right"})
    assert "the image that is timed" in runs["skips_work_when_timed"]["reason"]
    if shows_tensors:
        assert "what its last operator produced" in runs["previous_output"]["reason"]
        assert runs["reads_509_elements"]["check"]["first_wrong_operator"]["index"] == 0


def test_a_remembered_answer_is_not_timed_as_an_inference(compare):
    """With one sample the timed input repeats the warm-up's, so the old answer is right."""
    data = image_classifier()
    body = "if (MB_TRACE || n != 2) { infer(); memcpy(kept, out, OUT); } memcpy(out, kept, OUT);"
    laboratory_for(data).add_around("remembers", body)
    Path("sample.bin").write_bytes(bytes(read_model(data).inputs[0].size))
    run = by_name(compare("model.tflite", "--input", "sample.bin", status=1))["remembers"]
    assert run["status"] == "unverified"
    assert "under half the work" in run["reason"]
