"""The long pass: all the user's samples on the plain image, then a recheck of the worst."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from microbench.check.checker import Checker, checker_for
from microbench.check.evidence import Finding, Mismatch, first_miss
from microbench.check.scoring import scorer_for
from microbench.check.suspects import Suspects
from microbench.check.workload import SampleInferences, Workload
from microbench.dataset.store import Samples
from microbench.measure.passes import InferenceRecord, Pass, Script, run_pass
from microbench.model import facts
from microbench.results.schema import Accuracy
from microbench.wire.session import Session

SampleProgress = Callable[[int, int], None]
"""A callback that gets the number of samples done, and their total."""


@dataclass(frozen=True)
class LongPass:
    """The outcome of running all the user's samples."""

    passes: tuple[Pass, ...]
    """The pass over all samples, then the traced re-run of the suspect ones.

    Each keeps only its last inference.
    """
    outputs: Samples
    slowest: int
    """The longest inference time among the samples that only this pass ran."""
    deepest_stack: int
    heap_extent: int | None
    max_error: float | None
    accuracy: Accuracy | None
    """The accuracy, or None if there are no labels or the pass did not reach its end."""
    suspects: Sequence[int]
    """The samples whose outputs are furthest off."""
    unchecked: int
    """The number of samples that had neither a reference nor --expected to be compared with."""
    mismatch: Mismatch | None = None
    blamed: int | None = None
    """The sample that went wrong, if one did."""


def run_long_pass(
    session: Session, workload: Workload, arena_size: int, progress: SampleProgress | None
) -> LongPass:
    inferences = SampleInferences(workload.data, range(workload.total_samples))
    with checker_for(workload) as checker:
        checker.restart()
        tally = _Tally(workload, inferences, checker, progress)
        script = Script(inferences, workload.model.outputs, sink=tally)
        attempt = run_pass(session, script, arena_size)
    return tally.result(attempt)


class _Tally:
    """The receiver of the long pass's inferences, which keeps their outputs, peaks and scores."""

    def __init__(
        self,
        workload: Workload,
        inferences: SampleInferences,
        checker: Checker,
        progress: SampleProgress | None,
    ) -> None:
        self._workload, self._checker, self._progress = workload, checker, progress
        self._inferences, data = inferences, workload.data
        self._keeps_state = _keeps_state(workload)
        self._scorer = scorer_for(data.labels, data.inputs) if data.labels and data.inputs else None
        self._suspects = Suspects(workload.sample_count, workload.tolerance)
        self._outputs = Samples(workload.model.outputs)
        self._slowest = self._deepest_stack = 0
        self._heap_extent: int | None = None

    def start(self) -> int:
        """Return the sample to resume from after a reset. A stateful model must start again."""
        return 0 if self._keeps_state else len(self._outputs)

    def add(self, position: int, performed: InferenceRecord) -> None:
        workload, outputs, invoke = self._workload, performed.outputs, performed.invoke
        if position < len(self._outputs):
            return
        inference = self._inferences[position]
        reference = self._checker.answer(inference)
        self._outputs.extend([each[None] for each in outputs])
        self._suspects.add(position, outputs, reference, inference.expected)
        if self._scorer:
            self._scorer.add(position, outputs, reference)
        if position >= workload.sample_count:
            self._slowest = max(self._slowest, invoke.time)
        self._deepest_stack = max(self._deepest_stack, invoke.stack or 0)
        if invoke.heap_extent is not None:
            self._heap_extent = max(self._heap_extent or 0, invoke.heap_extent)
        if self._progress:
            self._progress(position + 1, workload.total_samples)

    def result(self, attempt: Pass) -> LongPass:
        is_whole = len(self._outputs) == self._workload.total_samples
        blamed = None
        if attempt.failure and attempt.failure.phase != "set-up" and not is_whole:
            blamed = len(self._outputs)
        elif attempt.performed and not (attempt.failure or attempt.is_clean):
            blamed = len(self._outputs) - 1  # it logged an error, and gave its outputs
        return LongPass(
            passes=(attempt,),
            outputs=self._outputs,
            slowest=self._slowest,
            deepest_stack=self._deepest_stack,
            heap_extent=self._heap_extent,
            max_error=self._suspects.max_error,
            accuracy=self._scorer.accuracy() if self._scorer and is_whole else None,
            suspects=self._suspects.samples,
            unchecked=self._suspects.unchecked,
            blamed=blamed,
        )


def judge_by_operators(
    session: Session, workload: Workload, arena_size: int, long: LongPass
) -> LongPass:
    """Run the suspect samples again on the traced image, with every operator checked."""
    review = _Review(workload, long)
    with checker_for(workload) as checker:
        script = Script(review.inferences, workload.model.outputs, checker, sink=review)
        passes = (*long.passes, run_pass(session, script, arena_size))
    return replace(long, passes=passes, mismatch=review.mismatch, blamed=review.blamed)


def judge_by_outputs(workload: Workload, long: LongPass) -> LongPass:
    """Judge the suspect samples by their outputs alone, for when there is no traced image."""
    review = _Review(workload, long)
    with checker_for(workload) as checker:
        checker.restart()
        for sample, inference in zip(review.samples, review.inferences, strict=True):
            checker.predict(inference)
            review.judge(sample, checker.assess(inference, {}, long.outputs[sample]))
    return replace(long, mismatch=review.mismatch, blamed=review.blamed)


class _Review:
    """A check of the long pass's outputs against the bounds that the judge accepts for each."""

    def __init__(self, workload: Workload, long: LongPass) -> None:
        # A sample's state comes only from running all those before it.
        self.samples = range(long.suspects[-1] + 1) if _keeps_state(workload) else long.suspects
        self.inferences = SampleInferences(workload.data, self.samples)
        self._outputs = long.outputs
        self.mismatch: Mismatch | None = None
        self.blamed: int | None = None

    def start(self) -> int:
        return 0

    def add(self, position: int, performed: InferenceRecord) -> None:
        assert performed.finding is not None
        self.judge(self.samples[position], performed.finding)

    def judge(self, sample: int, finding: Finding) -> None:
        mismatch = finding.mismatch or first_miss("plain", finding.accepted, self._outputs[sample])
        if mismatch and not self.mismatch:
            self.mismatch, self.blamed = mismatch, sample


def _keeps_state(workload: Workload) -> bool:
    return facts.is_stateful(workload.model) and not workload.clears_state
