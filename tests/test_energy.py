"""Energy and battery life, and what diff and history do when the timing model changes."""

import dataclasses
import json
from pathlib import Path

import pytest
from fixtures import made_up
from msgspec.structs import replace
from test_chips import describe, words

import microbench
from microbench.board.catalogue import find_board
from microbench.energy.power import UnknownPowerError, power_on
from microbench.energy.published import MeasuredChip, Submission, left_out_powers, power_errors
from microbench.reports.histories import render_history
from microbench.results import schema
from microbench.running.options import Options
from microbench.running.outcome import Outcome
from microbench.running.powered import with_energy

BATTERY = {"every": "10ms", "sleep_current": "10uA", "battery": "225mAh"}


def on(*chips, **options):
    return microbench.compare("digits_int8.tflite", [], "baseline", chips=chips, **options)


def test_a_measured_chip_has_energy_and_no_other_does(config):
    describe(config, stm32l4r5x='like = "stm32l4r5"')
    chips = ("stm32l4r5", "stm32u575", "nrf52840", "stm32l4r5x")
    result = on(*chips)
    linear, switching, *unmeasured = result.runs
    # MLPerf Tiny's submitters measured 35 to 55 mW at 1.8 V, and 70 to 78 mW at 3 V.
    assert (linear.energy.volts, linear.energy.regulator) == (1.8, "linear")
    assert 42 < linear.energy.milliwatts < 50
    microjoules = linear.energy.milliwatts * linear.estimate.milliseconds
    assert (linear.energy.microjoules, linear.energy.days) == (pytest.approx(microjoules), None)
    assert "on this chip" in linear.energy.evidence
    assert "on other chips" in switching.energy.evidence
    for run in unmeasured:
        assert run.energy is None
        assert "give --current and --volts" in run.not_measured["energy"]
    assert "stm32u575 is fastest (about" in words(microbench.report(result))
    assert "lowest in energy of those with a figure" in words(microbench.report(result))
    assert "Time against energy" in microbench.report(result, "html")

    scaled = on(*chips[:2], "ra6m4", volts=2.5)
    assert "cannot run on 2.5 V" in scaled.runs[2].not_measured["energy"]
    assert "2.5 V, scaled from measurements at 1.8 V" in microbench.report(scaled, "markdown")
    at_three = on(*chips[:2], volts=3).runs
    assert 70 < at_three[0].energy.milliwatts < 80
    assert at_three[1].energy.milliwatts == switching.energy.milliwatts


@pytest.mark.parametrize(
    ("options", "why"),
    [({"clock": "80MHz"}, "measured only at 120 MHz"), ({"volts": "5V"}, "cannot run on 5 V")],
)
def test_a_measurement_is_not_stretched(options, why):
    result = on("stm32l4r5", **options)
    assert result.runs[0].energy is None
    assert why in words(microbench.report(result))


def test_battery_life_is_what_the_charges_add_up_to(cli):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in BATTERY.items()]
    given = ("--chip=nrf52840", "--runtime=baseline", "--current=4mA", "--volts=3", *flags)
    assert cli("compare", "digits_int8.tflite", *given, "-o", "result.json").returncode == 0
    (run,) = microbench.load("result.json").runs
    awake = run.estimate.milliseconds
    awake_charge, asleep_charge = 4 * awake, 0.01 * (10 - awake)  # in mA x ms, for each period
    periods = 225 * 3_600_000 / (awake_charge + asleep_charge)
    assert run.energy.microjoules == pytest.approx(12 * awake)
    assert run.energy.days == pytest.approx(periods * 10 / 86_400_000)
    assert run.energy.inference_share == pytest.approx(
        awake_charge / (awake_charge + asleep_charge)
    )
    screen = words(cli("report", "result.json").stdout)
    assert f"Battery life, days {run.energy.days:.3g}" in screen
    assert "12.0 mW at 3 V, as given" in screen
    assert "leaves out the sensor, the radio and self-discharge" in screen


def test_an_inference_that_is_longer_than_its_period_does_not_fit():
    result = on("stm32l4r5", **BATTERY | {"every": "20us"}, max_time="1s")
    (run,) = result.runs
    assert (run.status, run.energy.days, result.failed) == ("does_not_fit", None, True)
    assert "over --every's period of 0.0200 ms" in run.reason


