"""Chips with one core run the same images, so one emulation serves all their cases."""

from collections.abc import Sequence
from concurrent.futures import Executor

from microbench.measure.sequence import Job, Measurement
from microbench.results.schema import Run
from microbench.running.case import Case, Images
from microbench.running.following import FollowedInference
from microbench.running.remote import measure_through


class SharedPasses:
    """The passes of cases that differ in their chip. One thread runs these cases in turn.

    A pass is shared only if its job is the same, since a suite may give each chip its own inputs.
    """

    def __init__(self, cases: Sequence[Case], executor: Executor | None = None) -> None:
        self._cases, self._executor = cases, executor
        self._measured: dict[object, Measurement] = {}
        self._followed: dict[object, FollowedInference] = {}

    def alone(self, case: Case) -> "SharedPasses":
        """Return separate passes for another case, which share only the executor."""
        return SharedPasses([case], self._executor)

    def measure(self, job: Job) -> Measurement:
        if (key := _key(job)) not in self._measured:
            self._measured[key] = measure_through(self._executor, job)
        return self._measured[key]

    def follow(self, job: Job, images: Images, run: Run) -> FollowedInference:
        """Return the inference that `measure` timed for this job, as followed for every chip."""
        if (key := _key(job)) not in self._followed:
            self._followed[key] = FollowedInference(
                self._cases, images, job, self._measured[key], run, self._executor
            )
        return self._followed[key]


def _key(job: Job) -> object:
    # id() is safe here, since the class Workloads keeps one object alive for all equal cases.
    return job.plain, job.traced, id(job.workload), job.step_timeout, bool(job.recording_plans)
