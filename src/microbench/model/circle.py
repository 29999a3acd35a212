"""A model file's tables as editable objects, and conversion from .tflite to .circle.

Circle grew from the tflite schema and keeps its field numbers, operator codes and option unions,
so a converted model is a repacked one, with the few fields that differ put right.
"""

from typing import Any

import flatbuffers
from ai_edge_litert import schema_py_generated as schema

from microbench.errors import UnsupportedError
from microbench.model.flatbuffer import DAMAGE, LAST_SHORT_CODE, circle_operator_names
from microbench.model.graph import NUMPY_TYPES, Model
from microbench.support import cache

_SHARED_TYPES = NUMPY_TYPES | {"string", "resource", "variant", "int4"}


def as_circle(model: Model) -> bytes:
    if model.format == "circle":
        return model.data
    return cache.remembered(lambda: _convert(model), "circle", model.sha256)


def _convert(model: Model) -> bytes:
    for tensor in (tensor for subgraph in model.subgraphs for tensor in subgraph.tensors):
        if tensor.dtype not in _SHARED_TYPES:
            raise UnsupportedError(f"The circle format has no equivalent of a {tensor} tensor")
    try:
        tables = unpack(model.data)
        _check_features(model, tables)
        return pack(tables, b"CIR0")
    except DAMAGE:
        raise UnsupportedError("The model is too damaged to convert to circle") from None


def _check_features(model: Model, tables: Any) -> None:
    for operator in model.operators():
        entry = tables.subgraphs[operator.subgraph].operators[operator.index]
        code = tables.operatorCodes[entry.opcodeIndex].builtinCode
        # The two schemas have agreed on every short code from the start.
        if code >= LAST_SHORT_CODE and circle_operator_names().get(code) != operator.op:
            raise UnsupportedError(f"The circle format has no equivalent of {operator}")
    for subgraph in tables.subgraphs:
        if any(t.quantization and t.quantization.detailsType for t in subgraph.tensors or ()):
            raise UnsupportedError("Blockwise and custom quantization do not convert to circle")


def unpack(data: bytes) -> Any:
    """Return a file's tables as editable objects, in the form that both formats read alike."""
    root = schema.Model.GetRootAs(data, 0)
    tables = schema.ModelT()
    tables.version, tables.description = root.Version(), root.Description()

    def each(kind: Any, field: str) -> list[Any]:
        count = getattr(root, f"{field}Length")()
        return [kind.InitFromObj(getattr(root, field)(i)) for i in range(count)]

    tables.operatorCodes = each(schema.OperatorCodeT, "OperatorCodes")
    tables.subgraphs = each(schema.SubGraphT, "Subgraphs")
    tables.buffers = each(schema.BufferT, "Buffers")
    tables.metadata = each(schema.MetadataT, "Metadata") or None
    tables.signatureDefs = each(schema.SignatureDefT, "SignatureDefs") or None
    for code in tables.operatorCodes:
        # Older files fill one field, and readers differ in which they trust.
        code.builtinCode = code.builtinCode or code.deprecatedBuiltinCode
        code.deprecatedBuiltinCode = min(code.builtinCode, LAST_SHORT_CODE)
    for buffer in tables.buffers:
        if buffer.data is not None and not len(buffer.data):
            buffer.data = None  # ONE's runtimes take an empty vector for a constant
    for subgraph in tables.subgraphs:
        subgraph.debugMetadataIndex = -1  # older circle keeps its data format in this slot
    return tables


def pack(tables: Any, identifier: bytes) -> bytes:
    builder = flatbuffers.Builder(1 << 16)
    builder.Finish(tables.Pack(builder), file_identifier=identifier)
    return bytes(builder.Output())
