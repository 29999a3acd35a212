"""Tell estimate.c what to follow, and read back the inference that it followed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from microbench.board.catalogue import Board
from microbench.image.symbols import Symbols
from microbench.results.grouping import grouped
from microbench.timing.memory import ChipMemory

_MARKED = ("mb_invoke", "mb_stopwatch_pause", "mb_stopwatch_resume")


class FollowedBlock(NamedTuple):
    """A block of straight-line code that the plugin saw executed."""

    address: int
    instructions: int


class Edge(NamedTuple):
    """Two blocks, and how often the second ran straight after the first."""

    before: FollowedBlock
    block: FollowedBlock
    times: int


class Stalls(NamedTuple):
    """The cycles that the core waited for code, for weights and for RAM."""

    code: int
    weights: int
    ram: int


@dataclass(frozen=True)
class Segment:
    """The counts for one stretch of the inference, usually one operator call."""

    edges: list[Edge]
    split_accesses: int
    """The number of unaligned loads and stores."""
    odd_words: int
    """The number of words that were loaded or stored at an odd address."""
    changes_of_memory: Counter[int]
    """How often each load read flash just after one read RAM, or the reverse, by its address."""
    stalls: list[Stalls]
    """The stalls in each ChipMemory that was simulated, in the order given."""

    @property
    def instructions(self) -> int:
        return sum(edge.block.instructions * edge.times for edge in self.edges)


def plan(
    board: Board, memories: Sequence[ChipMemory], symbols: Symbols, timed: int, cuts: Sequence[int]
) -> str:
    """Return the plugin's plan. `cuts` are the instruction counts at which segments end."""
    addresses, entry = {each.name: each.address for each in symbols.all}, board.entry
    arrangements = _by_arrangement(memories)
    numbers = [timed, *(addresses[name] for name in _MARKED)]
    numbers += [entry.flash_origin, entry.flash, entry.ram_origin, entry.ram, len(arrangements)]
    for (has_fast_stack, *caches), positions in arrangements.items():
        # The stack comes first in RAM.
        numbers += [entry.stack if has_fast_stack else 0, *caches, len(positions)]
        paths = (path for at in positions for path in memories[at].paths if path)
        numbers += [each for path in paths for each in (path.wait, path.burst_wait, path.busy)]
    return " ".join(map(str, [*numbers, len(cuts), *cuts]))


def _by_arrangement(memories: Sequence[ChipMemory]) -> dict[tuple[int, ...], list[int]]:
    """Group the memories' positions by their caches. A group is simulated once for all waits."""
    return grouped(((x.has_fast_stack, *_caches(x)), at) for at, x in enumerate(memories))


def _caches(memory: ChipMemory) -> Iterator[int]:
    """Yield the numbers that describe a memory's caches, in the order in which the plugin reads."""
    caches = [path and path.cache for path in memory.paths]
    for purpose, path in enumerate(memory.paths):
        if path is None:
            yield len(caches)
            continue
        cache = path.cache
        owner = next(at for at, each in enumerate(caches) if each is cache) if cache else purpose
        yield owner
        if owner == purpose:
            shared = cache.lines_per_tag if cache else 1
            tags = cache.size // (path.line * shared) if cache else 0
            ways = (cache and cache.ways) or tags
            sets = tags // ways if ways else 1
            yield from (path.line.bit_length() - 1, shared.bit_length() - 1)
            yield from (sets, ways, int(bool(cache and cache.random)))
        yield int(path.prefetches)


def segments(counts: str, memories: Sequence[ChipMemory]) -> list[Segment]:
    """Return the segments in the plugin's counts, or none if it did not see the inference end."""
    lines = counts.splitlines()
    if lines[-1:] != ["end"]:
        return []
    written_order = [at for positions in _by_arrangement(memories).values() for at in positions]
    found: list[Segment] = []
    edges: list[Edge] = []
    changes: Counter[int] = Counter()
    for line in lines[:-1]:
        kind, *words = line.split()
        numbers = [int(word) for word in words]
        if kind == "edge":
            edges.append(
                Edge(FollowedBlock(*numbers[:2]), FollowedBlock(*numbers[2:4]), numbers[4])
            )
            continue
        if kind == "change":
            changes[numbers[0]] += numbers[1]
            continue
        split, odd, *waits = numbers
        stalls = map(Stalls, waits[0::3], waits[1::3], waits[2::3])
        in_order = [each for _, each in sorted(zip(written_order, stalls, strict=True))]
        found.append(Segment(edges, split, odd, changes, in_order))
        edges, changes = [], Counter()
    return found
