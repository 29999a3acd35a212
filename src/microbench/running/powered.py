"""A run's energy and battery life, from its duration and the power that its chip draws."""

from dataclasses import replace

from msgspec import structs

from microbench.board.catalogue import Board
from microbench.energy.battery import BatteryLife, battery_life
from microbench.energy.power import Power, UnknownPowerError, power_on
from microbench.results.durations import duration, has_deadline, slowest_duration
from microbench.results.schema import Energy, Run
from microbench.running.options import Options
from microbench.running.outcome import Outcome


def with_energy(board: Board, options: Options, outcome: Outcome) -> Outcome:
    """Return the outcome with its energy, or with the reason why a run with a duration has none.

    A run with a deadline is shown with its slowest input's time, so the energy is that input's too.
    """
    run, span = outcome.run, duration(outcome.run, slowest=has_deadline(outcome.run))
    clock_hz = run.estimate.clock_hz if run.estimate else run.board.clock_hz
    if span is None or clock_hz is None:
        is_asked_for = run.has_figures and (options.current or options.battery)
        return _without_energy(outcome, "the run has no duration") if is_asked_for else outcome
    try:
        power = power_on(board, clock_hz, options.current, options.volts)
    except UnknownPowerError as why:
        return _without_energy(outcome, str(why))

    why_no_days = _why_no_battery_life(options, run)
    life = None if why_no_days else _battery_life(options, power, span.best)
    energy = Energy(
        microjoules=power.milliwatts * span.best / 1000,
        days=life.days if life else None,
        inference_share=life.inference_share if life else None,
        milliwatts=power.milliwatts,
        volts=power.volts,
        regulator=power.regulator,
        measured_volts=power.measured_volts,
        evidence=power.evidence,
    )
    reasons = run.not_measured | ({"energy.days": why_no_days} if why_no_days else {})
    return replace(outcome, run=structs.replace(run, energy=energy, not_measured=reasons))


def _without_energy(outcome: Outcome, why: str) -> Outcome:
    reasons = outcome.run.not_measured | {"energy": why}
    return replace(outcome, run=structs.replace(outcome.run, not_measured=reasons))


def _why_no_battery_life(options: Options, run: Run) -> str | None:
    if missing := options.missing_for_battery_life:
        return f"it needs {' and '.join(missing)}"
    slowest = slowest_duration(run)
    assert slowest and options.every
    return "an inference is longer than --every" if slowest.best > options.every else None


def _battery_life(options: Options, power: Power, microseconds: float) -> BatteryLife:
    assert options.battery and options.every and options.sleep_current is not None
    awake_share = microseconds / options.every
    return battery_life(options.battery, awake_share, power.amperes, options.sleep_current)
