"""Seeded inputs, the same on every host and with every NumPy."""

import hashlib
import math
from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np

from microbench.model import facts
from microbench.model.graph import Array, Model, Tensor, Tensors

PERIOD = 509
"""The length of the pattern that a seeded sample repeats. Only one copy is sent to the device.

It is prime, so the pattern lines up with no row, channel or stride.
"""

SMALL_MODEL = 50_000
"""The `facts.work` below which running an inference takes less time than sending its data."""

Kind = Literal[
    "smooth", "loud", "inverted", "positive", "quiet", "tied", "detailed", "smooth positive"
]
KINDS: tuple[Kind, ...] = get_args(Kind)

_KNOTS = {"smooth": 4, "smooth positive": 8, "detailed": 16}
_GAINS = {"loud": 8, "inverted": -8, "quiet": 1 / 8}


def seeded_samples(model: Model, seed: int) -> tuple[Tensors, ...]:
    """Return the default inputs. Stored results are comparable only while these do not change."""
    count = 6 if facts.work(model) < SMALL_MODEL else 3
    return tuple(
        tuple(_random(tensor, f"{seed} {sample} {i}") for i, tensor in enumerate(model.inputs))
        for sample in range(count)
    )


def seeded_noise(key: str, shape: Sequence[int]) -> Array:
    """Return pseudo-random values from -1 to 1 that depend on nothing but the key."""
    return np.asarray((seeded_words(key, math.prod(shape)) / 2**31 - 1).reshape(shape))


def seeded_words(key: str, count: int) -> Array:
    """Return 32-bit pseudo-random words that depend on nothing but the key."""
    return np.frombuffer(hashlib.shake_128(key.encode()).digest(4 * count), "<u4")


def _random(tensor: Tensor, key: str) -> Array:
    words = seeded_words(key, PERIOD)
    dtype = np.dtype(tensor.dtype)
    values: Array
    if dtype.kind in "fc":
        values = seeded_noise(key, [PERIOD])
    elif dtype.kind in "iu" and dtype.itemsize <= 2:
        values = words  # the cast spreads these over the type's whole range
    else:
        values = words & 1  # wide integers are indices or counts
    return np.resize(values.astype(dtype), tensor.shape)


def further_sample(model: Model, seed: int, kind: Kind) -> Tensors:
    """Return an extra input with no repeating pattern. Each kind reaches other kernel branches."""
    # "inverted" is "loud" negated, so the two drive each element to both ends of its range.
    key = "loud" if kind == "inverted" else kind
    return tuple(
        _as_type(tensor, _signal(tensor.shape, kind, f"{seed} {key} {i}"), kind)
        for i, tensor in enumerate(model.inputs)
    )


def _signal(shape: tuple[int, ...], kind: Kind, key: str) -> Array:
    """Return an array of this shape and kind, with values from -1 to 1."""
    grid = tuple(min(size, _KNOTS.get(kind, size)) for size in shape)
    values = seeded_noise(key, grid)
    for axis, (knots, size) in enumerate(zip(grid, shape, strict=True)):
        if knots < size:
            places = np.arange(size) * (knots - 1) / (size - 1)
            left = np.minimum(places.astype(int), knots - 2)
            share = (places - left).reshape(-1, *[1] * (len(shape) - axis - 1))
            values = values.take(left, axis) * (1 - share) + values.take(left + 1, axis) * share
    if kind == "tied":  # few values, so that elements and inputs are often equal
        return np.asarray(np.round(values * 2) / 2)
    return np.asarray((values + 1.01) / 2.01 if "positive" in kind else values)


def _as_type(tensor: Tensor, signal: Array, kind: Kind) -> Array:
    dtype, gain = np.dtype(tensor.dtype), _GAINS.get(kind, 1)
    if dtype.kind in "fc":
        return np.asarray(signal * gain, dtype)
    if dtype.kind == "b" or (dtype.itemsize > 2 and kind in ("smooth", "quiet")):
        return np.asarray(signal > 0, dtype)
    if dtype.itemsize > 2:  # if they are indices, the reference will refuse these
        return np.asarray(
            np.ceil(signal * 10 * gain if dtype.kind == "i" else abs(signal * 10 * gain)), dtype
        )
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    centre = (low + high + 1) // 2
    if tensor.quantization and (kind == "quiet" or "positive" in kind):
        centre = tensor.quantization.zero_points[0]
    reach = high - centre if "positive" in kind else (high - low) / 2
    return np.asarray(np.clip(np.ceil(centre + signal * gain * reach), low, high), dtype)
