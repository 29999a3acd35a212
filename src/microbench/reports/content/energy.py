"""The power behind each figure of energy, and a battery's life, in words."""

from collections.abc import Iterator, Sequence

from microbench.reports.words import share, some
from microbench.results.durations import has_deadline, has_slower_input
from microbench.results.grouping import grouped
from microbench.results.schema import Energy, Run
from microbench.support.quantities import significant


def days(run: Run) -> str | None:
    return f"{significant(run.energy.days, 3):,}" if run.energy and run.energy.days else None


def inference_share(run: Run) -> str | None:
    fraction = run.energy.inference_share if run.energy else None
    return None if fraction is None else share(fraction, 1)


def energy_notes(runs: Sequence[Run], is_short: bool = False) -> Iterator[str]:
    """Yield which power each energy comes from, and how to get any energy that is missing."""
    known = [(run.board.name, run.energy) for run in runs if run.energy]
    sources = grouped(dict.fromkeys((_power(energy), board) for board, energy in known))
    is_one_board = len({run.board.name for run in runs}) == 1
    if is_short and len(sources) > 1:
        volts = " or ".join(f"{x:g}" for x in sorted({energy.volts or 0 for _, energy in known}))
        yield f"Energy is for each chip's own power at {volts} V, which --details explains."
    else:
        for power, boards in sources.items():
            yield f"Energy{'' if is_one_board else f' on {some(boards)}'} is for {power}."
    if uneven := [run for run in runs if run.energy and has_slower_input(run)]:
        yield f"Energy is that of the {'slowest' if has_deadline(uneven[0]) else 'timed'} input."
    reasons = dict.fromkeys(filter(None, (run.not_measured.get("energy") for run in runs)))
    if len(reasons) > 1:
        yield f"For {'the missing ' if known else ''}energy, give --current and --volts."
    elif reasons:
        yield f"There is no energy figure: {min(reasons)}."
    if any(energy.days for _, energy in known):
        yield "The battery's life leaves out the sensor, the radio and self-discharge."


def _power(energy: Energy) -> str:
    amount = energy.power_text
    if energy.regulator is None:
        return f"{amount}, as given"
    is_scaled = energy.measured_volts not in (None, energy.volts)
    source = (
        f"scaled from measurements at {energy.measured_volts:g} V" if is_scaled else "as measured"
    )
    return (
        f"{amount}, {source} behind a {energy.regulator} regulator; such power figures were "
        f"{energy.evidence}, besides the time's error"
    )
