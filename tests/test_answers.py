"""What a report says first, for one case and for many."""

import re
from pathlib import Path

import pytest
from fixtures.made_up import broken, changed, result, run
from hypothesis import given
from hypothesis import strategies as st

import microbench
from microbench.reports.comparison import comparisons
from microbench.reports.content.charts import fronts
from microbench.results.fairness import build_differences
from microbench.results.schema import Accuracy, BuildInfo, Estimate, Limit, Memory, ResultWarning

PUBLISHED = Path(__file__).parents[1] / "results/comparison.json"
THREE = ["baseline", "tf-micro", "luci-interpreter", "onert-micro"]


def opening(text):
    return " ".join(text.split("\n\n")[0].split())


def row(text, label):
    return next(x for x in text.splitlines() if x.startswith(label)).removeprefix(label).split()


def rivals():
    slow = run("beta", (19_000,), ram=1000, flash=49_000)
    return result(run("baseline", (4000,), ram=500, flash=1000), run(), slow, broken())


def test_it_opens_with_the_winners_their_margins_and_what_fails():
    assert opening(microbench.report(rivals())) == (
        "Apart from baseline, "
        "alpha is fastest (beta takes 2.00x) and smallest in flash (beta takes 4.00x); "
        "beta is smallest in RAM (alpha takes 2.00x). broken crashed."
    )


def variant_of(made, shape="int8[1,1]"):
    return changed(made, "model", inputs=(shape,), outputs=(shape,))


def on_inputs(digest, made):
    return changed(made, "check", inputs_sha256=digest)


def test_a_title_needs_a_rival_that_was_beaten():
    scored = on_inputs("a", run(accuracy=Accuracy(samples=10, correct=1)))
    quick = on_inputs("b", run("beta", (10,), ram=1000))
    assert opening(microbench.report(result(scored, quick))) == (
        "beta is smallest in RAM (alpha takes 2.00x)."
    )
    unmeasured = on_inputs("b", run("beta", memory=Memory()))
    assert opening(microbench.report(result(scored, unmeasured))) == (
        "alpha and beta tie in all that can be compared."
    )


def test_a_time_on_other_inputs_is_not_ranked_among_many_cases_either():
    runs = [
        on_inputs("a", run()),
        on_inputs("b", run("beta", (10,), ram=3000)),
        run(model="kws", times=(90_000,), ram=9000),
    ]
    (ranking,) = microbench.rank(result(*map(variant_of, runs)))
    assert ranking.unbeaten == (variant_of(runs[0]),)


def test_a_time_on_other_inputs_is_no_change_between_releases_and_is_not_plotted():
    def page(digest):
        newer = on_inputs(digest, run(times=(7000,), version="2.0"))
        return microbench.report(result(on_inputs("a", run(version="1.0")), newer), format="html")

    assert "-20.0%" in page("a") and "Time against RAM" in page("a")
    assert "-20.0%" not in page("b") and "Time against RAM" not in page("b")


def test_accuracy_against_other_labels_is_not_ranked():
    def answer(digest):
        runs = [
            changed(run(name, accuracy=Accuracy(samples=10, correct=n)), "check", labels_sha256=of)
            for name, n, of in (("alpha", 1, "a"), ("beta", 9, digest))
        ]
        return opening(microbench.report(result(*runs)))

    assert "most accurate" in answer("a") and "most accurate" not in answer("b")


def test_a_time_on_other_inputs_is_not_the_fastest_among_chips():
    def on_chip(chip, digest, name, milliseconds):
        ends = {"cycles_low": 1, "cycles_high": 9, "milliseconds_low": 1, "milliseconds_high": 9}
        estimate = Estimate(clock_hz=1000, cycles=milliseconds, milliseconds=milliseconds, **ends)
        made = run(name, board=chip, estimate=estimate)
        return on_inputs(digest, changed(made, "board", chip=chip))

    runs = [on_chip("x", "a", "alpha", 5), on_chip("x", "b", "beta", 2), on_chip("y", "a", "c", 7)]
    assert opening(microbench.report(result(*runs))) == (
        "Apart from runs on other data, alpha on x is fastest (about 5.00 ms)."
    )


