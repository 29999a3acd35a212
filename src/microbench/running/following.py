"""Trace one inference in QEMU, simulating the memory of every chip that can run its image."""

import functools
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from itertools import accumulate

from microbench.board.catalogue import Board
from microbench.check.workload import TIMED
from microbench.image.symbols import Symbols
from microbench.measure.sequence import Job, Measurement, follow
from microbench.results.schema import Run
from microbench.running.case import Case, Images
from microbench.running.remote import measure_through
from microbench.timing import execution
from microbench.timing.cycles import CORE, Costs, stall_parts
from microbench.timing.disassembly import disassemble
from microbench.timing.memory import ChipMemory, memory_of, slower_clocks
from microbench.timing.pipelines import pipeline_for
from microbench.wire.protocol import OperatorCall

_MOST_UNACCOUNTED = 0.01
"""The share by which the plugin's count may differ from the measured one.

The plugin also sees the instructions that pause and resume the stopwatch around a log line.
"""

Parts = dict[str, float]


def clocks_to_follow(case: Case) -> list[int]:
    """Return the case's clock, after any slower ones that might also meet its deadline."""
    chip, clock_hz = case.board.chip, case.options.clock_on(case.board)
    if clock_hz is None:
        return []
    return [*(slower_clocks(chip, clock_hz) if chip and case.options.deadline else ()), clock_hz]


class FollowedInference:
    """One inference as the plugin saw it, which gives the cycles on each chip and clock."""

    def __init__(
        self,
        cases: Sequence[Case],
        images: Images,
        job: Job,
        measured: Measurement,
        run: Run,
        executor: Executor | None,
    ) -> None:
        assert measured.plain and run.time.inference
        self._images = images
        self._core_cycles = functools.cache(self._core_cycles_for)
        self._core = cases[0].board.core
        self._memories = {
            (case.board.name, clock_hz): memory_of(
                case.board.chip, clock_hz, run.memory.ram_total or 0, run.memory.flash_total or 0
            )
            for case in cases
            for clock_hz in clocks_to_follow(case)
        }
        self.calls = measured.timed_calls
        self.segments: list[execution.Segment] = []
        """A segment for each of `calls`, or one for the whole inference if there are none."""

        image, memories = images.plain, list(self._memories.values())
        symbols, cuts = Symbols(images.toolchain, image.path), _cuts(self.calls, run.time.inference)
        plan = execution.plan(cases[0].board, memories, symbols, TIMED, cuts)
        followed = measure_through(
            executor,
            replace(job, recording_plans={image.image_id: plan}),
            functools.partial(follow, arena_size=measured.plain.arena_size),
        )
        self.problem: str | None = None
        """The reason why there can be no estimate, if there is one."""
        if problem := followed.why_not_recorded or followed.device_error:
            self.problem = str(problem).rstrip(".")
            return
        self.segments = execution.segments(followed.recordings[image.image_id], memories)
        seen = sum(segment.instructions for segment in self.segments)
        if abs(seen - run.time.inference) > _MOST_UNACCOUNTED * run.time.inference:
            self.problem = f"the plugin followed {seen:,} of {run.time.inference:,} instructions"

    def memory(self, board: Board, clock_hz: int) -> ChipMemory:
        return self._memories[board.name, clock_hz]

    def stalls(self, board: Board, clock_hz: int) -> list[execution.Stalls]:
        position = list(self._memories).index((board.name, clock_hz))
        return [segment.stalls[position] for segment in self.segments]

    def parts(self, board: Board, clock_hz: int) -> list[Parts]:
        """Return each segment's cycles on the board's chip, split by their cause."""
        memory = self.memory(board, clock_hz)
        in_core = self._core_cycles(board.chip.entry.multiply_cycles if board.chip else 1)
        return [
            stall_parts(memory, stalls) | {CORE: cycles}
            for cycles, stalls in zip(in_core, self.stalls(board, clock_hz), strict=True)
        ]

    def _core_cycles_for(self, multiply_cycles: int) -> list[float]:
        code = disassemble(self._images.toolchain, self._images.plain.path)
        costs = Costs(code, pipeline_for(self._core, multiply_cycles))
        return [costs.core_cycles(segment) for segment in self.segments]


def _cuts(calls: Sequence[OperatorCall], instructions: int) -> list[int]:
    """Return the count of instructions at which each call but the last ends, without hooks.

    The time between the calls is shared equally among them.
    """
    if not calls:
        return []
    in_calls = sum(call.time for call in calls)
    dispatch = max(instructions - in_calls, 0) / len(calls)
    scale = instructions / max(in_calls, instructions)  # The hooks add a little to nested calls.
    return [round(end * scale) for end in accumulate(call.time + dispatch for call in calls[:-1])]
