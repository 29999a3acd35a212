"""Search for the best candidate, prove it, fall back if that fails, and sum up the outcome."""

from collections.abc import Collection
from pathlib import Path

from msgspec import structs

from microbench.model.graph import Model
from microbench.model.memory_plan import has_plan, planned_overlap
from microbench.optimizing.alternatives import further_changes, smaller_in_ram, unused_changes
from microbench.optimizing.bench import CannotRunError
from microbench.optimizing.candidate import Candidate
from microbench.optimizing.edges import edge_warnings
from microbench.optimizing.movement import Movement, measure_movement
from microbench.optimizing.optimization import KeptRewrite, LeastPossible, Optimization
from microbench.optimizing.proof import Equality, NotProvenError, prove
from microbench.optimizing.scores import softmax_outputs
from microbench.optimizing.search import Search
from microbench.optimizing.trials import Trials
from microbench.results import warnings
from microbench.results.schema import Result
from microbench.rewriting.catalogue import DROP_SOFTMAX, OVERLAP
from microbench.rewriting.draft import Draft
from microbench.rewriting.memory.demands import Demands, can_plan
from microbench.rewriting.memory.kernels import aligned
from microbench.runtimes.selection import how_to_get_one
from microbench.runtimes.tf_micro.resolver import upstream_call
from microbench.runtimes.tf_micro.runtime import TfMicro
from microbench.support.files import name_of, write_atomically


def optimize_to(
    output: Path, trials: Trials, metric: str | None, allowed: Collection[str]
) -> Optimization:
    """Write the best candidate whose proof holds, if any runs correctly, and return the summary."""
    original, bench = trials.original, trials.bench
    search = Search(trials, name_of(output), metric, allowed)
    if DROP_SOFTMAX.name in allowed and _spoils_the_score(trials):
        search.left_out[DROP_SOFTMAX.name] = (
            "your labels are probabilities, and scores cannot be compared with them. To use it, "
            "give classes as the labels, or no labels."
        )
    best, evidence, movement = _proven_best(trials, search)
    if best is None:
        return Optimization(
            result=_result(trials, original),
            output=None,
            file_sizes=(len(original.data), 0),
            left_out=search.left_out,
            offers=tuple(further_changes(trials, search.furthest, allowed)),
        )
    write_atomically(output, best.data)
    lineage, overlap = best.lineage, planned_overlap(best.model)
    after = trials.run(best)
    smaller = smaller_in_ram(trials, search, after, may_overlap=OVERLAP in allowed)
    overlapped = None
    if OVERLAP not in allowed:
        overlapped = smaller_in_ram(trials, search, smaller or after, may_overlap=True)
    calls_before, calls_after = (_resolver_calls(trials, each.model) for each in (original, best))
    return Optimization(
        result=_result(trials, best),
        output=output,
        file_sizes=(len(original.data), len(best.data)),
        steps=tuple(KeptRewrite(c.name, c.summary, c.is_exact, trials.run(c)) for c in lineage[1:]),
        evidence=tuple(evidence),
        movement=movement,
        has_plan=has_plan(best.model),
        overlap_tried_on=overlap.tried_on if overlap else None,
        left_out=search.left_out,
        offers=tuple(further_changes(trials, search.furthest, allowed)),
        unused=unused_changes(trials, search, best, allowed),
        smaller=smaller,
        smaller_with_overlap=overlapped,
        how_to_get_a_runtime=how_to_get_one(bench.board) if bench.runtime.is_yardstick else None,
        floor=_floor(trials, best),
        has_resolver=_has_resolver(trials),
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
            # If the search used it though it was left out, every candidate needs it. Only the
            # original is then left.
            if culprit.name in search.left_out:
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
    """Return the earliest candidate in the lineage whose proof fails, and why it does."""
    for candidate in last.lineage[1:-1]:
        try:
            if trials.works(candidate):
                _evidence(trials, candidate)
            else:
                prove(trials, candidate)
        except NotProvenError as earlier:
            return candidate, earlier
    return last, error


def _result(trials: Trials, written: Candidate) -> Result:
    """Return the runs before and after. Once a better file is written, the original may fail."""
    outcomes = [trials.outcome(each) for each in dict.fromkeys((trials.original, written))]
    runs = [outcome.run for outcome in outcomes]
    if len(runs) > 1 and runs[0].failed:
        runs[0] = structs.replace(runs[0], expected=True)
    of_the_file = [warnings.overlap(str(written.draft.tried_on))] if written.draft.tried_on else []
    if written.parent:
        of_the_file += edge_warnings(trials.original.model, written.model)
    raised = (
        *(warnings.about_run(each, runs[-1]) for each in of_the_file),
        *trials.bench.warnings,
        *(each for outcome in outcomes for each in outcome.warnings),
    )
    return Result(runs=tuple(runs), warnings=tuple(dict.fromkeys(raised)))


def _spoils_the_score(trials: Trials) -> bool:
    """Return whether the labels are real values that only a final softmax's output can match."""
    model = trials.original.model
    labels = trials.bench.options.given_for(model).data.labels
    return bool(labels and not labels.classes and labels.output in softmax_outputs(model))


def _has_resolver(trials: Trials) -> bool:
    """Return whether the user ships tf-micro, as one who measures a yardstick most likely does."""
    runtime = trials.bench.runtime
    return runtime.adapter == TfMicro.name or runtime.is_yardstick


def _resolver_calls(trials: Trials, model: Model) -> set[str]:
    """Return the resolver calls that the model needs, or its operators if there is no resolver."""
    has_resolver = _has_resolver(trials)
    return {(has_resolver and upstream_call(each)) or each.op for each in model.operators()}


def _floor(trials: Trials, candidate: Candidate) -> LeastPossible | None:
    """Return the least memory that the model could take, or None if it cannot be planned."""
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
    tensors = [t for t in (*model.inputs_of(peak), *model.outputs_of(peak)) if t.data is None]
    has_others = sum(aligned(each.size) for each in tensors) < max(needs)
    weights = sum(map(len, {tensor.data for tensor in model.main.tensors if tensor.data}))
    return LeastPossible(max(needs), str(peak), tuple(map(str, tensors)), has_others, weights)
