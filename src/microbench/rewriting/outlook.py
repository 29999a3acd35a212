"""A quick look at a graph, with no device: what `optimize` could do for it."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from microbench.model.flatbuffer import DAMAGE
from microbench.model.graph import Model
from microbench.model.memory_plan import Kernels, has_plan, plan_fault
from microbench.rewriting.catalogue import (
    DROP_PLAN,
    OPEN_BATCH,
    OVERLAP,
    PLAN,
    REWRITES,
    SHAPES,
    STRIPES,
    Benefit,
)
from microbench.rewriting.draft import Draft
from microbench.rewriting.memory.demands import Demands, can_plan
from microbench.rewriting.memory.dilation import dilation_choices
from microbench.rewriting.memory.stripe_choice import least_with_stripes
from microbench.rewriting.repairs.shapes import may_have_stale_shapes
from microbench.rewriting.scope import why_untouchable

_WORTH_SAYING = 0.02
"""The least share of the activations that counts as a saving."""


@dataclass(frozen=True)
class Opportunity:
    """A rewrite that applies to a model, and what it is likely to gain."""

    name: str
    phrase: str
    """What the rewrite does, in words that complete "optimize can ..."."""
    helps: tuple[Benefit, ...]
    allow: str | None = None
    """The name that --allow needs for this rewrite, if it needs one."""
    ram_saved: int = 0
    """About how many bytes of activations it saves, beyond the exact rewrites listed before it."""
    operators: tuple[int, ...] = ()
    """The indices of the main graph's operators that it removes or changes."""


def opportunities(
    model: Model,
    kernels: Kernels = "portable",
    activations: int | None = None,
    ram: int | None = None,
    has_wrong_shape: bool = False,
) -> list[Opportunity]:
    """Return the rewrites that apply. Only `optimize` can tell what each really gives.

    `activations` is the runtime's own figure, if known, which a plan may improve on. `ram` is the
    board's, which the file's own plan must fit. `has_wrong_shape` says that a run has shown one,
    since the graph alone does not always.
    """
    found: list[Opportunity] = []
    if why_untouchable(model) is None:
        with contextlib.suppress(*DAMAGE):  # A damaged model gets no advice, rather than an error.
            if plan_fault(model, ram, kernels):
                found.append(Opportunity(DROP_PLAN.name, DROP_PLAN.phrase, DROP_PLAN.helps))
            if has_wrong_shape or may_have_stale_shapes(Draft.of(model)):
                found.append(Opportunity(SHAPES.name, SHAPES.phrase, SHAPES.helps))
            found.extend(_look(model, kernels, activations))
    return found


def _look(model: Model, kernels: Kernels, activations: int | None) -> Iterator[Opportunity]:
    draft = Draft.of(model)
    first = least = Demands.of(draft, kernels, may_overlap=False).least
    is_stripped = not all(tensor.name for tensor in model.main.tensors)
    for rewrite in REWRITES:
        if rewrite in (SHAPES, OPEN_BATCH) or (rewrite.name == "strip" and is_stripped):
            continue
        for edited, _ in rewrite.attempts(draft):
            saved = 0
            if rewrite.helps != ("flash",):
                saved = max(least - Demands.of(edited, kernels, may_overlap=False).least, 0)
            helps = tuple(each for each in rewrite.helps if each != "ram" or saved)
            after = {each.index: each for each in edited.operators}
            changed = tuple(each.index for each in draft.operators if after.get(each.index) != each)
            allow = None if rewrite.is_exact else rewrite.name
            yield Opportunity(rewrite.name, rewrite.phrase, helps, allow, saved, changed)
            if rewrite.is_exact:
                draft, least = edited, least - saved
            break
    if can_plan(draft):
        yield from _layouts(draft, kernels, least, first, None if has_plan(model) else activations)


def _layouts(
    draft: Draft, kernels: Kernels, least: int, first: int, activations: int | None
) -> Iterator[Opportunity]:
    worthwhile = least * _WORTH_SAYING
    if activations and (saved := activations - first) > worthwhile:
        yield Opportunity(PLAN, "plan the arena better", ("ram",), ram_saved=saved)
    if (saved := least - least_with_stripes(draft, kernels)) > worthwhile:
        yield Opportunity(STRIPES, "run the largest layers in stripes", ("ram",), ram_saved=saved)
    *_, dilated = dilation_choices(draft, kernels)
    saved = least - Demands.of(dilated, kernels, may_overlap=True).least
    if saved > worthwhile and not has_plan(draft.source):
        yield Opportunity(OVERLAP, "lay outputs over their inputs", ("ram",), OVERLAP, saved)
