"""Bounds for each tensor that a runtime shows, worked out from those that it showed before.

An operator whose inputs were all shown may be off by its own rounding alone. Where a rounded tensor
is hidden, errors can grow on the way to the next one that is shown. How far depends on the weights,
so it is found by trial: the reference runs again with rounding errors put in.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from microbench.check import tolerances
from microbench.check.bounds import Bounds, distances
from microbench.check.pieces import Piece
from microbench.check.reference import Evaluator, Reference, Walk
from microbench.check.tolerances import is_rounded, step_of
from microbench.check.undefined import UndefinedElements
from microbench.model.facts import KEEPS_VALUES
from microbench.model.graph import Array, Model, Tensors

_TRIALS = 8
_MARGIN = 2  # the allowed error is this many times the worst that the trials gave
_SHARE_MOVED = 1 / 8  # correct kernels differ in up to 9% of a quantized tensor's elements

_LEAST_STEPS, _LEAST_WIDE_STEPS = 5, 80
"""The least error allowed after a hidden tensor, in steps: for 8-bit types, and for wider ones."""
# The most that each function's output moves when its inputs move by 1.
_SLOPES = {"SOFTMAX": 0.5, "LOGISTIC": 0.25, "TANH": 1.0}
_MOST_FROM_SLOPE = 1 / 8  # in real values, so an eighth of a probability's range


@dataclass(frozen=True)
class Followed:
    """One inference as the reference followed it, starting from the tensors that were shown."""

    walk: Walk
    bounds: dict[int, Bounds]
    """The bounds of each tensor, by its index."""
    undefined: dict[int, Array]
    """A mask of the elements that have no right value, by the tensor's index."""


class Follower:
    """A reference that feeds each operator the device's own tensors, so errors do not add up."""

    def __init__(self, reference: Reference, clears_state: bool) -> None:
        self._reference = reference
        self._evaluator = Evaluator(reference, clears_state)
        self._trials = [Evaluator(reference, clears_state) for _ in range(_TRIALS)]
        self._undefined = UndefinedElements(reference, clears_state)
        self._inferences = 0
        self._random = np.random.RandomState(0)  # the one generator that NumPy never changes

    def follow(self, inputs: Tensors, shown: Mapping[int, Array], like: Walk) -> Followed:
        """Return the bounds of every tensor in one inference.

        `shown` holds the device's tensors by index. `like` is the reference's own walk on the same
        inputs, whose results are reused where they apply.
        """
        reference, model = self._reference, self._reference.model
        self._inferences += 1
        walk = self._evaluator.walk(inputs, partial(_shown_or_computed, shown), like)
        own = {
            tensor: tolerances.allowed_error(
                reference, piece, walk.values, tensor, expected, self._inferences
            )
            for piece in reference.pieces
            for tensor in piece.outputs
            if (expected := walk.computed.get(tensor)) is not None
        }
        hidden = {
            tensor
            for piece in reference.pieces
            for tensor in piece.outputs
            if tensor in own and tensor not in shown and is_rounded(model, piece, tensor)
        }
        allowed = own | (self._grown(inputs, shown, walk, own, hidden) if hidden else {})
        outliers = {
            tensor: tolerances.allowed_outliers(piece, walk.computed[tensor], self._inferences)
            for piece in reference.pieces
            for tensor in piece.outputs
            if tensor in own
        }
        undefined = self._undefined.masks(walk)
        bounds = {t: Bounds(walk.computed[t], most, outliers[t]) for t, most in allowed.items()}
        for piece in reference.pieces if undefined else ():
            # If the runtime showed the undefined values that an operator read, its result is still
            # judged in full.
            read = undefined.keys() & piece.inputs
            if not (read and read <= shown.keys()):
                bounds |= {
                    tensor: bounds[tensor].except_for(undefined.get(tensor))
                    for tensor in bounds.keys() & piece.outputs
                }
        return Followed(walk, bounds, undefined)

    def _grown(
        self,
        inputs: Tensors,
        shown: Mapping[int, Array],
        walk: Walk,
        own: Mapping[int, Array | float],
        hidden: set[int],
    ) -> dict[int, Array | float]:
        """Return the error allowed in each tensor that depends on a hidden one."""

        def disturbed(tensor: int, computed: Array | None) -> Array | None:
            if tensor in hidden and computed is not None:
                return self._with_rounding_errors(computed, own[tensor])
            return walk.values.get(tensor) if tensor in shown else computed

        model, pieces = self._reference.model, self._reference.pieces
        floors = least_allowed(model, pieces, shown)
        spread = {t: np.zeros(walk.computed[t].shape) for t in floors if t in own}
        for trial in self._trials:
            computed = trial.walk(inputs, disturbed, walk).computed
            for tensor, most in spread.items():
                if tensor in computed and computed[tensor].shape == most.shape:
                    spread[tensor] = np.maximum(
                        most, distances(computed[tensor], walk.computed[tensor])
                    )
        grown: dict[int, Array | float] = {
            t: np.maximum(own[t] + _MARGIN * most, floors[t].around(walk.computed[t]))
            for t, most in spread.items()
        }
        for piece in pieces:
            is_choice = piece.operator and piece.operator.op in ("ARG_MAX", "ARG_MIN")
            if is_choice and piece.outputs[0] in grown and (source := piece.inputs[0]) in own:
                margin = _MARGIN * np.max(grown.get(source, own[source]))
                if _has_near_tie(model, piece, walk.values[source], margin):
                    grown[piece.outputs[0]] = math.inf
        return grown

    def _with_rounding_errors(self, array: Array, size: Array | float) -> Array:
        errors = self._random.choice((-1, 1), array.shape) * np.where(np.isfinite(size), size, 0)
        if array.dtype.kind in "fc":
            return np.asarray(array + errors, array.dtype)
        # In a small tensor, such as the logits, a larger share moves, so that each element moves in
        # some trial.
        share = min(max(_SHARE_MOVED, 4 / max(array.size, 1)), 1 / 2)
        limits = np.iinfo(array.dtype)
        moves = (self._random.random_sample(array.shape) < share) & (array > limits.min)
        return np.asarray(np.clip(array + errors * moves, limits.min, limits.max), array.dtype)


