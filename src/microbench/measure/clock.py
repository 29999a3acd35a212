"""Check a board's clock against the host's, by timing a known number of cycles over the wire."""

import contextlib
import time
from collections.abc import Iterator

from microbench.board.device import DeviceError
from microbench.wire.link import FaultError, NoAnswerError, RestartedError
from microbench.wire.session import Session

AGREEMENT = 0.03
"""The share by which the observed clock may differ from the stated one."""
_SECONDS = 0.4
_FEWEST_READINGS, _MOST_READINGS = 2, 5


def observed_clock_hz(session: Session) -> float | None:
    """Return the core's clock in Hz, as timed by the host.

    It is None if the board states no clock, or if the line fails first.
    """
    best = None
    with contextlib.suppress(FaultError, NoAnswerError, RestartedError, DeviceError):
        for reading in clock_readings(session):
            best = reading
    return best


def clock_readings(session: Session) -> Iterator[float]:
    """Yield ever better readings in Hz, until one reaches the stated clock or there are five.

    A delay on the line lowers a reading, and could make too fast a clock look right. So there are
    always several, and the highest counts.
    """
    stated = session.hello.clock_hz
    waits: list[tuple[int, float]] = []
    latency = float("inf")
    while stated and len(waits) < _MOST_READINGS:
        latency = min(latency, *(_timed_wait(session, 0)[1] for _ in range(3)))
        waits.append(_timed_wait(session, round(stated * _SECONDS)))
        if len(waits) >= _FEWEST_READINGS:
            highest = max(cycles / max(took - latency, 1e-6) for cycles, took in waits)
            yield highest
            if highest > stated * (1 - AGREEMENT):
                return


def agrees(stated: int, observed: float) -> bool:
    return abs(observed / stated - 1) <= AGREEMENT


def _timed_wait(session: Session, cycles: int) -> tuple[int, float]:
    started = time.perf_counter()
    counted = session.wait(cycles)
    return counted, time.perf_counter() - started
