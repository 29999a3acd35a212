"""Run a plan's cases: emulated ones side by side, and one at a time on each bench."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, as_completed
from dataclasses import dataclass, replace
from itertools import islice, product
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import structs

from microbench.board.qemu import reusing_emulators
from microbench.model.graph import Model
from microbench.results import warnings
from microbench.results.schema import Result, ResultWarning, Run
from microbench.running.case import Case
from microbench.running.data_doubts import data_doubts
from microbench.running.journal import Journal
from microbench.running.option_table import ExecutionKeywords, checked_values
from microbench.running.outcome import Outcome
from microbench.running.pipeline import Workloads, run_case
from microbench.running.plan import Plan, collect
from microbench.running.remote import dask_cluster
from microbench.running.run_warnings import case_warnings
from microbench.running.shared_passes import SharedPasses
from microbench.running.time_left import TimeLeft
from microbench.support import cache_upkeep, host_worker, log, processes
from microbench.support.outputs import check_writable
from microbench.support.scratch import full_folder_named

Progress = Callable[[int, int, str], None]
"""A callback that gets the number of cases done, their total, and what is under way."""

_Position = tuple[int, int]
"""The positions of a case's model and column in the plan."""


class _Task(NamedTuple):
    """One model in the columns that can share an emulation. Most tasks have one column."""

    row: int
    columns: list[int]
    model: Model
    workloads: Workloads


@dataclass(frozen=True, kw_only=True)
class Execution:
    """How a plan is carried out. Nothing here changes a figure."""

    label: str | None = None
    jobs: int | None = None
    scheduler: str | None = None
    """The address of a Dask cluster, which then gives the executor."""
    executor: Executor | None = None
    """The executor that measures the emulated cases. They are still built in this process."""
    journal: Journal | None = None
    keep: Path | None = None
    """The folder for each run's images, sources and logs."""
    keeps_outputs: bool = False
    gives_next_steps: bool = True
    """Whether a failure gets advice, for which its case may be run again in another way."""
    progress: Progress | None = None

    @classmethod
    def parse(cls, given: Mapping[str, object], **more: Any) -> "Execution":
        """Return the execution for the options among these keywords, plus the fields in `more`."""
        values = checked_values(ExecutionKeywords, given)
        if "keep" in values:
            values["keep"] = Path(values["keep"])
            check_writable(values["keep"] / "build.log")
        return cls(**values, **more)


@full_folder_named()
def carry_out(plan: Plan, execution: Execution) -> tuple[Result, list[Outcome]]:
    """Run the plan. Return its result, and its outcomes in order of model and then column."""
    host_worker.start_early()
    with contextlib.ExitStack() as stack:
        if execution.scheduler:
            executor, threads = stack.enter_context(dask_cluster(execution.scheduler))
            jobs = execution.jobs or threads + 1  # One more case is being built meanwhile.
            execution = replace(execution, executor=executor, jobs=jobs)
        raised, outcomes = _Scheduler(plan, execution).run()
    return collect(raised, outcomes), outcomes


