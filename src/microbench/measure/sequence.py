"""The passes that measure one runtime, in order.

A job holds all that it needs, so any process with microbench and the device can carry it out.
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from pathlib import Path

from microbench.board.device import Device, DeviceError, PhysicalDevice
from microbench.board.qemu import Qemu
from microbench.check.checker import checker_for
from microbench.check.evidence import Evidence, Finding, first_miss
from microbench.check.workload import TIMED, Inference, Workload
from microbench.measure.arena import ample_pass, tightest_pass
from microbench.measure.clock import observed_clock_hz
from microbench.measure.long_pass import (
    LongPass,
    SampleProgress,
    judge_by_operators,
    judge_by_outputs,
    run_long_pass,
)
from microbench.measure.passes import Pass, Script, run_pass
from microbench.model import facts
from microbench.support import processes
from microbench.timing.plugin import NoPluginError, find_plugin, recording
from microbench.wire.protocol import OperatorCall
from microbench.wire.session import Firmware, Session

_INFERENCES_FOR_A_LEAK = 4


@dataclass(frozen=True)
class Job:
    """All that is needed to measure one runtime on one device."""

    device: Device
    workload: Workload
    plain: Firmware
    traced: Firmware | None
    uses_arena: bool
    step_timeout: float
    """The seconds allowed for one call into the runtime, such as set-up or an inference."""
    reply_timeout: float
    """The seconds allowed for any other reply from the device."""
    has_spare_core: bool = False
    """Whether the host has a core free, so that a second emulator may run beside the first."""
    recording_plans: Mapping[int, str] = field(default_factory=dict)
    """What the QEMU plugin should count in each image, by image id."""
    keeps_transcript: bool = False
    progress: SampleProgress | None = None


@dataclass(frozen=True)
class Measurement:
    """What the passes of a job recorded, before it is turned into figures and a status."""

    traced: Pass | None = None
    """The pass with hooks. Its tensors are judged, and it shows which operator failed."""
    plain: Pass | None = None
    """The pass without hooks, on the smallest arena. Every total comes from it."""
    evidence: Evidence | None = None
    leak: int | None = None
    """The bytes of heap that each further inference leaks."""
    observed_clock_hz: float | None = None
    device_error: DeviceError | None = None
    emulator: str | None = None
    """The version of QEMU, when it ran on another machine."""
    clears_state: bool = False
    """Whether the runtime matches the reference only if a fused LSTM starts each inference afresh.
    """
    recordings: Mapping[int, str] = field(default_factory=dict)
    """What the QEMU plugin counted in each image, by image id."""
    why_not_recorded: str | None = None
    transcript: tuple[str, ...] = ()
    long: LongPass | None = None
    """The pass over all of the user's samples, if there are many or they have labels."""

    @property
    def timed_calls(self) -> tuple[OperatorCall, ...]:
        """The operators' calls in the timed inference, if the traced image ran."""
        return self.traced.performed[TIMED].calls if self.traced else ()

    @property
    def passes(self) -> list[Pass]:
        usual = [each for each in (self.traced, self.plain) if each]
        return [*usual, *self.long.passes] if self.long else usual

    @property
    def is_wrong(self) -> bool:
        return any(each.is_wrong for each in self.passes) or bool(self.long and self.long.mismatch)

    @property
    def is_clean(self) -> bool:
        has_failed = self.is_wrong or not all(each.is_clean for each in self.passes)
        return self.plain is not None and not has_failed


@dataclass(frozen=True)
class _Bench:
    """A job's device, with the recordings and transcripts that its sessions produce."""

    job: Job
    plugin: Path | None
    recordings: dict[int, str] = field(default_factory=dict)
    transcripts: list[list[str]] = field(default_factory=list)

    @contextlib.contextmanager
    def session(self, firmware: Firmware) -> Iterator[Session]:
        job, device, image = self.job, self.job.device, firmware.image_id or 0
        with contextlib.ExitStack() as stack:
            if self.plugin and isinstance(device, Qemu) and image in job.recording_plans:
                plan = job.recording_plans[image]
                keep = partial(self.recordings.__setitem__, image)
                device = stack.enter_context(recording(device, self.plugin, plan, keep))
            transcript = None
            if job.keeps_transcript:
                transcript = [f"# {'plain' if firmware is job.plain else 'traced'}"]
                self.transcripts.append(transcript)
            yield stack.enter_context(open_session(job, device, firmware, transcript))


