"""Measure a case under the QEMU plugin, for a function profile or a cycle estimate."""

import tempfile
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from microbench.board.qemu import Qemu
from microbench.cases.case import Built, Case
from microbench.cases.conclusion import Outcome, conclude
from microbench.check.workload import TIMED
from microbench.measure.sequence import Job, measure
from microbench.profiling import cycles, functions
from microbench.profiling.plugin import NoPluginError, find_plugin
from microbench.profiling.recording import Recorder, RecordingQemu
from microbench.results.schema import ResultWarning

_MOST_UNACCOUNTED = 0.001


def run_profiled(case: Case, built: Built, job: Job) -> Outcome:
    obstacle = _obstacle(case)
    if obstacle or not isinstance(job.device, Qemu):
        outcome = conclude(case, built, job.workload, measure(job))
        return _with_gap(case, outcome, obstacle or "a board's cycles are measured instead")

    toolchain = case.runtime.target.toolchain
    with tempfile.TemporaryDirectory(prefix="microbench-") as folder:
        plain, traced = Recorder(toolchain, built.plain, Path(folder, "plain")), None
        if case.options.profile and built.traced:
            traced = Recorder(toolchain, built.traced, Path(folder, "traced"))
        device = RecordingQemu(job.device, find_plugin(), (plain, traced) if traced else (plain,))
        measured = measure(replace(job, device=device))
        outcome = conclude(case, built, job.workload, measured)
        run = outcome.run
        if run.time.inference is None:
            return outcome

        calls = measured.traced.performed[TIMED].calls if measured.traced else ()
        counted, stacks = functions.profile(plain, traced, [call.operator for call in calls])
        total = sum(function.self for function in counted)
        if abs(total - run.time.inference) > _MOST_UNACCOUNTED * run.time.inference:
            gap = f"the plugin counted {total:,} of {run.time.inference:,} instructions"
            return _with_gap(case, outcome, gap)
        if case.options.profile:
            run = structs.replace(run, functions=counted, stacks=stacks)
        if case.options.clock_hz:
            blocks = functions.counted_blocks(plain)
            estimate = cycles.estimate(case.board.core, blocks, case.options.clock_hz)
            run = structs.replace(run, estimate=estimate)
    return replace(outcome, run=run)


def _obstacle(case: Case) -> str | None:
    if not case.board.is_emulated:
        return None
    if case.options.clock_hz and (why := cycles.why_no_estimate(case.board.core)):
        return f"the method cannot model the {case.board.core.name}, since {why}"
    try:
        find_plugin()
    except NoPluginError as error:
        return str(error).rstrip(".")
    return None


def _with_gap(case: Case, outcome: Outcome, reason: str) -> Outcome:
    field, what = ("functions", "profile") if case.options.profile else ("estimate", "estimate")
    run = structs.replace(outcome.run, not_measured=outcome.run.not_measured | {field: reason})
    message = f"There is no {what} on {case.board.name}: {reason}."
    warning = ResultWarning(code=f"no_{what}", message=message, board=case.board.name)
    return replace(outcome, run=run, warnings=(*outcome.warnings, warning))
