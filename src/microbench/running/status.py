"""Why a run that reached its device is not `ok`."""

import re
from collections.abc import Iterable
from dataclasses import replace

from microbench.board.device import LockupError
from microbench.check.evidence import Mismatch
from microbench.check.workload import Workload
from microbench.image.symbols import Symbols
from microbench.measure.passes import ATTEMPTS, Pass, PassFailure, StrayWrite
from microbench.measure.sequence import Measurement
from microbench.model import facts
from microbench.results.schema import Cause
from microbench.running.case import Case, Program
from microbench.running.check_summary import (
    blamed_sample,
    explain_mismatch,
    first_mismatch,
    why_unverified,
)
from microbench.running.places import place_of
from microbench.running.reasons import Reason
from microbench.support.text import without_folders
from microbench.wire.link import NoAnswerError, RestartedError
from microbench.wire.protocol import (
    UNKNOWN,
    Fault,
    FaultKind,
    LogText,
    StepReply,
    StepStatus,
)

_LONGEST_QUOTE = 200
# The keys are bits of the Configurable Fault Status Register.
_FAULT_CAUSES = {
    0: "a jump to memory that holds no code",
    1: "a forbidden memory access",
    8: "a jump to unmapped memory",
    9: "a bus error",
    10: "a bus error",
    16: "an undefined instruction",
    17: "a call through a bad pointer",
    19: "an FPU instruction with no FPU",
    24: "an unaligned access",
    25: "a division by zero",
}


def reason_for(
    case: Case, program: Program, workload: Workload, measured: Measurement
) -> Reason | None:
    """Return why the run is not `ok`, or None if it is."""
    if error := measured.device_error:
        cause: Cause = "crash" if isinstance(error, LockupError) else "device"
        return Reason(cause, without_folders(str(error)))
    if measured.is_clean:
        doubt = why_unverified(workload, measured)
        return Reason("weak_check", doubt) if doubt else None
    reason = _explain(case, program, measured)
    return replace(reason, text=reason.text + blamed_sample(workload, measured))


def _explain(case: Case, program: Program, measured: Measurement) -> Reason:
    # A fault that is found by re-running suspect samples leaves every pass clean, so the last pass
    # stands in.
    bad = next((each for each in measured.passes if not each.is_clean), measured.passes[-1])
    errors = [text for text in bad.log if text.is_error]
    # The first logged error may come from another operator than the one that failed.
    failed = bad.failure and bad.failure.step and bad.failure.step.failed_operator
    errors = [text for text in errors if failed and text.operator == failed] or errors
    logged = next(iter(log_lines(errors)), "")
    the_rest = (
        " --format json has the whole line, in its log." if len(logged) > _LONGEST_QUOTE else ""
    )
    logging_operator = errors[0].operator if errors else None
    logged_in = place_of(case.model, logging_operator)
    if bad.failure:
        symbols = None
        if images := program.images:
            image = images.traced if images.traced and bad.hello.is_traced else images.plain
            symbols = Symbols(images.toolchain, image.path)
        reason = _explain_failure(case, bad, bad.failure, symbols, logged)
    elif mismatch := first_mismatch(measured):
        reason = _wrong_output(case, mismatch)
    else:
        text = f"It logged an error{logged_in} but reported success: {_quoted(logged)}.{the_rest}"
        return Reason("logged_error", text, logging_operator)
    where = "" if logging_operator == reason.operator else logged_in
    text = reason.text + (f"; it logged {_quoted(logged)}{where}.{the_rest}" if logged else ".")
    if reason.cause == "wrong_result" and program.recipe.likely_trouble:
        text += f" {program.recipe.likely_trouble}"
    return Reason(reason.cause, text, reason.operator or logging_operator)


def _wrong_output(case: Case, mismatch: Mismatch) -> Reason:
    operator = mismatch.stale.operator if mismatch.stale else mismatch.operator
    return Reason(
        "wrong_shape" if mismatch.stale else "wrong_result",
        explain_mismatch(case.model, mismatch),
        (operator.subgraph, operator.index) if operator else None,
    )


def _quoted(line: str) -> str:
    """Return a line of a runtime's log in quotes. A long one is cut, and ends in "..."."""
    if len(line) > _LONGEST_QUOTE:
        return f'"{line[:_LONGEST_QUOTE]}..."'
    return f'"{line.rstrip(".")}"'


