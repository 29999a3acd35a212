"""Try the rewrites in order, keep each that measures better, and then choose a layout."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from microbench.model.memory_plan import has_plan, plan_fault
from microbench.optimizing.candidate import Candidate
from microbench.optimizing.forecast import Forecast
from microbench.optimizing.goal import Goal, Rank, Tradeoff
from microbench.optimizing.trials import Trials
from microbench.rewriting.catalogue import (
    DROP_PLAN,
    OPEN_BATCH,
    OVERLAP,
    PLAN,
    REWRITES,
    STRIPES,
    Rewrite,
)
from microbench.rewriting.memory.layouts import Arrangement, layouts_of
from microbench.rewriting.memory.planner import MemoryPlan, plan_memory

_LAYOUTS_MEASURED = 2
_LAYOUTS_MEASURED_TO_MEET_A_LIMIT = 6
_RUNS_AFTER_THE_REWRITES = 5
"""The runs that the progress bar expects at the end: one for a layout, and four for the proof."""


class Search:
    """The search for the best candidate. `best` can be called again after leaving a rewrite out."""

    def __init__(
        self, trials: Trials, file_name: str, metric: str | None, allowed: Collection[str]
    ) -> None:
        self._trials, self._file_name = trials, file_name
        self.metric, self._allowed = metric, allowed
        self._goal = Goal(metric)
        self._working: list[Candidate] = []
        self.left_out: dict[str, str] = {}
        """The reason why each rewrite must not be used, by its name."""
        self.weighed: dict[str, Candidate] = {}
        """The candidate that each rewrite last made of a working one, whether kept or not."""
        self.furthest = trials.original
        """The last candidate that the rewrites led to, before any layout was tried."""

    def best(self) -> Candidate | None:
        """Return the best candidate that works, which may be the original, or None if none does."""
        trials, current = self._trials, self._trials.original
        likely = list(self._likely_steps())
        trials.bench.expect(len(likely) + _RUNS_AFTER_THE_REWRITES)
        trials.prepare(likely)
        self._working = []
        self._note(current)
        for step in self._first_steps():
            self._note(current := step)
        ends = list(self._ends(current))
        for end in ends:
            if trials.works(end) or trials.run(end).status == "does_not_fit":
                self._try_layouts(end)
        best = min(self._working, key=self._rank, default=None)
        self.furthest = next((end for end in ends if best and end in best.lineage), ends[0])
        if best and best.parent and best.parent.name == STRIPES:
            self._note(best.parent)  # The runtime may do as well without the plan.
        return min(self._working, key=self._rank, default=None)

    def _rewrites(self) -> list[Rewrite]:
        permitted = (each for each in REWRITES if each.is_exact or each.name in self._allowed)
        return [each for each in permitted if each.name not in self.left_out]

    def _is_called_for(self, rewrite: Rewrite, current: Candidate) -> bool:
        if rewrite is OPEN_BATCH and self._trials.run(current).status == "does_not_fit":
            return False
        return not (rewrite.only_repairs and self._trials.works(current))

    def _first_steps(self) -> Iterator[Candidate]:
        """Yield the steps without which no other rewrite could be written."""
        current = self._trials.original
        if current.unloadable:
            summary = "moved the weights inside the flatbuffer"
            yield (current := current.child(current.draft, self._file_name, "inside", summary))
        if has_plan(current.model):
            yield from self._children(current, DROP_PLAN)
        elif not current.parent and any(not each.is_exact for each in self._rewrites()):
            # Any written file stores equal data once. That is a step of its own, so that its gain
            # is not credited to a change of the outputs.
            shared = current.child(
                current.draft, self._file_name, "share", "stored equal data once"
            )
            if len(shared.data) < len(current.data):
                yield shared

    def _likely_steps(self) -> Iterator[Candidate]:
        """Yield the candidates that a working model leads to, if every rewrite helps."""
        steps = [self._trials.original, *self._first_steps()]
        for rewrite in self._rewrites():
            child = None if rewrite.only_repairs else next(self._children(steps[-1], rewrite), None)
            steps += [child] if child else []
        yield from steps

    def _children(self, parent: Candidate, rewrite: Rewrite) -> Iterator[Candidate]:
        for draft, summary in rewrite.attempts(parent.draft):
            yield parent.child(draft, self._file_name, rewrite.name, summary, rewrite.is_exact)

    def _ends(self, start: Candidate) -> Iterator[Candidate]:
        """Yield the candidates that the rewrites lead to, before any layout is tried."""
        # First accept a rewrite that worsens one cost, since a later one may win that back. If none
        # does, start again and accept only those that worsen nothing.
        end = self._after_all(start, may_borrow=("worsening",))
        if self._trials.works(end) and self._rank(end).worsening:
            end = self._after_all(start, may_borrow=())
        yield end
        # In the same way, a rewrite may miss a limit that later rewrites or a layout then meet.
        was_any_declined = not set(self.weighed.values()) <= set(end.lineage)
        if was_any_declined and self._trials.run(end).limits:
            bold = self._after_all(start, may_borrow=("worsening", "shortfall"))
            if bold.data != end.data:
                yield bold

    def _after_all(self, current: Candidate, may_borrow: tuple[str, ...]) -> Candidate:
        """Return the last candidate. `may_borrow` names the fields of Rank that may get worse."""
        for rewrite in self._rewrites():
            if self._is_called_for(rewrite, current):
                current = self._after(current, rewrite, may_borrow)
        return current

    def _after(
        self, current: Candidate, rewrite: Rewrite, may_borrow: tuple[str, ...]
    ) -> Candidate:
        """Return the candidate to go on from. Until one works, every rewrite may be the cure."""
        trials, child = self._trials, None
        for child in self._children(current, rewrite):
            if not self._note(child):
                continue
            if not trials.works(current):
                return child
            self.weighed[rewrite.name] = child
            new, old = self._rank(child), self._rank(current)
            ignored = dict.fromkeys(may_borrow, 0)
            is_better_otherwise = new._replace(**ignored) < old._replace(**ignored)
            return child if new < old or is_better_otherwise else current
        if child and trials.works(current):
            self._leave_out(child)
            return current
        return child or current

    def _note(self, candidate: Candidate) -> bool:
        """Enter the candidate for the final choice if it works, and return whether it does."""
        if not self._trials.works(candidate):
            return False
        if not self._working:
            costs = Tradeoff.of(self._trials.run(candidate))
            self._goal = Goal(self.metric or ("time" if costs.shortfall else None), costs)
        self._working.append(candidate)
        return True

    def _rank(self, candidate: Candidate) -> Rank:
        has_stripes = any(each.name == STRIPES for each in candidate.lineage)
        costs = replace(Tradeoff.of(self._trials.run(candidate)), has_stripes=has_stripes)
        # A runtime that compiles the model gains nothing from a smaller file, but its user may.
        return self._goal.rank(costs)._replace(file_size=len(candidate.data))

    def _leave_out(self, candidate: Candidate) -> None:
        run = self._trials.run(candidate)
        self.left_out[candidate.name] = f"with it, the run is {run.status}. {run.reason}"

    def _try_layouts(self, current: Candidate) -> None:
        """Measure the most promising layouts, for as long as they may beat the best so far."""
        trials, library = self._trials, self._trials.bench.library
        forecast = Forecast(current.draft, trials.run(current), library.kernels)
        may_overlap = OVERLAP in self._allowed and forecast.may_follow_plans
        hopes = {
            layout: self._goal.rank(forecast.of(layout, layout.demands.least))
            for layout in layouts_of(current.draft, library, may_overlap)
        }
        plans: dict[Arrangement, MemoryPlan] = {}
        measured = 0
        while hopes:
            layout = min(hopes, key=hopes.__getitem__)
            hope, best = hopes.pop(layout), min(map(self._rank, self._working), default=None)
            is_urgent = best is None or best.shortfall > hope.shortfall == 0
            most = _LAYOUTS_MEASURED_TO_MEET_A_LIMIT if is_urgent else _LAYOUTS_MEASURED
            if measured >= most or (best and hope >= best._replace(file_size=0)):
                return
            if self.is_ruled_out(layout):
                continue
            if layout in plans:
                measured += self._try_layout(current, layout, plans[layout])
            elif plan := plan_memory(layout.demands):
                plans[layout] = plan
                hopes[layout] = self._goal.rank(forecast.of(layout, plan.size))

    def _names(self, layout: Arrangement) -> tuple[str, ...]:
        name = OVERLAP if layout.may_overlap else PLAN
        return (STRIPES, name) if layout.stripings else (name,)

    def is_ruled_out(self, layout: Arrangement) -> bool:
        """Return whether the layout needs a rewrite that was left out."""
        return not self.left_out.keys().isdisjoint(self._names(layout))

    def laid_out(self, current: Candidate, layout: Arrangement, plan: MemoryPlan) -> Candidate:
        """Return the candidate with the layout's stripes, if it has any, and with the plan."""
        if layout.stripings:
            current = current.child(
                layout.striped, self._file_name, STRIPES, layout.stripes_summary
            )
        draft = layout.with_plan(plan, self._trials.bench.library)
        return current.child(draft, self._file_name, self._names(layout)[-1], layout.plan_summary)

    def _try_layout(self, current: Candidate, layout: Arrangement, plan: MemoryPlan) -> bool:
        """Measure a layout, and return whether it ran correctly or was merely too large."""
        trials, library = self._trials, self._trials.bench.library
        planned = self.laid_out(current, layout, plan)
        if fault := plan_fault(planned.model, kernels=library.kernels):
            self.left_out[planned.name] = f"its plan failed the check. {fault.sentence}"
            return False
        if self._note(planned) or trials.run(planned).status == "does_not_fit":
            return True
        striped = planned.parent if layout.stripings else None
        self._leave_out(striped if striped and not self._note(striped) else planned)
        return False
