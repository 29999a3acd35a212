"""A run's status, and the sentence that explains it."""

import re
from collections.abc import Iterable

from microbench.board.device import LockupError
from microbench.check.workload import Workload
from microbench.image.symbols import Symbols
from microbench.measure.passes import ATTEMPTS, Pass, PassFailure, StrayWrite
from microbench.measure.sequence import Measurement
from microbench.model import facts
from microbench.results.schema import Status
from microbench.running.case import Case, Program
from microbench.running.check_summary import (
    blamed_sample,
    explain_mismatch,
    first_mismatch,
    why_unverified,
)
from microbench.running.places import place_of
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

NO_BUFFER = "The runtime gave no buffer"

# Bits of the Configurable Fault Status Register.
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


def status_and_reason(
    case: Case, program: Program, workload: Workload, measured: Measurement
) -> tuple[Status, str | None]:
    if measured.device_error:
        is_fault = isinstance(measured.device_error, LockupError)
        reason = without_folders(str(measured.device_error))
        return "fault" if is_fault else "error", reason
    if measured.is_clean:
        doubt = why_unverified(workload, measured)
        return "unverified" if doubt else "ok", doubt
    status, reason = _explain(case, program, measured)
    return status, reason + blamed_sample(workload, measured)


def _explain(case: Case, program: Program, measured: Measurement) -> tuple[Status, str]:
    # What a closer look finds in the long pass's outputs leaves every pass clean.
    bad = next((each for each in measured.passes if not each.is_clean), measured.passes[-1])
    errors = [text for text in bad.log if text.is_error]
    # The first error may be another operator's than the one that failed.
    failed = bad.failure and bad.failure.step and bad.failure.step.failed_operator
    errors = [text for text in errors if failed and text.operator == failed] or errors
    logged = next(iter(log_lines(errors)), "")[:200].rstrip(".")
    logged_in = place_of(case.model, errors[0].operator) if errors else ""
    if bad.failure:
        symbols = None
        if images := program.images:
            image = images.traced if images.traced and bad.hello.is_traced else images.plain
            symbols = Symbols(images.toolchain, image.path)
        status, reason = _explain_failure(case, bad, bad.failure, symbols, logged)
    elif mismatch := first_mismatch(measured):
        status, reason = "wrong_output", explain_mismatch(case.model, mismatch)
    else:
        return "error", f'It logged an error{logged_in} but reported success: "{logged}".'
    where = "" if logged_in in reason else logged_in
    reason += f'; it logged "{logged}"{where}.' if logged else "."
    if status == "wrong_output" and program.recipe.likely_trouble:
        reason += f" {program.recipe.likely_trouble}"
    return status, reason


def log_lines(texts: Iterable[LogText]) -> tuple[str, ...]:
    text = b"".join(each.text for each in texts).decode(errors="replace")
    lines = (without_folders(line).strip() for line in text.splitlines())
    return tuple(dict.fromkeys(filter(None, lines)))[:50]


def _explain_failure(
    case: Case, bad: Pass, failure: PassFailure, symbols: Symbols | None, logged: str
) -> tuple[Status, str]:
    cause, during = failure.cause, f"during {failure.phase}"
    if isinstance(cause, NoAnswerError):
        return "timeout", (
            f"It hung {during}, with no answer in {cause.seconds:.0f} s "
            "(raise --timeout if it is only slow)"
        )
    if isinstance(cause, RestartedError):
        return "fault", (
            f"The board reset {during}, in {ATTEMPTS} attempts in a row "
            "(check its power supply and watchdog)"
        )
    if isinstance(cause, StrayWrite):
        has_heap = cause.is_past_heap and bad.steps[-1].heap_extent
        return "fault", "It wrote past the end of its heap" if has_heap else _outside_arena(bad)
    if isinstance(cause, str):
        return "error", f"{NO_BUFFER} for an {failure.phase} tensor"

    step = cause.step if isinstance(cause, Fault) else cause
    place = place_of(case.model, step.failed_operator)
    is_refusal = isinstance(cause, StepReply)
    if not is_refusal:
        place = place or place_of(case.model, step.finished_operator, "after")
    if step.wanted_memory or (is_refusal and step.status == StepStatus.NO_MEMORY):
        return "does_not_fit", f"It ran out of RAM {during}{place}: {_memory(case, bad, step)}"
    if isinstance(cause, Fault) and cause.kind != FaultKind.STACK_OVERFLOW:
        return "fault", f"{_describe_fault(cause, symbols)} {during}{place}"
    if not is_refusal or step.stack is None:
        return "fault", f"It overflowed its {case.board.entry.stack:,}-byte stack {during}{place}"
    if step.overran_arena:
        return "fault", _outside_arena(bad, f" {during}")
    if step.damaged_heap:
        return "fault", f"It wrote past the end of a heap block {during}"
    if (
        place
        or step.status == StepStatus.UNSUPPORTED
        or re.search(r"(?i)not support|unsup", logged)
    ):
        return "unsupported", f"It refused the model {during}{place}"
    return "error", f"It reported a failure {during}"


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
