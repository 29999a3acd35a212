"""One pass: from a reset, through set-up and a series of inferences, to the first failure."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from microbench.board.device import DeviceError
from microbench.check.checker import Checker
from microbench.check.evidence import Finding
from microbench.check.workload import TIMED, Inference
from microbench.model.graph import Array, Tensor, Tensors
from microbench.support import log
from microbench.wire.link import FaultError, NoAnswerError, RestartedError
from microbench.wire.protocol import Fault, Hello, LogText, OperatorCall, StepReply, StepStatus
from microbench.wire.session import Events, LostEventsError, Session

ATTEMPTS = 6

Phase = Literal["set-up", "input", "inference", "output"]


@dataclass(frozen=True)
class StrayWrite:
    """A write to free memory, outside the arena and the heap."""

    reach: int
    """The distance in bytes from the arena's start to the end of the write."""
    is_past_heap: bool


FailureEvent = (
    StepReply | Fault | StrayWrite | NoAnswerError | RestartedError | Literal["no buffer"]
)


@dataclass(frozen=True)
class PassFailure:
    """What ended a pass early, and in which phase."""

    phase: Phase
    event: FailureEvent

    @property
    def step(self) -> StepReply | None:
        """The device's record of the step, if it could send one."""
        if isinstance(self.event, Fault):
            return self.event.step
        return self.event if isinstance(self.event, StepReply) else None


@dataclass(frozen=True)
class InferenceRecord:
    """One inference that ran to its end."""

    prepare: StepReply
    invoke: StepReply
    outputs: Tensors = field(repr=False)
    calls: tuple[OperatorCall, ...]
    finding: Finding | None = field(repr=False)
    """What the check found, or None in a pass that had no checker."""

    @property
    def is_wrong(self) -> bool:
        return self.finding is not None and self.finding.mismatch is not None


@dataclass(frozen=True)
class Pass:
    """The record of one pass: its set-up, the inferences that finished, its log and any failure."""

    hello: Hello
    arena_size: int
    setup: StepReply | None
    performed: tuple[InferenceRecord, ...]
    log: tuple[LogText, ...]
    failure: PassFailure | None
    retries: int

    @property
    def is_wrong(self) -> bool:
        return any(each.is_wrong for each in self.performed)

    @property
    def is_clean(self) -> bool:
        return not (self.failure or self.is_wrong or any(text.is_error for text in self.log))

    @property
    def steps(self) -> list[StepReply]:
        inferences = [step for each in self.performed for step in (each.prepare, each.invoke)]
        return [self.setup, *inferences] if self.setup else inferences


class Sink(Protocol):
    """A receiver for the inferences of a pass that is too long to keep them all."""

    def start(self) -> int:
        """Return the position of the inference from which a new attempt should start."""

    def add(self, position: int, performed: InferenceRecord) -> None: ...


@dataclass(frozen=True)
class Script:
    """The inferences that a pass performs, and how they are checked."""

    inferences: Sequence[Inference]
    outputs: Sequence[Tensor]
    checker: Checker | None = None
    """The judge of every operator's outputs. If there is one, the operators are also timed."""
    room: int = 0
    """The bytes from the arena's start to the heap. If 0, the heap directly follows the arena."""
    watchdog_periods: int = 0
    """The periods of the device's watchdog that set-up may take, or 0 for no such limit."""
    sink: Sink | None = None


class _StepFailedError(Exception):
    def __init__(self, event: StepReply | StrayWrite | Literal["no buffer"]) -> None:
        self.event = event


