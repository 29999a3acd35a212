"""How far a correct operator's result may be from the reference's, given the same inputs.

docs/validation.md has the measurements behind these figures.
"""

import math
from collections.abc import Mapping

import numpy as np

from microbench.check.bounds import magnitudes
from microbench.check.pieces import RESOURCE_OPERATORS, Piece
from microbench.check.reference import NoReferenceError, Reference
from microbench.model.graph import Array, Model, Operator, Tensor
from microbench.model.trouble import is_hybrid

_EPSILON = 2.0**-23
_SMALLEST_NORMAL = 2.0**-126  # Helium flushes anything less to zero


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_MOVES_VALUES = frozenset(RESOURCE_OPERATORS) | _names(
    """BATCH_TO_SPACE_ND BROADCAST_TO CONCATENATION DEPTH_TO_SPACE DYNAMIC_UPDATE_SLICE
    EMBEDDING_LOOKUP EXPAND_DIMS FILL GATHER GATHER_ND MAXIMUM MAX_POOL_2D MINIMUM MIRROR_PAD PACK
    PAD PADV2 REDUCE_MAX REDUCE_MIN RESHAPE RESIZE_NEAREST_NEIGHBOR REVERSE_V2 SELECT SELECT_V2
    SLICE SPACE_TO_BATCH_ND SPACE_TO_DEPTH SPLIT SPLIT_V SQUEEZE STRIDED_SLICE TILE TRANSPOSE UNPACK
    ZEROS_LIKE"""
)
_SUMS = _names(
    """ADD_N AVERAGE_POOL_2D BATCH_MATMUL CONV_2D CONV_3D CUMSUM DEPTHWISE_CONV_2D FULLY_CONNECTED
    MEAN SUM TRANSPOSE_CONV"""
)
_ROUNDS_ONCE = _names(
    """ABS ADD CAST CEIL DEQUANTIZE DIV FLOOR FLOOR_DIV LEAKY_RELU MUL NEG PRELU RELU RELU6
    RELU_0_TO_1 RELU_N1_TO_1 ROUND RSQRT SQRT SQUARE SQUARED_DIFFERENCE SUB"""
)
# Kernels for these subtract nearly equal numbers, so the error follows the inputs' size.
_CANCELS = _names("COS ELU FLOOR_MOD GELU HARD_SWISH LOG LOG_SOFTMAX RESIZE_BILINEAR SIN")
_ELEMENTARY = _names("EXP L2_NORMALIZATION L2_POOL_2D LOGISTIC POW SOFTMAX TANH")
# These feed their results back in, so their rounding errors build up.
_FEEDS_BACK = _names("BIDIRECTIONAL_SEQUENCE_LSTM IF LSTM SVDF UNIDIRECTIONAL_SEQUENCE_LSTM WHILE")

_STEPS = 1
_FED_BACK_STEPS = 3
_MOST_DRIFT = 16
_WIDE_FACTOR = 16  # 16-bit steps are finer than the tables and roundings inside some kernels
_WIDE_BY_TABLE = _names("LOGISTIC RESIZE_BILINEAR RSQRT SOFTMAX TANH") | _FEEDS_BACK
COMPOUND_FLOAT = 1e-4
"""The error allowed after many float operations, as a share of the tensor's largest value."""
AFTER_QUANTIZED = 3e-2
"""The share that is allowed instead if some of those operations were quantized."""


def step_of(tensor: Tensor) -> float:
    """Return the real value of one quantization step, or 0 for a tensor that is not quantized."""
    return tensor.quantization.scales[0] if tensor.quantization and "int" in tensor.dtype else 0


def is_rounded(model: Model, piece: Piece, output: int) -> bool:
    """Return whether two correct runtimes can differ in this output.

    They cannot in indices, in booleans, or in values that are only moved.
    """
    tensor, operator = model.main.tensors[output], piece.operator
    if operator and operator.op in _MOVES_VALUES:
        alike = (each for each in model.inputs_of(operator) if each.dtype == tensor.dtype)
        return any(step_of(each) and each.quantization != tensor.quantization for each in alike)
    return bool(step_of(tensor)) or tensor.dtype.startswith(("float", "complex"))


def of_peak(expected: Array, share: float) -> float:
    """Return an allowed error that is this share of the tensor's largest magnitude."""
    return 1e-6 + share * float(magnitudes(expected).max(initial=0))


