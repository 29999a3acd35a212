"""Work out on the host what does not depend on the input, such as the shape for a RESHAPE.

Only operators that move data, or do arithmetic on plain integers, are folded, so there is no
rounding for a runtime to do otherwise. A microcontroller's tensors have the shapes in the file,
which makes SHAPE a constant too.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from microbench.model.graph import Array, Operator, Tensor
from microbench.rewriting.draft import RESHAPES, Draft, encode_alike, values_of
from microbench.support.text import counted

Fold = Callable[[Sequence[Array], Mapping[str, int]], Array | None]


def _strided_slice(inputs: Sequence[Array], options: Mapping[str, int]) -> Array | None:
    if any(options.get(name) for name in ("ellipsisMask", "newAxisMask", "offset")):
        return None
    values, *bounds = inputs
    key: list[int | slice] = []
    for axis, (begin, end, stride) in enumerate(zip(*(b.tolist() for b in bounds), strict=True)):
        from_start, to_end, shrinks = (
            options.get(f"{name}Mask", 0) >> axis & 1 for name in ("begin", "end", "shrinkAxis")
        )
        if shrinks and stride < 0:
            return None
        if shrinks:
            key.append(0 if from_start else begin)
        else:
            key.append(slice(None if from_start else begin, None if to_end else end, stride))
    return np.asarray(values[tuple(key)])


def _gather(inputs: Sequence[Array], options: Mapping[str, int]) -> Array | None:
    if options.get("batchDims") or (inputs[1] < 0).any():
        return None
    return np.asarray(np.take(inputs[0], inputs[1], options.get("axis", 0)))


_MOVES: dict[str, Fold] = {
    **dict.fromkeys(RESHAPES, lambda inputs, options: inputs[0]),
    "STRIDED_SLICE": _strided_slice,
    "GATHER": _gather,
    "PACK": lambda inputs, options: np.stack(inputs, options.get("axis", 0)),
    "CONCATENATION": lambda inputs, options: np.concatenate(inputs, options.get("axis", 0)),
    "TRANSPOSE": lambda inputs, options: np.transpose(inputs[0], inputs[1].tolist()),
}
_ON_INTEGERS: dict[str, Fold] = {
    "ADD": lambda inputs, options: inputs[0] + inputs[1],
    "SUB": lambda inputs, options: inputs[0] - inputs[1],
    "MUL": lambda inputs, options: inputs[0] * inputs[1],
    "CAST": lambda inputs, options: inputs[0],
    "REDUCE_PROD": lambda inputs, options: np.prod(inputs[0], tuple(inputs[1].ravel().tolist())),
}


def fold_constants(draft: Draft) -> str | None:
    kept = []
    from_open_shapes: set[int] = set()
    for operator in draft.operators:
        values = _value(draft, operator)
        if values is None:
            kept.append(operator)
            continue
        result = operator.outputs[0]
        draft.edit(result, data=values.tobytes(), open_axes=())
        is_open = operator.op == "SHAPE" and draft.ends(operator)[0].open_axes
        if is_open or from_open_shapes.intersection(operator.inputs):
            from_open_shapes.add(result)
    folded = len(draft.operators) - len(kept)
    draft.operators = [_with_batch_settled(draft, each, from_open_shapes) for each in kept]
    folded += draft.drop_unused_operators() if folded else 0
    return f"folded {counted(folded, 'operator')} on constants and shapes" if folded else None


def _with_batch_settled(draft: Draft, operator: Operator, from_open_shapes: set[int]) -> Operator:
    """Return the operator, made safe to read a value that was folded from a dynamic shape.

    A RESHAPE can keep the batch dynamic with a -1. Any other use of its size fixes the batch.
    """
    if not from_open_shapes.intersection(operator.inputs):
        return operator
    if draft.is_plain(operator, "RESHAPE") and operator.inputs[0] not in from_open_shapes:
        shape, stated = draft.constant_input(operator, 1), draft.ends(operator)[1].shape
        asked = [] if shape is None else shape.ravel().tolist()
        pairs = zip(asked, stated, strict=False)
        if len(asked) == len(stated) and all(size in (actual, -1) for size, actual in pairs):
            return draft.reshape(operator.inputs[0], operator.outputs[0])
    draft.fix_batch()
    return operator


def _value(draft: Draft, operator: Operator) -> Array | None:
    """Return the operator's output if it is known now, and is no output of the model."""
    if not draft.is_plain(operator, "SHAPE", *_MOVES, *_ON_INTEGERS):
        return None
    source, result = draft.ends(operator)
    if operator.outputs[0] in draft.outputs or not result.elements:
        return None
    if operator.op == "SHAPE":
        values: Array | None = np.array(source.shape) if _is_integer(result) else None
    else:
        values = _folded(operator, [draft.tensors[i] for i in operator.inputs if i >= 0], result)
    if values is None or values.size != result.elements:
        return None
    narrowed = np.asarray(values).astype(result.dtype)
    return None if _is_integer(result) and (narrowed != values).any() else narrowed


def _folded(operator: Operator, tensors: Sequence[Tensor], result: Tensor) -> Array | None:
    inputs = [values for tensor in tensors if (values := values_of(tensor)) is not None]
    if len(inputs) < len(tensors) or operator.options.get("fusedActivationFunction"):
        return None
    if operator.op in _ON_INTEGERS:
        if not all(map(_is_integer, (*tensors, result))):
            return None
        inputs = [each.astype(np.int64) for each in inputs]
    else:
        moved = tensors if operator.op in ("PACK", "CONCATENATION") else tensors[:1]
        is_per_channel = result.quantization and len(result.quantization.scales) > 1
        if is_per_channel or not all(encode_alike(each, result) for each in moved):
            return None
    try:
        return (_MOVES | _ON_INTEGERS)[operator.op](inputs, operator.options)
    except (ValueError, IndexError, TypeError):  # The operands do not suit the operator.
        return None


def _is_integer(tensor: Tensor) -> bool:
    return tensor.dtype in ("int32", "int64") and tensor.quantization is None
