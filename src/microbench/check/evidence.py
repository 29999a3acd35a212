"""What the check found in one inference, and what all of a run's inferences prove together."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from microbench.check.bounds import Bounds, Miss
from microbench.check.causes import Overflow, StaleShape
from microbench.model.graph import Array, Operator, Tensors

_LEAST_BIAS = 0.1
"""The share of elements that must be off in one direction before it counts as a bias.

Correct kernels reach 9%, because they round twice. A kernel that truncates reaches 50%.
"""
_SURE_DEVIATIONS = 2


MismatchKind = Literal["operator", "after hidden", "output", "expected", "unchained", "plain"]
"""The comparison that failed.

"operator": an operator's output against the reference's, given the same inputs.

"after hidden": the same, where the runtime did not show all of the operator's inputs.

"output", "expected": a model's output against the reference's, or against --expected.

"unchained": a model's output against the tensor that its last operator showed.

"plain": an output of the plain image against that of the traced image.
"""


@dataclass(frozen=True)
class Mismatch:
    """A tensor that was out of bounds, with the likely cause if one is known."""

    kind: MismatchKind
    miss: Miss
    position: int
    """The tensor's position among the operator's outputs, or the model's if no operator is set."""
    operator: Operator | None = None
    stale: StaleShape | None = None
    """The shape that the file misstates, if that explains the mismatch."""
    overflow: Overflow | None = None
    """The input outside the quantized range, if that may explain the mismatch."""


@dataclass(frozen=True)
class Finding:
    """What the check found in one inference."""

    mismatch: Mismatch | None
    max_error: float | None
    """The largest error in the model's outputs, or None if nothing says what they should be."""
    accepted: tuple[Bounds, ...]
    """The bounds that the plain image's outputs must meet for the same inputs."""


@dataclass(frozen=True)
class Evidence:
    """What the inferences of a pass prove together, and where the proof has gaps."""

    reference: str | None
    tolerance: str | None
    operators_checked: int
    operators_hidden: int
    """The number of operators whose rounded output was not shown, and was judged by later ones."""
    unreferenced: str | None
    """The name of an operator that nothing could judge, with the reason."""
    could_be_constant: bool
    """Whether a constant output, or the previous inference's output, could have passed."""
    biased: tuple[Operator, ...]
    """The operators whose rounding errors go mostly in one direction."""
    overruled: Mismatch | None
    """The first error that only the user's tolerance lets pass."""
    from_unwritten: int | None = None
    """The position of an output whose every element depends on memory that nothing wrote."""


def first_miss(kind: MismatchKind, bounds: Iterable[Bounds], outputs: Tensors) -> Mismatch | None:
    """Return the mismatch of the first output that is out of its bounds, if any is."""
    for position, (each, output) in enumerate(zip(bounds, outputs, strict=True)):
        if miss := each.miss(output):
            return Mismatch(kind, miss, position)
    return None


class Variation:
    """A record of whether a tensor varies enough to expose a constant or a leftover value.

    A constant is ruled out once no single value lies within the bounds of every inference. A
    leftover is ruled out once one inference's expected value fails the next one's bounds.
    """

    def __init__(self) -> None:
        self._low: Array | float = -np.inf
        self._high: Array | float = np.inf
        self._previous: Array | None = None
        self.rules_out_constant = False
        self.rules_out_stale = False

    def add(self, bounds: Bounds) -> None:
        expected, previous = bounds.expected, self._previous
        if previous is not None and previous.shape != expected.shape:
            return
        with np.errstate(invalid="ignore"):
            centre = expected.real.astype(np.float64)
            # A NaN limits nothing, so fmax and fmin pass over it.
            self._low = np.fmax(self._low, centre - bounds.allowed)
            self._high = np.fmin(self._high, centre + bounds.allowed)
        self.rules_out_constant = bool(np.any(self._low > self._high))
        self.rules_out_stale |= previous is not None and bounds.miss(previous) is not None
        self._previous = expected


class RoundingBias:
    """A tally of whether a quantized tensor's errors go mostly in one direction.

    The directions are up, down, towards the zero point, and away from it.
    """

    def __init__(self, zero_point: int) -> None:
        self._zero_point = zero_point
        self._free = self._upward = self._outward = 0

    def add(self, actual: Array, expected: Array) -> None:
        # An element at its clamp, as half of a ReLU's are, cannot show how it was rounded.
        free = (expected > expected.min(initial=self._zero_point)) & (
            expected < np.iinfo(expected.dtype).max
        )
        if actual is not expected:
            signs = np.sign(actual.astype(np.int64) - expected)
            sides = np.sign(actual.astype(np.int64) + expected - 2 * self._zero_point)
            self._upward += int(signs.sum())
            self._outward += int((signs * sides).sum())
            free |= signs != 0
        self._free += int(free.sum())

    @property
    def is_biased(self) -> bool:
        usual = _LEAST_BIAS * self._free
        bias = max(abs(self._upward), abs(self._outward))
        return bool(bias > usual + _SURE_DEVIATIONS * max(usual, 1) ** 0.5)