class _Scheduler:
    def __init__(self, plan: Plan, execution: Execution) -> None:
        self._plan, self._execution = plan, execution
        self._jobs = execution.jobs or processes.default_jobs()
        self._total = len(plan.models) * len(plan.columns)
        self._tasks_left = len(plan.models) * len(plan.alike_columns)
        self._under_limits: set[tuple[str, str]] = set()
        """The models and boards with limits, on which a runtime's refusal was excused for now."""
        self._ended: dict[_Position, Outcome | ResultWarning] = {}

    def run(self) -> tuple[list[ResultWarning], list[Outcome]]:
        lanes: dict[str | None, list[list[int]]] = {}
        for columns in self._plan.alike_columns:
            board = self._plan.columns[columns[0]].board
            lanes.setdefault(None if board.is_emulated else board.name, []).append(columns)
        widths = {bench: 1 if bench else self._jobs for bench in lanes}
        with processes.worker_pool(max(sum(widths.values()), 1)) as pool:
            futures = []
            for bench, groups in lanes.items():
                queue, lock = self._queue(groups, widths[bench]), threading.Lock()
                futures += [pool.submit(self._work, queue, lock) for _ in range(widths[bench])]
            for future in as_completed(futures):
                future.result()
        ended = [self._ended[position] for position in sorted(self._ended)]
        skipped = (each for each in ended if isinstance(each, ResultWarning))
        outcomes = [each for each in ended if isinstance(each, Outcome)]
        outcomes = self._with_unmet_limits_failed(outcomes)
        runs = self._plan.search.excuses([each.run for each in outcomes])
        outcomes = [replace(each, run=run) for each, run in zip(outcomes, runs, strict=True)]
        return [*self._plan.warnings, *skipped], outcomes

    def _question(self, run: Run) -> tuple[str, str]:
        """Return the run's model and board. All the chips of `--chip all` count as one board."""
        is_candidate = run.board.name in self._plan.search.candidates
        return run.model.sha256, "" if is_candidate else run.board.name

    def _with_unmet_limits_failed(self, outcomes: list[Outcome]) -> list[Outcome]:
        """Return the outcomes, with a refusal excused only if another run meets the limits."""
        met = {self._question(each.run) for each in outcomes if each.run.status == "ok"}
        unmet = self._under_limits - met
        return [
            replace(each, run=structs.replace(each.run, expected=False))
            if self._question(each.run) in unmet
            else each
            for each in outcomes
        ]

    def _queue(self, groups: list[list[int]], width: int) -> Iterator[_Task]:
        """Yield the tasks for the emulators or for one bench, `width` models at a time.

        The models take turns. Otherwise all workers but one would wait while one model's inputs are
        chosen.
        """
        loaders = enumerate(self._plan.models)
        while held := [(row, load(), Workloads()) for row, load in islice(loaders, width)]:
            for columns, (row, model, workloads) in product(groups, held):
                yield _Task(row, columns, model, workloads)

    @reusing_emulators()
    def _work(self, queue: Iterator[_Task], lock: threading.Lock) -> None:
        while True:
            with lock:
                task = next(queue, None)
            if task is None:
                return
            self._run_task(task)
            with lock:
                self._tasks_left -= 1
            cache_upkeep.prune_if_due()

    def _run_task(self, task: _Task) -> None:
        planned = {at: self._plan.case(task.model, self._plan.columns[at]) for at in task.columns}
        is_emulated = self._plan.columns[task.columns[0]].board.is_emulated
        passes = SharedPasses(
            [each for each in planned.values() if isinstance(each, Case)],
            self._execution.executor if is_emulated else None,
        )
        for column, case in planned.items():
            processes.check_cancelled()
            self._ended[task.row, column] = (
                self._outcome(case, task.workloads, passes) if isinstance(case, Case) else case
            )
            self._announce("")

    def _outcome(self, case: Case, workloads: Workloads, passes: SharedPasses) -> Outcome:
        execution, is_emulated = self._execution, case.board.is_emulated
        self._announce(case.label)
        # Near the end, a long case would otherwise finish alone while the other cores stood idle.
        is_among_last = self._tasks_left <= 2 * self._jobs
        time_left = TimeLeft(case.runtime.info.name, self._announce if execution.progress else None)
        with log.timed(case.label):
            outcome = run_case(
                case,
                self._plan.devices[case.board.name],
                workloads,
                passes=passes,
                journal=execution.journal,
                keep=execution.keep,
                gives_next_steps=execution.gives_next_steps,
                has_spare_core=is_emulated and self._jobs > 1 and is_among_last,
                progress=None if is_emulated and execution.executor else time_left,
            )
        run = outcome.run
        is_excused = case.runtime.is_unasked and run.status == "unsupported"
        if is_excused and (case.options.has_limits or case.board.chip):
            self._under_limits.add(self._question(run))
        is_expected = is_excused or (run.status != "ok" and self._plan.expects(run))
        # These shape no measurement, so a run that is reused on resuming gets them afresh.
        board = structs.replace(run.board, price=case.board.chip.price if case.board.chip else None)
        run = structs.replace(run, expected=is_expected, label=execution.label or None, board=board)
        raised = [*data_doubts(case, workloads.given(case), run), *case_warnings(case)]
        said = (warnings.about_model(warning, run.model, run.board.name) for warning in raised)
        outcome = replace(outcome, warnings=(*outcome.warnings, *said))
        return replace(outcome, run=run, outputs=outcome.outputs if execution.keeps_outputs else ())

    def _announce(self, text: str) -> None:
        if self._execution.progress:
            self._execution.progress(len(self._ended), self._total, text)