def run_pass(session: Session, script: Script, arena_size: int) -> Pass:
    """Run a pass, and start it again if line damage, a reset or a hung board interrupts it.

    Only a failure that repeats is blamed on the runtime. A passing glitch taken for a failure would
    mislead the search for the smallest arena, so that search tolerates the most hangs.
    """
    spoilt = restarts = hangs = furthest = 0
    most_hangs = ATTEMPTS if script.watchdog_periods or not script.inferences else 2
    for retries in itertools.count():
        attempt = _Attempt(session, script)
        with log.timed(f"pass of {len(script.inferences)} inferences, arena {arena_size:,}"):
            event = attempt.run(arena_size)
        if script.sink and attempt.reached > furthest:  # a long pass may meet many mishaps
            spoilt, restarts, hangs, furthest = 0, 0, 0, attempt.reached
        if isinstance(event, RestartedError):
            is_mishap = (restarts := restarts + 1) < ATTEMPTS
        elif isinstance(event, NoAnswerError):
            is_mishap = session.revive() and (hangs := hangs + 1) < most_hangs
        else:
            is_mishap = False
        if not (is_mishap or isinstance(event, LostEventsError)):
            failure = None if event is None else PassFailure(attempt.phase, event)
            performed, texts = tuple(attempt.performed), tuple(attempt.events.log)
            return Pass(
                session.hello, arena_size, attempt.setup, performed, texts, failure, retries
            )
        if (spoilt := spoilt + 1) == ATTEMPTS:
            break
    raise DeviceError(
        f"Damaged frames, resets or hangs spoilt {ATTEMPTS} attempts in a row",
        "check the cable and the power, and that nothing else reads the port",
    )


def _succeeded(step: StepReply) -> StepReply:
    if (
        step.status != StepStatus.OK
        or step.overran_arena
        or step.damaged_heap
        or step.stack is None
    ):
        raise _StepFailedError(step)
    return step


class _Attempt:
    def __init__(self, session: Session, script: Script) -> None:
        self._session = session
        self._script = script
        self.phase: Phase = "set-up"
        self.events = Events()
        self.setup: StepReply | None = None
        self.performed: list[InferenceRecord] = []
        self.reached = 0
        """The position of the first inference that this attempt did not finish."""

    def run(self, arena_size: int) -> FailureEvent | LostEventsError | None:
        """Run the attempt, and return what ended it early, if anything did."""
        try:
            self._run(arena_size)
        except (LostEventsError, RestartedError, NoAnswerError) as error:
            return error
        except FaultError as error:
            return error.fault
        except _StepFailedError as error:
            return error.event
        return None

    def _run(self, arena_size: int) -> None:
        session, script = self._session, self._script
        if script.checker:
            script.checker.restart()
        # Filling free memory with a pattern shows stray writes, and hides what an earlier image
        # left in the heap.
        room = max(script.room, arena_size) if script.inferences else None
        setup = session.setup(self.events, arena_size, script.watchdog_periods, room)
        self.setup = _succeeded(setup)
        for position in range(script.sink.start() if script.sink else 0, len(script.inferences)):
            self.performed.append(self._perform(position, script.inferences[position]))
            self.reached = position + 1
            if script.sink:
                script.sink.add(position, self.performed[-1])
                del self.performed[:-1]
            if self.events.has_error or self.performed[-1].is_wrong:
                return
        if room is not None:
            below_heap, above_heap = session.audit()
            if below_heap or above_heap:
                raise _StepFailedError(StrayWrite(max(below_heap, above_heap), above_heap > 0))

    def _perform(self, position: int, inference: Inference) -> InferenceRecord:
        session, events, checker = self._session, self.events, self._script.checker
        self.phase = "input"
        prepare = _succeeded(session.prepare(events))
        for index, array in enumerate(inference.inputs):
            if not session.write_input(index, array.tobytes(), array.itemsize):
                raise _StepFailedError("no buffer")
        if checker:
            session.expect(checker.predict(inference))

        self.phase = "inference"
        events.calls.clear()
        events.captures.clear()
        is_traced = checker is not None
        invoke = _succeeded(session.invoke(events, is_traced and position == TIMED, is_traced))

        self.phase = "output"
        outputs = tuple(map(self._read_output, range(len(self._script.outputs))))
        captures = {slot: bytes(data) for slot, data in events.captures.items()}
        finding = checker.assess(inference, captures, outputs) if checker else None
        return InferenceRecord(prepare, invoke, outputs, tuple(events.calls), finding)

    def _read_output(self, index: int) -> Array:
        tensor = self._script.outputs[index]
        data = self._session.read_output(index, tensor.size)
        if data is None:
            raise _StepFailedError("no buffer")
        return tensor.array(data)
