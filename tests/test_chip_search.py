"""`--chip all`: every chip from one emulation for each core, the lowest clock, and prices."""

import csv
import io

import pytest
from fixtures.made_up import changed
from msgspec.structs import replace
from test_chips import BARE, describe, words
from toy import MODEL, register

import microbench
from microbench.board.chips import built_in_chips
from microbench.running import shared_passes
from microbench.support.quantities import Duration, parse_time

BANDS = "wait_states = [[20, 0], [50, 2], [100, 5]]\n"


def lowest_mhz(run):
    clocks = [limit.lowest_clock_hz for limit in run.limits if limit.metric == "duration"]
    return clocks[0] and clocks[0] // 10**6


@pytest.mark.parametrize(
    ("text", "microseconds"),
    [("5fps", 200_000), ("30 FPS", 33_333), ("0.5Hz", 2 * 10**6), ("4/s", 250_000), ("2kHz", 500)],
)
def test_a_rate_is_a_deadline(text, microseconds):
    assert parse_time(text) == Duration(microseconds)


def test_a_deadline_is_never_rounded_to_a_later_one():
    assert parse_time("4.99us") == Duration(4)


@pytest.mark.parametrize("text", ["0fps", "fps", "5 MHz", "1m", "2,5fps", "-5fps", "9999999fps"])
def test_what_is_no_rate_is_refused(text):
    with pytest.raises(microbench.MicrobenchError, match="a rate like 5fps"):
        microbench.compare(MODEL, chips="all", max_time=text)


def test_every_chip_gets_a_row_and_each_core_one_emulation(config, monkeypatch):
    config.write_text("[chips.stm32f446]\nprice = 3.5\n[chips.rp2040]\nprice = 0.7\n")
    describe(config, mine='like = "stm32f767"\nprice = 3.1')
    emulated, measure = [], shared_passes.measure_through
    monkeypatch.setattr(
        shared_passes, "measure_through", lambda *job: emulated.append(job) or measure(*job)
    )
    result = microbench.compare("digits_int8.tflite", [], "baseline", chips="all", max_time="10kHz")
    runs = {run.board.name: run for run in result.runs}
    assert set(runs) == {*built_in_chips(), "mine"}
    assert len(emulated) == len({run.board.core for run in result.runs})

    # A chip that is too slow is an answer here, and no failure.
    assert (runs["rp2040"].status, result.failed) == ("does_not_fit", False)
    assert lowest_mhz(runs["rp2040"]) is None
    screen = microbench.report(result)
    assert "Of those that pass and have a price, mine is cheapest (3.10)." in words(screen)
    rows = [line.split()[0] for line in screen.splitlines() if line.split()[:1] and "%" in line]
    assert set(rows) >= set(runs)
    assert len(screen.splitlines()) <= len(runs) + 17
    table = {
        row["board"]: row
        for row in csv.DictReader(io.StringIO(microbench.report(result, "csv")))
        if row["record"] == "run"
    }
    assert (table["mine"]["price"], table["stm32f767"]["price"]) == ("3.1", "")

    for name in ("stm32h743", "stm32l4r5", "rp2350"):
        options = {"chips": name, "max_time": "10kHz"}
        (alone,) = microbench.compare("digits_int8.tflite", [], "baseline", **options).runs
        assert replace(runs[name], expected=False) == alone


def test_the_lowest_clock_passes_and_the_next_below_it_does_not(config):
    register(config, toy="WEIGHTS=16384")
    describe(config, bands=BARE + BANDS, fixed=BARE + BANDS + "clocks_mhz = [48, 100]")

    def run(deadline, chips="bands", **more):
        return microbench.compare(MODEL, [], "toy", chips=chips, max_time=deadline, **more).runs

    top = run("1s")[0].estimate.milliseconds_high
    found = []
    for factor in (1.2, 4):
        deadline = f"{top * factor:.3f}ms"
        free, fixed = run(deadline, ["bands", "fixed"])
        found.append(lowest := lowest_mhz(free))
        assert lowest_mhz(fixed) == (48 if lowest <= 48 else 100)
        at, below = (run(deadline, clock=f"{mhz}MHz")[0].limits[-1] for mhz in (lowest, lowest - 1))
        assert (at.headroom > 0, at.too_close) == (True, False)
        assert below.too_close or below.headroom < 0
    # With fewer wait states, a quarter of the speed takes less than a quarter of the clock.
    assert 50 < found[0] < 100
    assert found[1] < 25


def test_it_fails_when_no_chip_passes(cli, config):
    """At 480 MHz only a few chips are left, and a suite takes `all` as the command does."""
    suite = config.with_name("suite.toml")
    suite.write_text(
        'models = ["sine.tflite"]\nruntimes = ["baseline"]\nchips = ["ALL"]\n'
        'clock = "480MHz"\nmax_ram = 10\n'
    )
    done = cli("run", suite, "-o", "result.json")
    assert done.returncode == 1
    done = cli("report", "result.json")
    assert "Nothing meets the limits." in done.stdout
    assert "These cannot run at 480 MHz, and were left out: nrf52" in words(done.stdout)
    assert "No chip runs at 9000 MHz" in cli("compare", MODEL, "--chip=all", "--clock=9GHz").stderr


def test_only_chips_with_a_build_of_a_real_runtime_run(compare, real_runtimes):
    result = compare("sine_int8.tflite", *real_runtimes("tf-micro-cmsis"), "--chip", "all")
    chips = {run["board"]["name"] for run in result["runs"]}
    assert {"nrf52840", "apollo510"} <= chips
    (said,) = (each for each in result["warnings"] if each["code"] == "no_build_for_chips")
    assert set(said["facts"]["chips"].split(", ")) == built_in_chips().keys() - chips >= {"rp2040"}


def test_chips_with_their_own_inputs_share_no_pass(config):
    suite = config.with_name("suite.toml")
    suite.write_text(
        'models = ["sine.tflite"]\nruntimes = ["baseline"]\nchips = ["nrf52840", "stm32f446"]\n'
        '[[options]]\nboard = "stm32f446"\nseed = 7\n'
    )
    _, own = microbench.run(suite, "result.json").runs
    assert (
        own == microbench.compare("sine.tflite", [], "baseline", chips="stm32f446", seed=7).runs[0]
    )


def test_a_chip_without_a_pll_keeps_to_its_clocks(config):
    describe(config, half='like = "nrf52840"\nclock_mhz = 32')
    options = {"chips": ["half", "nrf5340"], "clock": "32MHz", "max_time": "1s"}
    result = microbench.compare("sine.tflite", [], "baseline", **options)
    said = words(microbench.report(result, "markdown"))
    assert "On nrf5340: The chip cannot run at 32 MHz, but only at 64 or 128." in said
    assert lowest_mhz(result.runs[0]) == 32
    assert "| 32 (32) |" in said


def test_the_way_to_a_real_runtime_is_told_once():
    result = microbench.compare("sine_int8.tflite", chips="all", clock="200MHz")
    assert {"rp2040", "ra6m4"} <= {run.board.name for run in result.runs}
    assert microbench.report(result).count("--prebuilt") == 1


def test_wide_figures_leave_each_chip_one_row():
    result = microbench.compare("sine_int8.tflite", chips=["stm32l4r5", "ra6m4"], max_time="1us")
    large = (changed(run, "memory", ram_total=10**6, flash_model=10**7) for run in result.runs)
    screen = microbench.report(replace(result, runs=tuple(large)))
    assert screen.count("Verdict") == screen.count("est. ms") == screen.count("\n---") == 1
