"""The matrix's cases are sound, so that a failure is the runtime's. All of this is on the host."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import microbench
from microbench.check.judge import Judge
from microbench.check.reference import NAME, Evaluator, Reference
from microbench.errors import MicrobenchError
from microbench.matrix.catalogue import CASES, choose_cases
from microbench.model import facts
from microbench.results.matrix import case_name
from microbench.running.matrix_plan import AMPLE_RAM
from microbench.support.files import digest

RESULTS = Path(__file__).parents[1] / "results"


@pytest.fixture(scope="module")
def built():
    return {case.name: case.build() for case in CASES}


def outputs_for(model, samples):
    evaluator = Evaluator(Reference(model))
    for inputs in samples:
        walk = evaluator.walk(inputs)
        assert not walk.refusals, model.name
        yield tuple(walk.values[index] for index in model.main.outputs)


def real_values(tensor, array):
    scaling = tensor.quantization
    return (array - float(scaling.zero_points[0])) * scaling.scales[0] if scaling else array


def test_it_is_broad_and_each_kernel_has_one_speed_case():
    assert len({case.name for case in CASES}) == len(CASES) >= 1000
    assert len({case.op for case in CASES}) >= 100
    assert all(re.fullmatch(r"[A-Z0-9_]+\.[a-z0-9]+\.[a-z0-9_]+", case.name) for case in CASES)
    timed = Counter((case.op, case.dtype) for case in CASES if case.is_for_speed)
    assert timed == Counter({(case.op, case.dtype) for case in CASES})


def test_every_case_fits_a_small_board(built):
    for name, (model, _) in built.items():
        assert max(facts.live_by_operator(model).values()) < AMPLE_RAM / 16, name
        assert len(model.data) < 48 << 10, name


def test_litert_runs_every_case_and_no_constant_could_pass(built):
    for name, (model, samples) in built.items():
        assert [operator.op for operator in model.main.operators] == [name.split(".")[0]]
        reference = Reference(model)
        judge = Judge(reference, None, clears_state=False)
        for inputs, outputs in zip(samples, outputs_for(model, samples), strict=True):
            assert [each.shape for each in outputs] == [each.shape for each in model.outputs], name
            assert all(np.isfinite(each).all() for each in outputs), name
            judge.predict(inputs)
            assert not judge.assess({}, outputs, None).mismatch, name
        assert not judge.evidence().could_be_constant, name
        assert reference.name == NAME, f"{name} would have tf-micro judge itself"


def test_a_quantized_case_computes_what_its_float_twin_does(built):
    """This holds LiteRT's integer kernels, and our scales, to the arithmetic they stand for."""
    compared = 0
    for case in CASES:
        twin = built.get(f"{case.op}.float32.{case.variant}")
        if case.dtype not in ("int8", "int16") or twin is None or case.op == "CAST":
            continue
        model, samples = built[case.name]
        as_floats = [
            [
                np.asarray(real_values(tensor, array), target.dtype)
                for tensor, array, target in zip(
                    model.inputs, inputs, twin.model.inputs, strict=True
                )
            ]
            for inputs in samples
        ]
        pairs = zip(outputs_for(model, samples), outputs_for(twin.model, as_floats), strict=True)
        for outputs, wanted in pairs:
            for tensor, got, want in zip(model.outputs, outputs, wanted, strict=True):
                if not tensor.quantization:
                    assert np.mean(got != want) <= 0.02, case.name  # a constant is rounded too
                    continue
                limits = np.iinfo(tensor.dtype)
                low, high = real_values(tensor, np.array([limits.min, limits.max]))
                error = np.abs(real_values(tensor, got) - np.clip(want, low, high))
                assert error.max() <= 0.02 * (high - low), case.name
                assert np.mean((want < low - 0.1) | (want > high + 0.1)) <= 0.3, case.name
        compared += 1
    assert compared > 500


def test_no_two_cases_are_one_model(built):
    assert len({model.sha256 for model, _ in built.values()}) == len(built)


def test_a_case_is_the_same_whichever_others_were_built(built):
    def contents(model, samples):
        return digest(model.data, *(array.tobytes() for inputs in samples for array in inputs))

    for case in CASES[::-97]:
        assert contents(*case.build()) == contents(*built[case.name])


def test_the_published_matrix_is_of_these_cases_and_its_pages_agree_with_it(built):
    published = microbench.load(RESULTS / "operators.json.gz")
    assert microbench.report(published, "markdown") == (RESULTS / "operators.md").read_text()
    # Cases may be added, but a changed one could no longer be compared with a stored matrix.
    for run in published.runs:
        assert built[case_name(run.model.name)].model.sha256 == run.model.sha256, run.model.name

    counts = Counter((run.runtime.name, run.probe.verdict) for run in published.runs)
    for name in {name for name, _ in counts}:
        figures = (f"{counts[name, each]:,}" for each in ("right", "refused", "wrong", "crashes"))
        assert f"| {name} | {' | '.join(figures)} |" in (RESULTS / "README.md").read_text()
    assert counts["baseline", "wrong"] == counts["baseline", "crashes"] == 0


@pytest.mark.parametrize(
    ("only", "names"),
    [
        (["neg"], ["NEG.float32.speed", "NEG.float32.odd_length"]),
        (["ADD.int8.relu", "add.int8.relu.tflite"], ["ADD.int8.relu"]),
        (["RELU6.int*.speed, ADD.float32.scalar"],
         ["ADD.float32.scalar", "RELU6.int8.speed", "RELU6.int16.speed"]),
    ],
)  # fmt: skip
def test_cases_are_chosen_by_the_start_of_their_names(only, names):
    assert [case.name for case in choose_cases(only)] == names


@pytest.mark.parametrize(
    ("only", "hint"), [("Conv2D", "'CONV_2D'"), ("ADD.int4", "'ADD.int8'"), ("", "--list")]
)
def test_a_name_that_matches_nothing_is_refused(only, hint):
    with pytest.raises(MicrobenchError) as caught:
        choose_cases([only])
    assert hint in caught.value.hint
