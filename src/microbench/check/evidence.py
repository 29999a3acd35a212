"""What the check found in one inference, and what all of a run's inferences prove together."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from microbench.check.bounds import Bounds, Miss
from microbench.check.causes import Overflow, StaleShape
from microbench.model.graph import Array, Operator, Tensors

_LEAST_LEAN = 0.1
"""The share of elements that must be off in one direction. Correct kernels reach 9%, by rounding
twice, and truncating moves half."""
_SURE_DEVIATIONS = 2


MismatchKind = Literal["operator", "after hidden", "output", "expected", "unchained", "plain"]
"""An operator on its own inputs, or after tensors that were not shown; a model's output against
the reference, --expected, or its last operator; the plain image against the traced one."""


@dataclass(frozen=True)
class Mismatch:
    kind: MismatchKind
    miss: Miss
    position: int
    """Among the outputs of the operator, or else of the model."""
    operator: Operator | None = None
    stale: StaleShape | None = None
    """Set if the file's shapes explain it."""
    overflow: Overflow | None = None
    """Set if an input outside the quantized range may explain it."""


@dataclass(frozen=True)
class Finding:
    mismatch: Mismatch | None
    max_error: float | None
    """Of the outputs, end to end. None if nothing says what they should be."""
    accepted: tuple[Bounds, ...]
    """For the outputs of the plain image, in the same inference."""


@dataclass(frozen=True)
class Evidence:
    reference: str | None
    tolerance: str | None
    operators_checked: int
    operators_hidden: int
    """Those whose rounding was seen only in later tensors."""
    unreferenced: str | None
    """Names an operator that nothing could judge, and says why."""
    could_be_constant: bool
    """A constant answer, or the one from the inference before, could have passed."""
    biased: tuple[Operator, ...]
    overruled: Mismatch | None
    """The first error that only the user's tolerance lets pass."""
    from_unwritten: int | None = None
    """The position of an output that mixes defined values with undefined ones, and so has none."""


def first_miss(kind: MismatchKind, bounds: Iterable[Bounds], outputs: Tensors) -> Mismatch | None:
    for position, (each, output) in enumerate(zip(bounds, outputs, strict=True)):
        if miss := each.miss(output):
            return Mismatch(kind, miss, position)
    return None


class Variation:
    """Whether a tensor's bounds, over the inferences, rule out a constant and a stale value."""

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
    """Whether a quantized tensor's errors of one step go one way: up, down, in or out."""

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
        usual = _LEAST_LEAN * self._free
        lean = max(abs(self._upward), abs(self._outward))
        return bool(lean > usual + _SURE_DEVIATIONS * max(usual, 1) ** 0.5)
