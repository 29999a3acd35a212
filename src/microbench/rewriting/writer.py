"""Write a draft as a .tflite file.

What no rewrite touched is copied from the source's own tables, whether or not microbench knows
its meaning. Equal vectors and tables are written once, which a flatbuffer's readers cannot tell.
"""

import copy
import functools
from collections.abc import Iterable
from typing import Any

import flatbuffers
import msgspec
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from microbench.model.builder import add_options, operator_code, type_code
from microbench.model.circle import unpack
from microbench.model.flatbuffer import TFLITE_VERSION
from microbench.model.graph import Array, Operator, Tensor
from microbench.model.memory_plan import LIBRARY_METADATA, PLAN_METADATA, UNPLANNED
from microbench.rewriting.draft import NEW, Draft, is_ordinary

_ALIGNMENT = 16
"""The alignment of buffers that the schema asks for, and its generated code does not provide."""
_STALE_METADATA = (PLAN_METADATA.encode(), LIBRARY_METADATA.encode())
_CONVERTERS_NOTES = (b"CONVERSION_METADATA", b"debug_metadata", b"reduced_precision_support")
_FIRST_INT8_VERSIONS = {"AVERAGE_POOL_2D": 2, "CONCATENATION": 2, "CONV_2D": 3, "SLICE": 2}

_source_tables = functools.lru_cache(maxsize=2)(unpack)


def write(draft: Draft) -> bytes:
    return _Writer(draft).file()


class _SharingBuilder(flatbuffers.Builder):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(1 << 16)
        self._vectors: dict[tuple[int, bytes], int] = {}

    def CreateNumpyVector(self, array: Array) -> int:
        key = (array.itemsize, array.tobytes())
        if key not in self._vectors:
            if array.dtype == np.uint8:  # This is a buffer, or a custom operator's options.
                self.Prep(_ALIGNMENT if array.size >= _ALIGNMENT else 8, array.size)
            self._vectors[key] = super().CreateNumpyVector(array)
        return self._vectors[key]


class _SharedTable:
    """A table that is packed once, however many others refer to it."""

    def __init__(self, table: Any) -> None:
        self._table = table
        self._offset: int | None = None

    def Pack(self, builder: _SharingBuilder) -> int:
        if self._offset is None:
            self._offset = self._table.Pack(builder)
        return self._offset


