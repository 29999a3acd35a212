"""Give each activation an offset in the arena, for tf-micro to use in place of its own plan.

A plan changes no value and no operator. It is exact if no tensor is overwritten while it is still
needed, which `model/memory_plan.py` checks afterwards.

This is a beam search under a ceiling on the arena's size. Tensors are placed in the order in which
they are created, at either end of any gap. Only a few arrangements are carried from one operator to
the next, so the time is linear in the operators. The ceiling starts at the least possible. If that
fails, it is raised until a plan is found, and then bisected.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from microbench.rewriting.memory.demands import Demands
from microbench.rewriting.memory.kernels import ALIGNMENT, Trail, aligned

_ARRANGEMENTS = 32
_MOST_ALIVE = 64
"""The most tensors that may be alive at once. With more, the planning is left to the runtime."""


class MemoryPlan(NamedTuple):
    offsets: dict[int, int]
    size: int
    """The bytes that the plan needs, with room for the kernels' scratch."""


class _Placed(NamedTuple):
    """One tensor's offset, and through `earlier` those of all the tensors placed before it."""

    tensor: int
    offset: int
    earlier: "_Placed | None"


_Arrangements = dict[tuple[int, ...], _Placed | None]
"""The offsets of the tensors that are alive, and one history that leads to them."""


def plan_memory(demands: Demands) -> MemoryPlan | None:
    """Return the smallest plan found, or None if too many tensors are alive at once."""
    too_low, ceiling, step = demands.least - ALIGNMENT, demands.least, ALIGNMENT
    births: list[list[int]] = [[] for _ in demands.scratch]
    for tensor, (first, _) in demands.lives.items():
        births[first].append(tensor)
    if _most_alive(demands, births) > _MOST_ALIVE:
        return None
    while (offsets := _place_all(demands, births, ceiling)) is None:
        step = max(2 * step, aligned(ceiling // 16))
        too_low, ceiling = ceiling, ceiling + step
    while ceiling - too_low > max(ALIGNMENT, ceiling // 2048):
        middle = aligned((too_low + ceiling) // 2 - ALIGNMENT // 2)
        if (lower := _place_all(demands, births, middle)) is None:
            too_low = middle
        else:
            offsets, ceiling = lower, middle
    return MemoryPlan(offsets, ceiling)


def _most_alive(demands: Demands, births: Sequence[list[int]]) -> int:
    alive: list[int] = []
    most = 0
    for position, born in enumerate(births):
        alive = [each for each in (*alive, *born) if demands.lives[each][1] >= position]
        if (most := max(most, len(alive))) > _MOST_ALIVE:
            break
    return most


def _place_all(
    demands: Demands, births: Sequence[list[int]], ceiling: int
) -> dict[int, int] | None:
    alive: list[int] = []
    arrangements: _Arrangements = {(): None}
    for position, born in enumerate(births):
        for tensor in born:
            sizes = [demands.sizes[each] for each in alive]
            arrangements = {
                (*offsets, offset): _Placed(tensor, offset, history)
                for offsets, history in _best(arrangements, sizes, ceiling).items()
                for offset in _places(
                    demands, tensor, dict(zip(alive, offsets, strict=True)), ceiling
                )
            }
            alive.append(tensor)
        sizes, scratch = [demands.sizes[each] for each in alive], demands.scratch[position]
        staying = [n for n, tensor in enumerate(alive) if demands.lives[tensor][1] > position]
        arrangements = {
            tuple(offsets[n] for n in staying): history
            for offsets, history in reversed(arrangements.items())
            if not scratch or _widest_gap(offsets, sizes, ceiling) >= scratch
        }
        alive = [alive[n] for n in staying]
        if not arrangements:
            return None
    offsets, placed = {}, next(iter(arrangements.values()))
    while placed:
        offsets[placed.tensor], placed = placed.offset, placed.earlier
    return offsets


def _places(demands: Demands, tensor: int, alive: dict[int, int], ceiling: int) -> Iterator[int]:
    """Yield the offsets at the ends of each stretch in which the tensor could start."""
    size = demands.sizes[tensor]
    trails: dict[int, Trail] = {each.source: each for each in demands.trails.get(tensor, ())}
    barred = []
    for other, offset in alive.items():
        trail, clear_below = trails.get(other), offset - size
        if trail and trail.is_in_place:
            yield offset
        elif trail:
            clear_below = max(clear_below, offset - trail.distance)
        barred.append((clear_below, offset + demands.sizes[other]))
    # Two tensors that overlap can span the arena, so scratch may need room left beside them.
    lowest, spare = 0, max(demands.scratch[position] for position in demands.lives[tensor])
    for clear_below, clear_above in (*sorted(barred), (ceiling - size, ceiling)):
        highest = min(clear_below, ceiling - size)
        if lowest <= highest:
            yield from (lowest, highest)
        if spare and lowest <= highest - spare:
            yield highest - spare
        lowest = max(lowest, clear_above)


def _best(arrangements: _Arrangements, sizes: Sequence[int], ceiling: int) -> _Arrangements:
    """Return the arrangements with the widest gap, and the highest, which leave room to overlap."""
    if len(arrangements) <= _ARRANGEMENTS:
        return arrangements
    roomy = sorted(arrangements, key=lambda offsets: -_widest_gap(offsets, sizes, ceiling))
    high = sorted(roomy, key=lambda offsets: -min(offsets))
    chosen = (*roomy[: _ARRANGEMENTS * 3 // 4], *high[: _ARRANGEMENTS // 4])
    return {offsets: arrangements[offsets] for offsets in chosen}


def _widest_gap(offsets: Sequence[int], sizes: Sequence[int], ceiling: int) -> int:
    widest = reached = 0
    for offset, size in sorted(zip(offsets, sizes, strict=True)):
        widest, reached = max(widest, offset - reached), max(reached, offset + size)
    return max(widest, ceiling - reached)