def allowed_error(
    reference: Reference,
    piece: Piece,
    values: Mapping[int, Array],
    output: int,
    expected: Array,
    inferences: int,
) -> Array | float:
    """Return the error allowed in each element of one output. `values` holds the piece's inputs.

    `inferences` counts those made so far, since the errors in an LSTM's state add up.
    """
    model, operator = reference.model, piece.operator
    tensor, op = model.main.tensors[output], operator.op if operator else "WHILE"
    inputs = [values[index] for index in piece.inputs]
    floats = [array for array in inputs if array.dtype.kind == "f"]
    if any(np.isnan(array).any() for array in floats):
        return math.inf  # a maximum or a clamp may keep a NaN or drop it
    if op == "PAD" and tensor.quantization and step_of(tensor):
        # onert-micro copies each value by way of a float. The padding itself must be exact.
        return np.asarray(expected != tensor.quantization.zero_points[0], np.float64)
    if not is_rounded(model, piece, output):
        return 0
    if step_of(tensor):
        is_fine = tensor.dtype not in ("int8", "uint8") and op in _WIDE_BY_TABLE
        steps = _FED_BACK_STEPS if op in _FEEDS_BACK else _STEPS
        if op.endswith("LSTM"):
            time_steps = inferences * math.prod(tensor.shape[:-1])
            steps = min(steps + math.isqrt(time_steps) // 2, _MOST_DRIFT)
        steps *= _WIDE_FACTOR if is_fine else 1
        if operator and op == "RSQRT" and is_fine:
            return steps + _error_of_rsqrt_table(model, operator, inputs[0], expected)
        if operator and op == "RESIZE_BILINEAR":
            return steps + _error_of_resize(operator, inputs[0], expected)
        return steps

    size = magnitudes(expected)
    epsilon = max(_EPSILON, float(np.finfo(expected.dtype).eps))
    if operator and op in _SUMS:
        return _of_a_sum(reference, piece, operator, inputs, expected)
    if op in _ROUNDS_ONCE:
        return 4 * epsilon * size + _SMALLEST_NORMAL
    if op in _CANCELS:
        largest = max((float(magnitudes(array).max(initial=0)) for array in floats), default=0)
        return 16 * epsilon * (size + max(largest, 1))
    if op in _ELEMENTARY:
        # An exponential magnifies the rounding of its argument, which can be as large as 88.
        return 128 * epsilon * size + epsilon
    # Anything else may be a long computation, and control flow may run any subgraph.
    runs = (operator,) if operator and op not in ("IF", "WHILE") else model.operators()
    is_coarse = any(
        is_hybrid(model, each) or any(map(step_of, model.outputs_of(each))) for each in runs
    )
    return of_peak(expected, AFTER_QUANTIZED if is_coarse else COMPOUND_FLOAT)


def allowed_outliers(piece: Piece, expected: Array, inferences: int) -> int:
    """Return how many elements may exceed their allowed error.

    Correct quantized LSTM kernels diverge in a few units of a state that they carry for long.
    """
    is_lstm = piece.operator is not None and piece.operator.op.endswith("LSTM")
    return expected.size // 8 if is_lstm and expected.dtype.kind == "i" and inferences > 1 else 0


def _error_of_rsqrt_table(model: Model, operator: Operator, given: Array, expected: Array) -> Array:
    """Return LiteRT's own error in a 16-bit RSQRT, in steps.

    Its table interpolates across the corner where the result saturates, and is far off there.
    """
    (source, *_), (result, *_) = model.inputs_of(operator), model.outputs_of(operator)
    real = np.maximum(given * step_of(source), _SMALLEST_NORMAL)
    exact = np.minimum(real**-0.5 / step_of(result), np.iinfo(expected.dtype).max)
    return np.asarray(np.ceil(np.abs(exact.reshape(expected.shape) - expected)))


def _error_of_resize(operator: Operator, given: Array, expected: Array) -> Array:
    """Return LiteRT's own error in a quantized RESIZE_BILINEAR, in whole steps.

    It holds the ratio of the sizes to ten binary places, so its positions drift along each axis.
    """
    exact = given.astype(np.float64)
    for axis in (1, 2):
        old, new = given.shape[axis], expected.shape[axis]
        is_aligned = operator.options.get("alignCorners") and new > 1
        ratio = (old - 1) / (new - 1) if is_aligned else old / new
        centre = 0.5 if operator.options.get("halfPixelCenters") else 0
        positions = np.clip((np.arange(new) + centre) * ratio - centre, 0, old - 1)
        # Each result is a blend of the two elements that are nearest to its position.
        weights = np.maximum(1 - np.abs(positions[:, None] - np.arange(old)), 0)
        exact = np.moveaxis(np.tensordot(weights, exact, (1, axis)), 0, axis)
    return np.asarray(np.ceil(np.abs(exact - expected) - 0.5))


def _of_a_sum(
    reference: Reference, piece: Piece, operator: Operator, inputs: list[Array], expected: Array
) -> Array | float:
    """Return the error allowed in an operator that adds up many floats.

    The error grows with the sizes of the terms, which can be far larger than the sum.
    """
    depth = _depth(reference.model, operator)
    # Roundings mostly cancel, but those of equal terms add up.
    share = _EPSILON * (4 + max(4 * math.sqrt(depth), depth / 8))
    sizes = [np.asarray(np.abs(array)) if array.dtype.kind == "f" else array for array in inputs]
    if is_hybrid(reference.model, operator):
        # LiteRT rounds the input to 1/254 of its largest value, and other runtimes do not.
        share = min(1, 6 / math.sqrt(depth)) / 250
        sizes = [np.full_like(array, array.max(initial=0)) for array in sizes]
    try:
        (terms,) = reference.shared_kernel(piece, of_magnitudes=True)(sizes)
    except NoReferenceError:
        return of_peak(expected, COMPOUND_FLOAT)
    overflowed = ~(np.abs(terms) < np.finfo(terms.dtype).max)
    return np.where(overflowed, math.inf, share * magnitudes(terms) + _SMALLEST_NORMAL)


def _depth(model: Model, operator: Operator) -> int:
    """Return the most terms that are added up for one element of the output."""
    inputs, (output, *_) = model.inputs_of(operator), model.outputs_of(operator)
    match operator.op:
        case "AVERAGE_POOL_2D":
            terms = operator.options.get("filterHeight", 1) * operator.options.get("filterWidth", 1)
        case "ADD_N":
            terms = len(inputs)
        case "MEAN" | "SUM":
            terms = inputs[0].elements // max(output.elements, 1)
        case "BATCH_MATMUL" | "CUMSUM":
            terms = max(inputs[0].shape, default=1)
        case _:
            terms = inputs[1].elements // max(output.shape[-1] if output.shape else 1, 1)
    return max(int(terms), 1)
