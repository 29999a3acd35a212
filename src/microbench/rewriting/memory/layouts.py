"""The ways to lay a graph out in the arena: with or without stripes, overlap and dilation."""

from collections.abc import Iterator
from dataclasses import dataclass

from microbench.model.memory_plan import KernelLibrary
from microbench.rewriting.draft import Draft
from microbench.rewriting.memory.demands import Demands, can_plan
from microbench.rewriting.memory.dilation import dilation_choices
from microbench.rewriting.memory.planner import MemoryPlan
from microbench.rewriting.memory.stripe_choice import striping_choices
from microbench.rewriting.memory.stripes import Striping, apply_stripes
from microbench.support.text import counted


@dataclass(frozen=True, eq=False)
class Arrangement:
    """A graph that is ready for the planner."""

    striped: Draft
    stripings: tuple[Striping, ...]
    dilated: Draft
    demands: Demands

    @property
    def may_overlap(self) -> bool:
        return bool(self.demands.trails)

    @property
    def stripes_summary(self) -> str:
        layers = counted(sum(len(each.positions) for each in self.stripings), "layer")
        counts = " and ".join(dict.fromkeys(str(len(each.stripes)) for each in self.stripings))
        return f"ran {layers} in {counts} stripes"

    @property
    def plan_summary(self) -> str:
        if not self.may_overlap:
            return "planned memory, with no overlap"
        pairs = zip(self.striped.operators, self.dilated.operators, strict=True)
        dilated = sum(before != after for before, after in pairs)
        return "planned memory, with overlap" + (
            f" ({counted(dilated, 'layer')} dilated)" if dilated else ""
        )

    def with_plan(self, plan: MemoryPlan, library: KernelLibrary) -> Draft:
        planned = self.dilated.copy()
        planned.offsets = plan.offsets
        planned.tried_on = library if self.may_overlap else None
        return planned


def layouts_of(draft: Draft, library: KernelLibrary, may_overlap: bool) -> Iterator[Arrangement]:
    if not can_plan(draft):
        return
    kernels = library.kernels
    for stripings in ([], *striping_choices(draft, kernels, may_overlap)):
        striped = draft.copy()
        apply_stripes(striped, stripings)
        apart = Demands.of(striped, kernels, may_overlap=False)
        yield Arrangement(striped, tuple(stripings), striped, apart)
        for dilated in dilation_choices(striped, kernels) if may_overlap else ():
            demands = Demands.of(dilated, kernels, may_overlap=True)
            if demands.least < apart.least:
                yield Arrangement(striped, tuple(stripings), dilated, demands)
