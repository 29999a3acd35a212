"""Tell estimate.c what to follow, and read back the inference that it followed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from microbench.board.catalogue import Board
from microbench.image.symbols import Symbols
from microbench.timing.memory import ChipMemory

_MARKED = ("mb_invoke", "mb_stopwatch_pause", "mb_stopwatch_resume")


class FollowedBlock(NamedTuple):
    """Straight-line code."""

    address: int
    instructions: int


class Edge(NamedTuple):
    before: FollowedBlock
    block: FollowedBlock
    times: int


@dataclass(frozen=True)
class Segment:
    """A stretch of the inference."""

    edges: list[Edge]
    code_stalls: int
    weight_stalls: int
    ram_stalls: int
    split_accesses: int
    odd_words: int
    changes_of_memory: int

    @property
    def instructions(self) -> int:
        return sum(edge.block.instructions * edge.times for edge in self.edges)


def plan(
    board: Board, memory: ChipMemory, symbols: Symbols, timed: int, cuts: Sequence[int]
) -> str:
    """`cuts` are the instruction counts at which one segment ends and the next begins."""
    addresses, entry = {each.name: each.address for each in symbols.all}, board.entry
    # The stack comes first in RAM. Where there is tightly coupled memory, it goes there.
    fast_ram = entry.stack if board.chip and board.chip.entry.tcm else 0
    numbers = [
        *(timed, *(addresses[name] for name in _MARKED)),
        *(entry.flash_origin, entry.flash, entry.ram_origin, entry.ram, fast_ram),
        *_paths(memory),
        *(len(cuts), *cuts),
    ]
    return " ".join(map(str, numbers))


def _paths(memory: ChipMemory) -> Iterator[int]:
    caches = [path and path.cache for path in memory.paths]
    for purpose, path in enumerate(memory.paths):
        if path is None:
            yield len(caches)
            continue
        cache = path.cache
        owner = next(at for at, each in enumerate(caches) if each is cache) if cache else purpose
        yield owner
        if owner == purpose:
            lines = cache.size // path.line if cache else 0
            ways = (cache and cache.ways) or lines
            sets = lines // ways if ways else 1
            yield from (path.line.bit_length() - 1, sets, ways, int(bool(cache and cache.random)))
        yield from (path.wait, path.burst_wait, path.busy, int(path.prefetches))


def segments(counts: str) -> list[Segment]:
    """Empty if the plugin did not see the inference end."""
    lines = counts.splitlines()
    if lines[-1:] != ["end"]:
        return []
    found: list[Segment] = []
    edges: list[Edge] = []
    for line in lines[:-1]:
        kind, *words = line.split()
        numbers = [int(word) for word in words]
        if kind == "edge":
            edges.append(
                Edge(FollowedBlock(*numbers[:2]), FollowedBlock(*numbers[2:4]), numbers[4])
            )
        else:
            found.append(Segment(edges, *numbers))
            edges = []
    return found
