"""Extra test inputs, chosen by what the reference computes from them. This runs in a worker.

Noise alone is a poor test: most networks give nearly one answer to all of it, and some give NaN.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from microbench.check.bounds import distances, magnitudes
from microbench.check.reference import Evaluator, Walk, outputs_of, reference_for
from microbench.check.samples import KINDS, further_sample
from microbench.model.graph import Array, Model, Tensors

_LEAST_TELLING = 2
"""The fewest distinct outputs needed, since one cannot tell a correct runtime from a constant."""


class _Answer(NamedTuple):
    """What the reference computed from one input."""

    outputs: Array
    """All the model's outputs, flattened into one row."""
    ends: set[tuple[int, int]]
    """Each integer tensor that reached a limit of its type, with that limit. These test clamps."""


def choose_further(
    model: Model, seed: int, samples: Sequence[Tensors], least: int
) -> list[Tensors]:
    """Return extra inputs to test with, besides the samples.

    It aims for `least` of them, or more if the samples do not give two distinct, finite outputs.
    """
    evaluator = Evaluator(reference_for(model))
    known = [found for inputs in samples if (found := _answer(model, evaluator.walk(inputs)))]
    wanted = max(least, _LEAST_TELLING - len({each.outputs.tobytes() for each in known}))
    if not wanted:
        return []
    drawn = [further_sample(model, seed, kind) for kind in KINDS]
    candidates = [
        (inputs, found) for inputs in drawn if (found := _answer(model, evaluator.walk(inputs)))
    ]
    # If no input gives a finite result, some are used anyway. They may still test some operators,
    # or show that the outputs change.
    if not candidates:
        has_integers = any(
            tensor.dtype[-2:] in ("32", "64") and "int" in tensor.dtype for tensor in model.inputs
        )
        # Wide integers may be indices, and the first kind of sample keeps them to 0 and 1.
        return drawn[: 1 if has_integers else wanted]
    if wanted >= len(candidates):
        return [inputs for inputs, _ in candidates]

    # Each element counts in proportion to its usual size, or the loudest input would always win.
    usual = np.median(magnitudes(np.array([each.outputs for _, each in candidates])), axis=0)
    is_float = any(tensor.dtype.startswith("float") for tensor in model.outputs)
    chosen: list[Tensors] = []

    def worth(found: _Answer) -> tuple[int, float]:
        """Return a candidate's rank: the new limits that it reaches, then how new its outputs are.

        The first pick goes by the outputs alone, so that no constant can pass.
        """
        new_ends = found.ends.difference(*(other.ends for other in known)) if chosen else ()
        gaps = (distances(found.outputs, other.outputs) for other in known)
        scaled = (np.minimum(gap / (usual + 1e-30), 1) if is_float else gap for gap in gaps)
        return len(new_ends), min((float(gap.sum()) for gap in scaled), default=0)

    for _ in range(wanted):
        best = max(range(len(candidates)), key=lambda at: worth(candidates[at][1]))
        inputs, found = candidates.pop(best)
        chosen.append(inputs)
        known.append(found)
    return chosen


def _answer(model: Model, walk: Walk) -> _Answer | None:
    """Return what the reference computed from an input, or None if that is not finite."""
    outputs = outputs_of(model, walk)
    floats = (value for value in walk.computed.values() if value.dtype.kind in "fc")
    if outputs is None or any(np.isnan(value).any() for value in floats):
        return None
    flat = np.concatenate([each.real.astype(np.float64).ravel() for each in outputs])
    ends = {
        (index, end)
        for index, value in walk.computed.items()
        if value.dtype.kind in "iu"
        for end in (np.iinfo(value.dtype).min, np.iinfo(value.dtype).max)
        if (value == end).any()
    }
    return _Answer(flat, ends) if np.isfinite(flat).all() else None
