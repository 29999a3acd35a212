"""A case's function profile and cycle estimate, from the blocks that a QEMU plugin counted."""

from dataclasses import replace

from msgspec import structs

from microbench.check.workload import TIMED
from microbench.measure.sequence import Measurement
from microbench.results import warnings
from microbench.running.case import Case, Program
from microbench.running.outcome import Outcome
from microbench.timing import cycles, functions
from microbench.timing.recording import Recorder

_MOST_UNACCOUNTED = 0.001


class Profiler:
    """Plans what the device must count for a case, which may be nothing, and reads the counts."""

    def __init__(self, case: Case, program: Program) -> None:
        self._case, options = case, case.options
        self._plain = self._traced = None
        self._no_estimate = None
        if options.clock and (why := cycles.why_no_estimate(case.board.core)):
            self._no_estimate = f"the method cannot model the {case.board.core.name}, since {why}"
        is_wanted = options.profile or (options.clock and not self._no_estimate)
        if is_wanted and case.board.is_emulated and (images := program.images):
            self._plain = Recorder(images.toolchain, images.plain, TIMED)
            if options.profile and images.traced:
                self._traced = Recorder(images.toolchain, images.traced, TIMED)

    @property
    def plans(self) -> dict[int, str]:
        """By image id."""
        return {each.image.image_id: each.plan for each in (self._plain, self._traced) if each}

    def add_to(self, outcome: Outcome, measured: Measurement) -> Outcome:
        run, options, plain, traced = outcome.run, self._case.options, self._plain, self._traced
        if not self._case.board.is_emulated:
            return self._with_gaps(outcome, "a board's cycles are measured instead")
        if plain is None or measured.why_not_recorded:
            return self._with_gaps(outcome, measured.why_not_recorded or self._no_estimate or "")
        if run.time.inference is None:
            return outcome

        for recorder in filter(None, (plain, traced)):
            recorder.counts = measured.recordings.get(recorder.image.image_id, "")
        calls = measured.traced.performed[TIMED].calls if measured.traced else ()
        counted, stacks = functions.profile(plain, traced, [call.operator for call in calls])
        total = sum(function.self for function in counted)
        if abs(total - run.time.inference) > _MOST_UNACCOUNTED * run.time.inference:
            gap = f"the plugin counted {total:,} of {run.time.inference:,} instructions"
            return self._with_gaps(outcome, gap)
        if options.profile:
            run = structs.replace(run, functions=counted, stacks=stacks)
        if options.clock and not self._no_estimate:
            blocks = functions.counted_blocks(plain)
            run = structs.replace(
                run, estimate=cycles.estimate(self._case.board.core, blocks, options.clock)
            )
        return self._with_gaps(replace(outcome, run=run), self._no_estimate or "")

    def _with_gaps(self, outcome: Outcome, reason: str) -> Outcome:
        """Give the reason for whatever was asked for and is missing."""
        run, options, board = outcome.run, self._case.options, self._case.board.name
        gaps = {}
        if options.profile and not run.functions:
            gaps["functions"] = warnings.no_profile(board, reason)
        if options.clock and not run.estimate:
            gaps["estimate"] = warnings.no_estimate(board, reason)
        run = structs.replace(run, not_measured=run.not_measured | dict.fromkeys(gaps, reason))
        raised = (structs.replace(warning, board=board) for warning in gaps.values())
        return replace(outcome, run=run, warnings=(*outcome.warnings, *raised))
