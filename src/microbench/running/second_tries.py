"""Find the cause of a failure by trying the case again with one thing changed."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from msgspec import structs

from microbench.model.memory_plan import PLAN_METADATA, KernelLibrary, has_plan, plan_fault
from microbench.results.schema import Run
from microbench.running.case import Case, RuntimeOnBoard
from microbench.running.reasons import Reason
from microbench.runtimes.other_builds import could_be_portable, other_builds
from microbench.runtimes.protocol import Runtime

TryCase = Callable[[Case], Run]

_MOST_BUILDS_TRIED = 2
_BEYOND_A_PLAN = (None, "not_linked", "too_large", "build", "device", "over_limit", "no_duration")
_REFUSALS = ("refusal", "failure")
_MAY_LIE_IN_THE_BUILD = ("wrong_result", "not_linked", "crash", "logged_error", *_REFUSALS)


def blamed_on_plan(case: Case, run: Run, try_case: TryCase) -> Run | None:
    """Return the run with the file's memory plan as its cause, if it works without that plan."""
    if run.cause in (*_BEYOND_A_PLAN, "weak_check") or not has_plan(case.model):
        return None
    name = PLAN_METADATA.encode()
    unplanned = replace(case.model, data=case.model.data.replace(name, b"_" * len(name)))
    if not try_case(replace(case, model=unplanned)).has_figures:
        return None
    fault = plan_fault(case.model, case.board.entry.ram, KernelLibrary.of(run.runtime).kernels)
    problem = fault.sentence if fault else f"{run.reason} The file's memory plan is the cause."
    blamed = fault.operator if fault else None
    reason = Reason(
        "overwriting_plan" if run.status == "wrong_output" else "invalid_plan",
        f"{problem} Without the plan, the model runs.",
        (blamed.subgraph, blamed.index) if blamed else None,
    )
    check = structs.replace(run.check, first_wrong_operator=None)
    return structs.replace(reason.given_to(run), check=check)


def is_unexplained_refusal(run: Run) -> bool:
    return run.cause in _REFUSALS and run.runtime.build.logs is False


def what_other_builds_show(case: Case, run: Run, try_case: TryCase) -> Iterator[str]:
    """Yield what other builds show: the reason that one with logs gives, and which one is right."""
    if run.cause not in _MAY_LIE_IN_THE_BUILD:
        return
    own, others = run.runtime.build, other_builds(run.runtime, case.board)

    def run_on(other: Runtime) -> Run:
        return try_case(replace(case, runtime=RuntimeOnBoard.of(other)))

    if is_unexplained_refusal(run):
        yield _reason_from_twin(run, others, run_on)
    # Builds that differ only in their core, logs or asserts hold the same kernels.
    unlike = {(each.build.kernels, each.version): each for each in reversed(others)}
    unlike.pop((own.kernels, run.runtime.version), None)
    by_likeness = sorted(unlike.values(), key=lambda each: each.version != run.runtime.version)
    right = (each for each in by_likeness[:_MOST_BUILDS_TRIED] if run_on(each).check.passed)
    if cure := next(right, None):
        yield _is_right_on(run, cure)
    elif run.cause == "wrong_result" and could_be_portable(run.runtime) and not unlike:
        yield "Register a build with portable kernels to see if only CMSIS-NN's is wrong."


def _reason_from_twin(run: Run, others: list[Runtime], run_on: Callable[[Runtime], Run]) -> str:
    twins = [each for each in others if each.build.logs and each.version == run.runtime.version]
    if not twins:
        return ""
    twin = run_on(max(twins, key=lambda each: each.build.kernels == run.runtime.build.kernels))
    if twin.log and twin.blamed == run.blamed and not twin.has_figures:
        # This run's log is in no result, so its line is not cut.
        return f'A build of the same revision with logs says: "{twin.log[0].rstrip(".")}".'
    return "This build has no log strings, and the build with logs does not fail in the same way."


def _is_right_on(run: Run, other: Runtime) -> str:
    kernels = other.build.kernels
    if other.version != run.runtime.version:
        finding = f"Revision {other.version or 'unknown'}, with {kernels} kernels, is right"
    else:
        verb = "is wrong" if run.cause == "wrong_result" else "fails"
        finding = (
            f"Only the {run.runtime.build.kernels} build {verb}, and the {kernels} one is right"
        )
    if other.name == run.runtime.name:
        return f"{finding}: register its folder under its own --name."
    return f"{finding}: give --runtime {other.name}."