def test_only_a_model_compilers_own_back_end_is_no_unequal_build():
    def differences(compiler):
        rival = changed(
            changed(run("beta"), "runtime", kind="compiler"),
            "runtime",
            build=BuildInfo(compiler=compiler),
        )
        return build_differences(
            [changed(run(), "runtime", build=BuildInfo(compiler="GCC 12.2.1")), rival]
        )

    assert differences("GCC 10.3.1") and not differences("IREE 3.14.0")


def test_runtimes_that_lead_equally_often_are_all_named():
    runs = [run(), run("beta", (10,)), run(model="kws"), run("beta", (90_000,), model="kws")]
    assert "alpha and beta are each fastest in 1 of 2" in opening(microbench.report(result(*runs)))


def test_a_figure_that_is_missing_is_neither_zero_nor_a_title():
    def scored(model, error, times):
        accuracy = Accuracy(samples=10, mean_error=error)
        return variant_of(run(model=model, times=times, memory=Memory(), accuracy=accuracy))

    not_finite = broken("alpha", "wrong_output", model="nan", accuracy=Accuracy(samples=10))
    text = microbench.report(
        result(scored("a", 0.5, (10,)), scored("b", 0.25, (20,)), variant_of(not_finite))
    )
    assert row(text, "nan ") == ["-", "-", "-", "-", "wrong_output"]
    assert opening(text).startswith(
        "a is fastest (1,010 instructions); b is lowest in mean error (0.25)."
    )


def test_baseline_is_beside_the_ranking_and_against_moves_the_ratios():
    def times(**options):
        return row(microbench.report(rivals(), width=120, **options), "Time, instructions")

    assert times() == ["5,000", "0.50x", "10,000", "best", "20,000", "2.00x", "-"]
    assert times(against="beta") == ["5,000", "0.25x", "10,000", "0.50x", "20,000", "ref", "-"]
    with pytest.raises(microbench.MicrobenchError, match="nearest, 'beta'"):
        times(against="betta")


def test_baseline_never_passes_for_the_answer():
    text = microbench.report(result(run("baseline"), broken()))
    assert opening(text) == "No real runtime is ok. broken crashed."
    assert " best " not in text


def test_an_unknown_reference_is_refused_before_anything_runs(cli):
    done = cli("compare", "sine", "--against", "tf-micro", "--verbose")
    assert (done.returncode, "tf-micro" in done.stderr, "build" in done.stderr) == (2, True, False)


def test_every_published_model_fits_one_screen_and_details_loses_nothing():
    published = microbench.load(PUBLISHED)
    for model in {each.model.name for each in published.runs}:
        chosen = {"models": model, "boards": "qemu-m3", "runtimes": THREE}
        assert len(microbench.report(published, **chosen).splitlines()) <= 32, model
    details = microbench.report(published, details=True, **chosen)
    assert all(label in details for label in ("Set-up", "stack", "Live bytes", "Instructions/MAC"))


@pytest.mark.parametrize("format", ["table", "markdown", "html"])
@pytest.mark.parametrize("details", [False, True])
def test_a_warning_is_said_once(format, details):
    text = " ".join(microbench.report(PUBLISHED, format, details=details).split())
    assert text.count("optimisation goal") == (2 if details or format == "html" else 1)
    assert text.count("The builds differ in optimisation goal") <= 1
    assert text.count("clears the LSTM") == 1
    assert text.count("Each of onert-micro and onert-micro-cmsis logs through") == 1
    assert len(re.findall("(?:one way|one direction) in operator 2", text)) == 1


def test_a_warning_out_of_its_table_says_where_it_belongs():
    warning = ResultWarning(code="c", message="Mind it.", model="kws", board="qemu-m3")
    text = microbench.report(result(run(), run(model="kws"), warnings=[warning]))
    assert "Warning: For kws: Mind it." in text