def log_lines(texts: Iterable[LogText]) -> tuple[str, ...]:
    text = b"".join(each.text for each in texts).decode(errors="replace")
    lines = (without_folders(line).strip() for line in text.splitlines())
    return tuple(dict.fromkeys(filter(None, lines)))[:50]


def _explain_failure(
    case: Case, bad: Pass, failure: PassFailure, symbols: Symbols | None, logged: str
) -> Reason:
    event, during = failure.event, f"during {failure.phase}"
    if isinstance(event, NoAnswerError):
        waited = f"with no answer in {event.seconds:.0f} s (raise --timeout if it is only slow)"
        return Reason("hang", f"It hung {during}, {waited}")
    if isinstance(event, RestartedError):
        attempts = f"in {ATTEMPTS} attempts in a row (check its power supply and watchdog)"
        return Reason("reset", f"The board reset {during}, {attempts}")
    if isinstance(event, StrayWrite):
        has_heap = event.is_past_heap and bad.steps[-1].heap_extent
        text = "It wrote past the end of its heap" if has_heap else _outside_arena(bad)
        return Reason("stray_write", text)
    if isinstance(event, str):
        return Reason("no_buffer", f"The runtime gave no buffer for an {failure.phase} tensor")

    step = event.step if isinstance(event, Fault) else event
    operator, is_refusal = step.failed_operator, isinstance(event, StepReply)
    place = place_of(case.model, operator)
    if not (is_refusal or place):
        operator = step.finished_operator
        place = place_of(case.model, operator, "after")
    if step.wanted_memory or (is_refusal and step.status == StepStatus.NO_MEMORY):
        text = f"It ran out of RAM {during}{place}: {_memory(case, bad, step)}"
        return Reason("out_of_ram", text, operator)
    if isinstance(event, Fault) and event.kind != FaultKind.STACK_OVERFLOW:
        return Reason("crash", f"{_describe_fault(event, symbols)} {during}{place}", operator)
    if not is_refusal or step.stack is None:
        text = f"It overflowed its {case.board.entry.stack:,}-byte stack {during}{place}"
        return Reason("stack_overflow", text, operator)
    if step.overran_arena:
        return Reason("stray_write", _outside_arena(bad, f" {during}"))
    if step.damaged_heap:
        return Reason("stray_write", f"It wrote past the end of a heap block {during}")
    # The log is the runtime's own text, and all that some runtimes give of a refusal.
    says_so = re.search(r"(?i)not support|unsup", logged)
    if place or step.status == StepStatus.UNSUPPORTED or says_so:
        return Reason("refusal", f"It refused the model {during}{place}", operator)
    return Reason("failure", f"It reported a failure {during}")


def _outside_arena(bad: Pass, when: str = "") -> str:
    if bad.arena_size:
        return f"It wrote outside its arena{when}"
    return f"It wrote to free memory{when} (a runtime with `arena = false` is given none)"


def _memory(case: Case, bad: Pass, step: StepReply) -> str:
    least = max(facts.live_by_operator(case.model).values(), default=0)
    wanted = step.wanted_memory if step.wanted_memory != UNKNOWN else 0
    return (
        (f"a request for {wanted:,} bytes failed, " if wanted else "")
        + f"{case.board.name} has {bad.hello.largest_arena:,} bytes free, "
        + f"and the activations take up to {least:,}"
    )


def _describe_fault(fault: Fault, symbols: Symbols | None) -> str:
    describe = symbols.describe if symbols else "{:#010x}".format
    at = "" if fault.pc is None else f" at {describe(fault.pc)}"
    if fault.kind == FaultKind.ABORT:
        return f"It aborted{at}"
    if fault.kind == FaultKind.WATCHDOG:
        return f"It hung{at}"
    causes = (text for bit, text in _FAULT_CAUSES.items() if fault.status_register >> bit & 1)
    what = next(causes, "a hard fault")
    address = "" if fault.address is None else f" to {fault.address:#010x}"
    if fault.lr is not None and (not fault.pc or not symbols or symbols.at(fault.pc) is None):
        at += f", called from {describe(fault.lr)},"
    return f"It faulted with {what}{address}{at}"
