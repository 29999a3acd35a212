"""One runtime on one board, on which the search measures its candidates and the proof runs them."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from microbench.board.catalogue import Board
from microbench.board.device import PhysicalDevice
from microbench.check.workload import Inference, Workload
from microbench.dataset.load import Dataset
from microbench.dataset.store import Samples
from microbench.errors import MicrobenchError
from microbench.measure.arena import ample_pass
from microbench.measure.passes import InferenceRecord, Script, run_pass
from microbench.measure.sequence import open_session
from microbench.model.graph import Model
from microbench.model.memory_plan import KernelLibrary
from microbench.running.case import Case, make_job
from microbench.running.options import Options
from microbench.running.outcome import Outcome
from microbench.running.plan import as_loaders, plan_for
from microbench.running.scheduler import Execution, Progress, carry_out
from microbench.support import processes
from microbench.wire.session import Session


class CannotRunError(Exception):
    """The error for a model that the proof needs, but that did not build or reach the device."""


class Bench:
    """One runtime on one board, which measures each model once and remembers the outcome."""

    def __init__(
        self,
        original: Model,
        board: Board,
        runtime: str,
        options: Options,
        progress: Progress | None = None,
    ) -> None:
        self.board, self.options = board, options
        self._original, self._progress = original, progress
        self._plan = plan_for([], [board], [runtime], options)
        self.runtime = self._plan.columns[0].runtime.info
        self.library = KernelLibrary.of(self.runtime)
        self.warnings = self._plan.warnings
        self._outcomes: dict[tuple[str, str], Outcome] = {}
        self._done = self._expected = 0

    def measure(self, models: Sequence[Model]) -> list[Outcome]:
        """Return each model's outcome. Those that are new are measured in parallel."""
        new = {(m.name, m.sha256): m for m in models if (m.name, m.sha256) not in self._outcomes}
        alike = [model for model in new.values() if _meaning(model) == _meaning(self._original)]
        self._measure(alike, self.options)
        # The user's expected outputs do not hold for outputs that mean something else.
        others = [model for model in new.values() if model not in alike]
        self._measure(others, replace(self.options, expected=None, expected_type=None))
        return [self._outcomes[each.name, each.sha256] for each in models]

    def _measure(self, models: Sequence[Model], options: Options) -> None:
        def report(done: int, total: int, text: str) -> None:
            self.announce("Measuring", ahead=done)

        if models:
            plan = replace(
                self._plan, models=as_loaders(models), options_for=lambda *names: options
            )
            execution = Execution(keeps_outputs=True, gives_next_steps=False, progress=report)
            _, outcomes = carry_out(plan, execution)
            self._outcomes.update(zip(((m.name, m.sha256) for m in models), outcomes, strict=True))
            self._done += len(models)

    def expect(self, steps: int) -> None:
        """Tell the progress bar about how many more runs will follow."""
        self._expected = self._done + steps

    def announce(self, text: str, ahead: int = 0) -> None:
        if self._progress:
            done = self._done + ahead
            self._progress(done, max(self._expected, done + 1), text)

    def outputs(self, runs: Sequence[tuple[Model, Sequence[Inference]]]) -> list[Samples]:
        """Return what each model's plain image gives for its inputs, as far as it gets."""
        self.announce("Comparing outputs")
        jobs = processes.default_jobs() if self.board.is_emulated else 1
        with processes.worker_pool(jobs) as pool:
            futures = [pool.submit(self._outputs, *run) for run in runs]
            return [processes.wait_for(future) for future in futures]

    def _outputs(self, model: Model, inferences: Sequence[Inference]) -> Samples:
        sink = _OutputSink(Samples(model.outputs))
        script = Script(inferences, model.outputs, sink=sink)
        try:
            with self._session(model) as (session, uses_arena):
                if uses_arena:
                    ample_pass(session, script)
                else:
                    run_pass(session, script, 0)
        except MicrobenchError as error:
            raise CannotRunError(error.message) from None
        self._done += 1
        self.announce("Comparing outputs")
        return sink.samples

    @contextlib.contextmanager
    def _session(self, model: Model) -> Iterator[tuple[Session, bool]]:
        runtime, device = self._plan.columns[0].runtime, self._plan.devices[self.board.name]
        program = runtime.program(model, runtime.recipe(model))
        nothing = Workload(model, (), 0, 0, None, None, None, Dataset(), "")
        job = make_job(Case(model, self.board, runtime, self.options), program, nothing, device)
        with contextlib.ExitStack() as stack:
            if isinstance(device, PhysicalDevice):
                stack.enter_context(device.reserved())
            yield stack.enter_context(open_session(job, device, job.plain)), job.uses_arena


class _OutputSink:
    def __init__(self, samples: Samples) -> None:
        self.samples = samples

    def start(self) -> int:
        # A restart begins at the first input, since a model's state depends on all the earlier
        # ones.
        return 0

    def add(self, position: int, performed: InferenceRecord) -> None:
        if position == len(self.samples):
            self.samples.extend([each[None] for each in performed.outputs])


def _meaning(model: Model) -> object:
    """Return a value that differs between models whose outputs must be read differently."""
    softmaxes = sum(operator.op == "SOFTMAX" for operator in model.operators())
    return softmaxes, [(tensor.dtype, tensor.quantization) for tensor in model.outputs]
