"""The geometry of convolutions and pools, for the operators in which all of it is understood."""

from typing import NamedTuple

from microbench.model.builder import SAME, VALID
from microbench.model.graph import Operator
from microbench.rewriting.draft import Draft

CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D")
POOLS = ("AVERAGE_POOL_2D", "MAX_POOL_2D")


class Slide(NamedTuple):
    """How a window moves along one axis."""

    size: int
    taps: int
    stride: int
    dilation: int
    is_same: bool
    """Whether the padding is SAME, rather than VALID."""

    @property
    def reach(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    @property
    def outputs(self) -> int:
        return (self.size - (1 if self.is_same else self.reach)) // self.stride + 1

    @property
    def padding(self) -> int:
        """The positions that windows cover outside the input, before and after it together."""
        return max((self.outputs - 1) * self.stride + self.reach - self.size, 0)

    @property
    def margin(self) -> int:
        """The part of the padding that comes before the input."""
        return self.padding // 2


class Window(NamedTuple):
    y: Slide
    x: Slide

    @property
    def is_padded(self) -> bool:
        return self.y.padding > 0 or self.x.padding > 0

    @property
    def taps(self) -> int:
        return self.y.taps * self.x.taps


def window_of(draft: Draft, operator: Operator) -> Window | None:
    """Return the window of an int8 or float32 convolution or pool over one image.

    It is None for groups, for weights that are computed or of another type, and for odd shapes.
    """
    if not draft.is_plain(operator, *CONVOLUTIONS, *POOLS):
        return None
    (source, result), options = draft.ends(operator), operator.options
    if source.dtype not in ("int8", "float32") or result.dtype != source.dtype:
        return None
    if len(source.shape) != 4 or source.shape[0] != 1 or source.data or not result.elements:
        return None
    if operator.op in POOLS:
        taps = (options.get("filterHeight", 0), options.get("filterWidth", 0))
        channels = source.shape[3]
    elif filters := _filter_shape(draft, operator):
        taps, channels = filters[1:3], filters[0 if operator.op == "CONV_2D" else 3]
    else:
        return None
    if options.get("padding") not in (SAME, VALID):
        return None
    y, x = (
        Slide(
            size,
            count,
            options.get(f"stride{side}", 0),
            options.get(f"dilation{side}Factor", 1),
            options["padding"] == SAME,
        )
        for size, count, side in zip(source.shape[1:3], taps, "HW", strict=True)
    )
    if min(*y[:4], *x[:4]) < 1 or result.shape != (1, y.outputs, x.outputs, channels):
        return None
    return Window(y, x)


def _filter_shape(draft: Draft, operator: Operator) -> tuple[int, int, int, int] | None:
    source, weights = draft.ends(operator)[0], draft.constant_input(operator, 1)
    if weights is None or weights.ndim != 4 or weights.dtype != source.dtype:
        return None
    if any(index >= 0 and draft.tensors[index].data is None for index in operator.inputs[2:]):
        return None
    filters, rows, columns, depth = weights.shape
    if operator.op == "CONV_2D":
        suits = depth == source.shape[3]
    else:
        suits = filters == 1 and source.shape[3] > 0 and depth % source.shape[3] == 0
    return (filters, rows, columns, depth) if suits else None
