"""Predict what a layout would cost, from a measured run. This only decides what to measure."""

from dataclasses import replace

from microbench.model.memory_plan import Kernels
from microbench.optimizing.goal import Tradeoff
from microbench.results.schema import Run
from microbench.rewriting.draft import Draft
from microbench.rewriting.memory.costs import bookkeeping_bytes, copying_of, work_of
from microbench.rewriting.memory.demands import Demands
from microbench.rewriting.memory.layouts import Arrangement
from microbench.runtimes.model_files import may_follow_plans

_FLASH_OF_AN_OPERATOR = 120
_FLASH_OF_THE_STRIPES_KERNELS = 3_000
_FLASH_OF_A_PLAN = 100


class Forecast:
    """The likely costs of one graph's layouts, scaled from that graph's measured run."""

    def __init__(self, draft: Draft, run: Run, kernels: Kernels) -> None:
        self._draft, self._kernels = draft, kernels
        self._work, self._copying, self._bookkeeping = self._totals(draft)
        least = Demands.of(draft, kernels, may_overlap=False).least
        self.may_follow_plans = may_follow_plans(run)
        # A runtime that ignores plans would keep its own waste, so that does not count as a saving.
        self.activations = (self.may_follow_plans and run.memory.arena_activations) or least
        self._least_that_saves = self.activations if run.memory.is_arena_set_by_setup else 0
        # A model that is too large for the board has no figures, and only RAM matters then.
        self._costs = Tradeoff.of(run) if run.has_figures else Tradeoff(1e12, least + 1, 1e12)

    def of(self, layout: Arrangement, activations: int) -> Tradeoff:
        work, copying, bookkeeping = self._totals(layout.dilated)
        added = len(layout.dilated.operators) - len(self._draft.operators)
        growth = max(activations, self._least_that_saves) - self.activations
        costs = replace(self._costs, has_stripes=bool(layout.stripings))
        return costs.scaled(
            time=costs.time * work / self._work + copying - self._copying,
            ram=costs.ram + growth + bookkeeping - self._bookkeeping,
            flash=costs.flash
            + _FLASH_OF_A_PLAN
            + (_FLASH_OF_THE_STRIPES_KERNELS + added * _FLASH_OF_AN_OPERATOR if added else 0),
        )

    def _totals(self, draft: Draft) -> tuple[float, int, int]:
        return (
            1 + sum(work_of(draft, each, self._kernels) for each in draft.operators),
            sum(copying_of(draft, each) for each in draft.operators),
            sum(bookkeeping_bytes(draft, each) for each in draft.operators),
        )
