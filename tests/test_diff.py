"""What `diff` reports, and what its gate lets through."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from fixtures.made_up import broken, changed, on_hardware, result, run
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

import microbench
from microbench.api.diff import diff
from microbench.errors import MicrobenchError
from microbench.reports.diffs import render_diff
from microbench.results.schema import Accuracy, BuildInfo, Estimate, InputSource, Limit
from microbench.results.store import save
from microbench.support.files import BUNDLED_MODELS

BETA = run("beta")
REFUSED = replace(broken("alpha", expected=True), status="unsupported")
SLOWER = run(times=(1000, 7200, 1000))


def between(old, new, fail_above=0):
    return diff(result(old), result(new), fail_above)


def test_a_gate_on_accuracy_needs_labels_even_beside_a_general_gate(cli):
    save(result(run()), "old.json")
    assert cli("diff", "old.json", "old.json", "--fail-above", "1").returncode == 0
    done = cli("diff", "old.json", "old.json", "--fail-above", "1,accuracy=0")
    assert (done.returncode, "no accuracy to gate on" in done.stderr) == (2, True)


def test_a_fall_in_accuracy_is_given_in_the_unit_of_the_gate():
    old, new = (run(accuracy=Accuracy(samples=360, correct=right)) for right in (245, 237))
    (case,) = between(old, new, 3).cases
    assert case.failures == (
        "accuracy fell from 245 to 237 (-3.27%, or -2.22 points); the gate allows 3%",
    )


@pytest.mark.parametrize(
    ("name", "hint"), [("small.tflite", "same file name"), (None, "--allow-model-change")]
)
def test_a_changed_model_that_is_not_judged_comes_with_the_next_step(name, hint):
    new = changed(run(), "model", sha256="f" * 64, name=name or run().model.name)
    assert hint in " ".join(render_diff(between(run(), new), "markdown").split())
    assert hint not in render_diff(between(run(), SLOWER), "markdown")


def test_the_gate_offers_only_options_that_would_help():
    new = changed(changed(run(), "model", sha256="f" * 64), "runtime", libc="another")
    old = changed(run(), "runtime", libc="newlib")
    assert "--allow-model-change" not in render_diff(between(old, new), "markdown")
    labelled = run(accuracy=Accuracy(samples=10, correct=9))
    with pytest.raises(MicrobenchError, match="gate on accuracy instead"):
        between(labelled, labelled, {"error": 0})


def test_an_unchanged_rerun_passes_the_strictest_gate():
    runs = run(), run(version="2.0", ram=900), broken(), run(model="kws")
    difference = diff(result(*runs), result(*reversed(runs)), 0)
    assert not difference.failed
    assert [case.verdict for case in difference.cases] == ["same", "not_ok", "same", "same"]


@pytest.mark.parametrize(
    ("gate", "failed"),
    [(None, False), (1, True), (1.99, True), (2, False), ({"ram": 0}, False), ({"time": 1}, True)],
)
def test_a_regression_fails_only_above_its_gate(gate, failed):
    assert between(run(), SLOWER, gate).failed == failed


def test_a_changed_build_is_named():
    old, new = (
        changed(each, "runtime", build=BuildInfo(kernels=kernels, asserts=False))
        for each, kernels in ((run(), "CMSIS-NN"), (SLOWER, "portable"))
    )
    lines = render_diff(between(old, new), "table").splitlines()
    assert [line.split() for line in lines if "Build:" in line] == [
        ["Build:", "kernels", "CMSIS-NN", "portable"]
    ]


def test_counts_compare_exactly():
    assert between(run(times=(10**17,)), run(times=(10**17 + 1,))).failed
    assert not between(SLOWER, run()).failed


def test_the_parts_that_account_for_a_change_are_named():
    difference = between(run(), run(times=(990, 7210, 1000), flash=10_500, version="2.0"), 1)
    time, ram, flash = difference.cases[0].changes
    assert [(part.name, part.growth) for part in time.parts] == [
        ("1 FULLY_CONNECTED", 210),
        ("0 FULLY_CONNECTED", -10),
    ]
    assert [(part.name, part.growth) for part in flash.parts] == [("kernels", 500)]
    assert not ram.significant
    text = " ".join(render_diff(difference, "table").split())
    assert "Time, instructions 10,000 10,200 +200 +2.00%" in text
    assert "(+2.00%), most of all in 1 FULLY_CONNECTED; the gate allows 1%" in text


def test_board_times_must_differ_beyond_the_noise():
    old = on_hardware("a", range(1000, 1100, 10))
    noise = between(old, on_hardware("a", range(1015, 1115, 10)))
    assert not noise.failed and "noise" in render_diff(noise, "table")
    assert between(old, on_hardware("a", range(1100, 1200, 10))).failed
    assert between(on_hardware("a", [1000] * 3), on_hardware("a", [1001] * 3)).failed


@pytest.mark.parametrize(
    ("new", "reason"),
    [
        (changed(run(), "time", unit="cycles"), "another unit"),
        (changed(run(), "runtime", toolchain="GCC 14"), "another compiler (GCC 12, then GCC 14)"),
        (changed(run(), "runtime", build=BuildInfo(compiler="Clang")), "another compiler"),
        (changed(run(), "check", inputs_sha256="b"), "other inputs"),
    ],
)
def test_runs_that_are_not_comparable_are_called_so_and_fail_a_gate(new, reason):
    old = changed(run(), "runtime", toolchain="GCC 12", build=BuildInfo(compiler="GCC 12"))
    old = changed(old, "check", inputs_sha256="a")
    (case,) = between(old, new, 1000).cases
    assert (case.verdict, case.changes) == ("not_comparable", ())
    assert reason in case.failures[0]
    assert reason in render_diff(between(old, new, None), "markdown")


@pytest.mark.parametrize(
    ("old", "new", "verdicts", "failed"),
    [
        ([run()], [broken("alpha")], ["broke"], True),
        ([run()], [run(status="unverified")], ["broke"], True),
        ([run(), BETA], [broken("alpha", expected=True), BETA], ["broke", "same"], False),
        ([run()], [broken("alpha", expected=True)], ["broke"], True),  # nothing is left to judge
        ([broken("alpha")], [broken("alpha")], ["not_ok"], True),
        ([broken("alpha"), BETA], [broken("alpha"), BETA], ["not_ok", "same"], False),
        ([REFUSED, BETA], [broken("alpha"), BETA], ["not_ok", "same"], True),
        ([BETA], [broken("alpha"), BETA], ["added", "same"], True),
        ([BETA], [broken("alpha", expected=True), BETA], ["added", "same"], False),
        ([run(), BETA], [run(stored=True), BETA], ["added", "same", "vanished"], True),
        ([broken("alpha")], [SLOWER], ["fixed"], False),
        ([run(status="unverified")], [run(status="unverified")], ["not_comparable"], True),
        ([run(), run("beta")], [run()], ["same", "vanished"], True),
        ([run()], [run(), run("beta")], ["same", "added"], False),
        ([run()], [broken("alpha", model="kws", expected=True)], ["added", "vanished"], True),
        ([run()], [broken("alpha", board="m4", expected=True)], ["added", "vanished"], True),
        ([run()], [changed(broken("alpha", expected=True), "model", name="b")], ["broke"], True),
        ([run()], [changed(broken("alpha", expected=True), "model", sha256="f")], ["broke"], True),
        ([run()], [changed(run(), "memory", ram_total=None)], ["changed"], True),
        ([run()], [changed(run(), "model", name="renamed")], ["same"], False),
    ],
)
def test_changes_of_status(old, new, verdicts, failed):
    difference = diff(result(*old), result(*new), 50)
    assert ([case.verdict for case in difference.cases], difference.failed) == (verdicts, failed)
    assert ("Failed" in render_diff(difference, "table")) == failed


def test_a_budget_is_a_gate_of_its_own():
    over = run(limits=(Limit(metric="ram", limit=1500, headroom=-500),))
    assert between(over, over, None).cases[0].failures == (
        "RAM is 500 bytes over its budget of 1,500",
    )


@pytest.mark.parametrize("gate", [-1, float("nan"), {"speed": 1}])
def test_a_meaningless_gate_is_refused(gate):
    with pytest.raises(MicrobenchError):
        between(run(), run(), gate)


@pytest.mark.parametrize(
    ("gates", "status"),
    [([], 0), (["1%"], 1), (["time=3", "0"], 0), (["RAM=0,time=1"], 1), (["0,5"], 2), (["x"], 2)],
)
def test_the_command(cli, tmp_path, gates, status):
    old, new = tmp_path / "old.json", tmp_path / "new.json"
    save(result(run()), old)
    save(result(SLOWER), new)
    done = cli("diff", old, new, "--format", "json", *(f"--fail-above={gate}" for gate in gates))
    assert done.returncode == status
    if status == 2:
        assert "time=1,ram=0" in done.stderr
    else:
        assert json.loads(done.stdout)["failed"] == bool(status)


def test_a_retrained_model_is_shown_and_judged_only_on_request(cli):
    old = changed(run(), "check", inputs_sha256="a", seed=0)
    retrained = changed(
        changed(SLOWER, "model", sha256="f" * 64), "check", inputs_sha256="b", seed=0
    )
    save(result(old), "old.json")
    save(result(retrained), "new.json")
    text = " ".join(cli("diff", "old.json", "new.json").stdout.split())
    assert "another model +2.00% same same" in text and "1 FULLY_CONNECTED 7,000 7,200" in text
    allow = "--allow-model-change"
    for options, status in (("50", 1), (f"50 {allow}", 0), (f"1 {allow}", 1)):
        done = cli("diff", "old.json", "new.json", "--fail-above", *options.split())
        assert (done.returncode, allow in done.stdout) == (status, allow not in options)
    other_seed = changed(retrained, "check", seed=1)
    assert diff(result(old), result(other_seed), 50, allow_model_change=True).failed


def test_an_expected_status_excuses_no_figure(cli, shared_case):
    files = [shared_case(f"gate/gate_{name}.json") for name in ("old", "worse")]
    assert cli("diff", *files, "--fail-above", 1).returncode == 1
    assert cli("diff", files[0], files[0], "--fail-above", 0).returncode == 0


STANDINGS = st.sampled_from([("ok", False), ("unverified", True), ("does_not_fit", True)])
WORSENINGS = {
    "slower": lambda each: [changed(each, "time", inference=each.time.inference * 103 // 100)],
    "more RAM": lambda each: [changed(each, "memory", ram_total=each.memory.ram_total * 3)],
    "more flash": lambda each: [changed(each, "memory", flash_model=4000)],
    "slower at worst": lambda each: [changed(each, "time", worst=20_000)],
    "more cycles": lambda each: [changed(each, "estimate", cycles=14_000)],
    "on a slower clock": lambda each: [changed(each, "estimate", clock_hz=1000)],
    "leaks": lambda each: [changed(each, "memory", leak=8)],
    "unmeasured": lambda each: [changed(each, "memory", ram_total=None)],
    "vanished": lambda each: [],
    "crashes": lambda each: [broken(each.runtime.name, model=each.model.name)],
    "replaced": lambda each: [broken(each.runtime.name, model="other", expected=True)],
    "moved": lambda each: [changed(each, "board", name="other")],
    "slower on other inputs": lambda each: [
        changed(changed(each, "check", inputs_sha256="b"), "time", inference=30_000)
    ],
}


@settings(max_examples=400)
@given(st.lists(STANDINGS, min_size=1, max_size=6), st.sampled_from([*WORSENINGS]), st.data())
def test_any_worsening_fails(standings, worsening, data):
    runs = [
        changed(
            run("ab"[at % 2], model=f"m{at // 2}", status=status, expected=expected),
            "check",
            inputs_sha256="a",
        )
        for at, (status, expected) in enumerate(standings)
    ]
    ends = dict.fromkeys(["cycles_low", "cycles_high", "milliseconds_low", "milliseconds_high"], 1)
    estimate = Estimate(chip="chip", clock_hz=64_000_000, cycles=13_000, **ends)
    runs = [changed(changed(each, "memory", leak=0), "time", worst=11_000) for each in runs]
    runs = [replace(each, estimate=estimate) for each in runs]
    allows = data.draw(st.booleans())
    assert not diff(result(*runs), result(*runs), 0, allow_model_change=allows).failed
    victim, *others = data.draw(st.permutations(runs))
    if data.draw(st.booleans()):  # a change of status or of model may come with it
        victim = replace(victim, status="unverified", expected=True)
    worse = WORSENINGS[worsening](victim)
    if data.draw(st.booleans()):
        worse = [changed(each, "model", sha256="f" * 64) for each in worse]
    assert diff(result(*runs), result(*others, *worse), 1, allow_model_change=allows).failed


def test_junit_fails_the_cases_that_the_gate_fails(cli):
    save(result(run(), run("beta"), run("<gone>"), broken()), "old.json")
    save(result(SLOWER, run("beta"), broken()), "new.json")
    assert cli("diff", "old.json", "new.json", "--fail-above", 1, "-o", "out.xml").returncode == 1
    root = ElementTree.parse("out.xml").getroot()
    assert [root.get(name) for name in ("tests", "failures", "skipped")] == ["4", "2", "1"]
    failed = {x.get("name"): x.findtext("failure") for x in root.iter("testcase")}
    assert "1 FULLY_CONNECTED" in failed["alpha"] and "vanished" in failed["<gone>"]


def test_a_lost_estimate_or_slowest_input_fails_the_gate():
    estimate = Estimate(
        clock_hz=1, cycles=5, cycles_low=4, cycles_high=6, milliseconds_low=4, milliseconds_high=6
    )
    lost = {
        "estimated time": replace(run(), estimate=estimate),
        "slowest input": changed(run(), "time", worst=10**6),
    }
    for name, old in lost.items():
        assert between(old, run(), 1).cases[0].failures == (f"{name} is no longer measured",)
        assert not between(run(), old, 1).failed


def test_a_retrained_model_is_judged_only_on_the_same_data():
    def measured(model, rows):
        Path("rows.csv").write_text(rows)
        Path("m.tflite").write_bytes((BUNDLED_MODELS / model).read_bytes())
        return microbench.compare("m.tflite", runtimes="baseline", input="rows.csv")

    def passes(old, new):
        return not microbench.diff(old, new, 1e6, allow_model_change=True).failed

    def as_released(measurement):
        save(result(changed(measurement.runs[0], "check", source_sha256=None, source=None)), "r")
        return microbench.load("r")

    old, same = (measured(model, "0.5\n1.5\n") for model in ("sine.tflite", "sine_int8.tflite"))
    assert old.runs[0].check.inputs_sha256 != same.runs[0].check.inputs_sha256
    source = InputSource(name="rows.csv", samples=2, ranges=("0.5 to 1.5",))
    assert old.runs[0].check.source == as_released(old).runs[0].check.source == source
    assert passes(old, same) and passes(as_released(old), same)
    assert not passes(old, measured("sine_int8.tflite", "1.5\n0.5\n"))
    assert not passes(as_released(old), measured("sine_int8.tflite", "0.25\n2.5\n"))


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ("estimate_old", "estimate_lost", "no longer measured"),
        ("stored_old", "stored_new", "vanished"),
        ("data_old", "data_new", "other inputs"),
    ],
)
def test_collected_false_passes_fail(shared_case, old, new, why):
    files = (shared_case(f"gate/{name}.json") for name in (old, new))
    cases = microbench.diff(*files, 1, allow_model_change=True).cases
    assert why in " ".join(failure for case in cases for failure in case.failures)


def test_expecting_a_status_does_not_excuse_a_missed_budget():
    over = (Limit(metric="ram", limit=10, headroom=-5),)
    for status, fails in (("unverified", True), ("does_not_fit", False)):
        new = replace(run(status=status), expected=True, limits=over)
        assert (new.failed, between(new, new, None).failed) == (fails, fails)


def test_operators_whose_numbers_shifted_are_compared_by_kind():
    old = run(times=(50, 700, 300, 90), ops=("RESHAPE", "CONV_2D", "CONV_2D", "SOFTMAX"))
    new = run(times=(400, 200, 90), ops=("CONV_2D", "CONV_2D", "SOFTMAX"))
    time, *_ = between(old, changed(new, "model", sha256="f"), None).cases[0].changes
    assert [(part.name, part.old, part.new) for part in time.parts] == [
        ("CONV_2D", 1000, 600),
        ("RESHAPE", 50, None),
    ]


@pytest.mark.parametrize(("before", "after"), [(8.2e-8, 4.1e-7), (1.632e-6, 2.448e-6)])
def test_an_error_in_small_units_is_gated(before, after):
    old, new = (run(accuracy=Accuracy(samples=10, mean_error=each)) for each in (before, after))
    assert between(old, new, 1).failed
    assert not between(new, old, 1).failed
