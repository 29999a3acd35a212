"""The terminal's first screen: its height, what never wraps, and the weight of each warning."""

import re
from itertools import permutations

import pytest
from fixtures.made_up import broken, changed, on_hardware, profiled, result, run
from msgspec.structs import replace
from test_answers import PUBLISHED, opening, row, variant_of

import microbench
from microbench.results import warnings
from microbench.results.fairness import build_differences
from microbench.results.schema import BuildInfo, Estimate, Limit, ResultWarning

NAMES = ("baseline", "iree", "tf-micro", "tf-micro-cmsis", "luci-interpreter-cmsis", "onert-micro")


def prose(made, *arguments, **options):
    return " ".join(microbench.report(made, *arguments, **options).split())


def on_chip(made, chip, milliseconds, **fields):
    ends = {"milliseconds_low": 0.8 * milliseconds, "milliseconds_high": 1.2 * milliseconds}
    counts = {"clock_hz": 10**8, "cycles": 1000, "cycles_low": 1, "cycles_high": 1}
    estimate = Estimate(chip=chip, milliseconds=milliseconds, **ends, **counts, **fields)
    limits = (Limit(metric="ram", limit=8000, headroom=8000 - made.memory.ram_total),)
    made = changed(made, "board", name=chip, chip=chip)
    return replace(made, estimate=estimate, limits=limits)


@pytest.mark.parametrize("count", range(1, 7))
@pytest.mark.parametrize("scale", [1, 100_000])
def test_one_model_fits_with_each_name_and_figure_whole(count, scale):
    runs = [run(x, (scale * 1000 * n,), ram=50_000 * n) for n, x in enumerate(NAMES[:count], 1)]
    lines = microbench.report(result(*runs)).splitlines()
    assert len(lines) <= 32 and max(map(len, lines)) <= 80
    is_turned = not any(line.startswith("Time,") for line in lines)
    assert is_turned == (count > (4 if scale == 1 else 3))
    for each in runs:
        label = each.runtime.name if is_turned else "RAM, bytes"
        line = next(x for x in lines[2:] if x.startswith(f"{label}  "))
        assert f"{each.memory.ram_total:,}" in line.split()


def test_six_published_runtimes_that_are_ok_fit_on_any_board():
    published = microbench.load(PUBLISHED)
    for board in ("qemu-m3", "qemu-m4", "qemu-m55"):
        for model in ("sine", "ad01_int8", "pretrainedResnet"):
            text = microbench.report(published, models=model, boards=board, runtimes=NAMES)
            assert len(text.splitlines()) <= 32, text


def test_sixteen_chips_fit_with_each_chips_best_runtime():
    runs = [
        on_chip(
            run(name), f"chip{n}", 20 - n + (name == "alpha") * (n % 2 - 0.5) - (name == "baseline")
        )
        for n in range(16)
        for name in ("baseline", "alpha", "beta")
    ]
    text = microbench.report(result(*runs))
    assert len(text.splitlines()) <= 32
    assert "Apart from baseline, beta on chip15 is fastest (about 5.00 ms)." in opening(text)
    assert text.index("\nbeta\n") < text.index("  chip15") < text.index("\nalpha\n")
    assert row(text, "  chip14") == [
        "5.50",
        "4.40-6.60",
        "100",
        "2,000",
        "25%",
        "13,000",
        "meets",
        "limits",
    ]


@pytest.mark.parametrize("format", ["table", "markdown", "html"])
def test_limits_are_shown_with_the_share_used_and_only_then_met(format):
    held = prose(result(*(on_chip(run(), chip, 1) for chip in "xy")), format)
    assert all(words in held for words in ("RAM 8,000 bytes", "25%", "meets limits"))
    assert "limits" not in prose(result(run(), run(board="m4")), format)


def test_models_are_ranked_together_only_as_variants_of_one_job():
    quick, slow = run(model="quick", times=(1,)), run(model="slow")
    labelled = [changed(each, "check", labels_sha256="a") for each in (quick, slow)]
    for runs, jobs in (
        ((quick, slow), 2),
        ((variant_of(quick), variant_of(slow, "int8[1,2]")), 2),
        ((variant_of(quick), variant_of(slow, "float32[1,1]")), 1),
        (labelled, 1),
    ):
        assert len(microbench.rank(result(*runs))) == jobs
        assert ("quick is fastest" in prose(result(*runs))) == (jobs == 1)


def test_two_real_boards_are_ranked_by_duration_and_not_by_cycles():
    slow = changed(on_hardware("a", [1000], board="slow"), "time", microseconds=500)
    quick = changed(on_hardware("a", [2000], board="quick"), "time", microseconds=5)
    (ranking,) = microbench.rank(result(slow, quick))
    assert (ranking.leads["time"].best, ranking.leads["time"].runner_up) == ((quick,), slow)


