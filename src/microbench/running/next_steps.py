"""The next step for a run that is not `ok`: its likely cause in the model, and the best cure."""

from collections.abc import Iterator
from dataclasses import replace

from msgspec import structs

from microbench.model.trouble import trouble_behind
from microbench.results.schema import Run
from microbench.running.case import Case
from microbench.running.outcome import Outcome

_MAY_LIE_IN_THE_MODEL = (
    *("wrong_result", "not_linked", "refusal", "crash", "stray_write", "stack_overflow"),
    *("build", "no_buffer", "failure", "logged_error"),
)


def with_next_steps(case: Case, outcome: Outcome) -> Outcome:
    run = outcome.run
    if not (run.reason and (steps := list(_cures_in_the_converter(case, run)))):
        return outcome
    return replace(outcome, run=structs.replace(run, reason=" ".join([run.reason, *steps])))


def _cures_in_the_converter(case: Case, run: Run) -> Iterator[str]:
    if run.cause not in _MAY_LIE_IN_THE_MODEL:
        return
    blamed = case.model.find_operator(*run.blamed) if run.blamed else None
    if blamed is None and run.cause != "not_linked":
        return
    for trouble in trouble_behind(case.model, blamed):
        # Per-channel weights are refused where they are unknown, and rarely give a wrong result.
        if not (trouble.code == "per_channel_dense" and run.cause == "wrong_result"):
            yield f"{trouble.problem} {trouble.cure}"
