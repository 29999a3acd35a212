"""The helpers with which a translator reads one operator and adds its calls to the graph."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NoReturn

import numpy as np

from microbench.executorch.graph import Array, Graph, Shape, TorchType, Value
from microbench.executorch.remarks import Detour
from microbench.plugin import Operator, Tensor, UnsupportedError

NUMBERS = ("float32", "int8")
INDICES = ("int32", "int64")
INT8_RANGE = (-128, 127)

Bounds = tuple[float, float]
UNBOUNDED: Bounds = (-math.inf, math.inf)
ACTIVATIONS: dict[str, Bounds] = {
    "NONE": UNBOUNDED,
    "RELU": (0, math.inf),
    "RELU_N1_TO_1": (-1, 1),
    "RELU6": (0, 6),
}
"""The bounds of each fused activation, in the order in which the .tflite schema numbers them."""

Contents = Value | Array
"""A tensor's contents: a Value in the arena, perhaps in another shape, or an array of constants."""


@dataclass(frozen=True)
class Operand:
    """One input of an operator: the model's description of it, and its contents."""

    tensor: Tensor
    contents: Contents

    @property
    def shape(self) -> Shape:
        return self.tensor.shape

    @property
    def is_constant(self) -> bool:
        return not isinstance(self.contents, Value)

    @property
    def form(self) -> tuple[Shape, bool]:
        """The shape in which the operand is stored, and whether it is stored as an image."""
        stored = self.contents
        return (stored.shape, stored.is_image) if isinstance(stored, Value) else (self.shape, False)


