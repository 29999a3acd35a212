"""The power that a run draws: as the user gave it, or else as it was measured on that chip."""

from dataclasses import dataclass

from microbench.board.catalogue import Board
from microbench.board.chips import built_in_chips, chip_of_part
from microbench.energy.published import measured_chips, power_errors

_GIVE = "--current and --volts"


class UnknownPowerError(Exception):
    """The error for a run that no measured power applies to. Its text says what to give."""


@dataclass(frozen=True)
class Power:
    """What a chip draws during an inference."""

    milliwatts: float
    volts: float
    regulator: str | None = None
    """The measurement's kind of regulator. This and the next two are None for a user's power."""
    measured_volts: float | None = None
    evidence: str | None = None

    @property
    def amperes(self) -> float:
        return self.milliwatts / 1000 / self.volts


def power_on(board: Board, clock_hz: int, amperes: float | None, volts: float | None) -> Power:
    """Return the power at this clock, or raise UnknownPowerError."""
    if amperes and volts:
        return Power(amperes * volts * 1000, volts)
    name = _measured_chip_of(board)
    if name is None:
        raise UnknownPowerError(f"no power was measured on {board.name}, so give {_GIVE}")
    chip = measured_chips()[name]
    # A lower clock also allows a lower core voltage, and no measurement shows by how much.
    if clock_hz != chip.clock_mhz * 10**6:
        raise UnknownPowerError(
            f"the power of {name} was measured only at {chip.clock_mhz} MHz, so give {_GIVE} for "
            f"{clock_hz / 1e6:g} MHz"
        )
    volts = volts or chip.usual_volts
    if not chip.supply_volts[0] <= volts <= chip.supply_volts[1]:
        raise UnknownPowerError(
            f"{name} cannot run on {volts:g} V without another regulator, so give --current too"
        )
    return Power(
        chip.milliwatts_at(volts), volts, chip.regulator, chip.usual_volts, _evidence_for(name)
    )


def _measured_chip_of(board: Board) -> str | None:
    """Return the built-in chip that the board is or stands in for, if its power was measured."""
    chip = board.chip or chip_of_part(board.entry.chip or "", built_in_chips().values())
    return chip.built_in if chip and chip.built_in in measured_chips() else None


def _evidence_for(name: str) -> str:
    own = power_errors(name)
    return f"{own} on this chip" if own else f"{power_errors()} on other chips"