def _shown_or_computed(
    shown: Mapping[int, Array], tensor: int, computed: Array | None
) -> Array | None:
    value = shown.get(tensor, computed)
    if value is None or computed is None or value.shape == computed.shape:
        return value
    return value.reshape(computed.shape) if value.size == computed.size else computed


def _has_near_tie(model: Model, piece: Piece, scores: Array, margin: float) -> bool:
    """Return whether the best two scores are within the margin in every row.

    If only some rows have a near tie, the trials find those.
    """
    operator = piece.operators[0]
    axis = model.inputs_of(operator)[-1]
    along = int(np.frombuffer(axis.data, axis.dtype)[0]) if axis.data else -1
    signed = scores.astype(np.float64) * (1 if operator.op == "ARG_MAX" else -1)
    best_two = np.sort(np.moveaxis(signed, along, -1))[..., -2:]
    return bool((np.diff(best_two) <= margin).all())


@dataclass(frozen=True)
class Floor:
    """The least error allowed after hidden tensors, since a few trials can miss a rare case."""

    absolute: float = 0
    share_of_peak: float = 0

    def around(self, expected: Array) -> float:
        share = self.share_of_peak
        return tolerances.of_peak(expected, share) if share else self.absolute


def least_allowed(
    model: Model, pieces: list[Piece], shown: Mapping[int, Array], doubts_inputs: bool = False
) -> dict[int, Floor]:
    """Return a Floor for each tensor that depends on a hidden, rounded tensor.

    A shown tensor in between ends the dependence. With `doubts_inputs`, the model's inputs count as
    hidden and rounded too.
    """
    tensors = model.main.tensors
    floors: dict[int, Floor] = {}
    in_doubt = set(model.main.inputs if doubts_inputs else ())
    # Each tensor's allowed error in real values, which operators that keep values pass on.
    slack: dict[int, float] = {}
    after_quantized: set[int] = set()
    has_state = False
    for piece in pieces:
        op = piece.operator.op if piece.operator else ""
        source = piece.inputs[0] if piece.inputs else -1
        is_affected = not in_doubt.isdisjoint(piece.inputs) or (has_state and op == "READ_VARIABLE")
        is_coarse = not after_quantized.isdisjoint(piece.inputs)
        has_state = has_state or op == "VAR_HANDLE"
        for index in piece.outputs:
            tensor, step = tensors[index], step_of(tensors[index])
            room = step * (_LEAST_STEPS if tensor.dtype in ("int8", "uint8") else _LEAST_WIDE_STEPS)
            if op in KEEPS_VALUES:
                room = max(room, slack.get(source, 0))
            elif source in in_doubt:  # one step of rounding in a logit is many in a probability
                room += min(_SLOPES.get(op, 0) * step_of(tensors[source]), _MOST_FROM_SLOPE)
            if is_affected and (step or room):
                # A float gets 1% more, since whole steps are themselves rounded when dequantized.
                floors[index] = Floor(round(room / step) if step else room * 1.01)
            elif is_affected:
                is_float = is_coarse and tensor.dtype.startswith("float")
                floors[index] = Floor(share_of_peak=tolerances.AFTER_QUANTIZED if is_float else 0)
            if index not in shown and (is_affected or is_rounded(model, piece, index)):
                in_doubt.add(index)
                slack[index] = room
                if step or is_coarse:
                    after_quantized.add(index)
    return floors
