"""How estimates have compared with silicon, and so how wide a range to give.

Figures from one publisher share a board, a compiler and a linker script, and so share most of
their error. Each publisher therefore counts once, however many figures it has.
"""

import functools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from statistics import fmean

from microbench.board.chips import Chip, built_in_chips
from microbench.board.cores import CORES, Core
from microbench.results.grouping import grouped
from microbench.timing.silicon import published

Factors = tuple[float, float]
"""The factors that turn the best estimate into the two ends of its range."""

_WIDE: Factors = (0.70, 1.30)
"""The range for int8 or float models on a core where too few publishers have measured them.

A single operator's range is never narrower than this.
"""

_ENOUGH_PUBLISHERS = 2
"""The fewest publishers on a core for a narrower range. One alone shows no spread."""

_STUDENTS_T = (6.314, 2.920, 2.353, 2.132, 2.015, 1.943, 1.895, 1.860, 1.833, 1.812)
"""Student's t for a two-sided 90% interval, for 1 to 10 degrees of freedom."""


@dataclass(frozen=True)
class SiliconCheck:
    """The estimate for a whole inference, beside the cycles that somebody measured."""

    publisher: str
    chip: str
    family: str
    is_float: bool
    silicon: int
    estimate: int

    @property
    def error(self) -> float:
        return self.estimate / self.silicon - 1

    @property
    def ratio(self) -> float:
        """The factor by which the estimate would have been right."""
        return self.silicon / self.estimate


@dataclass(frozen=True)
class TrackRecord:
    """How estimates on a core have compared with silicon, and the range that follows."""

    text: str
    worst_error: float | None
    factors: Factors

    def range_around(self, cycles: int, is_operator: bool = False) -> tuple[int, int]:
        # Errors partly cancel over a whole model, so a single operator gets a wider range.
        low, high = _holding([*self.factors, *_WIDE]) if is_operator else self.factors
        return math.floor(cycles * low), math.ceil(cycles * high)


@functools.cache
def silicon_checks() -> tuple[SiliconCheck, ...]:
    """Return the published totals whose library could be rebuilt."""
    chips = built_in_chips()
    return tuple(
        SiliconCheck(
            publisher=source.publisher or source.name,
            chip=source.chip,
            family=CORES[chips[source.chip].entry.core].family,
            is_float=figure.is_float,
            silicon=figure.silicon,
            estimate=figure.estimate + figure.harness,
        )
        for source in published().sources
        for figure in source.figures
        if figure.op is None and not source.ratio_to
    )


def track_record_for(core: Core, chip: Chip | None, is_float: bool | None = None) -> TrackRecord:
    """Return the errors seen on this core, and the range that a new figure should fall in.

    `is_float` says which arithmetic takes most of the time. With None, the errors are of both
    kinds, and the range is that of integers.
    """
    factors = factors_from(silicon_checks(), core.family, bool(is_float))
    on_core = [each for each in silicon_checks() if each.family == core.family]
    # No silicon ran without wait states, so a bare core was never checked.
    if not (chip and on_core):
        return TrackRecord("not checked", None, factors)
    alike = [each for each in on_core if is_float in (None, each.is_float)]
    kind = {None: "", False: "int8 ", True: "float "}[is_float]
    if not alike:
        return TrackRecord(f"not checked for {kind}models", None, factors)

    worst = max(abs(each.error) for each in alike)
    seen = f"{worst:.0%} off in 1 {kind}measurement"
    if len(alike) > 1:
        average = f"{mean_error(alike):.0%} off on average"
        seen = f"{average} and {worst:.0%} at worst, in {len(alike)} {kind}measurements"
    if chip.built_in is None:  # nobody has checked the memories that a user describes
        return TrackRecord(f"not checked, but {seen} on chips with this core", None, factors)
    is_only_chip = all(each.chip == chip.built_in for each in alike)
    where = "on this chip" if is_only_chip else "on chips with this core"
    return TrackRecord(f"{seen} {where}", round(worst, 4), factors)


def factors_from(checks: Sequence[SiliconCheck], family: str, is_float: bool) -> Factors:
    """Return the range in which nine in ten figures from a new publisher should fall."""
    on_cores = grouped((each.family, each) for each in checks if each.is_float == is_float)
    confirmed = {
        name: alike
        for name, alike in on_cores.items()
        if count_publishers(alike) >= _ENOUGH_PUBLISHERS
    }
    if family in confirmed:
        return _holding([1, *_prediction_interval([*chain(*confirmed.values())])])
    return _holding([*_WIDE, *(each.ratio for each in on_cores.get(family, ()))])


def _prediction_interval(checks: Sequence[SiliconCheck]) -> Factors:
    """Return Student's interval for the next publisher's ratio, worked out on logarithms."""
    publishers = count_publishers(checks)
    centre = mean_by_publisher(checks, lambda each: math.log(each.ratio))
    squares = mean_by_publisher(checks, lambda each: (math.log(each.ratio) - centre) ** 2)
    freedom = publishers - 1
    # The centre is itself uncertain, the more so the fewer publishers it rests on.
    variance = squares * publishers / freedom * (1 + 1 / publishers)
    reach = _STUDENTS_T[min(freedom, len(_STUDENTS_T)) - 1] * math.sqrt(variance)
    return math.exp(centre - reach), math.exp(centre + reach)


def _holding(ratios: Sequence[float]) -> Factors:
    """Return the narrowest range in whole percent that holds all these ratios."""
    percents = [round(100 * ratio, 6) for ratio in ratios]
    return math.floor(min(percents)) / 100, math.ceil(max(percents)) / 100


def mean_error(checks: Sequence[SiliconCheck]) -> float:
    return mean_by_publisher(checks, lambda each: abs(each.error))


def mean_by_publisher(
    checks: Sequence[SiliconCheck], value: Callable[[SiliconCheck], float]
) -> float:
    """Return the mean of each publisher's own mean."""
    figures = Counter(each.publisher for each in checks)
    return fmean(map(value, checks), [1 / figures[each.publisher] for each in checks])


def count_publishers(checks: Sequence[SiliconCheck]) -> int:
    return len({each.publisher for each in checks})
