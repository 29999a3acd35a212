"""Which warnings a reader of one run's figures should see."""

from collections.abc import Iterator

from microbench.board.catalogue import Board
from microbench.check.evidence import Evidence
from microbench.measure.sequence import Measurement
from microbench.model.graph import Model
from microbench.model.memory_plan import KernelLibrary, planned_overlap
from microbench.model.shapes import open_shape, with_open_axes
from microbench.model.signatures import has_other_signatures, signature_that_runs, signatures_of
from microbench.results import warnings
from microbench.results.schema import ResultWarning, Run
from microbench.running.case import Case, Program
from microbench.running.check_summary import explain_mismatch
from microbench.support.text import counted

_MOST_LIKELY_MILLISECONDS = 60_000
"""The largest --max-time with no unit that may have been meant as milliseconds."""


def case_warnings(case: Case) -> Iterator[ResultWarning]:
    """Return the warnings about the model and the options, whichever runtime runs."""
    if unset := with_open_axes(case.model):
        yield warnings.open_axes((each.short_name, open_shape(each)) for each in unset)
    if has_other_signatures(case.model) and case.options.signature is None:
        names, ran = signatures_of(case.model), signature_that_runs(case.model)
        yield warnings.several_signatures(ran or "its first graph", [n for n in names if n != ran])
    count, is_estimated = case.options.max_time, case.options.clock_on(case.board) is not None
    if count and is_estimated and case.board.is_emulated and count <= _MOST_LIKELY_MILLISECONDS:
        yield warnings.deadline_is_a_count(count)
    if (chip := case.board.chip) and chip.entry.start_mhz and case.options.clock is None:
        yield warnings.starts_slower(chip.entry.start_mhz, chip.entry.clock_mhz)
    if chip and case.options.clock and not chip.has_clock(case.options.clock):
        yield warnings.no_such_clock(case.options.clock, chip.entry.clocks_mhz)
    missing = case.options.missing_for_battery_life
    if missing and (case.options.battery or case.options.sleep_current is not None):
        yield warnings.no_battery_life(missing)


def run_warnings(
    run: Run, case: Case, program: Program, measured: Measurement
) -> tuple[ResultWarning, ...]:
    name, raised = run.runtime.name, list(_about_the_measurement(run, case.board, measured))
    if run.status == "ok" and measured.evidence:
        raised += _about_the_check(name, case.model, program, measured.evidence)
    if run.status == "ok" and measured.long and measured.long.unchecked:
        samples = counted(measured.long.unchecked, "sample")
        doubt = f"was not checked on {samples} that the reference cannot run. Give --expected."
        raised.append(warnings.weak_check(name, doubt))
    if run.has_figures:
        raised += [warnings.translated(name, remark.text) for remark in program.recipe.remarks]
    overlap = None if run.runtime.is_yardstick else planned_overlap(case.model)
    if overlap and overlap.tried_on != KernelLibrary.of(run.runtime):
        raised.append(warnings.overlap_untried(name, str(overlap.tried_on or "unknown")))
    if program.images is None and run.time.inference is not None:
        raised.append(warnings.built_elsewhere(name, has_hooks=program.traced is not None))
    return tuple(warnings.about_run(warning, run) for warning in raised)


def _about_the_measurement(
    run: Run, board: Board, measured: Measurement
) -> Iterator[ResultWarning]:
    name, stated, top_mhz = run.runtime.name, run.board.clock_hz, board.entry.clock_mhz
    if run.memory.leak:
        yield warnings.leak(name, run.memory.leak)
    if measured.clears_state:
        yield warnings.clears_state(name)
    if retries := sum(attempt.retries for attempt in measured.passes):
        yield warnings.retries(name, retries)
    if stated and top_mhz and stated < top_mhz * 10**6 and run.board.counter != "user":
        yield warnings.reset_clock(name, stated, top_mhz)
    if stated and run.time.inference is not None and run.time.microseconds is None:
        yield warnings.clock_mismatch(name, stated, measured.observed_clock_hz)


def _about_the_check(
    name: str, model: Model, program: Program, evidence: Evidence
) -> Iterator[ResultWarning]:
    if doubt := _doubt(evidence, is_fused=bool(program.recipe.fusions and program.traced)):
        yield warnings.weak_check(name, doubt)
    if evidence.biased:
        yield warnings.biased_rounding(name, str(evidence.biased[0]), len(evidence.biased) - 1)
    if evidence.overruled:
        yield warnings.beyond_tolerance(name, explain_mismatch(model, evidence.overruled))


def _doubt(evidence: Evidence, is_fused: bool) -> str | None:
    if evidence.could_be_constant:
        return (
            "is within your tolerance, but a constant answer could have been too. "
            "Give --input samples whose outputs differ."
        )
    if evidence.from_unwritten is not None:
        return (
            f"computes output {evidence.from_unwritten} from memory that an operator leaves "
            "unwritten, such as a detector's slots past its count. That output has no right value."
        )
    if evidence.unreferenced:
        return (
            "was checked only against --expected, since no reference can judge "
            f"{evidence.unreferenced}. More samples make that check surer."
        )
    hidden = counted(evidence.operators_hidden or 0, "operator")
    if evidence.operators_hidden and is_fused:
        return (
            f"fuses or rearranges the results of {hidden}. They "
            "were judged only by the tensors after them, so a small error could have passed."
        )
    if evidence.operators_hidden:
        return (
            f"did not show the results of {hidden}, so a small "
            "error in them could have passed. Its adapter can pass each one to mb_operator_end."
        )
    return None
