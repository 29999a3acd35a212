"""Frames on the serial line: SLIP framing around a payload and its CRC-32."""

import zlib

END = b"\xc0"
LONGEST = 4096
"""No frame is longer, so a stream with no delimiter cannot fill the memory."""


def encode(payload: bytes) -> bytes:
    frame = payload + zlib.crc32(payload).to_bytes(4, "little")
    return END + frame.replace(b"\xdb", b"\xdb\xdd").replace(END, b"\xdb\xdc") + END


class Decoder:
    """Finds the intact frames in a byte stream, however it is cut into pieces."""

    def __init__(self) -> None:
        self._unfinished = b""

    def feed(self, data: bytes) -> list[bytes]:
        *finished, unfinished = (self._unfinished + data).split(END)
        self._unfinished = unfinished[: LONGEST + 1]
        frames = (
            raw.replace(b"\xdb\xdc", END).replace(b"\xdb\xdd", b"\xdb")
            for raw in finished
            if len(raw) <= LONGEST
        )
        return [
            frame[:-4]
            for frame in frames
            if len(frame) >= 8 and zlib.crc32(frame[:-4]) == int.from_bytes(frame[-4:], "little")
        ]