class _Writer:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._source = _source_tables(draft.source.data)
        self._buffers: dict[bytes, int] = {b"": 0}
        self._codes: dict[tuple[int, bytes | str | None, int], tuple[int, Any]] = {}
        self._shared: dict[object, _SharedTable] = {}
        self._tensors: list[Any] = []
        self._numbers: dict[int, int] = {-1: -1}
        """Each main-graph tensor's index in the file, by its index in the draft."""

    def file(self) -> bytes:
        source, model = self._source, schema.ModelT()
        model.version = TFLITE_VERSION
        model.description = None if self._draft.is_stripped else source.description
        model.subgraphs = [self._main_graph(), *map(self._other_graph, source.subgraphs[1:])]
        model.signatureDefs = [*map(self._signature, source.signatureDefs or ())] or None
        model.metadata = [*self._metadata()] or None
        model.operatorCodes = [code for _, code in self._codes.values()]
        model.buffers = [
            schema.BufferT(np.frombuffer(data, np.uint8) if data else None)
            for data in self._buffers
        ]
        builder = _SharingBuilder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())

    def _main_graph(self) -> Any:
        draft, graph = self._draft, copy.copy(self._source.subgraphs[0])
        graph.operators = [self._operator(each) for each in draft.operators]
        lists = ("inputs", "outputs", "intermediates")
        used = {*draft.inputs, *draft.outputs}
        for operator in graph.operators:
            used.update(index for name in lists for index in _listed(getattr(operator, name)))
        self._number_tensors(sorted(used - {-1}))
        for operator in graph.operators:
            for name in (name for name in lists if getattr(operator, name) is not None):
                setattr(operator, name, self._renumbered(getattr(operator, name)))
        graph.tensors = self._tensors
        graph.inputs, graph.outputs = map(self._renumbered, (draft.inputs, draft.outputs))
        return graph

    def _number_tensors(self, used: Iterable[int]) -> None:
        """Give the used tensors their indices in the file.

        In a stripped draft, equal constants become one tensor, since tf-micro spends RAM on each.
        """
        draft = self._draft
        edges = {*draft.inputs, *draft.outputs}
        # LiteRT's SLICE takes an output with no signature to have a fixed shape.
        sliced = {i for each in draft.operators if each.op == "SLICE" for i in each.outputs}
        constants: dict[object, int] = {}
        for index in used:
            tensor, number = draft.tensors[index], len(self._tensors)
            if draft.is_stripped and tensor.data and is_ordinary(tensor) and index not in edges:
                key = (tensor.dtype, tensor.shape, tensor.quantization, tensor.data)
                number = constants.setdefault(key, number)
            if number == len(self._tensors):
                table = self._tensor(index)
                self._tensors.append(self._finished(table, index in edges, index in sliced))
            self._numbers[index] = number

    def _renumbered(self, indices: Iterable[int]) -> Array:
        return np.array([self._numbers[int(index)] for index in indices], np.int32)

    def _tensor(self, index: int) -> Any:
        tensor, originals = self._draft.tensors[index], self._draft.source.main.tensors
        if index < len(originals):
            table = copy.copy(self._source.subgraphs[0].tensors[index])
            if tensor is not originals[index]:
                _describe(table, tensor, originals[index])
        else:
            table = schema.TensorT(hasRank=not tensor.shape)
            _describe(table, tensor, None)
        table.buffer = self._buffer(tensor.data)
        return table

    def _finished(self, table: Any, is_edge: bool, keeps_signature: bool) -> Any:
        quantization = copy.copy(table.quantization)
        if self._draft.is_stripped and not is_edge:
            table.name = None
            table.shapeSignature = table.shapeSignature if keeps_signature else None
            table.hasRank = table.hasRank and not _listed(table.shape)
            if quantization:
                quantization.min = quantization.max = None
        table.quantization = self._share(quantization)
        return table

    def _operator(self, operator: Operator) -> Any:
        if operator.index == NEW:
            table, code = schema.OperatorT(), operator_code(operator.op)
            if self._draft.tensors[operator.outputs[0]].dtype == "int8":
                code.version = _FIRST_INT8_VERSIONS.get(operator.op, 1)
            if operator.options or operator.op == "SLICE":
                add_options(table, operator.op)
            changed = dict(operator.options)
        else:
            table = copy.copy(self._source.subgraphs[0].operators[operator.index])
            table.builtinOptions = copy.copy(table.builtinOptions)
            code = self._source.operatorCodes[table.opcodeIndex]
            before = self._draft.source.main.operators[operator.index].options
            changed = {k: v for k, v in operator.options.items() if v is not before.get(k)}
        for name, value in changed.items():
            setattr(table.builtinOptions, name, value)
        table.inputs, table.outputs = operator.inputs, operator.outputs
        return self._with_code(table, code)

    def _with_code(self, table: Any, code: Any) -> Any:
        key = (code.builtinCode, code.customCode, code.version)
        table.opcodeIndex = self._codes.setdefault(key, (len(self._codes), code))[0]
        table.builtinOptions = self._share(table.builtinOptions)
        table.debugMetadataIndex = -1
        return table

    def _other_graph(self, source: Any) -> Any:
        """Return a copy of a subgraph other than the main one, with nothing left out."""
        graph, edges = copy.copy(source), {*_listed(source.inputs), *_listed(source.outputs)}
        graph.tensors = []
        for index, table in enumerate(map(copy.copy, source.tensors or ())):
            table.buffer = self._copied_buffer(table.buffer)
            graph.tensors.append(self._finished(table, index in edges, keeps_signature=True))
        graph.operators = [
            self._with_code(copy.copy(each), self._source.operatorCodes[each.opcodeIndex])
            for each in source.operators or ()
        ]
        return graph

    def _signature(self, source: Any) -> Any:
        if source.subgraphIndex:
            return source
        draft, main, signature = self._draft, self._draft.source.main, copy.copy(source)
        for side in ("inputs", "outputs"):
            now = dict(zip(getattr(main, side), getattr(draft, side), strict=True))
            maps = [
                schema.TensorMapT(each.name, self._numbers[now[each.tensorIndex]])
                for each in getattr(source, side) or ()
                if each.tensorIndex in now
            ]
            setattr(signature, side, maps)
        return signature

    def _metadata(self) -> Iterable[Any]:
        draft = self._draft
        dropped = _STALE_METADATA + (_CONVERTERS_NOTES if draft.is_stripped else ())
        for entry in self._source.metadata or ():
            if entry.name not in dropped:
                yield schema.MetadataT(entry.name, self._copied_buffer(entry.buffer))
        if draft.offsets:
            others = sum(len(graph.tensors) for graph in draft.source.subgraphs[1:])
            offsets = [UNPLANNED] * (len(self._tensors) + others)
            for index, offset in draft.offsets.items():
                if index in self._numbers:
                    offsets[self._numbers[index]] = offset
            words = np.array([1, 0, len(offsets), *offsets], "<i4")
            yield schema.MetadataT(PLAN_METADATA, self._buffer(words.tobytes()))
        if draft.tried_on:
            record = msgspec.json.encode(draft.tried_on)
            yield schema.MetadataT(LIBRARY_METADATA, self._buffer(record))

    def _buffer(self, data: bytes | None) -> int:
        return self._buffers.setdefault(data or b"", len(self._buffers))

    def _copied_buffer(self, number: int) -> int:
        data = self._source.buffers[number].data
        return self._buffer(None if data is None else data.tobytes())

    def _share(self, table: Any) -> _SharedTable | None:
        if table is None:
            return None
        fields = (v.tobytes() if isinstance(v, np.ndarray) else v for v in vars(table).values())
        return self._shared.setdefault((type(table), *fields), _SharedTable(table))


def _listed(indices: Iterable[int] | None) -> list[int]:
    return [] if indices is None else [int(index) for index in indices]


def _describe(table: Any, tensor: Tensor, before: Tensor | None) -> None:
    """Put into a tensor's table what a rewrite may have changed."""
    table.shape = np.array(tensor.shape, np.int32)
    signature = [-1 if axis in tensor.open_axes else n for axis, n in enumerate(tensor.shape)]
    table.shapeSignature = np.array(signature, np.int32) if tensor.open_axes else None
    if before is None or tensor.name != before.name:
        table.name = tensor.name or None
    if before is None or tensor.dtype != before.dtype:
        table.type = type_code(tensor.dtype)
    if before is None or tensor.quantization != before.quantization:
        # The converter writes this table even when it is empty, so a runtime may count on it.
        table.quantization = schema.QuantizationParametersT()
        if quantization := tensor.quantization:
            table.quantization.scale = np.array(quantization.scales, np.float32)
            table.quantization.zeroPoint = np.array(quantization.zero_points, np.int64)
            table.quantization.quantizedDimension = quantization.axis