@dataclass
class Operation:
    """An operator that is being translated. Its accessors refuse what cannot be translated."""

    operator: Operator
    graph: Graph
    inputs: tuple[Operand | None, ...]
    outputs: tuple[Tensor, ...]
    detours: set[Detour] = field(default_factory=set)

    @property
    def output(self) -> Tensor:
        return self.outputs[0]

    @property
    def is_quantized(self) -> bool:
        return self.output.dtype == "int8"

    def refuse(self, problem: str, hint: str = "") -> NoReturn:
        """Raise UnsupportedError. `problem` follows "with" in its message, as in "no weights"."""
        raise UnsupportedError(
            f"microbench cannot give ExecuTorch {self.operator} with {problem}", hint
        )

    def has_input(self, position: int) -> bool:
        return position < len(self.inputs) and self.inputs[position] is not None

    def input(
        self, position: int, dtypes: Collection[str] | None = None, rank: int | None = None
    ) -> Operand:
        """Return an input, after checking its type and its rank.

        Without `dtypes`, the input and the output must be both float32 or both int8.
        """
        operand = self.inputs[position] if position < len(self.inputs) else None
        if operand is None:
            self.refuse(f"input {position} missing")
        if operand.tensor.dtype not in (dtypes or NUMBERS):
            self.refuse(f"{operand.tensor.dtype} as input {position}")
        if dtypes is None and operand.tensor.dtype != self.output.dtype:
            self.refuse(f"{operand.tensor.dtype} as input {position}, and {self.output.dtype} out")
        if rank is not None and len(operand.shape) != rank:
            self.refuse(f"{operand.tensor} as input {position}, which needs {rank} dimensions")
        return operand

    def constant(
        self, position: int, dtypes: Collection[str] | None = None, rank: int | None = None
    ) -> Array:
        contents = self.input(position, dtypes, rank).contents
        if isinstance(contents, Value):
            self.refuse(f"input {position} not a constant")
        return contents

    def indices(self, position: int) -> list[int]:
        return [int(each) for each in self.constant(position, INDICES).flat]

    def scalar(self, position: int, dtypes: Collection[str] | None = None) -> float:
        values = self.constant(position, dtypes)
        if values.size != 1:
            self.refuse(f"{values.size} values as input {position}, which needs one")
        return float(values.item())

    def option(self, name: str, lowest: int = 0, highest: int = 2**31, default: int = 0) -> int:
        value = int(self.operator.options.get(name, default))
        if not lowest <= value <= highest:
            self.refuse(f"the option {name} set to {value}")
        return value

    def axis(self, axis: int, rank: int) -> int:
        if not -rank <= axis < rank:
            self.refuse(f"axis {axis} of {rank} dimensions")
        return axis % rank

    def expect_output(self, shape: Shape) -> None:
        if self.output.shape != shape:
            self.refuse(f"an output of {self.output}, which should have the shape {list(shape)}")

    @property
    def fused_activation(self) -> Bounds:
        number = self.option("fusedActivationFunction", highest=len(ACTIVATIONS) - 1)
        return list(ACTIVATIONS.values())[number]

    def quantization(self, tensor: Tensor) -> tuple[float, int]:
        """Return the one scale and zero point of an int8 tensor."""
        found = tensor.quantization
        if found is None or len(found.scales) != 1:
            self.refuse(f"{tensor} quantized per channel" if found else f"an unquantized {tensor}")
        scale, zero_point = found.scales[0], found.zero_points[0]
        if not (0 < scale < math.inf and INT8_RANGE[0] <= zero_point <= INT8_RANGE[1]):
            self.refuse(f"a scale of {scale:g} and a zero point of {zero_point}")
        return scale, zero_point

    def keeps_quantization(self, tensor: Tensor) -> bool:
        """Return whether the tensor's bytes would mean the same in every output."""
        own = tensor.quantization
        return tensor.dtype != "int8" or all(
            (own and (own.scales, own.zero_points))
            == (each.quantization and (each.quantization.scales, each.quantization.zero_points))
            for each in self.outputs
        )

    def expect_same_quantization(self, tensor: Tensor) -> None:
        if not self.keeps_quantization(tensor):
            self.refuse("an input and an output that are quantized differently")

    def raw(self, operand: Operand, shape: Shape | None = None, is_image: bool = False) -> Value:
        """Return the operand's own bytes, by default in the shape that the model declares."""
        shape = operand.shape if shape is None else shape
        if isinstance(operand.contents, Value):
            return self.graph.view(operand.contents, shape, is_image)
        return self.graph.view(
            self.graph.constant(operand.contents.reshape(shape)), shape, is_image
        )

    def real(self, operand: Operand, shape: Shape | None = None, is_image: bool = False) -> Value:
        """Return the operand dequantized, as an argument of a call whose result `finish` stores."""
        return self.dequantized(self.raw(operand, shape, is_image), operand.tensor)

    def dequantized(self, value: Value, tensor: Tensor) -> Value:
        if tensor.dtype != "int8":
            return value
        return self.graph.call(
            "quantized_decomposed.dequantize_per_tensor.default",
            *(value, *self.quantization(tensor), *INT8_RANGE, TorchType("int8")),
        )

    def quantized(self, real: Value, tensor: Tensor, activation: Bounds = UNBOUNDED) -> Value:
        if tensor.dtype != "int8":
            return real
        limits = self._limits(tensor, activation)
        return self.graph.call(
            "quantized_decomposed.quantize_per_tensor.default",
            *(real, *self.quantization(tensor), *limits, TorchType("int8")),
        )

    def finish(
        self, real: Value, shape: Shape, is_image: bool = False, activation: Bounds = UNBOUNDED
    ) -> Value:
        """Store a call's result in the output's type, with its activation, and return it.

        The exporter turns a call between `real` and `finish` into one int8 kernel, which applies
        the activation by clamping. In float the activation is a call of its own.
        """
        stored = self.graph.stored(self.quantized(real, self.output, activation), shape, is_image)
        return stored if self.is_quantized else self.clamped(stored, activation)

    def clamped(self, value: Value, activation: Bounds) -> Value:
        """Apply an activation to a stored result, in a call of its own if it changes anything."""
        if activation == UNBOUNDED:
            return value
        if self.is_quantized:
            limits = self._limits(self.output, activation)
            if limits == INT8_RANGE:
                return value
            return self.elementwise("aten.clamp.default", value, *limits)
        if activation == ACTIVATIONS["RELU"]:
            return self.elementwise("aten.relu.default", value)
        return self.elementwise("aten.hardtanh.default", value, *map(float, activation))

    def elementwise(self, function: str, value: Value, *others: object) -> Value:
        """Store the result of a call that keeps its first argument's type and shape."""
        result = self.graph.call(function, value, *others)
        return self.graph.stored(result, value.shape, value.is_image)

    def _limits(self, tensor: Tensor, activation: Bounds) -> tuple[int, int]:
        scale, zero_point = self.quantization(tensor)
        lowest, highest = as_int8(np.array(activation, np.float32) / np.float32(scale), zero_point)
        return int(lowest), int(highest)


def as_int8(steps: Array, zero_point: int) -> Array:
    """Return steps as int8 values. Like LiteRT, it rounds halves away from zero and saturates."""
    rounded = np.copysign(np.floor(np.abs(np.asarray(steps, np.float64)) + 0.5), steps)
    return np.asarray(np.clip(rounded + zero_point, *INT8_RANGE), np.int8)
