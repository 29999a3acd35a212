"""A model cut into pieces that the host can run on any inputs: as a rule, one for each operator."""

import copy
import functools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from microbench.model.circle import pack, unpack
from microbench.model.flatbuffer import TFLITE_VERSION
from microbench.model.graph import NUMPY_TYPES, Model, Operator, Tensor

RESOURCE_OPERATORS = ("VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE", "CALL_ONCE")


@dataclass(frozen=True, eq=False)
class Piece:
    """A part of a graph that the host runs on its own. It is nearly always one operator."""

    operators: tuple[Operator, ...]
    inputs: tuple[int, ...]
    """The tensors that it reads, without constants and its own state."""
    outputs: tuple[int, ...]
    is_stateful: bool

    @property
    def operator(self) -> Operator | None:
        """The piece's only operator, or None for a whole graph that could not be cut."""
        return self.operators[0] if len(self.operators) == 1 else None

    def __str__(self) -> str:
        return str(self.operator or "the graph")


def cut(model: Model, subgraph: int = 0) -> list[Piece]:
    """Return a piece for each operator of a subgraph, or one for all if they cannot be parted."""
    graph = model.subgraphs[subgraph]
    if subgraph == 0 and not _can_be_cut(model):
        return [Piece(graph.operators, graph.inputs, graph.outputs, is_stateful=True)]
    written = {*graph.inputs, *(index for each in graph.operators for index in each.outputs)}
    return [
        Piece(
            (operator,),
            tuple(dict.fromkeys(index for index in operator.inputs if index in written)),
            operator.outputs,
            is_stateful=operator.is_custom
            or operator.op in RESOURCE_OPERATORS
            or bool(operator.subgraph_calls)
            or any(tensor.is_variable for tensor in model.inputs_of(operator)),
        )
        for operator in graph.operators
    ]


def _can_be_cut(model: Model) -> bool:
    """Return whether the main graph's operators can run apart.

    State that operators share, and values that are not arrays, cannot pass between pieces.
    """
    main = model.main
    initialisers = {each.options.get("initSubgraphIndex") for each in main.operators}
    variables = Counter(
        index
        for operator in main.operators
        for index in set(operator.inputs)
        if index >= 0 and main.tensors[index].is_variable
    )
    return (
        max(variables.values(), default=0) <= 1
        and all(
            tensor.dtype in NUMPY_TYPES or operator.op == "VAR_HANDLE"
            for operator in main.operators
            for tensor in model.outputs_of(operator)
        )
        and all(
            operator.subgraph == 0 or operator.subgraph in initialisers
            for operator in model.operators()
            if operator.op in RESOURCE_OPERATORS
        )
    )


class PieceWriter:
    """A writer that makes a .tflite file of any piece of a model."""

    def __init__(self, model: Model) -> None:
        self._model = model

    @functools.cached_property
    def _tables(self) -> Any:
        return unpack(self._model.data)

    def custom_options(self, operator: Operator) -> Any:
        entry = self._tables.subgraphs[operator.subgraph].operators[operator.index]
        return flexbuffers.Loads(bytes(entry.customOptions))

    def write(self, piece: Piece, of_magnitudes: bool = False) -> bytes:
        """Return the piece as a .tflite file.

        With `of_magnitudes`, its constants lose their signs and it has no activation. It then adds
        up the sizes of a sum's terms, which bound that sum's rounding error.
        """
        tables = _empty_tables()
        number = piece.operators[0].subgraph
        graph = self._graph(
            tables, number, piece.operators, piece.inputs, piece.outputs, of_magnitudes
        )
        tables.subgraphs = [graph]
        if any(operator.subgraph_calls for operator in piece.operators):
            tables.subgraphs += [
                self._graph(tables, number, called.operators, called.inputs, called.outputs, False)
                for number, called in enumerate(self._model.subgraphs)
                if number
            ]
        return pack(tables, b"TFL3")

    def write_bundle(self, pieces: Sequence[Piece], of_magnitudes: bool) -> bytes:
        """Return one .tflite file that has a signature for each piece.

        The signatures, and their inputs and outputs, are named by position: "0", "1" and so on.
        """
        tables = _empty_tables()
        tables.subgraphs = [
            self._graph(tables, 0, each.operators, each.inputs, each.outputs, of_magnitudes)
            for each in pieces
        ]
        tables.signatureDefs = [
            schema.SignatureDefT(_numbered(graph.inputs), _numbered(graph.outputs), str(at), at)
            for at, graph in enumerate(tables.subgraphs)
        ]
        return pack(tables, b"TFL3")

    def _graph(
        self,
        tables: Any,
        number: int,
        operators: tuple[Operator, ...],
        inputs: tuple[int, ...],
        outputs: tuple[int, ...],
        of_magnitudes: bool,
    ) -> Any:
        """Return a subgraph of these operators, and add its buffers and opcodes to `tables`."""
        source, graph = self._tables.subgraphs[number], schema.SubGraphT()
        places: dict[int, int] = {}

        def placed(indices: Any) -> list[int]:
            listed = () if indices is None else map(int, indices)
            return [places.setdefault(index, len(places)) if index >= 0 else -1 for index in listed]

        graph.inputs, graph.outputs, graph.operators = placed(inputs), placed(outputs), []
        for operator in operators:
            entry = copy.copy(source.operators[operator.index])
            entry.inputs, entry.outputs = placed(entry.inputs), placed(entry.outputs)
            entry.intermediates = placed(entry.intermediates) or None
            code = self._tables.operatorCodes[entry.opcodeIndex]
            if code not in tables.operatorCodes:
                tables.operatorCodes.append(code)
            entry.opcodeIndex = tables.operatorCodes.index(code)
            if of_magnitudes and hasattr(entry.builtinOptions, "fusedActivationFunction"):
                entry.builtinOptions = copy.copy(entry.builtinOptions)
                entry.builtinOptions.fusedActivationFunction = schema.ActivationFunctionType.NONE
            graph.operators.append(entry)
        known = self._model.subgraphs[number].tensors
        graph.tensors = [
            _copied(tables, source.tensors[index], known[index], of_magnitudes) for index in places
        ]
        return graph


def _empty_tables() -> Any:
    tables = schema.ModelT()
    tables.version = TFLITE_VERSION
    tables.buffers, tables.operatorCodes = [schema.BufferT()], []
    return tables


def _numbered(tensors: Sequence[int]) -> list[Any]:
    return [schema.TensorMapT(str(at), tensor) for at, tensor in enumerate(tensors)]


def _copied(tables: Any, table: Any, tensor: Tensor, of_magnitudes: bool) -> Any:
    table = copy.copy(table)
    table.buffer = 0
    if tensor.data is not None and not tensor.is_variable:
        data = tensor.data
        if of_magnitudes and tensor.dtype in ("float32", "int8"):
            values = np.frombuffer(data, tensor.dtype)
            data = np.abs(np.maximum(values, -127) if tensor.dtype == "int8" else values).tobytes()
        table.buffer = len(tables.buffers)
        tables.buffers.append(schema.BufferT())
        tables.buffers[-1].data = np.frombuffer(data, np.uint8)
    if table.quantization and len(tensor.shape) == 1:
        # person_detect quantizes its biases along an axis that they lack, and LiteRT refuses that.
        table.quantization = copy.copy(table.quantization)
        table.quantization.quantizedDimension = 0
    return table
