"""Run cases side by side, from building to outcome."""

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import as_completed
from dataclasses import replace

from microbench import host_worker, processes
from microbench.board.device import Device
from microbench.cases.case import Case, build, fingerprint, make_job
from microbench.cases.conclusion import Outcome, conclude, refused
from microbench.check.workload import Workload, plan_workload
from microbench.errors import DoesNotFitError, UnsupportedError
from microbench.image.recipe import BuildError
from microbench.measure.sequence import Job, Measurement, measure

Progress = Callable[[int, int, str], None]
"""Is told how many cases are done, of how many, and what is under way."""


class Workloads:
    """Plans each model's workload once, for all the cases that share it."""

    def __init__(self) -> None:
        self._locks: dict[object, threading.Lock] = {}
        self._planned: dict[object, Workload] = {}

    def of(self, case: Case) -> Workload:
        runs = case.options.runs_on(case.board)
        key = (case.model.sha256, runs)
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._planned:
                self._planned[key] = plan_workload(case.model, case.options.given, runs)
        return self._planned[key]


def run_case(
    case: Case,
    device: Device,
    workloads: Workloads,
    measure_job: Callable[[Job], Measurement] = measure,
    finished: Mapping[str, Outcome] | None = None,
    has_spare_core: bool = False,
) -> Outcome:
    """`finished` holds a resumed suite's earlier outcomes, by fingerprint."""
    try:
        built = build(case)
    except (UnsupportedError, DoesNotFitError, BuildError) as error:
        return refused(case, error)
    if finished and (earlier := finished.get(fingerprint(case, built))):
        return earlier
    workload = workloads.of(case)
    job = replace(make_job(case, built, workload, device), has_spare_core=has_spare_core)
    if case.options.profile or case.options.clock_hz:
        from microbench.cases.profiled import run_profiled

        return run_profiled(case, built, job)
    return conclude(case, built, workload, measure_job(job))


def run_cases(
    cases: Sequence[Case],
    devices: Mapping[str, Device],
    jobs: int | None,
    progress: Progress | None,
) -> list[Outcome]:
    """The devices are by board name. The outcomes are in the order of the cases."""
    host_worker.start_early()
    done, workloads, jobs = 0, Workloads(), jobs or processes.default_jobs()

    def announced(case: Case) -> Outcome:
        if progress:
            progress(done, len(cases), f"{case.model.name}: {case.runtime.name}, {case.board.name}")
        has_spare_core = case.board.is_emulated and len(cases) - done < jobs
        return run_case(case, devices[case.board.name], workloads, has_spare_core=has_spare_core)

    with processes.worker_pool(jobs) as pool:
        futures = [pool.submit(announced, case) for case in cases]
        for done, future in enumerate(as_completed(futures), 1):
            future.result()
            if progress:
                progress(done, len(cases), "")
        return [future.result() for future in futures]
