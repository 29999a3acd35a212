"""Small questions about IREE's intermediate representation, asked through its own bindings."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from iree.compiler import ir

from microbench.iree.program import TENSOR_PREFIX

Op = Any
Value = Any

_KEEPS_ITS_VALUE = ("arith.index_castui", "arith.index_cast", "arith.extui", "util.assume.int")


class UnreadableError(Exception):
    """The compiled model needs something that only IREE's runtime has. The message names it."""


def inside(op: Op, *names: str) -> Iterator[Op]:
    """Yield the operations nested in this one, in order. `names` limits them to those kinds."""
    for region in op.regions:
        for block in region.blocks:
            for child in block.operations:
                if not names or child.operation.name in names:
                    yield child.operation
                yield from inside(child.operation, *names)


def maker(value: Value) -> Op | None:
    """Return the operation that defines a value, or None for an argument of a block."""
    return None if isinstance(value.owner, ir.Block) else value.owner.operation


def symbol(op: Op) -> str:
    return str(op.attributes["sym_name"].value)


def operand_groups(op: Op) -> list[list[Value]]:
    operands = iter(op.operands)
    return [[next(operands) for _ in range(n)] for n in op.attributes["operandSegmentSizes"]]


def origins(location: Any) -> set[int]:
    """Return the indices of the model's tensors that a source location names."""
    if isinstance(location, ir.FusedLoc):
        return {tensor for each in location.locations for tensor in origins(each)}
    if isinstance(location, ir.CallSiteLoc):
        return origins(location.callee)
    if isinstance(location, ir.NameLoc) and location.name_str.startswith(TENSOR_PREFIX):
        return {int(location.name_str.removeprefix(TENSOR_PREFIX))}
    return set()


def integer(value: Value, arguments: Mapping[Value, int]) -> int | None:
    """Return a value as an int if it is a constant or one of the arguments, and otherwise None."""
    op = maker(value)
    if op is None:
        return arguments.get(value)
    if op.name == "arith.constant":
        return int(op.attributes["value"].value)
    if op.name in _KEEPS_ITS_VALUE:
        return integer(op.operands[list(op.results).index(value)], arguments)
    return None


def constant_bytes(attribute: Any) -> bytes:
    if isinstance(attribute, ir.DenseElementsAttr):
        return np.asarray(attribute).tobytes()
    # The bindings have no class for IREE's list of packed constants, so they read its inner list.
    heading, _, parts = str(attribute).partition(",")
    if not heading.startswith("#util.composite<"):
        raise UnreadableError("a kind of constant that is not stored as plain bytes")
    listed = parts.removesuffix("]>").strip().removesuffix(",")
    return b"".join(map(constant_bytes, ir.Attribute.parse(f"{listed}]")))


def array_type(dispatch_tensor: Any) -> Any:
    """Return the tensor type inside a kernel's view of a buffer.

    IREE's bindings have no accessor for it, so it is parsed from the type's text.
    """
    return ir.Type.parse(str(dispatch_tensor).partition(":")[2].removesuffix(">"))
