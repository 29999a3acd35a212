"""A case's function profile, from the blocks that a QEMU plugin counted."""

from dataclasses import replace

from msgspec import structs

from microbench.check.workload import TIMED
from microbench.measure.sequence import Measurement
from microbench.results import warnings
from microbench.running.case import Case, Program
from microbench.running.outcome import MEASURED_INSTEAD, Outcome
from microbench.timing import functions
from microbench.timing.recording import Recorder

_MOST_UNACCOUNTED = 0.001
"""The share by which a profile's total may differ from the inference before it is withheld."""


class Profiler:
    """The planner and reader of one case's function counts. With no profile, it does nothing."""

    def __init__(self, case: Case, program: Program) -> None:
        self._case = case
        self._plain = self._traced = None
        if case.options.profile and case.board.is_emulated and (images := program.images):
            self._plain = Recorder(images.toolchain, images.plain, TIMED)
            if images.traced:
                self._traced = Recorder(images.toolchain, images.traced, TIMED)

    @property
    def plans(self) -> dict[int, str]:
        """The QEMU plugin's plan for each image, by the image's id."""
        return {each.image.image_id: each.plan for each in (self._plain, self._traced) if each}

    def add_to(self, outcome: Outcome, measured: Measurement) -> Outcome:
        run, plain, traced = outcome.run, self._plain, self._traced
        if not self._case.options.profile:
            return outcome
        if plain is None or measured.why_not_recorded:
            return _without_profile(outcome, measured.why_not_recorded or MEASURED_INSTEAD)
        if run.time.inference is None:
            return outcome

        for recorder in filter(None, (plain, traced)):
            recorder.counts = measured.recordings.get(recorder.image.image_id, "")
        calls = measured.timed_calls
        counted, stacks = functions.profile(plain, traced, [call.operator for call in calls])
        total = sum(function.self for function in counted)
        if abs(total - run.time.inference) > _MOST_UNACCOUNTED * run.time.inference:
            gap = f"the plugin counted {total:,} of {run.time.inference:,} instructions"
            return _without_profile(outcome, gap)
        return replace(outcome, run=structs.replace(run, functions=counted, stacks=stacks))


def _without_profile(outcome: Outcome, reason: str) -> Outcome:
    return outcome.lacking("functions", reason, warnings.no_profile(outcome.run.board.name, reason))
