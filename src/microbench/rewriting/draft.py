"""A model's main graph, in a form that a rewrite can edit."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from microbench.model.graph import NUMPY_TYPES, Array, Model, Operator, Quantization, Tensor
from microbench.model.memory_plan import KernelLibrary

NEW = -1
"""The index of an operator that the source file does not have."""

RESHAPES = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS")


@dataclass
class Draft:
    """An editable graph. Tensors keep their indices, since only the writer drops unused ones.

    An operator's `index` names the source's operator from which the writer copies its other fields.
    """

    source: Model
    tensors: list[Tensor]
    operators: list[Operator]
    inputs: list[int]
    outputs: list[int]
    is_stripped: bool = False
    offsets: Mapping[int, int] = field(default_factory=dict)
    """The offline memory plan. The source's plan is never kept, since any edit would spoil it."""
    tried_on: KernelLibrary | None = None
    """The kernel library that the plan is for, if it lets tensors overlap."""

    @classmethod
    def of(cls, model: Model) -> "Draft":
        main = model.main
        return cls(model, [*main.tensors], [*main.operators], [*main.inputs], [*main.outputs])

    def copy(self) -> "Draft":
        """Return a draft to edit further, without this one's plan."""
        lists = ([*self.tensors], [*self.operators], [*self.inputs], [*self.outputs])
        return Draft(self.source, *lists, self.is_stripped)

    def readers(self) -> defaultdict[int, list[int]]:
        """Return, for each tensor, the positions of the operators that read it."""
        readers = defaultdict(list)
        for position, operator in enumerate(self.operators):
            for index in dict.fromkeys(operator.inputs):
                readers[index].append(position)
        return readers

    def writers(self) -> dict[int, int]:
        """Return, for each tensor that an operator writes, that operator's position."""
        return {i: position for position, each in enumerate(self.operators) for i in each.outputs}

    def is_plain(self, operator: Operator, *kinds: str) -> bool:
        """Return whether it is a built-in of these kinds, with ordinary tensors and one output."""
        if operator.is_custom or operator.op not in kinds or len(operator.outputs) != 1:
            return False
        used = [self.tensors[i] for i in (*operator.inputs, *operator.outputs) if i >= 0]
        has_input = bool(operator.inputs) and operator.inputs[0] >= 0
        return has_input and all(map(is_ordinary, used))

    def ends(self, operator: Operator) -> tuple[Tensor, Tensor]:
        """Return the first input and the output of a plain operator."""
        return self.tensors[operator.inputs[0]], self.tensors[operator.outputs[0]]

    def constant_input(self, operator: Operator, position: int) -> Array | None:
        """Return the values of an input, or None unless it is present and an ordinary constant."""
        if position >= len(operator.inputs) or operator.inputs[position] < 0:
            return None
        return values_of(self.tensors[operator.inputs[position]])

    def add(self, tensor: Tensor) -> int:
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def add_like(self, index: int, **changes: Any) -> int:
        """Add a nameless copy of a tensor with these fields changed, and return its index."""
        return self.add(replace(self.tensors[index], name="", **changes))

    def add_constant(
        self, values: ArrayLike, dtype: str, quantization: Quantization | None = None
    ) -> int:
        array = np.asarray(values, dtype)
        return self.add(Tensor("", dtype, array.shape, quantization, array.tobytes()))

    def edit(self, index: int, **changes: Any) -> None:
        self.tensors[index] = replace(self.tensors[index], **changes)

    def set_input(self, position: int, which: int, tensor: int) -> None:
        """Have the operator at a position read another tensor, which may be a further input."""
        operator = self.operators[position]
        inputs = (*operator.inputs[:which], tensor, *operator.inputs[which + 1 :])
        self.operators[position] = replace(operator, inputs=inputs)

    def set_options(self, position: int, **options: Any) -> None:
        operator = self.operators[position]
        self.operators[position] = replace(operator, options={**operator.options, **options})

    def reshape(self, source: int, result: int) -> Operator:
        """Return a RESHAPE from one tensor to another, which leaves an open batch open."""
        tensor = self.tensors[result]
        if len(tensor.open_axes) > 1:
            self.fix_batch()
        open_axes = self.tensors[result].open_axes
        shape = [-1 if axis in open_axes else size for axis, size in enumerate(tensor.shape)]
        return new_operator("RESHAPE", [source, self.add_constant(shape, "int32")], result)

    def fix_batch(self) -> None:
        """Fix every dynamic axis at the size that the file states, as MCU runtimes do."""
        for index, tensor in enumerate(self.tensors):
            if tensor.open_axes:
                self.edit(index, open_axes=())

    def drop_unused_operators(self) -> int:
        """Remove the operators that affect no output, and return their number."""
        needed, kept = set(self.outputs), []
        for operator in reversed(self.operators):
            if needed.intersection(operator.outputs) or self._may_have_effects(operator):
                needed.update(operator.inputs)
                kept.append(operator)
        dropped, self.operators = len(self.operators) - len(kept), kept[::-1]
        return dropped

    def _may_have_effects(self, operator: Operator) -> bool:
        used = (self.tensors[i] for i in (*operator.inputs, *operator.outputs) if i >= 0)
        return (
            operator.is_custom
            or not operator.outputs
            or bool(operator.subgraph_calls)
            or any(tensor.is_variable or tensor.dtype == "resource" for tensor in used)
        )


def new_operator(op: str, inputs: Sequence[int], output: int, **options: Any) -> Operator:
    return Operator(0, NEW, op, tuple(inputs), (output,), options)


def is_ordinary(tensor: Tensor) -> bool:
    """Return whether the tensor is a dense array of a known type, and keeps no state."""
    return tensor.dtype in NUMPY_TYPES and not (tensor.is_variable or tensor.is_sparse)


def values_of(tensor: Tensor) -> Array | None:
    """Return the contents of an ordinary constant, or None for any other tensor."""
    if tensor.data is None or not is_ordinary(tensor):
        return None
    return tensor.array(tensor.data[: tensor.size])


def encode_alike(first: Tensor, second: Tensor) -> bool:
    """Return whether equal bytes stand for equal values in both tensors."""
    return (first.dtype, first.quantization) == (second.dtype, second.quantization)


def scale_and_zero(tensor: Tensor) -> tuple[float, int] | None:
    """Return the quantization of an int8 tensor that has one positive scale, or else None."""
    quantization = tensor.quantization
    if tensor.dtype != "int8" or quantization is None or len(quantization.scales) != 1:
        return None
    scale, zero_point = quantization.scales[0], quantization.zero_points[0]
    return (scale, zero_point) if scale > 0 and -128 <= zero_point <= 127 else None
