"""Why a run is not `ok`, as data. The status follows from the cause."""

from dataclasses import dataclass

from msgspec.structs import replace

from microbench.results.schema import Cause, Run, Status
from microbench.wire.protocol import OperatorId

_STATUS_OF: dict[Cause, Status] = {
    "weak_check": "unverified",
    "wrong_result": "wrong_output",
    "wrong_shape": "wrong_output",
    "overwriting_plan": "wrong_output",
    "not_linked": "unsupported",
    "refusal": "unsupported",
    "too_large": "does_not_fit",
    "out_of_ram": "does_not_fit",
    "over_limit": "does_not_fit",
    "crash": "fault",
    "stray_write": "fault",
    "stack_overflow": "fault",
    "reset": "fault",
    "hang": "timeout",
    "build": "error",
    "device": "error",
    "no_buffer": "error",
    "failure": "error",
    "logged_error": "error",
    "invalid_plan": "error",
    "no_duration": "error",
}


@dataclass(frozen=True)
class Reason:
    """The cause of a failure, with the sentence that explains it."""

    cause: Cause
    text: str
    operator: OperatorId | None = None
    """The operator that is to blame, if one is."""

    @property
    def status(self) -> Status:
        return _STATUS_OF[self.cause]

    def given_to(self, run: Run) -> Run:
        """Return the run with this reason, and with the status that follows from its cause."""
        return replace(
            run, status=self.status, reason=self.text, cause=self.cause, blamed=self.operator
        )
