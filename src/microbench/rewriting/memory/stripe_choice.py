"""Choose which chains to stripe, and how finely, for each of several sizes of the arena."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

from microbench.model.memory_plan import Kernels
from microbench.rewriting.draft import Draft
from microbench.rewriting.memory.costs import PLAIN_BOOKKEEPING, bookkeeping_bytes, work_of
from microbench.rewriting.memory.demands import Demands
from microbench.rewriting.memory.dilation import dilation_choices
from microbench.rewriting.memory.stripes import Striping, chain_slides, cut_into_stripes
from microbench.rewriting.repairs.concatenations import MOST_INPUTS

_LONGEST_CHAIN = 8
_MOST_CHAINS = 6
_TARGETS = [0.94**step for step in range(1, 33)]
"""The sizes of arena to aim for, as shares of the peak without stripes."""


class _Choice(NamedTuple):
    striping: Striping
    peak: int
    added_work: float
    added_ram: int


def striping_choices(draft: Draft, kernels: Kernels, may_overlap: bool) -> list[list[Striping]]:
    """Return sets of chains to stripe, each of which lowers the peak further."""
    chooser = _Chooser(draft, kernels, may_overlap)
    found: list[list[Striping]] = []
    for share in _TARGETS:
        for is_frugal in (False, True):
            ways = chooser.reaching(int(chooser.peak * share), is_frugal)
            if ways is None:
                return found
            chosen = [way.striping for way in ways]
            if chosen and chosen not in found:
                found.append(chosen)
    return found


def least_with_stripes(draft: Draft, kernels: Kernels) -> int:
    """Return about the least RAM for activations with stripes, their own overhead included."""
    chooser = _Chooser(draft, kernels, may_overlap=False)
    least = chooser.peak
    for share in _TARGETS[3::4]:
        ways = chooser.reaching(int(chooser.peak * share), is_frugal=True)
        if ways is None:
            break
        least = min(least, int(chooser.peak * share) + sum(way.added_ram for way in ways))
    return least


class _Chooser:
    def __init__(self, draft: Draft, kernels: Kernels, may_overlap: bool) -> None:
        if may_overlap:
            *_, draft = dilation_choices(draft, kernels)
        self._draft, self._slides, self._readers = draft, chain_slides(draft), draft.readers()
        self._may_overlap = may_overlap
        self._apart = Demands.of(draft, kernels, may_overlap=False)
        self._needs_apart = self._apart.needs()
        self._needs = Demands.of(draft, kernels, may_overlap).needs()
        self._ways = functools.cache(lambda chain: list(self._ways_to_stripe(chain)))
        self.peak = max(self._needs, default=0)

    def reaching(self, target: int, is_frugal: bool) -> list[_Choice] | None:
        """Return the stripings that keep every operator within a size, or None if none do.

        They add the least work, or if `is_frugal` the least RAM for the new operators.
        """
        chosen: list[_Choice] = []
        free = 0
        for position, need in enumerate(self._needs):
            if need <= target or position < free:
                continue
            ways = [
                way
                for chain in self._chains_through(position, free)
                for way in self._ways(chain)
                if way.peak <= target
            ]
            if not ways or len(chosen) == _MOST_CHAINS:
                return None
            best = min(ways, key=lambda way: way.added_ram if is_frugal else way.added_work)
            chosen.append(best)
            free = best.striping.positions.stop
        return chosen

    def _chains_through(self, position: int, earliest: int) -> Iterator[range]:
        if position not in self._slides:
            return
        first = last = position
        while first > max(earliest, position - _LONGEST_CHAIN) and self._feeds_next(first - 1):
            first -= 1
        while last < position + _LONGEST_CHAIN and self._feeds_next(last):
            last += 1
        for start in range(first, position + 1):
            for stop in range(max(position, start + 1), min(last, start + _LONGEST_CHAIN - 1) + 1):
                yield range(start, stop + 1)

    def _feeds_next(self, position: int) -> bool:
        """Return whether an operator feeds only the next one, and both can be striped."""
        if position not in self._slides or position + 1 not in self._slides:
            return False
        result = self._draft.operators[position].outputs[0]
        return self._readers[result] == [position + 1] and result not in self._draft.outputs

    def _ways_to_stripe(self, chain: range) -> Iterator[_Choice]:
        draft, sizes = self._draft, self._apart.sizes
        operators = draft.operators[chain.start : chain.stop]
        tensors = [operators[0].inputs[0], *(each.outputs[0] for each in operators)]
        heights = [draft.tensors[index].shape[1] for index in tensors]
        row_bytes = [draft.tensors[i].size // h for i, h in zip(tensors, heights, strict=True)]
        source, result = sizes[tensors[0]], sizes[tensors[-1]]
        scratch = self._apart.scratch[chain.start : chain.stop]
        bystanders = self._needs_apart[chain.start] - source - sizes[tensors[1]] - scratch[0]
        outlives = source if self._apart.lives[tensors[0]][1] >= chain.stop else 0
        works = [work_of(draft, each) / h for each, h in zip(operators, heights[1:], strict=True)]
        kept_for_each = sum(bookkeeping_bytes(draft, each) for each in operators)
        slides = [self._slides[position] for position in chain]
        for count in range(2, min(MOST_INPUTS, heights[-1]) + 1):
            stripes = cut_into_stripes(slides, count)
            peak, work = outlives + 2 * result, 0.0
            for stripe in stripes:
                held = [len(rows) * size for rows, size in zip(stripe.rows, row_bytes, strict=True)]
                pairs = zip(held, held[1:], row_bytes, scratch, strict=False)
                widest = max(self._pair_bytes(*each) for each in pairs)
                waiting = outlives if stripe is stripes[-1] else source
                done = stripe.kept.start * row_bytes[-1]
                peak = max(peak, done + max(waiting + widest, source + held[0]))
                work += sum(
                    len(rows) * each for rows, each in zip(stripe.rows[1:], works, strict=True)
                )
                work += 4 * (held[0] + held[-1])
            whole = sum(each * height for each, height in zip(works, heights[1:], strict=True))
            added_ram = count * (kept_for_each + 2 * PLAIN_BOOKKEEPING) - kept_for_each
            yield _Choice(Striping(chain, stripes), bystanders + peak, work - whole, added_ram)

    def _pair_bytes(self, source: int, result: int, source_row: int, scratch: int) -> int:
        """Return about how much one operator needs for a stripe."""
        if self._may_overlap:
            return min(max(source + source_row, result), source + result) + scratch
        return source + result + scratch
