"""Read the graph out of a .tflite or .circle file, trusting nothing in it.

Circle extends the tflite schema, so one reader serves both.
"""

import hashlib
import math
import struct
from dataclasses import replace
from functools import cache
from typing import Any

from ai_edge_litert import schema_py_generated as schema

from microbench.model.graph import NUMPY_TYPES, Model, Operator, Quantization, Subgraph, Tensor
from microbench.support.files import ModelFormat

TFLITE_VERSION = 3
"""The schema's version. LiteRT refuses any other, such as the 0 that ONE's own tools write."""

LAST_SHORT_CODE = 127
"""The most that an operator's old, one-byte code can hold. It stands for any higher code."""

GET_IT_AGAIN = "download or export it again"

MAX_TENSORS = 100_000
MAX_OPERATORS = 30_000
MAX_SUBGRAPHS = 1_000
MAX_RANK = 8
MAX_TENSOR_BYTES = 256 << 20

# The generated accessors raise these when an offset leads outside the file.
DAMAGE = (struct.error, IndexError, TypeError, ValueError, OverflowError, AttributeError)


class InvalidModelError(Exception):
    """A model file cannot be read. The message is a clause that follows the file's name."""

    def __init__(self, problem: str, cure: str = GET_IT_AGAIN) -> None:
        super().__init__(problem)
        self.cure = cure


def _enum_names(enum: type) -> dict[int, str]:
    return {value: name for name, value in vars(enum).items() if isinstance(value, int)}


@cache
def circle_operator_names() -> dict[int, str]:
    from circle_schema.v0_10.circle.BuiltinOperator import BuiltinOperator

    return _enum_names(BuiltinOperator)


TYPE_NAMES = {code: name.lower() for code, name in _enum_names(schema.TensorType).items()}
_OPERATORS = _enum_names(schema.BuiltinOperator)


def read_subgraphs(data: bytes, model_format: ModelFormat) -> tuple[Subgraph, ...]:
    try:
        return _Reader(data, model_format).subgraphs()
    except DAMAGE:
        raise InvalidModelError("is truncated or damaged") from None


def with_data(model: Model, data: bytes) -> Model:
    """Return the model with an edited copy of its file in place of the original."""
    subgraphs = read_subgraphs(data, model.format)
    return replace(model, sha256=hashlib.sha256(data).hexdigest(), data=data, subgraphs=subgraphs)


def _within(count: int, limit: int, what: str) -> range:
    if count > limit:
        raise InvalidModelError(f"claims {count:,} {what}, over the limit of {limit:,}")
    return range(count)


