"""Further inputs, chosen by what the reference makes of them. It runs in a worker.

Noise alone is a poor test: most networks give nearly one answer to all of it, and some give NaN.
"""

from collections.abc import Sequence

import numpy as np

from microbench.check.bounds import distances, magnitudes
from microbench.check.reference import Evaluator, outputs_of, reference_for
from microbench.check.samples import KINDS, further_sample
from microbench.model.graph import Array, Model, Tensors

_LEAST_TELLING = 2
"""One input cannot tell a right runtime from a constant."""


def choose_further(
    model: Model, seed: int, samples: Sequence[Tensors], least: int
) -> list[Tensors]:
    """At least `least` inputs, and more until enough of all give distinct, finite outputs."""
    evaluator = Evaluator(reference_for(model))

    def answer(inputs: Tensors) -> Array | None:
        walk = evaluator.walk(inputs)
        outputs = outputs_of(model, walk)
        floats = (value for value in walk.computed.values() if value.dtype.kind in "fc")
        if outputs is None or any(np.isnan(value).any() for value in floats):
            return None
        flat = np.concatenate([each.real.astype(np.float64).ravel() for each in outputs])
        return flat if np.isfinite(flat).all() else None

    known = [found for found in map(answer, samples) if found is not None]
    wanted = max(least, _LEAST_TELLING - len({each.tobytes() for each in known}))
    if not wanted:
        return []
    drawn = [further_sample(model, seed, kind) for kind in KINDS]
    candidates = [(inputs, found) for inputs in drawn if (found := answer(inputs)) is not None]
    if not candidates:  # some operators may still be judged, or the outputs be seen to change
        has_integers = any(
            tensor.dtype[-2:] in ("32", "64") and "int" in tensor.dtype for tensor in model.inputs
        )
        return drawn[: 1 if has_integers else wanted]  # only the first is safe as indices
    if wanted >= len(candidates):
        return [inputs for inputs, _ in candidates]

    # Each element counts in proportion to its usual size, or the loudest input would always win.
    usual = np.median(magnitudes(np.array([found for _, found in candidates])), axis=0) + 1e-30
    is_float = any(tensor.dtype.startswith("float") for tensor in model.outputs)

    def novelty(found: Array) -> float:
        gaps = (distances(found, other) for other in known)
        scaled = (np.minimum(gap / usual, 1) if is_float else gap for gap in gaps)
        return min((float(gap.sum()) for gap in scaled), default=0)

    chosen = []
    for _ in range(wanted):
        best = max(range(len(candidates)), key=lambda at: novelty(candidates[at][1]))
        inputs, found = candidates.pop(best)
        chosen.append(inputs)
        known.append(found)
    return chosen
