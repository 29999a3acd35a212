"""Build small .tflite files without TensorFlow.

builder = ModelBuilder()
x = builder.input((1, 4))
y = builder.operator("TANH", [x], builder.tensor((1, 4)))
data = builder.build([y])
"""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import ArrayLike

from microbench.model.circle import pack
from microbench.model.flatbuffer import LAST_SHORT_CODE, TFLITE_VERSION, TYPE_NAMES

SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
NONE, RELU, RELU_N1_TO_1, RELU6, TANH = range(5)

Outputs = TypeVar("Outputs", int, list[int])

# Options tables whose name is not the operator's own.
_TABLES = {
    op: table
    for table, ops in {
        "BatchMatMul": "BATCH_MATMUL",
        "L2Norm": "L2_NORMALIZATION",
        "Pool2D": "AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D",
        "Reducer": "MEAN REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM",
        "PadV2": "PADV2",
        "SVDF": "SVDF",
        "UnidirectionalSequenceLSTM": "UNIDIRECTIONAL_SEQUENCE_LSTM",
    }.items()
    for op in ops.split()
}
_HAS_EMPTY_TABLE = (
    *("ADD", "EXP", "EXPAND_DIMS", "GELU", "L2_NORMALIZATION", "LOG_SOFTMAX", "MUL", "NEG", "PAD"),
    *("PADV2", "SELECT", "SELECT_V2", "SQUARE", "ZEROS_LIKE"),
)


class ModelBuilder:
    """A builder of one graph. Tensors are referred to by their index, which each method returns."""

    def __init__(self, parent: "ModelBuilder | None" = None) -> None:
        """Start a model's main graph or, given a parent, a further subgraph of its model."""
        self.graph = schema.SubGraphT()
        self.graph.tensors, self.graph.operators, self.graph.inputs = [], [], []
        self._buffers: list[Any] = parent._buffers if parent else [schema.BufferT()]
        self._codes: list[str] = parent._codes if parent else []
        self._graphs: list[Any] = parent._graphs if parent else []
        self.index = len(self._graphs)
        self._graphs.append(self.graph)

    def tensor(
        self,
        shape: Sequence[int],
        dtype: str = "float32",
        scale: ArrayLike | None = None,
        zero_point: int = 0,
        axis: int = 0,
        name: str | None = None,
        open_axes: Sequence[int] = (),
        is_variable: bool = False,
    ) -> int:
        """Add an activation tensor. Several scales quantize it per channel, along `axis`."""
        tensor = schema.TensorT()
        tensor.name = name or f"tensor_{len(self.graph.tensors)}"
        tensor.shape = [int(size) for size in shape]
        if open_axes:
            tensor.shapeSignature = [-1 if i in open_axes else n for i, n in enumerate(shape)]
        tensor.type = type_code(dtype)
        tensor.isVariable = is_variable
        if scale is not None:
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale = np.atleast_1d(scale).astype(np.float32)
            tensor.quantization.zeroPoint = [zero_point] * np.size(scale)
            tensor.quantization.quantizedDimension = axis
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def input(self, shape: Sequence[int], dtype: str = "float32", **details: Any) -> int:
        self.graph.inputs.append(self.tensor(shape, dtype, **details))
        return len(self.graph.tensors) - 1

    def constant(self, values: ArrayLike, dtype: str = "float32", **details: Any) -> int:
        array = np.asarray(values, dtype)
        index = self.tensor(array.shape, dtype, **details)
        self.graph.tensors[index].buffer = len(self._buffers)
        self._buffers.append(schema.BufferT())
        self._buffers[-1].data = np.frombuffer(array.tobytes(), np.uint8)
        return index

    def dtype_of(self, tensor: int) -> str:
        return TYPE_NAMES[self.graph.tensors[tensor].type]

    def operator(self, op: str, inputs: Sequence[int], output: Outputs, **options: Any) -> Outputs:
        """Add an operator, and return `output`, which is a tensor or a list of them.

        Options are named as in the schema, such as strideH.
        """
        if op not in self._codes:
            self._codes.append(op)
        operator = schema.OperatorT()
        operator.opcodeIndex = self._codes.index(op)
        operator.inputs, operator.outputs = list(inputs), np.ravel(output).tolist()
        if options:
            add_options(operator, op)
            for name, value in options.items():
                if not hasattr(operator.builtinOptions, name):
                    raise TypeError(f"{op} has no option {name}")
                setattr(operator.builtinOptions, name, value)
        self.graph.operators.append(operator)
        return output

    def add_empty_tables(self) -> None:
        """Add the empty tables that the converter writes, since a runtime may count on them."""
        for graph in self._graphs:
            for tensor in graph.tensors:
                tensor.quantization = tensor.quantization or schema.QuantizationParametersT()
            for operator in graph.operators:
                op = self._codes[operator.opcodeIndex]
                if op in _HAS_EMPTY_TABLE and operator.builtinOptions is None:
                    add_options(operator, op)

    def end(self, outputs: Sequence[int]) -> int:
        """Set a subgraph's outputs, and return its index, for the operator that calls it."""
        self.graph.outputs = list(outputs)
        return self.index

    def build(self, outputs: Sequence[int]) -> bytes:
        self.end(outputs)
        model = schema.ModelT()
        model.version = TFLITE_VERSION
        model.subgraphs, model.buffers = self._graphs, self._buffers
        model.operatorCodes = [operator_code(op) for op in self._codes]
        return pack(model, b"TFL3")


def type_code(dtype: str) -> int:
    """Return the schema's number for a type."""
    return int(getattr(schema.TensorType, dtype.upper()))


def add_options(operator: Any, op: str) -> None:
    table = _TABLES.get(op, op.title().replace("_", "")) + "Options"
    operator.builtinOptionsType = getattr(schema.BuiltinOptions, table)
    operator.builtinOptions = getattr(schema, f"{table}T")()


def operator_code(op: str) -> Any:
    code = schema.OperatorCodeT()
    code.builtinCode = getattr(schema.BuiltinOperator, op, schema.BuiltinOperator.CUSTOM)
    if not hasattr(schema.BuiltinOperator, op):
        code.customCode = op
    code.deprecatedBuiltinCode = min(code.builtinCode, LAST_SHORT_CODE)
    code.version = 2 if op == "BROADCAST_TO" else 1  # LiteRT knows no version 1 of it
    return code
