"""Executed blocks, summed by function, by call path and by operator."""

import bisect
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache

from microbench.image.symbols import short_name
from microbench.results.schema import Function, FunctionGroup, Stack
from microbench.timing.recording import CountedBlock, Recorder
from microbench.wire.protocol import OperatorId

Frames = tuple[str, ...]

# This matches the hooks that the traced image has between a runtime and its kernels.
_HOOK = re.compile(r"(mb_)?traced(_\w+)?$|__wrap_")
_ALLOCATOR = re.compile(
    r"^_?(malloc|free|calloc|realloc|memalign|sbrk)(_r)?$|^__malloc_|^sbrk_aligned|lock_\w+_recursive"
    r"|^operator (new|delete)|Allocator::|MemoryManager::|::(de)?allocate$"
)
_MISSING_FROM_LIBM = ("fminimumf", "fmaximumf")
"""The C23 functions that newlib lacks. An adapter supplies them, but they count as libm."""
_GROUPS: dict[str, FunctionGroup] = {
    "kernels": "kernel",
    "soft float": "soft float",
    "libc": "libc",
    "libm": "libc",
}


def profile(
    plain: Recorder, traced: Recorder | None, calls: Sequence[OperatorId]
) -> tuple[tuple[Function, ...], tuple[Stack, ...]]:
    """Return an inference's instructions by function, and by operator and call path.

    Every count comes from the plain image, so the counts add up to the inference. The traced
    image only says which operator each belongs to. `calls` are its operator calls, in the order
    in which they ended.
    """
    totals, groups = _by_path(plain, counted_blocks(plain))
    left = Counter({frames: count for (_, frames), count in totals.items()})
    functions: Counter[str] = Counter()
    for frames, count in left.items():
        functions[frames[-1]] += count

    shares: Counter[tuple[OperatorId | None, Frames]] = Counter()
    by_call = _by_path(traced, counted_blocks(traced))[0] if traced else Counter()
    for (call, frames), count in by_call.items():
        if call is not None and call < len(calls) and not _HOOK.match(frames[-1]):
            frames = tuple(frame for frame in frames if not _HOOK.match(frame))
            share = min(count, left[frames])
            left[frames] -= share
            shares[calls[call], frames] += share
    shares.update({(None, frames): count for frames, count in left.items()})

    ranked = sorted(functions.items(), key=lambda item: (-item[1], item[0]))
    ordered = sorted(shares.items(), key=lambda item: (item[0][0] or (-1, -1), item[0][1]))
    return (
        tuple(Function(name=name, self=count, group=groups[name]) for name, count in ranked),
        tuple(Stack(operator=op, frames=frames, self=n) for (op, frames), n in ordered if n),
    )


def counted_blocks(recorder: Recorder) -> list[CountedBlock]:
    """Return the executed blocks, without the stopwatch's, which the inference's count omits."""
    stopwatch = next(s for s in recorder.symbols.all if s.name == "mb_stopwatch_resume")
    inside = range(stopwatch.address, stopwatch.address + stopwatch.size)
    return [
        block
        for block in recorder.blocks()
        if not any(at in inside for at in (*block.call_sites, block.instructions[0].address))
    ]


def _by_path(
    recorder: Recorder, blocks: list[CountedBlock]
) -> tuple[Counter[tuple[int | None, Frames]], dict[str, FunctionGroup]]:
    spans = recorder.image.footprint.code
    starts = [span.address for span in spans]
    groups: dict[str, FunctionGroup] = {}
    shorten = cache(short_name)

    @cache
    def name_at(address: int) -> str:
        symbol = recorder.symbols.at(address)
        name = shorten(symbol.name) if symbol else f"{address:#x}"
        part = spans[bisect.bisect_right(starts, address) - 1].part
        part = "libm" if name in _MISSING_FROM_LIBM else part
        groups.setdefault(
            name, "allocator" if _ALLOCATOR.search(name) else _GROUPS.get(part, "dispatch")
        )
        return name

    counts: Counter[tuple[int | None, Frames]] = Counter()
    for block in blocks:
        callers = tuple(map(name_at, block.call_sites))
        for name, length in Counter(name_at(i.address) for i in block.instructions).items():
            counts[block.operator_call, (*callers, name)] += length * block.count
    return counts, groups
