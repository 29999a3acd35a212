"""Run a suite's cases: emulated ones side by side, and one at a time on each bench."""

import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import as_completed
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import Any

from msgspec import structs

from microbench import processes, settings
from microbench.board.catalogue import Board
from microbench.board.connection import device_for
from microbench.cases.case import Case, Options
from microbench.cases.conclusion import Outcome, model_info
from microbench.cases.planning import collect
from microbench.cases.running import Progress, Workloads, run_case
from microbench.check.bounds import Tolerance
from microbench.check.workload import Given
from microbench.measure.sequence import Job, Measurement, measure
from microbench.model.graph import Model
from microbench.model.load import load_model
from microbench.results.schema import BoardInfo, Result, ResultWarning, Run, RuntimeInfo, Time
from microbench.runtimes.adapter import Runtime
from microbench.runtimes.fit import NoFitError
from microbench.suite.file import Suite
from microbench.suite.journal import Journal


@dataclass(frozen=True)
class _Task:
    position: tuple[int, int, int]
    model: Model
    workloads: Workloads
    board: Board
    runtime: str


class SuiteRunner:
    def __init__(
        self,
        suite: Suite,
        journal: Journal,
        finished: Mapping[str, Outcome],
        measure_emulated: Callable[[Job], Measurement],
        progress: Progress | None,
    ) -> None:
        self._suite = suite
        self._journal = journal
        self._finished = finished
        self._measure_emulated = measure_emulated
        self._progress = progress or (lambda done, total, text: None)
        self._devices = {board.name: device_for(board) for board in suite.boards}
        self._outcomes: dict[tuple[int, int, int], Outcome] = {}
        self._total = len(suite.models) * len(suite.runtimes)

    def run(self, jobs: int) -> Result:
        boards = self._suite.boards
        lanes = [([board], 1) for board in boards if not board.is_emulated]
        lanes += [([board for board in boards if board.is_emulated], jobs)]
        with processes.worker_pool(sum(width for _, width in lanes)) as pool:
            futures = []
            for lane, width in lanes:
                tasks, lock = self._tasks(lane, width), threading.Lock()
                futures += [pool.submit(self._work, tasks, lock) for _ in range(width)]
            for future in as_completed(futures):
                future.result()
        warnings = [
            ResultWarning(code=code, message=message, board=board)
            for (board, _), runtime in self._suite.runtimes.items()
            if isinstance(runtime, Runtime)
            for code, message in runtime.warnings
        ]
        return collect(warnings, [self._outcomes[key] for key in sorted(self._outcomes)])

    def _tasks(self, boards: list[Board], width: int) -> Iterator[_Task]:
        """Only `width` models are held at once, so memory does not grow with the suite.

        They take turns, or all workers but one would wait for one model's reference outputs.
        """
        paths = enumerate(self._suite.models if boards else ())
        while held := [(n, load_model(path), Workloads()) for n, path in islice(paths, width)]:
            runtimes = enumerate(self._suite.keys.runtimes)
            for board, (column, runtime), (row, model, workloads) in product(
                boards, runtimes, held
            ):
                position = (row, self._suite.boards.index(board), column)
                yield _Task(position, model, workloads, board, runtime)

    def _work(self, tasks: Iterator[_Task], lock: threading.Lock) -> None:
        while True:
            processes.check_cancelled()
            with lock:
                task = next(tasks, None)
            if task is None:
                return
            label = f"{task.model.name}: {task.runtime}, {task.board.name}"
            self._progress(len(self._outcomes), self._total, label)
            self._outcomes[task.position] = self._marked_if_expected(self._outcome(task))

    def _outcome(self, task: _Task) -> Outcome:
        runtime = self._suite.runtimes[task.board.name, task.runtime]
        if isinstance(runtime, NoFitError):
            return _no_fit(task, runtime)
        outcome = run_case(
            Case(task.model, runtime, self._options(task)),
            self._devices[task.board.name],
            task.workloads,
            self._measure_emulated if task.board.is_emulated else measure,
            self._finished,
        )
        if outcome is not self._finished.get(outcome.run.fingerprint or ""):
            self._journal.append(outcome)
        return replace(outcome, outputs=())

    def _options(self, task: _Task) -> Options:
        keys, names = self._suite.keys, (task.model.name, task.runtime, task.board.name)
        budgets = [budget for budget in self._suite.budgets if budget.covers(*names)]
        limits: dict[str, Any] = {
            name: min(filter(None, (budget.limit(name) for budget in budgets)), default=None)
            for name in ("max_ram", "max_flash", "max_time")
        }
        given = Given(keys.seed, tolerance=Tolerance.chosen(keys.atol, keys.rtol))
        return Options(given=given, runs=keys.runs, timeout=keys.timeout, **limits)

    def _marked_if_expected(self, outcome: Outcome) -> Outcome:
        run = outcome.run
        is_expected = run.status != "ok" and any(
            run.status in rule.statuses
            and rule.covers(run.model.name, run.runtime.name, run.board.name)
            for rule in self._suite.expectations
        )
        return replace(outcome, run=structs.replace(run, expected=is_expected))


def _no_fit(task: _Task, error: NoFitError) -> Outcome:
    adapter = settings.entries("runtimes")[task.runtime].table["adapter"].rpartition("/")[2]
    run = Run(
        model=model_info(task.model),
        board=BoardInfo(name=task.board.name, core=task.board.core.name),
        runtime=RuntimeInfo(name=task.runtime, adapter=adapter, version=None),
        status="unsupported",
        reason=str(error),
        time=Time(unit="instructions" if task.board.is_emulated else "cycles"),
    )
    return Outcome(run)
