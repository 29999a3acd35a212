"""What the user could have had instead of the written file, and at what price."""

from collections.abc import Collection
from dataclasses import dataclass

from microbench.model.memory_plan import plan_fault
from microbench.optimizing.candidate import Candidate
from microbench.optimizing.forecast import Forecast
from microbench.optimizing.goal import Tradeoff
from microbench.optimizing.search import Search
from microbench.optimizing.trials import Trials
from microbench.results.metrics import COSTS
from microbench.results.schema import Run
from microbench.rewriting.catalogue import OVERLAP, REWRITES
from microbench.rewriting.memory.layouts import layouts_of
from microbench.rewriting.memory.planner import plan_memory
from microbench.rewriting.outlook import Opportunity, opportunities

_WORTH_SAYING = 0.02
"""The least share of a cost that is offered as a saving."""


@dataclass(frozen=True)
class UnusedChange:
    """A change that --allow permitted, but that is not in the written file."""

    applies: bool
    """Whether the model has anything that it could change."""
    runs: tuple[Run, Run] | None = None
    """The runs without it and with it, if it was measured."""
    goal: str | None = None
    """The --goal that it would serve, if the user gave another or none."""


def unused_changes(
    trials: Trials, search: Search, best: Candidate, allowed: Collection[str]
) -> dict[str, UnusedChange]:
    """Return each allowed change that is neither in the file nor left out for a fault."""
    names = {*allowed} - {each.name for each in best.lineage} - {*search.left_out}
    found = {OVERLAP: UnusedChange(applies=True)} if OVERLAP in names else {}
    for rewrite in (each for each in REWRITES if each.name in names):
        if (child := search.weighed.get(rewrite.name)) and child.parent:
            before, after = trials.run(child.parent), trials.run(child)
            goal = _goal_served(before, after, search.metric)
            found[rewrite.name] = UnusedChange(True, (before, after), goal)
        else:
            found[rewrite.name] = UnusedChange(any(rewrite.attempts(search.furthest.draft)))
    return found


def _goal_served(before: Run, after: Run, own_goal: str | None) -> str | None:
    ratios = {each.key: (each.read(after) or 1) / (each.read(before) or 1) for each in COSTS}
    goal = min(ratios, key=ratios.__getitem__)
    is_worthwhile = ratios[goal] < 1 - _WORTH_SAYING and not after.is_over_limit
    return goal if is_worthwhile and goal != own_goal else None


def further_changes(
    trials: Trials, candidate: Candidate, allowed: Collection[str]
) -> list[Opportunity]:
    """Return the rewrites that --allow could add: repairs or, for a model that runs, savings."""
    return [
        each
        for each in opportunities(candidate.model, trials.bench.library.kernels)
        if each.allow not in (None, OVERLAP, *allowed)
        and ("repair" in each.helps) != trials.works(candidate)
    ]


def smaller_in_ram(trials: Trials, search: Search, than: Run, may_overlap: bool) -> Run | None:
    """Return the run of the smallest layout, if it takes notably less RAM than the given run.

    A forecast is not enough, since a runtime's set-up may need the RAM that the tensors give up.
    """
    start, library = search.furthest, trials.bench.library
    if not trials.works(start) or than.memory.is_arena_set_by_setup:
        return None
    most = Tradeoff.of(than).ram * (1 - _WORTH_SAYING)
    forecast = Forecast(start.draft, trials.run(start), library.kernels)
    layouts = layouts_of(start.draft, library, may_overlap and forecast.may_follow_plans)
    usable = (each for each in layouts if not search.is_ruled_out(each))
    layout = min(usable, key=lambda each: forecast.of(each, each.demands.least).ram, default=None)
    plan = plan_memory(layout.demands) if layout else None
    if layout is None or plan is None or forecast.of(layout, plan.size).ram >= most:
        return None
    candidate = search.laid_out(start, layout, plan)
    if plan_fault(candidate.model, kernels=library.kernels) or not trials.works(candidate):
        return None
    run = trials.run(candidate)
    return run if Tradeoff.of(run).ram < most and not _misses_more(run, than) else None


def _misses_more(run: Run, other: Run) -> bool:
    """Return whether the run misses a limit that the other meets."""
    return bool(run.exceeded_limits.keys() - other.exceeded_limits.keys())
