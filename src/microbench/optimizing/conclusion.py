"""Search, prove, fall back if the proof fails, and put together what was found."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from microbench.model.graph import Model
from microbench.model.memory_plan import has_plan, planned_overlap
from microbench.optimizing.bench import CannotRunError
from microbench.optimizing.candidate import Candidate
from microbench.optimizing.forecast import Forecast
from microbench.optimizing.movement import Movement, measure_movement
from microbench.optimizing.optimization import Floor, Optimization, Step
from microbench.optimizing.proof import Equality, NotProvenError, prove
from microbench.optimizing.search import Search
from microbench.optimizing.trials import Trials
from microbench.results.schema import Result
from microbench.rewriting.catalogue import OVERLAP
from microbench.rewriting.draft import Draft
from microbench.rewriting.memory.demands import Demands, can_plan
from microbench.rewriting.memory.dilation import dilation_choices
from microbench.rewriting.memory.planner import plan_memory
from microbench.rewriting.outlook import Opportunity, opportunities
from microbench.running.outcome import Outcome
from microbench.runtimes.tf_micro.resolver import upstream_call
from microbench.runtimes.tf_micro.runtime import TfMicro
from microbench.support.files import name_of, write_atomically


def optimize_to(
    output: Path, trials: Trials, metric: str | None, allowed: Collection[str]
) -> Optimization:
    """Write the best candidate whose proof holds, unless none runs rightly."""
    original = trials.original
    search = Search(trials, name_of(output), metric, allowed)
    best, evidence, movement = _proven_best(trials, search)
    if best is None:
        return Optimization(
            result=_result(trials, [trials.outcome(original)]),
            output=None,
            file_sizes=(len(original.data), 0),
            left_out=search.left_out,
            offers=tuple(_offers(trials, search.furthest, allowed)),
        )
    write_atomically(output, best.data)
    lineage, overlap = best.lineage, planned_overlap(best.model)
    calls_before, calls_after = (_resolver_calls(trials, each.model) for each in (original, best))
    return Optimization(
        result=_result(trials, [trials.outcome(each) for each in dict.fromkeys((original, best))]),
        output=output,
        file_sizes=(len(original.data), len(best.data)),
        steps=tuple(Step(c.name, c.summary, c.is_exact, trials.run(c)) for c in lineage[1:]),
        evidence=tuple(evidence),
        movement=movement,
        has_plan=has_plan(best.model),
        overlap_tried_on=overlap.tried_on if overlap else None,
        left_out=search.left_out,
        offers=tuple(_offers(trials, best, allowed)),
        floor=_floor(trials, best),
        resolver_added=tuple(sorted(calls_after - calls_before)),
        resolver_dropped=tuple(sorted(calls_before - calls_after)),
    )


def _proven_best(
    trials: Trials, search: Search
) -> tuple[Candidate | None, list[Equality], Movement | None]:
    while best := search.best():
        try:
            return best, *_evidence(trials, best)
        except NotProvenError as error:
            culprit, why = _first_unproven(trials, best, error)
            if culprit.name in search.left_out:  # a step that no other can do without
                original = trials.original
                return original if trials.works(original) else None, [], None
            search.left_out[culprit.name] = f"{why}."
    return None, [], None


def _evidence(trials: Trials, candidate: Candidate) -> tuple[list[Equality], Movement | None]:
    evidence = prove(trials, candidate)
    if all(each.is_exact for each in candidate.lineage):
        return evidence, None
    try:
        return evidence, measure_movement(trials, candidate)
    except CannotRunError as error:
        raise NotProvenError(f"its outputs could not be compared, since {error}") from None


def _first_unproven(
    trials: Trials, last: Candidate, error: NotProvenError
) -> tuple[Candidate, NotProvenError]:
    for candidate in last.lineage[1:-1]:
        try:
            if trials.works(candidate):
                _evidence(trials, candidate)
            else:
                prove(trials, candidate)
        except NotProvenError as earlier:
            return candidate, earlier
    return last, error


def _result(trials: Trials, outcomes: list[Outcome]) -> Result:
    """The original's failure fails nothing once a better file is written, as in the exit status."""
    runs = [outcome.run for outcome in outcomes]
    if len(runs) > 1 and runs[0].failed:
        runs[0] = structs.replace(runs[0], expected=True)
    warnings = (*trials.bench.warnings, *(each for o in outcomes for each in o.warnings))
    return Result(runs=tuple(runs), warnings=tuple(dict.fromkeys(warnings)))


def _resolver_calls(trials: Trials, model: Model) -> set[str]:
    """A yardstick has no resolver, and its user most likely ships tf-micro."""
    runtime = trials.bench.runtime
    is_for_tf_micro = runtime.adapter == TfMicro.name or runtime.is_yardstick
    return {(is_for_tf_micro and upstream_call(each)) or each.op for each in model.operators()}


def _offers(
    trials: Trials, candidate: Candidate, allowed: Collection[str]
) -> Iterator[Opportunity]:
    run, kernels = trials.run(candidate), trials.bench.library.kernels
    draft = candidate.draft.copy()
    unplanned = candidate.parent if candidate.draft.offsets and candidate.parent else candidate
    for offer in opportunities(unplanned.model, kernels):
        if offer.allow is None or offer.allow in allowed:
            continue
        if offer.allow != OVERLAP:
            if ("repair" in offer.helps) != trials.works(candidate):
                yield offer
            continue
        forecast = Forecast(draft, run, kernels)
        *_, dilated = dilation_choices(draft, kernels)
        plan = plan_memory(Demands.of(dilated, kernels, may_overlap=True))
        if forecast.may_follow_plans and plan and plan.size < forecast.activations:
            yield replace(offer, ram_saved=forecast.activations - plan.size)


def _floor(trials: Trials, candidate: Candidate) -> Floor | None:
    model, kernels = candidate.model, trials.bench.library.kernels
    draft, measured = Draft.of(model), trials.run(candidate).memory.arena_activations
    if not can_plan(draft):
        return None
    # A runtime that plans for itself may work in place without being told to.
    for may_overlap in (planned_overlap(model) is not None, True):
        demands = Demands.of(draft, kernels, may_overlap)
        needs = [need - more for need, more in zip(demands.needs(), demands.scratch, strict=True)]
        if measured is None or max(needs) <= measured:
            break
    peak = model.main.operators[needs.index(max(needs))]
    tensors = (t for t in (*model.inputs_of(peak), *model.outputs_of(peak)) if t.data is None)
    weights = sum(map(len, {tensor.data for tensor in model.main.tensors if tensor.data}))
    return Floor(max(needs), str(peak), tuple(map(str, tensors)), weights)
