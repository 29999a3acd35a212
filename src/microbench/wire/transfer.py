"""Transfers that take several frames. Long frames are used, unless the line damages them."""

import contextlib
from collections.abc import Callable, Sequence

from microbench.support.log import logger
from microbench.wire import frames
from microbench.wire.link import Link, NoAnswerError
from microbench.wire.protocol import LONGEST_READ, LONGEST_WRITE, Command

SHORT_FRAME = 64
"""The bytes in one USB packet. The serial bridge on older nRF kits damages longer writes."""

# These are the bytes of data that fit a short frame. Escaping a byte doubles it, so they leave room
# for that in the sequence number and checksum, and in a command's offset and one more argument.
_SHORT_DATA = SHORT_FRAME - len(frames.encode(bytes(16))) - (3 + 4 + 2 + 4)
_SHORT_READ = (SHORT_FRAME - len(frames.encode(bytes(4))) - (3 + 4)) // 2  # it may all be escaped
_LONG_FRAME_SECONDS = 2.5  # enough for four tries
_BYTES_TOGETHER = 28 << 10  # fits the shared line's ring even if every byte is escaped


class Transfers:
    """A sender and reader of long data, which falls back on short frames when long ones fail."""

    def __init__(self, link: Link, timeout: float, may_shorten: bool) -> None:
        self._link = link
        self._timeout = timeout
        self._may_shorten = may_shorten
        self._shortened: set[str] = set()
        """The directions in which long frames have failed."""

    def write(
        self, command: Command, arguments_at: Callable[[int], Sequence[int]], data: bytes
    ) -> list[bytes]:
        """Send the data in pieces of whole words, and return the replies."""
        replies, at = [], 0
        # Waiting for each piece's reply would take an emulator as long as a large inference.
        while self._link.is_buffered and len(data) - at > LONGEST_WRITE:
            starts = range(at, min(at + _BYTES_TOGETHER, len(data)), LONGEST_WRITE)
            pieces = [(arguments_at(each), data[each : each + LONGEST_WRITE]) for each in starts]
            if (last := self._link.request_together(command, pieces, self._timeout)) is None:
                break
            replies.append(last)
            at = starts.stop

        def send(size: int, timeout: float) -> bytes:
            piece = data[at : at + size]
            return self._link.request(command, *arguments_at(at), data=piece, timeout=timeout)

        while piece := data[at : at + LONGEST_WRITE]:
            size, reply = self._long_or_short("to", send, len(piece), _short_size(piece))
            replies.append(reply)
            at += size
        return replies

    def read(self, index: int, size: int) -> bytes:
        replies, at = [], 0

        def fetch(size: int, timeout: float) -> bytes:
            return self._link.request(Command.READ, index, at, size, timeout=timeout)

        while long := min(size - at, LONGEST_READ):
            count, reply = self._long_or_short("from", fetch, long, min(long, _SHORT_READ))
            replies.append(reply)
            at += count
        return b"".join(replies)

    def _long_or_short(
        self, direction: str, request: Callable[[int, float], bytes], long: int, short: int
    ) -> tuple[int, bytes]:
        """Try a long frame and then a short one, and return the size that worked and its reply."""
        if short == long or not self._may_shorten:
            return long, request(long, self._timeout)
        if direction not in self._shortened:
            with contextlib.suppress(NoAnswerError):
                return long, request(long, _LONG_FRAME_SECONDS)
        reply = request(short, self._timeout)  # if this fails too, the length is not the cause
        if direction not in self._shortened:
            self._shortened.add(direction)
            logger.info("Long frames %s the board keep failing, so short ones are used.", direction)
        return short, reply


def _short_size(data: bytes) -> int:
    """Return how many of the data's first bytes are sure to fit a short frame."""
    size = min(len(data), _SHORT_DATA // 4 * 4)
    while len(frames.escaped(data[:size])) > _SHORT_DATA:
        size = (size - 1) // 4 * 4
    return size
