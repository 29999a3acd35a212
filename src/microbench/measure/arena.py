"""The smallest arena that really works. What a runtime reports is often too little to run on."""

from collections.abc import Callable
from dataclasses import replace

from microbench.measure.passes import Pass, Script, StrayWrite, run_pass
from microbench.wire.link import NoAnswerError
from microbench.wire.session import Session

_GROWTH = 8
_HEAP_BESIDE_ARENA = 512
_WATCHDOG_PERIOD = 1 << 24  # ticks
_MOST_TICKS_IN_AN_INSTRUCTION = 5
_PATIENCE = 4  # set-up may take this many times as long as it took with an ample arena


def ample_pass(session: Session, script: Script) -> Pass:
    """Run with nearly all free memory as the arena."""
    free = session.hello.largest_arena
    first = run_pass(session, script, max(free - _HEAP_BESIDE_ARENA, 0))
    if _wanted_memory(first):  # it may be the heap that ran out, beside so large an arena
        second = run_pass(session, script, free // 2)
        return first if _wanted_memory(second) else second
    return first


def tightest_pass(session: Session, script: Script, agrees: Callable[[Pass], bool | None]) -> Pass:
    """Run a pass on the smallest arena that gives the same outputs as an ample one.

    `agrees` says whether a pass gave those outputs, or None if it does not know them.
    """
    ample = ample_pass(session, Script((), ()))
    if not ample.is_clean or ample.setup is None:
        return ample
    # Too small an arena can hang set-up. The device's watchdog ends that, however slow the host.
    ticks = _PATIENCE * _MOST_TICKS_IN_AN_INSTRUCTION * ample.setup.time
    periods = 2 + ticks // _WATCHDOG_PERIOD
    size = smallest_working(
        lambda size: run_pass(session, Script((), (), watchdog_periods=periods), size).is_clean,
        ample.setup.arena_used or 0,
        ample.arena_size,
    )
    tight = _fenced_pass(session, script, size)
    has_hung = tight.failure is not None and isinstance(tight.failure.event, NoAnswerError)
    if has_hung or (tight.is_clean and agrees(tight)):
        return tight

    # Either inference needs more arena than set-up does, or the arena is not the trouble.
    roomy = ample_pass(session, script)
    if not roomy.is_clean or agrees(roomy) is False:
        return roomy

    def works(attempt: Pass) -> bool:
        return attempt.is_clean and (agrees(attempt) or _outputs(attempt) == _outputs(roomy))

    if works(tight):
        return tight
    stray = tight.failure.event if tight.failure else None
    if isinstance(stray, StrayWrite) and stray.is_past_heap and roomy.steps[-1].heap_extent:
        widest = _fenced_pass(session, script, min(stray.reach, roomy.arena_size))
        if not works(widest):  # the write moves with the heap, so no arena can hold it
            return tight
    watched = replace(script, watchdog_periods=periods)
    size = smallest_working(
        lambda size: works(_fenced_pass(session, watched, size)),
        stray.reach if isinstance(stray, StrayWrite) else size + 1,
        roomy.arena_size,
    )
    return _fenced_pass(session, script, size)


def _fenced_pass(session: Session, script: Script, size: int) -> Pass:
    """Run with the heap far from the arena, so that a write past the arena's end is detected."""
    halfway = (size + session.hello.largest_arena) // 2
    apart = run_pass(session, replace(script, room=halfway), size)
    if _wanted_memory(apart) or (apart.is_clean and apart.steps[-1].heap_extent):
        # The runtime uses the heap, so measure again with the heap in its usual place, where it has
        # all the free memory.
        return run_pass(session, script, size)
    return apart


def _wanted_memory(attempt: Pass) -> bool:
    failed = attempt.failure.step if attempt.failure else None
    return failed is not None and failed.wanted_memory > 0


def _outputs(attempt: Pass) -> list[bytes]:
    return [output.tobytes() for each in attempt.performed for output in each.outputs]


def smallest_working(works: Callable[[int], bool], guess: int, known_good: int) -> int:
    """Return the smallest size that works.

    It searches outward from the guess, which is usually close, and then bisects to the byte.
    """
    too_small, enough = -1, known_good
    size, stride = min(guess, known_good), 1
    while too_small < size < enough:
        if works(size):
            enough, size = size, size - stride
        else:
            too_small, size = size, size + stride
        stride *= _GROWTH
    while enough - too_small > 1:
        size = (too_small + enough) // 2
        if works(size):
            enough = size
        else:
            too_small = size
    return enough
