"""What a stretch of an inference costs: its pipeline's cycles, and its waits for memory."""

import functools
from collections import Counter, defaultdict
from collections.abc import Sequence

from microbench.timing.disassembly import Instruction
from microbench.timing.execution import FollowedBlock, Segment, Stalls
from microbench.timing.memory import ChipMemory
from microbench.timing.pipelines.issue import Pipeline
from microbench.timing.pipelines.operations import Operation, operation_of

PARTS = CORE, FLASH_STALLS, CACHE_MISSES, RAM_STALLS = (
    "core",
    "flash stalls",
    "cache misses",
    "RAM stalls",
)

_CONTEXT = 16
"""How many earlier instructions are simulated before a block. Older ones cannot delay it."""


def stall_parts(memory: ChipMemory, stalls: Stalls) -> dict[str, float]:
    """Return the waits for memory, each under the name of its cause."""
    parts: dict[str, float] = dict.fromkeys(PARTS, 0)
    for path, cycles in zip(memory.paths, stalls, strict=True):
        if path:
            uncached = RAM_STALLS if path is memory.ram else FLASH_STALLS
            parts[CACHE_MISSES if path.cache else uncached] += cycles
    return parts


class Costs:
    """The cycles that one image's code takes in one core's pipeline."""

    def __init__(self, code: Sequence[Instruction], pipeline: Pipeline) -> None:
        self._code, self._pipeline = code, pipeline
        self._position = {instruction.address: at for at, instruction in enumerate(code)}
        self._operations = functools.cache(self._operations_of)
        self._edge_cycles = functools.cache(self._cycles_of_edge)

    def core_cycles(self, segment: Segment) -> float:
        """Return the cycles that a segment takes in the pipeline, without waits for memory."""
        pipeline = self._pipeline
        return (
            sum(self._edge_cycles(edge.before, edge.block) * edge.times for edge in segment.edges)
            + pipeline.split_access * segment.split_accesses
            + pipeline.odd_word * segment.odd_words
            + sum(self._lost_overlap(at) * n for at, n in segment.changes_of_memory.items())
            + (pipeline.misprediction and pipeline.misprediction * self._surprises(segment))
        )

    def _lost_overlap(self, address: int) -> float:
        """Return the extra cycles of the load at this address, after one from another memory."""
        at = self._position.get(address)
        if not at:  # Code that was copied to RAM is not in the listing.
            return 0
        return self._pipeline.change_of_memory(*map(operation_of, self._code[at - 1 : at + 1]))

    def _surprises(self, segment: Segment) -> int:
        """Return the mispredictions: how often each branch went its less common way, summed."""
        ways: dict[int, Counter[int]] = defaultdict(Counter)
        for edge in segment.edges:
            for branch in self._operations(edge.before)[-1:]:
                # A low-overhead loop is never mispredicted, since the core counts its turns.
                if not branch.is_indirect and branch.kind != "loop":
                    ways[branch.instruction.address][edge.block.address] += edge.times
        return sum(counts.total() - max(counts.values()) for counts in ways.values())

    def _cycles_of_edge(self, before: FollowedBlock, block: FollowedBlock) -> float:
        """Return the cycles from the issue of one block's last instruction to that of the next's.

        A branch is charged to the edge that leaves it, which knows whether it was taken.
        """
        context, operations = self._operations(before)[-_CONTEXT:], self._operations(block)
        if not (context and operations):  # Code that was copied to RAM is not in the listing.
            return block.instructions
        ends = [0, *self._pipeline.ends([*context, *operations])]
        return ends[-2] - ends[len(context) - 1]

    def _operations_of(self, block: FollowedBlock) -> list[Operation]:
        first = self._position.get(block.address)
        listed = [] if first is None else self._code[first : first + block.instructions]
        return list(map(operation_of, listed))