def test_a_battery_alone_says_what_else_it_needs():
    result = on("stm32l4r5", battery="1Ah", sleep_current="0uA")
    assert result.runs[0].energy.days is None
    assert "For the battery's life, give --every too." in words(microbench.report(result))


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        ({"current": "10mA"}, "give --volts too"),
        ({"current": 10, "volts": 3}, "with its unit"),
        ({"current": "10mAh", "volts": 3}, "like 10mA"),
        ({"battery": "225mA"}, "like 225mAh"),
        ({"battery": "2,2Ah"}, "like 225mAh"),
        ({"sleep_current": "-1uA"}, "like 10uA"),
        ({"volts": 3300}, "from 0.1 to 100"),
        ({"every": 1}, "like 1s"),
        ({"every": "1m"}, "5min"),
        ({"chips": (), "current": "1mA", "volts": 3}, "name a chip"),
        ({"chips": (), "every": "1s"}, "name a chip"),
    ],
)
def test_what_cannot_give_an_energy_is_refused(options, hint):
    with pytest.raises(microbench.MicrobenchError, match=hint):
        microbench.compare("sine.tflite", **{"chips": "nrf52840", **options})


def test_amounts_are_read_as_people_write_them():
    given = {"current": "1.5 mA", "volts": "3300mV", "sleep_current": "800 nA", "every": "2 min"}
    options = Options.parse(given | {"battery": "2,400 mAh"})
    read = (options.current, options.volts, options.sleep_current, options.every, options.battery)
    assert read == pytest.approx((0.0015, 3.3, 8e-7, 120e6, 2.4))
    assert Options.parse({"sleep_current": "2\u00b5A"}).sleep_current == pytest.approx(2e-6)


def test_a_board_gets_the_power_of_the_chip_that_its_part_number_names():
    def power(part, mhz):
        board = find_board("nucleo-l4r5zi")
        board = dataclasses.replace(board, entry=replace(board.entry, chip=part))
        return power_on(board, mhz * 10**6, None, None)

    assert power("STM32L4R5ZIT6", 120) == power("stm32l4r5xx", 120) == power("stm32l4r5", 120)
    assert power("R7FA6M4AF3CFB", 200) == power("ra6m4", 200) != power("stm32l4r5", 120)
    for unmeasured in ("STM32L476RGT6", None):
        with pytest.raises(UnknownPowerError, match="no power was measured"):
            power(unmeasured, 120)


def test_a_board_uses_its_measured_time():
    board = find_board("nucleo-l4r5zi")
    run = made_up.changed(made_up.on_hardware("alpha", [5000]), "board", clock_hz=120_000_000)
    energy = with_energy(board, Options(), Outcome(run)).run.energy
    assert energy.microjoules == pytest.approx(energy.milliwatts * run.time.microseconds / 1000)
    assert energy.regulator == "linear"


def test_a_submitter_counts_once_and_never_predicts_itself():
    def submission(submitter, volts, *milliwatts):
        return Submission(submitter=submitter, results="", volts=volts, milliwatts=milliwatts)

    submissions = (submission("a", 2, 20, 20, 20), submission("b", 3, 60))
    chip = MeasuredChip(clock_mhz=1, regulator="linear", submissions=submissions)
    assert (chip.milliwatts_at(2), chip.milliwatts_at(2, without="a")) == (30, 40)
    assert {each.chip for each in left_out_powers()} == {"stm32l4r5", "stm32h7a3"}


