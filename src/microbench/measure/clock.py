"""Check a board's clock against the host's, by timing a known number of cycles over the wire."""

import contextlib
import time

from microbench.board.device import DeviceError
from microbench.wire.link import FaultError, NoAnswerError, RestartedError
from microbench.wire.session import Session

AGREEMENT = 0.03
_SECONDS = 0.4
_FEWEST_READINGS, _MOST_READINGS = 2, 5


def observed_clock_hz(session: Session) -> float | None:
    """Time the core's clock against the host's. None if it states none, or the line is too poor.

    A delay on the line lowers a reading, and could make too fast a clock look right. So there
    are always several, and the highest counts.
    """
    stated = session.hello.clock_hz
    if not stated:
        return None
    readings: list[tuple[int, float]] = []
    latency, highest = float("inf"), None
    with contextlib.suppress(FaultError, NoAnswerError, RestartedError, DeviceError):
        while len(readings) < _MOST_READINGS:
            latency = min(latency, *(_timed_wait(session, 0)[1] for _ in range(3)))
            readings.append(_timed_wait(session, round(stated * _SECONDS)))
            if len(readings) >= _FEWEST_READINGS:
                highest = max(cycles / max(took - latency, 1e-6) for cycles, took in readings)
                if highest > stated * (1 - AGREEMENT):
                    break
    return highest


def agrees(stated: int, observed: float) -> bool:
    return abs(observed / stated - 1) <= AGREEMENT


def _timed_wait(session: Session, cycles: int) -> tuple[int, float]:
    started = time.perf_counter()
    counted = session.wait(cycles)
    return counted, time.perf_counter() - started
