"""The few samples, out of many, whose outputs are furthest from what they should be.

Correct kernels drift apart over a deep model, so no distance proves a fault by itself. But if the
furthest samples pass the operator check, the others have drifted less than an amount that is known
to be harmless.
"""

import heapq
from collections import defaultdict

import numpy as np

from microbench.check import tolerances
from microbench.check.bounds import Tolerance, defined_distances
from microbench.model.graph import Array, Tensors


class Suspects:
    """A running record of the samples that are furthest off, and of the largest error."""

    def __init__(self, most: int, tolerance: Tolerance | None) -> None:
        """Keep up to `most` samples for each output, since outputs differ in their scales."""
        self._most, self._tolerance = most, tolerance
        self._furthest: dict[tuple[str, int], list[tuple[float, int]]] = defaultdict(list)
        self.max_error: float | None = None
        self.unchecked = 0

    def add(
        self, sample: int, outputs: Tensors, reference: Tensors | None, expected: Tensors | None
    ) -> None:
        self.unchecked += reference is None and expected is None
        # If there is --expected, the user's tolerance applies to that and not to the reference.
        targets = {
            "expected": expected,
            "reference": None if expected and self._tolerance else reference,
        }
        undefined = {
            position: np.ma.getmaskarray(each)
            for position, each in enumerate(reference or ())
            if hasattr(each, "mask")
        }
        for name, wanted in targets.items():
            for position, (got, want) in enumerate(zip(outputs, wanted or (), strict=False)):
                errors = defined_distances(got, np.asarray(want), undefined.get(position))
                if wanted is (expected or reference):
                    self.max_error = max(self.max_error or 0, float(errors.max(initial=0)))
                if (excess := self._excess(errors, np.asarray(want))) > 0:
                    furthest = self._furthest[name, position]
                    heapq.heappush(furthest, (excess, -sample))  # a tie keeps the earlier
                    if len(furthest) > self._most:
                        heapq.heappop(furthest)

    def _excess(self, errors: Array, wanted: Array) -> float:
        if self._tolerance:
            return float(np.max(errors - self._tolerance.around(wanted).allowed, initial=0))
        worst = float(errors.max(initial=0))
        if wanted.dtype.kind in "fc":
            return worst / tolerances.of_peak(wanted, tolerances.COMPOUND_FLOAT) - 1
        return worst

    @property
    def samples(self) -> list[int]:
        return sorted({-sample for kept in self._furthest.values() for _, sample in kept})