def test_the_order_of_the_models_does_not_change_a_mean():
    def model(name, inputs, time):
        pair = run(model=name), run("beta", (time,), model=name)
        return [changed(x, "check", inputs_sha256=at) for x, at in zip(pair, inputs, strict=True)]

    fair, unfair = model("x", "aa", 20_000), model("y", "ab", 10)
    for runs in (fair + unfair, unfair + fair):
        means = microbench.report(result(*runs), details=True).split("Geometric mean")[1]
        assert row(means, "Time, instructions") == ["10,000", "-"]


def built(name, inputs=(), **properties):
    made = changed(run(name), "runtime", build=BuildInfo(**properties))
    return changed(made, "model", inputs=inputs)


@pytest.mark.parametrize(("dtype", "weightiest"), [("int8", "kernels"), ("float32", "float ABI")])
def test_one_note_says_how_the_builds_differ_and_what_matters_most(dtype, weightiest):
    made = result(
        built("alpha", (f"{dtype}[1]",), kernels="portable", float_abi="soft", logs=True),
        built("beta", (f"{dtype}[1]",), kernels="CMSIS-NN", float_abi="hard", logs=False),
    )
    text = prose(made)
    assert text.count("The builds differ") == 1 and "Warning" not in text
    assert f"differ in {weightiest} (alpha: " in text and "log strings" in text
    assert prose(made, details=True).count("The builds differ") == 3


def test_log_strings_that_a_stored_result_does_not_state_are_no_difference():
    assert not build_differences([built("alpha"), built("beta", logs=True)])
    old, new = result(built("alpha")), result(built("alpha", logs=True))
    assert not microbench.diff(old, new, 0).failed


@pytest.mark.parametrize("format", ["table", "markdown", "html"])
def test_a_doubt_is_above_the_table_and_a_caveat_is_no_warning(format):
    raised = warnings.doubtful_data("Mind the scale."), warnings.iostream_replaced("alpha")
    text = prose(result(run(), warnings=raised), format)
    assert text.index("Mind the scale.") < text.index("Time, instructions") < text.index("iostream")
    assert text.count("Warning") == 1


def test_a_warning_is_data():
    warning = warnings.idle_features("my runtime", "M3", "b", "M4", iter(["DSP", "FPU"]))
    assert (warning.runtime, warning.facts["idle"]) == ("my runtime", "DSP, FPU")
    assert "DSP and FPU idle" in warning.message


def test_a_warning_goes_with_its_runtime_whatever_its_words():
    raised = (
        warnings.leak("my runtime", 8),
        warnings.doubtful_data("beta is a class with no samples."),
        ResultWarning(code="iostream_replaced", message="beta was stored by the first release."),
    )
    microbench.save(result(run(), run("beta"), run("my runtime"), warnings=raised), "made.json")
    text = prose("made.json", runtimes="alpha")
    assert "no samples" in text and "leaks" not in text and "first release" not in text


@pytest.mark.parametrize(("cycles", "is_said"), [(3, False), (300, True)])
def test_waiting_for_weights_is_a_finding_only_if_it_is_long(cycles, is_said):
    made = on_chip(run(), "x", 1, weight_cache=512, weight_cycles=cycles)
    assert ("waiting for weights" in prose(result(made))) == is_said


def test_a_profile_opens_with_the_groups_behind_the_gap():
    text = microbench.report(result(profiled(), profiled("beta", "slow_dense", 9000)))
    assert opening(text).startswith("beta takes 7,000 more instructions than alpha: 7,000 more in")
    assert "runtime core" in text and "dispatch" not in text


def test_no_finding_sets_instructions_against_a_ranking_by_estimate():
    text = prose(result(on_chip(run(), "x", 2), on_chip(run("beta", (19_000,)), "x", 1)))
    assert "beta is fastest (alpha takes 2.00x)" in text and "the instructions of" not in text


def with_deadline(made, worst, most=50_000):
    limits = (Limit(metric="time", limit=most, headroom=most - worst),)
    return replace(changed(made, "time", worst=worst), limits=limits)


def test_a_ranking_by_the_slowest_input_says_so_and_no_finding_denies_it():
    text = prose(
        result(with_deadline(run(), 40_000), with_deadline(run("beta", (19_000,)), 20_000))
    )
    assert text.startswith(
        "beta is fastest (alpha takes 2.00x). Time is that of the slowest input."
    )
    assert "the instructions of" not in text


@pytest.mark.parametrize(
    ("held", "words"),
    [
        ({"xa", "xb"}, "for x only"),
        ({"xb", "yb"}, "for b only"),
        ({"xa", "yb"}, "in some cases only"),
    ],
)
def test_a_limit_that_some_cases_lack_is_not_stated_for_all(held, words):
    runs = {model + board: run(model=model, board=board) for model in "xy" for board in "ab"}
    text = prose(result(*(with_deadline(x, 10_000) if at in held else x for at, x in runs.items())))
    assert f"time 50,000 instructions {words}." in text


def test_cases_without_limits_are_not_counted_as_missing_them():
    text = prose(result(with_deadline(run(), 10_000), run(board="m4"), broken(board="m4")))
    assert "Not ok: broken in 1 of 1." in text and "limits are met" not in text


