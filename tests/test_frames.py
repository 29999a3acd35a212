"""The frame decoder, and the host's check of a board's clock."""

import itertools
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from microbench.measure import clock
from microbench.wire.frames import END, LONGEST, Decoder, encode
from microbench.wire.link import RestartedError

awkward_bytes = st.sampled_from(b"\xc0\xdb\xdc\xdd") | st.integers(0, 255)
payloads = st.lists(awkward_bytes, min_size=4, max_size=60).map(bytes)
junk = st.lists(awkward_bytes, max_size=30).map(bytes)


def test_a_known_frame():
    assert encode(b"123456789") == b"\xc0123456789\x26\x39\xf4\xcb\xc0"
    assert encode(b"\xc0\xdb\0\0").startswith(b"\xc0\xdb\xdc\xdb\xdd\0\0")


@given(st.lists(st.tuples(junk, payloads), max_size=5), st.lists(st.integers(0, 400)))
def test_frames_come_through_any_junk_and_any_cuts(sent, cuts):
    stream, decoder = b"".join(noise + encode(payload) for noise, payload in sent), Decoder()
    pieces = (stream[a:b] for a, b in itertools.pairwise([0, *sorted(cuts), None]))
    received = [frame for piece in pieces for frame in decoder.feed(piece)]
    assert received == [payload for _, payload in sent]


@given(payloads, payloads)
def test_damage_loses_that_frame_at_most_and_alters_none(payload, following):
    frame = encode(payload)
    for at in range(len(frame)):
        flips = (bytes([frame[at] ^ 1 << bit]) + frame[at + 1 :] for bit in range(8))
        for rest in (b"", frame[at + 1 :], END + frame[at:], *flips):
            received = Decoder().feed(frame[:at] + rest + encode(following))
            assert received in ([following], [payload, following])


def test_an_endless_frame_is_dropped_and_the_next_is_found():
    decoder = Decoder()
    assert decoder.feed(encode(bytes(LONGEST))) == []
    for _ in range(100):
        assert decoder.feed(b"x" * LONGEST) == []
    assert len(decoder._unfinished) <= LONGEST + 1
    assert decoder.feed(encode(b"next")) == [b"next"]


def observe(monkeypatch, true_hz, delays):
    """A board that states 100 MHz, on a line with 16 ms of latency and these further delays."""
    now, delays = [0.0], iter(delays)

    def wait(cycles):
        delay = next(delays, 0) if cycles else 0
        if delay is None:
            raise RestartedError
        now[0] += 0.016 + cycles / true_hz + delay
        return cycles

    monkeypatch.setattr(clock, "time", SimpleNamespace(perf_counter=lambda: now[0]))
    return clock.observed_clock_hz(SimpleNamespace(hello=SimpleNamespace(clock_hz=1e8), wait=wait))


@pytest.mark.parametrize(
    ("true_hz", "delays", "agrees"),
    [
        (100e6, [], True),
        (100e6, [0.25, 0.25, 0.5], True),
        (95e6, [], False),
        (105e6, [], False),
        (200e6, [0.2], False),  # the delay makes the first reading exactly 100 MHz
    ],
)
def test_the_clock_check_sees_through_delays(monkeypatch, true_hz, delays, agrees):
    observed = observe(monkeypatch, true_hz, delays)
    assert observed == pytest.approx(true_hz)
    assert clock.agrees(10**8, observed) == agrees


def test_one_reading_confirms_no_clock(monkeypatch):
    assert observe(monkeypatch, 200e6, [0.2, None]) is None
