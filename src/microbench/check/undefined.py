"""The elements of a model's tensors that have no right value, as they depend on unwritten memory.

The reference runs several times with different numbers in that memory. Any element that changes
with them is undefined.
"""

from collections.abc import Mapping

import numpy as np

from microbench.check.bounds import distances
from microbench.check.reference import Evaluator, Reference, Walk, outputs_of, reference_for
from microbench.check.unwritten import UNWRITTEN_BY
from microbench.model.graph import Array, Model, Tensors

_FILLERS = (0, 10_001, -10_001)  # both signs, since a clamp may hide one


class UndefinedElements:
    """A finder of undefined elements. It keeps the model's state, so give it every inference."""

    def __init__(self, reference: Reference, clears_state: bool = False) -> None:
        self._model = reference.model
        self._affected: set[int] = set()
        for piece in reference.pieces:
            is_source = piece.operator is not None and piece.operator.op in UNWRITTEN_BY
            if is_source or not self._affected.isdisjoint(piece.inputs):
                self._affected.update(piece.outputs)
        fillers = _FILLERS if self._affected else ()
        self._evaluators = [Evaluator(reference, clears_state, filler) for filler in fillers]

    def masks(self, walk: Walk) -> dict[int, Array]:
        """Return a mask for each tensor of this inference that has undefined elements."""
        if not self._affected:
            return {}

        def kept(tensor: int, computed: Array | None) -> Array | None:
            return computed if tensor in self._affected else walk.values.get(tensor)

        inputs = tuple(walk.values[tensor] for tensor in self._model.main.inputs)
        first, *others = (each.walk(inputs, kept, walk).computed for each in self._evaluators)
        moved = {tensor: _moved(tensor, first, others) for tensor in self._affected & first.keys()}
        return {tensor: mask for tensor, mask in moved.items() if mask.any()}

    def outputs(self, walk: Walk) -> Tensors | None:
        """Return the walk's outputs. One that is partly undefined is a masked array."""
        masks, outputs = self.masks(walk), outputs_of(self._model, walk)
        return outputs and tuple(
            np.ma.masked_array(output, masks[tensor]) if tensor in masks else output
            for tensor, output in zip(self._model.main.outputs, outputs, strict=True)
        )


def spoilt_output(reference: Reference, masks: Mapping[int, Array]) -> int | None:
    """Return the position of an output that is all undefined because part of a tensor was."""
    spoilt: set[int] = set()
    for piece in reference.pieces if masks else ():
        read = masks.keys() & piece.inputs
        if any(tensor in spoilt or not masks[tensor].all() for tensor in read):
            spoilt |= {tensor for tensor in masks.keys() & piece.outputs if masks[tensor].all()}
    return next(
        (at for at, each in enumerate(reference.model.main.outputs) if each in spoilt), None
    )


def _moved(tensor: int, first: Mapping[int, Array], others: list[dict[int, Array]]) -> Array:
    mask = np.zeros(first[tensor].shape, bool)
    for other in others:
        if tensor in other and other[tensor].shape == mask.shape:
            mask |= distances(other[tensor], first[tensor]) > 0
    return mask


def undefined_outputs(model: Model, inputs: Tensors) -> list[Array]:
    """Return a mask for each output of the model's first inference. It runs in a worker."""
    reference = reference_for(model)
    outputs = UndefinedElements(reference).outputs(Evaluator(reference).walk(inputs))
    if outputs is None:
        return [np.zeros(tensor.shape, bool) for tensor in model.outputs]
    return [np.ma.getmaskarray(output) for output in outputs]
