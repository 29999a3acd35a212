"""Sum up a measurement's check, as a Check for the result and as sentences."""

import math
from collections.abc import Iterator

import ai_edge_litert

from microbench.check.bounds import short_number
from microbench.check.causes import StaleShape
from microbench.check.evidence import Mismatch
from microbench.check.workload import TIMED, Workload
from microbench.dataset.load import Dataset
from microbench.measure.sequence import Measurement
from microbench.model import facts
from microbench.model.graph import Model
from microbench.results.schema import Check, InputSource, WrongOperator
from microbench.running.case import Case
from microbench.running.places import place_of

_MOST_HOOK_COST = 50  # This is for one operator, in instructions or cycles.


def first_mismatch(measured: Measurement) -> Mismatch | None:
    findings = (each.finding for attempt in measured.passes for each in attempt.performed)
    later = measured.long.mismatch if measured.long else None
    return next((each.mismatch for each in findings if each and each.mismatch), later)


def blamed_sample(workload: Workload, measured: Measurement) -> str:
    """Return a sentence that names the failing sample, if only the pass over all samples failed."""
    usual = (each for each in (measured.traced, measured.plain) if each)
    sample, inputs = measured.long.blamed if measured.long else None, workload.data.inputs
    if sample is None or inputs is None or not all(each.is_clean for each in usual):
        return ""
    place = inputs.place(sample)
    return f" That was on sample {sample:,}{f' ({place})' if place else ''}."


def summarise_check(case: Case, workload: Workload, measured: Measurement) -> Check:
    findings = [each.finding for attempt in measured.passes for each in attempt.performed]
    errors = [each.max_error for each in findings if each and each.max_error is not None]
    if measured.long and measured.long.max_error is not None:
        errors.append(measured.long.max_error)
    evidence, mismatch = measured.evidence, first_mismatch(measured)
    is_proven = measured.is_clean and not why_unverified(workload, measured)
    reference = evidence.reference if evidence else None
    wrong = None
    if (
        mismatch
        and mismatch.kind == "operator"
        and not mismatch.stale
        and (operator := mismatch.operator)
    ):
        error = _finite(mismatch.miss.error)
        wrong = WrongOperator(subgraph=0, index=operator.index, op=operator.op, max_error=error)
    return Check(
        passed=False if mismatch else True if is_proven else None,
        max_error=_finite(max(errors)) if errors else None,
        reference=f"{reference}, state cleared" if measured.clears_state else reference,
        tolerance=evidence.tolerance if evidence else None,
        inputs=workload.total_samples,
        seed=workload.seed,
        inputs_sha256=workload.inputs_sha256,
        first_wrong_operator=wrong,
        operators_checked=evidence.operators_checked if evidence and measured.is_clean else None,
        further_inputs=workload.further_count,
        data=(*workload.data.account, *_about_state(workload, measured, case.runtime.info.name)),
        labels_sha256=workload.data.labels.sha256 if workload.data.labels else None,
        source_sha256=case.options.source_sha256,
        reference_version=ai_edge_litert.__version__ if reference else None,
        source=_source(workload.data),
    )


def _source(data: Dataset) -> InputSource | None:
    if data.inputs is None:
        return None
    return InputSource(name=data.input_name, samples=len(data.inputs), ranges=data.input_ranges)


def _about_state(workload: Workload, measured: Measurement, runtime: str) -> Iterator[str]:
    if workload.seed is None and workload.total_samples > 1 and facts.state_holders(workload.model):
        yield (
            f"State: {runtime} clears it for each sample."
            if measured.clears_state
            else "State: the model's is kept from each sample to the next, so their order counts."
        )


def why_unverified(workload: Workload, measured: Measurement) -> str | None:
    """Return why a run that showed no error is still not proven right, or None if it is proven."""
    evidence = measured.evidence
    assert evidence is not None and measured.plain is not None
    calls = measured.timed_calls
    # Where the outputs hardly vary, only the time can show that the plain image skips the work.
    in_operators = sum(call.time - _MOST_HOOK_COST for call in calls)
    if 2 * measured.plain.performed[TIMED].invoke.time < in_operators:
        return (
            "The image that is timed does under half the work of the one that was checked; "
            "make the adapter run the same code with and without MB_TRACE."
        )
    if evidence.unreferenced and workload.inferences[0].expected is None:
        return (
            f"No reference can judge {evidence.unreferenced}, so nothing checked the outputs; "
            "supply them with --expected."
        )
    if evidence.could_be_constant and workload.tolerance is None:
        advice = "give --input samples whose outputs differ"
        if evidence.operators_hidden:
            advice = f"have the adapter pass each operator's output, or {advice}"
        return (
            "The outputs differ too little between inputs, so a constant or stale answer could "
            f"have passed; {advice}."
        )
    return None


def explain_mismatch(model: Model, mismatch: Mismatch) -> str:
    if mismatch.stale:
        return explain_shape(model, mismatch.stale)
    if beyond := mismatch.overflow:
        return (
            f"{_where_wrong(model, mismatch)}. That input reaches {beyond.value:.4g}, outside the "
            f"quantized range of {beyond.low:.4g} to {beyond.high:.4g}, where LiteRT clamps it; "
            "clamp or scale your inputs first"
        )
    return _where_wrong(model, mismatch)


def explain_shape(model: Model, stale: StaleShape) -> str:
    """Return the sentence for a tensor whose shape in the file is not the one LiteRT computes."""
    computed = "x".join(map(str, stale.computed)) or "one number"
    stated = "x".join(map(str, stale.tensor.shape))
    problem = f"LiteRT's result of {stale.operator} is {computed}, but the file "
    if not stated:
        return f"{problem}gives it no shape, so a device keeps room for one number only"
    cure = ""
    if any(tensor.has_open_batch for tensor in model.inputs):
        cure = "; convert it with a fixed batch, as in keras.Input(batch_size=1)"
    return f"{problem}says {stated}, which is what a device computes{cure}"


def _where_wrong(model: Model, mismatch: Mismatch) -> str:
    miss, operator = mismatch.miss, mismatch.operator
    amount = f"off by {short_number(miss.error)}" if math.isfinite(miss.error) else "not a number"
    amount += f" (tolerance {short_number(miss.allowed)})"
    if operator:
        what = f"output {mismatch.position}" if len(operator.outputs) > 1 else "result"
        relation = "in" if mismatch.kind == "operator" else "in or before"
        place = place_of(model, (operator.subgraph, operator.index), relation)
        return f"It first goes wrong{place}, whose {what} is {amount}"
    return f"Output {mismatch.position} is {amount}" + {
        "expected": " against --expected",
        "unchained": " against what its last operator produced",
        "plain": " in the image that is timed, against the image with hooks",
    }.get(mismatch.kind, "")


def _finite(error: float) -> float | None:
    return error if math.isfinite(error) else None