def test_a_runtime_that_ran_alone_has_won_no_comparison():
    alone = run(model="x"), run("beta", model="y")
    assert "comparison" not in prose(result(*alone))
    contest = run(model="z"), run("beta", (1,), model="z")
    assert "beta is fastest in 1 of 1 comparison" in prose(result(*alone, *contest))


def test_the_order_of_variants_with_other_labels_does_not_change_who_wins():
    def variant(model, labels, time):
        return changed(variant_of(run(times=(time,), model=model)), "check", labels_sha256=labels)

    runs = variant("x", "a", 1), variant("y", "b", 2), variant("z", "b", 3)
    for order in permutations(runs):
        (ranking,) = microbench.rank(result(*order))
        assert ranking.leads["time"].best == (runs[1],)
    assert (
        len(
            {
                microbench.rank(result(*x))[0].leads["time"].best[0].model.name
                for x in permutations(runs[:2])
            }
        )
        == 1
    )


def test_against_gives_ratios_in_every_kind_of_table():
    pair = run(), run("beta", (19_000,), ram=4000)
    text = microbench.report(result(*pair, run(model="other")), against="alpha")
    assert row(text, "  beta")[:4] == ["20,000", "2.00x", "4,000", "2.00x"]
    assert "Ratios are to alpha" in " ".join(text.split())

    many = (on_chip(run(name, ram=1000 * n), "x", n) for n, name in enumerate(NAMES, 1))
    text = microbench.report(result(*many), against="iree")
    assert re.search(r"\ntf-micro .* 3,000 +38% 1.50x ", text)


def test_against_a_run_that_failed_says_why_there_are_no_ratios_to_it():
    text = prose(result(run(), run("beta"), broken()), against="broken")
    assert "There are no ratios to broken, since it is not ok." in text


KERNELS_ONLY = ResultWarning(code="kernels_only", message="iree has no runtime.", runtime="iree")


def test_a_headline_qualifies_only_the_runs_that_it_quotes():
    def on_chips(name, milliseconds, ram):
        return [on_chip(run(name, ram=ram), chip, milliseconds) for chip in "xy"]

    smaller = result(
        *on_chips("alpha", 1, 2000), *on_chips("iree", 2, 900), warnings=[KERNELS_ONLY]
    )
    assert "kernels alone" not in prose(smaller)
    closest = result(on_chip(run("iree", ram=9000), "x", 1), warnings=[KERNELS_ONLY])
    assert "The figures of iree count only the kernels" in opening(microbench.report(closest))


def test_a_runtime_with_no_figures_gets_no_footnote_on_them():
    assert "no runtime" not in prose(result(run(), broken("iree"), warnings=[KERNELS_ONLY]))


def test_a_finding_is_of_a_row_that_is_shown():
    waiting = {"weight_cache": 512, "weight_cycles": 500}
    runs = [on_chip(run(), f"chip{n}", 1) for n in range(16)]
    runs += [on_chip(run("beta"), f"chip{n}", 2, **waiting) for n in range(16)]
    assert "waiting" in prose(result(*runs[:2], *runs[16:18]))
    assert "waiting" not in prose(result(*runs[:12], *runs[16:28]))


def test_unchecked_estimates_are_not_said_to_be_exact():
    runs = [
        on_chip(run(name), f"chip{n}", 1, evidence=f"not checked on core {n % 2}")
        for n in range(16)
        for name in ("alpha", "beta")
    ]
    text = prose(result(*runs))
    assert "not checked on core 1" in text and "0% off" not in text


def test_runtimes_that_fail_alike_share_a_sentence():
    text = prose(result(run(), broken("beta"), broken("gamma")))
    assert text.count("bus fault") == 1 and "beta and gamma, fault: It hit a bus fault." in text


def test_six_runtimes_fit_however_long_their_reasons():
    failed = (broken(name, reason=f"{name} " + "goes wrong " * 30) for name in NAMES[1:])
    text = microbench.report(result(run(), *failed))
    assert len(text.splitlines()) <= 32 and "--details gives 3 more reasons." in text


def test_a_stored_audit_of_runs_that_were_taken_out_is_ignored():
    stale = ResultWarning(code="unequal_builds", message="They differ.", model="gone", board="b")
    assert prose(result(run(), warnings=[stale])) == prose(result(run()))


def test_the_share_of_a_limit_is_one_phrase():
    text = microbench.report(result(on_chip(run(), "x", 1), on_chip(run("beta", ram=4000), "x", 2)))
    assert re.search(r"\nRAM limit 8,000 +25% used +50% used\n", text)


def test_a_plug_ins_yardstick_goes_by_its_own_name():
    floor = changed(run("floor", (10,), dispatch=0), "runtime", kind="yardstick")
    beside, alone = prose(result(floor, run(), run("beta", (99_000,)))), prose(result(floor))
    assert "Apart from floor, alpha is fastest" in beside and "floor is not meant to ship" in beside
    assert "No real runtime ran, only floor." in alone
    assert not re.search("baseline|plain C", beside + alone)