def estimated(instructions=9000, cycles=20_000, timing_model=2, deadline=1000, milliwatts=40):
    """Return a run at 100 MHz with a deadline in microseconds."""
    ms = cycles / 100_000
    estimate = schema.Estimate(
        **{"clock_hz": 10**8, "cycles": cycles, "cycles_low": cycles, "cycles_high": cycles},
        **dict.fromkeys(("milliseconds", "milliseconds_low", "milliseconds_high"), ms),
        chip="chip",
        timing_model=timing_model,
    )
    limit = schema.Limit(metric="duration", limit=deadline, headroom=deadline - cycles // 100)
    run = made_up.run(times=(instructions,), board="chip", estimate=estimate, limits=(limit,))
    energy = schema.Energy(
        microjoules=milliwatts * ms, milliwatts=milliwatts, volts=milliwatts / 20
    )
    return replace(run, energy=energy, status="ok" if limit.headroom >= 0 else "does_not_fit")


def gated(old, new, gate):
    return microbench.diff(made_up.result(old), made_up.result(new), gate)


def test_energy_is_gated_like_the_others():
    old, new = estimated(), estimated(milliwatts=40.4)
    assert not gated(old, new, {"energy": 1}).failed
    (case,) = gated(old, new, {"energy": 0.9}).cases
    assert case.failures == (
        "energy grew from 8.0 to 8.08 (+1.00%), since the power went from 40 mW at 2 V to "
        "40.4 mW at 2.02 V; the gate allows 0.9%",
    )
    assert "no longer measured" in gated(old, replace(new, energy=None), 5).cases[0].failures[0]


def test_a_new_timing_model_is_no_regression(cli, tmp_path):
    old, new = estimated(timing_model=1), estimated(cycles=24_000)
    assert gated(replace(old, estimate=replace(old.estimate, timing_model=2)), new, 0).failed
    for name, run in {"old.json": old, "new.json": new}.items():
        microbench.save(made_up.result(run), tmp_path / name)
    stored = json.loads((tmp_path / "old.json").read_text())
    del stored["runs"][0]["estimate"]["timing_model"]  # as released
    (tmp_path / "old.json").write_text(json.dumps(stored))

    diff, history = (
        cli("diff", "old.json", "new.json", "--fail-above=0"),
        cli("history", "old.json", "new.json"),
    )
    assert diff.stdout.startswith("Passed. Cases: 1 same")
    assert history.stdout.startswith("Nothing that can be compared is")
    assert "drifted" not in history.stdout
    for done in (diff, history):
        assert "The timing model changed" in words(done.stdout)
    # More instructions still fail, and they stand in for the energy.
    for gate in ({"time": 1}, {"energy": 1}):
        assert gated(old, estimated(instructions=9900, cycles=15_000), gate).failed


def test_a_deadline_that_only_a_new_timing_model_misses_is_blamed_on_it():
    old, new = estimated(timing_model=1, deadline=210), estimated(cycles=24_000, deadline=210)
    diff = gated(old, new, 0)
    assert (diff.cases[0].verdict, diff.bisect_status) == ("same", 125)
    assert "by the new timing model, with no more instructions" in diff.cases[0].failures[0]
    (series,) = microbench.history([made_up.result(old), made_up.result(new)]).series
    assert [step.kind for step in series.steps] == ["not_comparable"]
    assert gated(old, estimated(9900, 24_000, deadline=210), 50).bisect_status == 1


def test_a_deadline_that_is_missed_at_another_clock_is_not_blamed_on_the_timing_model():
    old, new = estimated(timing_model=1, deadline=210), estimated(cycles=24_000, deadline=210)
    slower = made_up.changed(new, "estimate", clock_hz=5 * 10**7)
    (case,) = gated(old, slower, 0).cases
    assert case.verdict == "broke" and "timing model" not in " ".join(case.failures)


def test_validate_and_the_docs_give_the_same_error(cli):
    errors = power_errors()
    (row,) = (x.split() for x in cli("validate").stdout.splitlines() if x.startswith("all "))
    assert row[3:] == [f"{errors.mean_error:.1%}", f"{errors.worst_error:.1%}"]
    root = Path(__file__).parents[1]
    assert str(errors) in words((root / "README.md").read_text())
    assert f"| {' | '.join(row[1:])} |" in (root / "docs/validation.md").read_text()


def test_figures_on_another_basis_are_shown_but_not_ranked():
    live = estimated(cycles=24_000)
    for other in (estimated(timing_model=1), estimated(cycles=24_000, milliwatts=20)):
        stored = made_up.changed(replace(other, stored=True), "runtime", name="beta")
        lines = microbench.report(made_up.result(live, stored)).splitlines()
        (energy,) = (line.split() for line in lines if line.startswith("Energy, "))
        assert energy[2:] == ["9.6", f"{other.energy.microjoules:.1f}"]
        assert "beta is" not in " ".join(lines)


def test_a_history_with_one_energy_shows_no_trend():
    results = [made_up.result(run) for run in (estimated(), replace(estimated(), energy=None))]
    lines = render_history(microbench.history(results), "table").splitlines()
    (energy,) = (line.split() for line in lines if "Energy, " in line)
    assert energy[2:5] == ["8.0", "-", "-"]


def test_energy_is_that_of_the_time_that_the_table_shows():
    # Soft float is far quicker on zeros, and the second sample is the timed one.
    given = {"chips": "rp2040", "current": "25mA", "volts": 3, "input": [[1.5], [0], [2.5]]}
    timed, slowest = (
        microbench.compare("sine.tflite", [], "baseline", **given, **more) for more in ({}, BATTERY)
    )
    (run,), (with_deadline,) = timed.runs, slowest.runs
    factor = run.time.worst / run.time.inference
    assert factor > 1.1
    assert run.energy.microjoules == pytest.approx(75 * run.estimate.milliseconds)
    assert with_deadline.energy.microjoules == pytest.approx(run.energy.microjoules * factor)
    assert "that of the timed input" in words(microbench.report(timed))
    assert "that of the slowest input" in words(microbench.report(slowest))