class _Reader:
    def __init__(self, data: bytes, model_format: ModelFormat) -> None:
        self._format = model_format
        self._root = schema.Model.GetRootAs(data, 0)
        # Tables may share one vector, so a small file can describe a vast graph.
        self._budget = 4 * len(data) + (1 << 20)
        self._buffers = [
            self._buffer(self._root.Buffers(i))
            for i in _within(self._root.BuffersLength(), 2 * MAX_TENSORS, "buffers")
        ]
        self._codes = [
            self._code(self._root.OperatorCodes(i))
            for i in _within(self._root.OperatorCodesLength(), MAX_OPERATORS, "operator codes")
        ]

    def subgraphs(self) -> tuple[Subgraph, ...]:
        count = _within(self._root.SubgraphsLength(), MAX_SUBGRAPHS, "subgraphs")
        tables = [self._root.Subgraphs(i) for i in count]
        _within(sum(table.TensorsLength() for table in tables), MAX_TENSORS, "tensors")
        _within(sum(table.OperatorsLength() for table in tables), MAX_OPERATORS, "operators")
        if not tables or not tables[0].OutputsLength():
            raise InvalidModelError("holds no graph with an output")
        return tuple(self._subgraph(number, table) for number, table in enumerate(tables))

    def _spend(self, size: int) -> None:
        self._budget -= size
        if self._budget < 0:
            raise InvalidModelError("is damaged: it describes more data than it holds")

    def _vector(self, array: Any) -> tuple[Any, ...]:
        if isinstance(array, int):  # the accessors give 0 for an absent vector
            return ()
        self._spend(array.nbytes)
        return tuple(array.tolist())

    def _text(self, raw: bytes | None) -> str:
        self._spend(len(raw or b""))
        return (raw or b"").decode(errors="replace")

    def _buffer(self, table: Any) -> bytes | None:
        if table.Offset() > 1:
            raise InvalidModelError(
                "keeps its weights outside the flatbuffer, where MCU runtimes do not look",
                "have `microbench optimize` move them inside, or convert it with "
                "converter._experimental_use_buffer_offset = False",
            )
        self._spend(table.DataLength())
        return table.DataAsNumpy().tobytes() if table.DataLength() else None

    def _code(self, table: Any) -> tuple[str, bool]:
        # Older files fill only the deprecated field, and circle's own codes are negative.
        codes = (table.BuiltinCode(), table.DeprecatedBuiltinCode())
        code = min(codes) if self._format == "circle" and min(codes) < 0 else max(codes)
        if code == schema.BuiltinOperator.CUSTOM:
            return self._text(table.CustomCode())[:200] or "CUSTOM", True
        names = _OPERATORS if code >= 0 else circle_operator_names()
        return names.get(code, f"UNKNOWN_{code}"), False

    def _subgraph(self, number: int, table: Any) -> Subgraph:
        tensors = tuple(self._tensor(table.Tensors(i)) for i in range(table.TensorsLength()))

        def indices(array: Any, lowest: int = 0) -> tuple[int, ...]:
            values = self._vector(array)
            if not all(lowest <= value < len(tensors) for value in values):
                raise InvalidModelError("is damaged: it refers to a tensor that does not exist")
            return values

        operators = []
        for index in range(table.OperatorsLength()):
            entry = table.Operators(index)
            name, is_custom = self._codes[entry.OpcodeIndex()]
            inputs, outputs = indices(entry.InputsAsNumpy(), -1), indices(entry.OutputsAsNumpy())
            operators.append(
                Operator(number, index, name, inputs, outputs, self._options(entry), is_custom)
            )
        return Subgraph(
            tensors,
            tuple(operators),
            indices(table.InputsAsNumpy()),
            indices(table.OutputsAsNumpy()),
        )

    def _options(self, entry: Any) -> dict[str, Any]:
        options = schema.BuiltinOptionsCreator(entry.BuiltinOptionsType(), entry.BuiltinOptions())
        return {
            name: self._vector(value) if hasattr(value, "nbytes") else value
            for name, value in (vars(options) if options else {}).items()
        }

    def _tensor(self, table: Any) -> Tensor:
        _within(table.ShapeLength(), MAX_RANK, "dimensions in one tensor")
        tensor = Tensor(
            name=self._text(table.Name()),
            dtype=TYPE_NAMES.get(table.Type(), f"type {table.Type()}"),
            shape=self._vector(table.ShapeAsNumpy()),
            quantization=self._quantization(table.Quantization()),
            data=self._buffers[table.Buffer()] if self._buffers else None,
            is_variable=bool(table.IsVariable()),
            is_sparse=table.Sparsity() is not None,
            open_axes=tuple(
                axis
                for axis, size in enumerate(self._vector(table.ShapeSignatureAsNumpy()))
                if size < 0
            ),
        )
        if min(tensor.shape, default=0) < 0:
            raise InvalidModelError(
                f"has a tensor of {tensor}, with a negative dimension",
                "convert it with a fixed input shape, such as batch_size=1",
            )
        # A zero dimension must not hide an absurd one.
        extent = math.prod(max(size, 1) for size in tensor.shape)
        if max(tensor.size, extent) > MAX_TENSOR_BYTES:
            raise InvalidModelError(
                f"has a tensor of {tensor}, outside the limit of {MAX_TENSOR_BYTES >> 20} MiB"
            )
        is_dense = tensor.dtype in NUMPY_TYPES and not tensor.is_sparse
        if tensor.data is not None and is_dense and len(tensor.data) < tensor.size:
            raise InvalidModelError(f"is damaged: a {tensor} holds only {len(tensor.data)} bytes")
        return tensor

    def _quantization(self, table: Any) -> Quantization | None:
        if table is None or not table.ScaleLength():
            return None
        scales = self._vector(table.ScaleAsNumpy())
        if not all(math.isfinite(scale) and scale >= 0 for scale in scales):
            raise InvalidModelError("is damaged: a quantization scale is negative or not finite")
        zero_points = self._vector(table.ZeroPointAsNumpy()) or (0,) * len(scales)
        return Quantization(scales, zero_points, table.QuantizedDimension())
