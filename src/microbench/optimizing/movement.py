"""How far the rewrites that the user allowed have moved a model's outputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from microbench.check.tolerances import step_of
from microbench.check.workload import Inference
from microbench.model.graph import Array, Model, Tensor, Tensors
from microbench.optimizing.bench import CannotRunError
from microbench.optimizing.candidate import Candidate
from microbench.optimizing.inputs import proof_inputs
from microbench.optimizing.on_host import litert_tensors
from microbench.optimizing.scores import softmax_outputs
from microbench.optimizing.trials import Trials

_FLOAT_ROUNDING = 1e-6


@dataclass(frozen=True)
class Movement:
    """How the new file's outputs on the device differ from the original's, there or in LiteRT."""

    original_on: Literal["device", "LiteRT"]
    inputs: int
    are_users_inputs: bool
    largest: float
    """The largest difference, in real values. A dropped softmax is applied before comparing."""
    moved: int
    """How many inputs gave an output that differs, by more than a dropped softmax's rounding."""
    other_answers: int | None
    """How many inputs gave another top class. It is None unless the model ends in a softmax."""


def measure_movement(trials: Trials, final: Candidate) -> Movement:
    """Return how far the final candidate's outputs moved, or raise CannotRunError."""
    original, bench = trials.original, trials.bench
    own: Sequence[Tensors] = bench.options.given_for(original.model).data.inputs or ()
    samples = own or proof_inputs(original.model, bench.options.seed)
    on_device = trials.works(original)
    before: Sequence[Tensors]
    if not on_device:
        before = litert_tensors(original.model, original.data, samples, original.model.main.outputs)
    elif own:
        before = trials.outcome(original).outputs
    else:
        (before,) = bench.outputs([(original.model, [*map(Inference, samples)])])
    after = trials.outcome(final).outputs
    if not own:
        converted = [Inference(tuple(map(_encoded, each, final.model.inputs))) for each in samples]
        (after,) = bench.outputs([(final.model, converted[: len(before)])])
    if not before or len(after) < len(before):
        raise CannotRunError("a run stopped before its last input")

    had, has = softmax_outputs(original.model), softmax_outputs(final.model)
    rounding = _rounding_of_softmax(original.model)
    largest, moved, other_answers = 0.0, 0, 0
    for old_sample, new_sample in zip(before, after, strict=False):
        olds = [*map(_real, old_sample, original.model.outputs)]
        news = [*map(_real, new_sample, final.model.outputs)]
        news = [_softmax(new) if n in had - has else new for n, new in enumerate(news)]
        distances = [_distance(old, new) for old, new in zip(olds, news, strict=True)]
        largest = max(largest, *distances)
        differs = any(far > (rounding if n in had - has else 0) for n, far in enumerate(distances))
        is_other_answer = any(_has_other_answer(olds[n], news[n]) for n in had)
        moved += differs or is_other_answer
        other_answers += is_other_answer
    where: Literal["device", "LiteRT"] = "device" if on_device else "LiteRT"
    return Movement(where, len(before), bool(own), largest, moved, other_answers if had else None)


def _rounding_of_softmax(model: Model) -> float:
    """Return how far the model's own softmax may be from an exact one."""
    softmaxes = (each for each in model.main.operators if each.op == "SOFTMAX")
    steps = [step_of(tensor) for each in softmaxes for tensor in model.outputs_of(each)]
    return max([_FLOAT_ROUNDING, *steps])


def _encoded(array: Array, tensor: Tensor) -> Array:
    """Return a float input as the QUANTIZE that was removed would have made it."""
    if array.dtype == tensor.dtype or tensor.quantization is None:
        return array
    steps = array / np.float32(tensor.quantization.scales[0])
    rounded = np.copysign(np.floor(abs(steps) + 0.5), steps) + tensor.quantization.zero_points[0]
    return np.asarray(np.clip(rounded, -128, 127), tensor.dtype)


def _real(array: Array, tensor: Tensor) -> Array:
    if tensor.quantization is None or array.dtype.kind == "f":
        return array.astype(np.float64)
    real = (
        array.astype(np.float64) - tensor.quantization.zero_points[0]
    ) * tensor.quantization.scales[0]
    return np.asarray(real.astype(np.float32), np.float64)  # A DEQUANTIZE rounds to float32 too.


def _softmax(scores: Array) -> Array:
    powers = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))


def _distance(old: Array, new: Array) -> float:
    old, new = old.ravel(), new.ravel()
    differs = (old != new) & ~(np.isnan(old) & np.isnan(new))
    return float(np.nan_to_num(abs(old[differs] - new[differs]), nan=np.inf).max(initial=0))


def _has_other_answer(old: Array, new: Array) -> bool:
    """Return whether the top class changed. One that tied for first before is no change."""
    chosen = np.take_along_axis(old, new.reshape(old.shape).argmax(axis=-1)[..., None], axis=-1)
    return bool((chosen[..., 0] < old.max(axis=-1)).any())