@contextlib.contextmanager
def open_session(
    job: Job, device: Device, firmware: Firmware, transcript: list[str] | None = None
) -> Iterator[Session]:
    """Start the firmware on the device, and yield the conversation with it."""
    with device.running(firmware.elf) as port:
        reset = None
        if isinstance(device, PhysicalDevice):
            reset = partial(device.revive, port, firmware.elf)
        yield Session(port, firmware, job.reply_timeout, job.step_timeout, reset, transcript)


@processes.again_if_lost
def measure(job: Job) -> Measurement:
    """Carry out a job's passes. A device's failure is returned in the result, not raised."""
    plugin = why_not_recorded = None
    try:
        plugin = find_plugin() if job.recording_plans else None
    except NoPluginError as error:
        why_not_recorded = str(error).rstrip(".")
    bench = _Bench(job, plugin)
    try:
        with (
            job.device.reserved()
            if isinstance(job.device, PhysicalDevice)
            else contextlib.nullcontext()
        ):
            measured = _measure(bench, job.workload)
            if measured.is_wrong and facts.has_only_lstm_state(job.workload.model):
                again = _measure(bench, replace(job.workload, clears_state=True))
                measured = replace(again, clears_state=True) if again.is_clean else measured
            if job.workload.needs_long_pass:
                measured = _with_long_pass(job, measured)
    except DeviceError as error:
        measured = Measurement(device_error=error)
    return replace(
        measured,
        recordings=bench.recordings,
        why_not_recorded=why_not_recorded,
        transcript=tuple(line for lines in bench.transcripts for line in lines),
    )


@processes.again_if_lost
def follow(job: Job, arena_size: int) -> Measurement:
    """Run the plain image up to its timed inference, under the plugin for estimates.

    That plugin slows the emulator, so it gets a short pass of its own.
    """
    script = Script(job.workload.inferences[: TIMED + 1], ())
    # Counting instructions is turned off. With it, QEMU cuts a block short wherever a timer falls
    # due, which differs between runs.
    assert isinstance(job.device, Qemu)
    job = replace(job, device=replace(job.device, counts_instructions=False))
    try:
        bench = _Bench(job, find_plugin("estimate"))
        with bench.session(job.plain) as session:
            run_pass(session, script, arena_size)
    except (NoPluginError, DeviceError) as error:
        return Measurement(why_not_recorded=str(error).rstrip("."))
    return Measurement(recordings=bench.recordings)


def _measure(bench: _Bench, workload: Workload) -> Measurement:
    job = bench.job
    if job.traced is None:
        plain, clock_hz = _plain_pass(bench, lambda: None)
        plain, evidence = _judged_by_outputs(workload, plain)
        return Measurement(plain=plain, evidence=evidence, observed_clock_hz=clock_hz)

    finished = Future[Pass]()
    with processes.worker_pool(1) as spare:
        ahead = None
        if job.has_spare_core:
            ahead = spare.submit(_plain_pass, bench, partial(processes.wait_for, finished))
        with bench.session(job.traced) as session, checker_for(workload) as checker:
            distinct = [each for each in workload.inferences if not each.is_repeat]
            script = Script(distinct, workload.model.outputs, checker)
            traced = ample_pass(session, script) if job.uses_arena else run_pass(session, script, 0)
            evidence = checker.evidence() if traced.performed else None
            if not traced.is_clean:
                return Measurement(traced, evidence=evidence)
            finished.set_result(traced)
            leak = _leak(job, session, traced)
        plain, clock_hz = ahead.result() if ahead else _plain_pass(bench, lambda: traced)
    return Measurement(traced, _held_to(workload, traced, plain), evidence, leak, clock_hz)


