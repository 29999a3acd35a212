"""The operators that leave a part of their outputs unwritten, so that it may hold anything."""

from collections.abc import Callable
from typing import Any

import numpy as np

from microbench.model.facts import DETECTOR
from microbench.model.graph import Array, Model, Tensors

Masks = tuple[Array | bool, ...]
"""For each of an operator's first outputs, which of its elements are unwritten."""


def _past_the_detections(options: Any, outputs: Tensors) -> Masks:
    _, classes, _, count = outputs
    per_box = 1 if options.get("use_regular_nms") else options["max_classes_per_detection"]
    box, rank = np.divmod(np.arange(classes.size).reshape(classes.shape), per_box)
    is_unwritten = (box >= count.flat[0]) | (rank >= options["num_classes"])
    return is_unwritten[..., None], is_unwritten, is_unwritten


def _outside_the_bins(options: Any, outputs: Tensors) -> Masks:
    bins = np.arange(outputs[0].size).reshape(outputs[0].shape)
    return ((bins < options["start_index"]) | (bins >= options["end_index"]),)


def _until_it_is_valid(options: Any, outputs: Tensors) -> Masks:
    return (not outputs[1].all(),)


UNWRITTEN_BY: dict[str, Callable[[Any, Tensors], Masks]] = {
    DETECTOR: _past_the_detections,
    "SignalEnergy": _outside_the_bins,
    "SignalFramer": _until_it_is_valid,
    "SignalStacker": _until_it_is_valid,
}


def has_unwritten(model: Model) -> bool:
    return any(operator.op in UNWRITTEN_BY for operator in model.main.operators)


def with_filler(op: str, options: Any, outputs: Tensors, filler: int) -> Tensors:
    """Return the operator's outputs with `filler` in place of whatever the host's memory held."""
    masks = UNWRITTEN_BY[op](options, outputs)
    filled = (
        np.where(mask, np.array(filler).astype(output.dtype), output)
        for output, mask in zip(outputs, masks, strict=False)
    )
    return (*filled, *outputs[len(masks) :])
