"""Compute an int8 MEAN over height and width as an AVERAGE_POOL_2D, which has a fast kernel.

The pool rounds its average to the input's steps, and a QUANTIZE then rescales that to the output's.
MEAN rounds once, so most outputs move by a little.
"""

from microbench.model.builder import VALID
from microbench.model.graph import Operator
from microbench.rewriting.draft import Draft, encode_alike, new_operator, scale_and_zero
from microbench.support.text import counted


def mean_as_pool(draft: Draft) -> str | None:
    operators, replaced = [], 0
    for operator in draft.operators:
        is_spatial = _is_spatial_mean(draft, operator)
        operators += _as_pool(draft, operator) if is_spatial else [operator]
        replaced += is_spatial
    draft.operators = operators
    return f"replaced {counted(replaced, 'MEAN operator')} by pooling" if replaced else None


def _is_spatial_mean(draft: Draft, operator: Operator) -> bool:
    if not draft.is_plain(operator, "MEAN"):
        return False
    (source, result), axes = draft.ends(operator), draft.constant_input(operator, 1)
    rank = len(source.shape)
    if (
        axes is None
        or rank not in (3, 4)
        or not (scale_and_zero(source) and scale_and_zero(result))
    ):
        return False
    is_over_the_middle = set((axes.ravel() % rank).tolist()) == set(range(1, rank - 1))
    return is_over_the_middle and source.shape[0] == 1 and result.elements == source.shape[-1]


def _as_pool(draft: Draft, mean: Operator) -> list[Operator]:
    image, result = mean.inputs[0], mean.outputs[0]
    shape, operators = draft.tensors[image].shape, []
    if len(shape) == 3:
        image = draft.add_like(image, shape=(1, *shape))
        operators.append(draft.reshape(mean.inputs[0], image))
    _, height, width, channels = draft.tensors[image].shape
    pooled = draft.add_like(image, shape=(1, 1, 1, channels))
    window = {"filterHeight": height, "filterWidth": width, "strideH": 1, "strideW": 1}
    operators.append(new_operator("AVERAGE_POOL_2D", [image], pooled, padding=VALID, **window))
    if not encode_alike(*draft.ends(mean)):
        rescaled = draft.add_like(result, shape=(1, 1, 1, channels))
        operators.append(new_operator("QUANTIZE", [pooled], rescaled))
    return [*operators, draft.reshape(operators[-1].outputs[0], result)]