def _with_long_pass(job: Job, measured: Measurement) -> Measurement:
    """Return the measurement with a pass over all the user's samples added, if it was clean.

    A wrong runtime gets that pass too if there are labels, to show what its fault costs.
    """
    has_failed = any(each.failure for each in measured.passes)
    is_scored = measured.is_wrong and not has_failed and job.workload.data.labels is not None
    if not (measured.is_clean or is_scored):
        return measured
    # A plugin would slow it, and a transcript would grow without end.
    bench = _Bench(replace(job, keeps_transcript=False), plugin=None)
    workload = replace(job.workload, clears_state=measured.clears_state)
    with bench.session(job.plain) as session:
        long = run_long_pass(session, workload, measured.passes[-1].arena_size, job.progress)
    if measured.is_clean and long.passes[0].is_clean and long.suspects:
        if job.traced and measured.traced:
            with bench.session(job.traced) as session:
                long = judge_by_operators(session, workload, measured.traced.arena_size, long)
        else:
            long = judge_by_outputs(workload, long)
    return replace(measured, long=long)


def _plain_pass(bench: _Bench, traced: Callable[[], Pass | None]) -> tuple[Pass, float | None]:
    """Run the plain pass, and return it with the clock that the host observed.

    `traced` returns the traced pass, and waits for it if it is still running.
    """
    job, workload = bench.job, bench.job.workload
    script = Script(workload.inferences, workload.model.outputs)

    def agrees(attempt: Pass) -> bool | None:
        judged = traced()
        return None if judged is None else _held_to(workload, judged, attempt).is_clean

    with bench.session(job.plain) as session:
        if not job.uses_arena:
            plain = run_pass(session, script, 0)
        elif job.plain.image_id is None:  # a user's project would not report the search's faults
            plain = ample_pass(session, script)
        else:
            plain = tightest_pass(session, script, agrees)
        return plain, observed_clock_hz(session) if plain.is_clean else None


def _held_to(workload: Workload, traced: Pass, plain: Pass) -> Pass:
    """Return the plain pass, with each inference judged by what the traced image gave for it."""
    judged, performed = iter(traced.performed), []
    for inference, each in zip(workload.inferences, plain.performed, strict=False):
        finding = (traced.performed[TIMED] if inference.is_repeat else next(judged)).finding
        assert finding is not None
        mismatch = first_miss("plain", finding.accepted, each.outputs)
        performed.append(replace(each, finding=Finding(mismatch, finding.max_error, ())))
    return replace(plain, performed=tuple(performed))


def _judged_by_outputs(workload: Workload, plain: Pass) -> tuple[Pass, Evidence | None]:
    performed = []
    with checker_for(workload) as checker:
        checker.restart()
        for inference, each in zip(workload.inferences, plain.performed, strict=False):
            checker.predict(inference)
            performed.append(replace(each, finding=checker.assess(inference, {}, each.outputs)))
        evidence = checker.evidence() if performed else None
    return replace(plain, performed=tuple(performed)), evidence


def _leak(job: Job, session: Session, traced: Pass) -> int | None:
    """Return the bytes of heap that every inference leaks, or None if that is unknown."""

    def least_growth(attempt: Pass) -> int | None:
        live = [each.invoke.heap_live for each in attempt.performed]
        growth = [b - a for a, b in pairwise(live) if a is not None and b is not None]
        return max(min(growth), 0) if growth else None

    suspected = least_growth(traced)
    if not suspected or len(traced.performed) >= _INFERENCES_FOR_A_LEAK:
        return suspected
    # A table that grows once is no leak, so see whether the growth goes on.
    repeats = [Inference(job.workload.inferences[TIMED].inputs)] * _INFERENCES_FOR_A_LEAK
    confirmed = least_growth(run_pass(session, Script(repeats, ()), traced.arena_size))
    return suspected if confirmed is None else confirmed
