"""What a reader of one run's figures should be told."""

from microbench.board.catalogue import Board
from microbench.cases.checking import explain_mismatch
from microbench.check.evidence import Evidence
from microbench.check.workload import Workload
from microbench.measure.sequence import Measurement
from microbench.results.schema import ResultWarning, Run


def run_warnings(
    run: Run, board: Board, workload: Workload, measured: Measurement
) -> tuple[ResultWarning, ...]:
    name, messages = run.runtime.name, {}
    if run.memory.leak:
        messages["leak"] = (
            f"{name} leaks {run.memory.leak:,} bytes of heap in each inference, so its RAM figure "
            "holds for a few inferences only. Mend the leak before relying on it."
        )
    if measured.clears_state:
        messages["clears_state"] = (
            f"{name} clears the LSTM's state for each inference, and was checked on that basis. "
            "That suits a model that takes a whole sequence at once, but not a streaming one."
        )
    if retries := sum(attempt.retries for attempt in measured.passes):
        messages["retries"] = (
            f"{name} was measured again {retries} time(s), after damaged frames, a reset or a "
            "hang. The figures are sound, but check the cable and the power supply."
        )
    stated, top_mhz = run.board.clock_hz, board.entry.clock_mhz
    if stated and top_mhz and stated < top_mhz * 10**6 and run.board.counter != "user":
        messages["reset_clock"] = (
            f"{name} ran at {stated / 1e6:g} MHz, since the {top_mhz} MHz clock did not start. "
            "With fewer wait states it needs fewer cycles; check the board's name and its power."
        )
    if run.time.inference is not None and run.board.clock_hz and run.time.microseconds is None:
        seen = measured.observed_clock_hz
        messages["clock_mismatch"] = (
            f"{name}: the board states a clock of {run.board.clock_hz / 1e6:g} MHz, but the host "
            + (f"timed {seen / 1e6:.3g} MHz" if seen else "could not time it")
            + ". The cycles stand and the microseconds are withheld; check the clock set-up."
        )
    if run.status == "ok" and measured.evidence:
        messages |= _about_the_check(name, workload, measured.evidence)
    return tuple(
        ResultWarning(
            code=code, message=message, model=run.model.name, board=run.board.name, runtime=name
        )
        for code, message in messages.items()
    )


def _about_the_check(name: str, workload: Workload, evidence: Evidence) -> dict[str, str]:
    messages = {}
    if evidence.could_be_constant:
        messages["weak_check"] = (
            f"{name} is within your tolerance, but a constant answer could have been too. "
            "Give --input samples whose outputs differ."
        )
    elif evidence.unreferenced:
        messages["weak_check"] = (
            f"{name} was held to --expected alone where no reference can judge "
            f"{evidence.unreferenced}. More samples make that check surer."
        )
    elif hidden := evidence.operators_hidden:
        messages["weak_check"] = (
            f"{name} did not show the results of {hidden:,} operator(s), so a small error in them "
            "could have passed. Its adapter can pass each one to mb_operator_end."
        )
    if evidence.biased:
        first, *others = evidence.biased
        messages["biased_rounding"] = (
            f"{name} is within one step, but its errors lean one way in {first}"
            + (f" and {len(others):,} more" if others else "")
            + ". That can add up over the layers, so check its rounding."
        )
    if evidence.overruled:
        messages["beyond_tolerance"] = (
            f"{name} is within your tolerance, but not within the default one. "
            f"{explain_mismatch(workload.model, evidence.overruled)}."
        )
    return messages
