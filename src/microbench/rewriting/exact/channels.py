"""Remove the int8 channels that cannot affect an output.

A channel can go if each layer that reads it has only zero weights for it, or if it holds the same
value for every input. That value times its weights is then added to the layer's bias, so every
int32 sum stays the same. Padding reads as the zero point, so before a padded layer the value must
be the zero point too. Float models are left alone, since a sum in another order would round
differently.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from microbench.model.graph import Array, Operator
from microbench.rewriting.draft import RESHAPES, Draft
from microbench.rewriting.ranges import (
    SAFE_SUM,
    Range,
    Weighted,
    channel_ranges,
    keeps_channel_values,
    weighted_layer,
)
from microbench.rewriting.windows import CONVOLUTIONS
from microbench.support.text import counted

_MULTIPLE = 4
"""The number of channels that optimised kernels handle at once. They are slower on a remainder."""


@dataclass
class _Group:
    """The operators that share one set of channels, by their positions."""

    producer: int
    carriers: list[int] = field(default_factory=list)
    """The operators that work on each channel alone, as a depthwise convolution or a pool does."""
    consumers: dict[int, Weighted] = field(default_factory=dict)


def remove_dead_channels(draft: Draft) -> str | None:
    ranges, readers, removed = channel_ranges(draft), draft.readers(), 0
    # Work backwards, since a removed filter may have been the only reader of an earlier channel.
    for position in reversed(range(len(draft.operators))):
        group = _group_from(draft, position, readers)
        if group is None:
            continue
        dead = np.logical_and.reduce(
            [
                _needless(layer, ranges.get(draft.operators[each].inputs[0]))
                for each, layer in group.consumers.items()
            ]
        )
        alive = int((~dead).sum())
        dead[np.flatnonzero(dead)[: -alive % _MULTIPLE if alive else _MULTIPLE]] = False
        if dead.any() and _remove(draft, group, dead, ranges):
            removed += int(dead.sum())
    return f"removed {counted(removed, 'dead channel')}" if removed else None


def _group_from(draft: Draft, position: int, readers: Mapping[int, list[int]]) -> _Group | None:
    """Return the operators that use a layer's channels, or None if a use is not understood."""
    producer = draft.operators[position]
    layer = weighted_layer(draft, producer)
    if layer is None or layer.is_depthwise:
        return None
    group, waiting = _Group(position), [producer.outputs[0]]
    while waiting:
        tensor = waiting.pop()
        if tensor in draft.outputs:
            return None
        for each in readers[tensor]:
            operator = draft.operators[each]
            if tensor in operator.inputs[1:]:
                return None
            layer = weighted_layer(draft, operator)
            if layer and not layer.is_depthwise:
                group.consumers[each] = layer
            elif _carries_channels(draft, operator, layer):
                group.carriers.append(each)
                waiting.append(operator.outputs[0])
            else:
                return None
    return group if group.consumers else None


def _carries_channels(draft: Draft, operator: Operator, depthwise: Weighted | None) -> bool:
    if depthwise:
        return len(depthwise.biases) == draft.ends(operator)[0].shape[-1]
    if draft.is_plain(operator, "MEAN"):
        axes, rank = draft.constant_input(operator, 1), len(draft.ends(operator)[0].shape)
        return axes is not None and rank - 1 not in axes.ravel() % rank
    return keeps_channel_values(draft, operator)


def _needless(layer: Weighted, given: Range | None) -> Array:
    """Return which of its input channels a layer can do without."""
    unread: Array = np.asarray(~layer.weights.any(axis=(0, 1)))
    if given is None:
        return unread
    low, high = given
    return np.asarray(
        unread | ((low == high) & ((low == layer.input_zero) | (not layer.is_padded)))
    )


def _remove(draft: Draft, group: _Group, dead: Array, ranges: Mapping[int, Range]) -> bool:
    """Remove the dead channels and return True, or return False if a bias would grow too large."""
    biases = {}
    for position, layer in group.consumers.items():
        given = ranges.get(draft.operators[position].inputs[0])
        # Where a dead channel is not constant, its weights are zero.
        constants = (given[0] - layer.input_zero) * dead if given else np.zeros(len(dead), int)
        biases[position] = layer.biases + layer.weights.sum(axis=1) @ constants
        if (abs(biases[position]) >= np.maximum(SAFE_SUM, abs(layer.biases) + 1)).any():
            return False
    kept = np.flatnonzero(~dead)
    for position, layer in group.consumers.items():
        _narrow_consumer(draft, position, layer, kept, biases[position])
    for position in (group.producer, *group.carriers):
        _narrow_output(draft, position, kept)
    return True


def _narrow_consumer(
    draft: Draft, position: int, layer: Weighted, kept: Array, biases: Array
) -> None:
    operator = draft.operators[position]
    shape = (*draft.tensors[operator.inputs[1]].shape[:-1], -1)
    _set_constant(draft, position, 1, layer.weights[:, :, kept].reshape(shape))
    if (biases == layer.biases).all():
        return
    if draft.constant_input(operator, 2) is not None:
        _set_constant(draft, position, 2, biases)
        return
    source, weights = (draft.tensors[index].quantization for index in operator.inputs[:2])
    assert source and weights
    scales = np.float32(source.scales[0]) * np.array(weights.scales, np.float32)
    quantization = replace(weights, scales=tuple(scales.tolist()))
    draft.set_input(position, 2, draft.add_constant(biases, "int32", quantization))


def _narrow_output(draft: Draft, position: int, kept: Array) -> None:
    operator = draft.operators[position]
    result = operator.outputs[0]
    draft.edit(result, shape=(*draft.tensors[result].shape[:-1], len(kept)))
    if operator.op in RESHAPES:
        draft.operators[position] = draft.reshape(operator.inputs[0], result)
    elif operator.op in (*CONVOLUTIONS, "FULLY_CONNECTED"):
        for which, axis in ((1, 3 if operator.op == "DEPTHWISE_CONV_2D" else 0), (2, 0)):
            if (values := draft.constant_input(operator, which)) is not None:
                _set_constant(draft, position, which, values.take(kept, axis), kept)


def _set_constant(
    draft: Draft, position: int, which: int, values: Array, kept: Array | None = None
) -> None:
    """Give an operator's input new values, in a new tensor, since the old one may be shared."""
    old = draft.tensors[draft.operators[position].inputs[which]]
    quantization = old.quantization
    if kept is not None and quantization and len(quantization.scales) > kept[-1] > 0:
        scales = tuple(quantization.scales[channel] for channel in kept)
        quantization = replace(quantization, scales=scales, zero_points=(0,) * len(kept))
    draft.set_input(position, which, draft.add_constant(values, old.dtype, quantization))