def test_six_variants_are_one_table_with_limits_and_the_front():
    def variant(name, time, ram):
        limits = (Limit(metric="ram", limit=3000, headroom=3000 - ram),)
        status = "ok" if ram <= 3000 else "does_not_fit"
        made = run(model=name, times=(time,), dispatch=0, ram=ram, limits=limits, status=status)
        return variant_of(made)

    costs = {"a": (100, 4000), "b": (200, 3000), "c": (300, 1000), "d": (400, 1000)}
    costs |= {"e": (200, 3000), "f": (250, 2000)}
    text = microbench.report(result(*(variant(name, *each) for name, each in costs.items())))
    assert len(text.splitlines()) <= 24
    assert opening(text) == (
        "Apart from runs that may miss the limits, b and e are fastest (200 instructions); "
        "c and d are "
        "smallest in RAM (1,000 bytes). The limits are met in 5 of 6 cases."
    )
    table = text.split("\n\n")[1]
    assert [name for name in costs if row(table, f"{name} ")[-1] == "*"] == ["b", "c", "e", "f"]
    assert row(table, "a ") == ["100", "4,000", "134%", "13,000", "too", "much", "RAM"]


COSTS = st.tuples(*[st.integers(1, 4)] * 3)


@given(st.lists(COSTS, min_size=2, max_size=12))
def test_the_front_is_exactly_what_nothing_beats(costs):
    runs = [
        run(model=f"m{at}", times=(time,), ram=1000 * ram, flash=1000 * flash)
        for at, (time, ram, flash) in enumerate(costs)
    ]
    runs = list(map(variant_of, runs))
    (ranking,) = microbench.rank(result(*runs))
    beaten = [any(b != a and all(map(int.__le__, b, a)) for b in costs) for a in costs]
    assert [each not in ranking.unbeaten for each in runs] == beaten


@pytest.mark.parametrize("count", [2, 6, 18, 60])
def test_every_point_has_a_label_that_covers_no_other(count):
    runs = [
        run(model=f"a_rather_long_name_{n}", times=(1000 + n,), ram=9000 - n) for n in range(count)
    ]
    plots = list(fronts(comparisons(result(*map(variant_of, runs))), {"alpha": 0}))
    assert len(plots) == 2
    for plot in plots:
        labels = [mark.label for mark in plot.marks]
        assert len({(label.x, label.y) for label in labels}) == count
        assert len(plot.key) in (0, count)


def test_a_stored_run_faces_the_limits_too(cli):
    stored = ["--with", PUBLISHED.with_name("sine.json")]
    done = cli("compare", "sine", "--runtime", "baseline", *stored, "--max-ram", 1400)
    assert done.returncode == 0
    assert "tf-micro (stored) did not fit the limits" in opening(done.stdout)
    assert "tf-micro (stored) is" not in opening(done.stdout)


def test_the_table_of_cases_shows_the_time_that_a_deadline_judged():
    late = changed(
        run(limits=(Limit(metric="time", limit=15_000, headroom=-1),)), "time", worst=15_001
    )
    table = microbench.report(result(late, run(model="kws"))).split("\n\n")[1]
    assert row(table, "sine ")[0] == "15,001"


def test_report_chooses_runs_and_drops_the_warnings_of_the_others(cli):
    chosen = ["--model", "sine*", "--board", "qemu-m4", "--runtime", "tf-micro"]
    assert cli("report", PUBLISHED, *chosen, "--output", "few.json").returncode == 0
    few = microbench.load("few.json")
    assert [each.model.name for each in few.runs] == ["sine.tflite", "sine_int8.tflite"]
    assert few.warnings == ()
    assert "nearest, 'qemu-m4'" in cli("report", PUBLISHED, "--board", "qemu-m4f").stderr
    assert cli("report", "few.json", "--model", "sine", "--output", "few.json").returncode == 2


def test_names_notify_nobody_on_github():
    text = microbench.report(
        result(changed(run("@octocat"), "model", name="fixes #12")), "markdown"
    )
    assert not re.search(r"@\w|#\d", text)
