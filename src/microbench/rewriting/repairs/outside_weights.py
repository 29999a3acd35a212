"""Move into the flatbuffer the weights that a file stores after it.

A buffer may give an offset and a size in the file instead of its bytes. LiteRT reads both forms,
and MCU runtimes only the second. The bytes themselves do not change.
"""

from typing import Any

import numpy as np

from microbench.model.circle import pack, unpack
from microbench.model.flatbuffer import DAMAGE
from microbench.model.graph import Array


def with_weights_inside(data: bytes) -> bytes | None:
    """Return the repaired file, or None if it has no such weights or they are not all there."""

    def stored(offset: int, size: int) -> Array:
        return np.frombuffer(data, np.uint8, size, offset)

    if data[4:8] != b"TFL3":
        return None
    try:
        tables: Any = unpack(data)
        outside = [buffer for buffer in tables.buffers if buffer.offset > 1]
        for buffer in tables.buffers:
            if buffer.offset > 1:
                buffer.data = stored(buffer.offset, buffer.size)
            buffer.offset = buffer.size = 0
        for operator in (each for graph in tables.subgraphs for each in graph.operators or ()):
            offset, size = operator.largeCustomOptionsOffset, operator.largeCustomOptionsSize
            if offset > 1:
                operator.customOptions = stored(offset, size)
            operator.largeCustomOptionsOffset = operator.largeCustomOptionsSize = 0
        tables.metadata = [m for m in tables.metadata or () if m.name != b"buffer_location"] or None
        return pack(tables, b"TFL3") if outside else None
    except DAMAGE:
        return None
