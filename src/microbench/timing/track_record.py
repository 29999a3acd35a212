"""How estimates have compared with silicon, and so how wide a range to give."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import mean

from microbench.board.chips import Chip, built_in_chips
from microbench.board.cores import CORES, Core
from microbench.timing.silicon import SiliconFigure, published

_ENOUGH_FIGURES = 4
"""With fewer, a chip's own figures say less than those of all the chips with its core."""

# The least that a range reaches to either side. The next program will differ from those that
# were checked, and the next chip more so.
_ON_A_CHECKED_CHIP = 0.10
_ON_A_CHECKED_CORE = 0.15
_UNCHECKED = 0.30
_STEP = 0.05

Factors = tuple[float, float]


@dataclass(frozen=True)
class TrackRecord:
    text: str
    worst_error: float | None
    factors: Factors
    """From the best estimate to the ends of its range."""
    operator_factors: Factors

    def range_around(self, cycles: int, is_operator: bool = False) -> tuple[int, int]:
        low, high = self.operator_factors if is_operator else self.factors
        return math.floor(cycles * low), math.ceil(cycles * high)


def track_record_for(core: Core, chip: Chip | None) -> TrackRecord:
    """Without a chip nothing was checked, since no silicon ran without wait states."""
    on_chip = _figures(lambda each: each == chip)
    on_core = _figures(lambda each: CORES[each.entry.core].family == core.family)
    if chip and len(_totals(on_chip)) >= _ENOUGH_FIGURES:
        figures, margin, where = on_chip, _ON_A_CHECKED_CHIP, "on this chip"
    else:
        margin = _ON_A_CHECKED_CORE if len(_totals(on_core)) >= _ENOUGH_FIGURES else _UNCHECKED
        is_only_chip = on_chip == on_core
        figures, where = on_core, "on this chip" if is_only_chip else "on chips with this core"
    errors = [abs(figure.error) for figure in _totals(figures)] if chip else []
    # An operator's error is not evened out by its neighbours', so its range is never the narrowest.
    factors = _holding(_totals(figures), margin), _holding(figures, max(margin, _ON_A_CHECKED_CORE))
    if not errors:
        return TrackRecord("not checked", None, *factors)
    seen = f"{errors[0]:.0%} off in 1 measurement"
    if len(errors) > 1:
        seen = (
            f"{mean(errors):.0%} off on average and {max(errors):.0%} at worst, "
            f"in {len(errors)} measurements"
        )
    return TrackRecord(f"{seen} {where}", round(max(errors), 4), *factors)


def _figures(is_wanted: Callable[[Chip], bool]) -> list[SiliconFigure]:
    chips = built_in_chips()
    sources = (s for s in published().sources if is_wanted(chips[s.chip]) and not s.ratio_to)
    return [figure for source in sources for figure in source.figures]


def _totals(figures: list[SiliconFigure]) -> list[SiliconFigure]:
    return [figure for figure in figures if figure.op is None]


def _holding(figures: list[SiliconFigure], margin: float) -> Factors:
    """The narrowest range, in whole steps, that would have held all these figures."""
    ratios = [1 - margin, 1 + margin, *(figure.silicon / figure.estimate for figure in figures)]
    steps = [round(ratio / _STEP, 6) for ratio in ratios]
    return math.floor(min(steps)) * _STEP, math.ceil(max(steps)) * _STEP
