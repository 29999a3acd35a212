"""Which of two candidates is better, given the user's goal and limits."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from microbench.results.metrics import DURATION, FLASH, RAM, TIME
from microbench.results.schema import Limit, Run

_WEIGHT_OF_THE_OTHERS = 0.005
"""The weight of all three costs beside the goal, so that a tiny gain excuses no great loss."""
_LEAST_GAIN_OF_STRIPES = 0.1
"""The share of RAM that stripes must save, unless a limit needs them.

They add two kernels and slow the model.
"""


class Rank(NamedTuple):
    """A candidate's sort key, in which lower is better."""

    shortfall: float
    """The sum of the shares by which limits are missed."""
    worsening: float
    """The sum of the shares by which costs grew. It is 0 where the goal lets them grow."""
    score: float
    """The logarithm of the cost to reduce, or of the product of all three."""
    file_size: int = 0


@dataclass(frozen=True)
class Tradeoff:
    """A candidate's three costs, and its limits."""

    time: float
    ram: float
    flash: float
    limits: tuple[Limit, ...] = ()
    has_stripes: bool = False

    @classmethod
    def of(cls, run: Run) -> "Tradeoff":
        time, ram, flash = (max(metric.read(run) or 0, 1) for metric in (TIME, RAM, FLASH))
        return cls(time, ram, flash, run.limits)

    def scaled(self, time: float, ram: float, flash: float) -> "Tradeoff":
        """Return these costs with other figures, and the limits' headroom moved to suit."""
        factors = {
            TIME.key: time / self.time,
            RAM.key: ram / self.ram,
            FLASH.key: flash / self.flash,
        }
        factors[DURATION.key] = factors[TIME.key]
        limits = (
            Limit(
                metric=each.metric,
                limit=each.limit,
                headroom=round(
                    each.limit - (each.limit - each.headroom) * factors.get(each.metric, 1)
                ),
            )
            for each in self.limits
        )
        return replace(self, time=time, ram=ram, flash=flash, limits=tuple(limits))

    @property
    def shortfall(self) -> float:
        """The sum of the shares by which the limits are missed."""
        return sum(max(-each.headroom, 0) / max(each.limit, 1) for each in self.limits)


@dataclass(frozen=True)
class Goal:
    """The rule by which candidates are ranked."""

    metric: str | None = None
    """The metric that may improve at the others' cost, if any may."""
    no_worse_than: Tradeoff | None = None

    def rank(self, costs: Tradeoff) -> Rank:
        figures = {TIME.key: costs.time, RAM.key: costs.ram, FLASH.key: costs.flash}
        overall = sum(math.log(max(figure, 1)) for figure in figures.values())
        if self.metric:
            score = math.log(max(figures[self.metric], 1)) + _WEIGHT_OF_THE_OTHERS * overall
            if costs.has_stripes and self.metric == RAM.key:
                score -= math.log(1 - _LEAST_GAIN_OF_STRIPES)
            return Rank(costs.shortfall, 0, score)
        before = self.no_worse_than or costs
        worsening = sum(max(new / getattr(before, key) - 1, 0) for key, new in figures.items())
        return Rank(costs.shortfall, worsening, overall)
