"""One case, from its model to its outcome: build, choose inputs, measure, conclude."""

import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from msgspec import structs

from microbench.board.device import Device, DeviceError
from microbench.check.workload import InputSettings, Workload, plan_workload
from microbench.errors import DoesNotFitError, UnsupportedError
from microbench.image.recipe import BuildError
from microbench.measure.long_pass import SampleProgress
from microbench.results.schema import Run
from microbench.running.case import Case, fingerprint, make_job
from microbench.running.estimated import with_estimate
from microbench.running.journal import Journal
from microbench.running.keeping import Keeper
from microbench.running.limits import held_to_limits
from microbench.running.lowest_clock import with_lowest_clock
from microbench.running.next_steps import with_next_steps
from microbench.running.outcome import Outcome, conclude, refused
from microbench.running.powered import with_energy
from microbench.running.profiled import Profiler
from microbench.running.shared_passes import SharedPasses
from microbench.support import log

Value = TypeVar("Value")


class Workloads:
    """One model's data and planned inferences, made once for all the cases that share them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._made: dict[object, Any] = {}

    def given(self, case: Case) -> InputSettings:
        options = case.options
        key = (case.model.sha256, options.data_key, options.seed, options.atol, options.rtol)
        return self._once(key, lambda: options.given_for(case.model))

    def of(self, case: Case) -> Workload:
        given, runs = self.given(case), case.options.runs_on(case.board)
        return self._once((id(given), runs), lambda: plan_workload(case.model, given, runs))

    def _once(self, key: object, make: Callable[[], Value]) -> Value:
        with self._lock:
            if key not in self._made:
                self._made[key] = make()
        made: Value = self._made[key]
        return made


def run_case(
    case: Case,
    device: Device,
    workloads: Workloads,
    *,
    passes: SharedPasses | None = None,
    journal: Journal | None = None,
    keep: Path | None = None,
    has_spare_core: bool = False,
    gives_next_steps: bool = False,
    progress: SampleProgress | None = None,
) -> Outcome:
    """Build, measure and judge one case, and return its outcome."""
    passes = passes or SharedPasses([case])

    def try_instead(other: Case) -> Run:
        return run_case(other, device, workloads, passes=passes.alone(other)).run

    def explained(outcome: Outcome) -> Outcome:
        return with_next_steps(case, outcome, try_instead) if gives_next_steps else outcome

    keeper = Keeper(keep, case)
    try:
        with log.timed(f"{case.label}: build"):
            recipe = case.runtime.recipe(case.model)
            keeper.keep_sources(recipe)
            program = case.runtime.program(case.model, recipe)
    except (UnsupportedError, DoesNotFitError, BuildError, DeviceError) as error:
        keeper.keep_failure(error)
        return explained(refused(case, error))
    keeper.keep_images(program, device)
    identity = fingerprint(case, program, workloads.given(case))
    if journal and (earlier := journal.reuse(identity)):
        return earlier

    with log.timed(f"{case.label}: choose inputs"):
        workload = workloads.of(case)
    profiler = Profiler(case, program)
    job = replace(
        make_job(case, program, workload, device),
        has_spare_core=has_spare_core,
        recording_plans=profiler.plans,
        keeps_transcript=keep is not None,
        progress=progress,
    )
    with log.timed(f"{case.label}: measure"):
        measured = passes.measure(job)
    keeper.keep_transcript(measured)
    outcome = profiler.add_to(conclude(case, program, workload, measured), measured)
    with log.timed(f"{case.label}: estimate"):
        outcome = with_estimate(case, program, outcome, job, passes)
    outcome = held_to_limits(case.board, case.options, outcome)
    outcome = with_energy(case.board, case.options, outcome)
    outcome = explained(with_lowest_clock(case.board.chip, outcome))
    # With no fingerprint, a case that never reached its device is tried again on resuming.
    if measured.passes:
        outcome = replace(outcome, run=structs.replace(outcome.run, fingerprint=identity))
    if journal:
        journal.append(outcome)
    return outcome
