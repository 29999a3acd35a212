"""A model's graph, independent of the file format that held it."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from microbench.support.files import ModelFormat

Array = NDArray[Any]
Tensors = tuple[Array, ...]
"""One array for each of a model's inputs, or outputs, in the model's order."""


NUMPY_TYPES = frozenset(
    {"bool", "float16", "float32", "float64", "complex64", "complex128"}
    | {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
)


@dataclass(frozen=True)
class Quantization:
    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int


@dataclass(frozen=True)
class Tensor:
    """A tensor's description, and its contents if it is a constant."""

    name: str
    dtype: str
    """The schema's type in lower case: one of NUMPY_TYPES, or "string", "int4" and the like."""
    shape: tuple[int, ...]
    quantization: Quantization | None = None
    data: bytes | None = field(default=None, repr=False)
    """The contents of a constant; None for an activation."""
    is_variable: bool = False
    is_sparse: bool = False
    open_axes: tuple[int, ...] = ()
    """The axes whose size the file leaves to the caller. `shape` usually has 1 for them."""

    @property
    def short_name(self) -> str:
        """The name that Keras gave: "x" for the converter's "serving_default_x:0"."""
        return re.sub(r"^serving_default_|:\d+$", "", self.name)

    @property
    def has_open_batch(self) -> bool:
        return 0 in self.open_axes

    @property
    def needs_shape(self) -> bool:
        """Whether an axis other than the batch is open."""
        return any(axis > 0 for axis in self.open_axes)

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    @property
    def size(self) -> int:
        """The size in bytes. A type with no fixed width counts one byte for each element."""
        return self.elements * (np.dtype(self.dtype).itemsize if self.dtype in NUMPY_TYPES else 1)

    def array(self, data: bytes) -> Array:
        return np.frombuffer(data, self.dtype).reshape(self.shape)

    def __str__(self) -> str:
        return f"{self.dtype}[{','.join(map(str, self.shape))}]"


@dataclass(frozen=True)
class Operator:
    subgraph: int
    index: int
    op: str
    """The schema's name, such as CONV_2D, or a custom operator's own."""
    inputs: tuple[int, ...]
    """Indices into the subgraph's tensors; -1 is an optional input that is absent."""
    outputs: tuple[int, ...]
    options: Mapping[str, Any] = field(default_factory=dict)
    """The builtin options, named as in the schema's object API: strideH, padding and so on."""
    is_custom: bool = False

    @property
    def subgraph_calls(self) -> dict[str, int]:
        """The subgraphs that it runs, as IF and WHILE do, by the option that names each."""
        return {key: n for key, n in self.options.items() if key.endswith("SubgraphIndex")}

    def __str__(self) -> str:
        where = f" of subgraph {self.subgraph}" if self.subgraph else ""
        return f"operator {self.index}{where} ({self.op})"


@dataclass(frozen=True)
class Subgraph:
    tensors: tuple[Tensor, ...]
    operators: tuple[Operator, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


@dataclass(frozen=True)
class Model:
    """A loaded model: its file's bytes, and the graphs in them."""

    name: str
    sha256: str
    format: ModelFormat
    data: bytes = field(repr=False)
    subgraphs: tuple[Subgraph, ...] = field(repr=False)
    file: Path | None = field(default=None, compare=False)
    """The file that it was read from, or None if it was given as bytes."""

    @property
    def main(self) -> Subgraph:
        return self.subgraphs[0]

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return tuple(self.main.tensors[index] for index in self.main.inputs)

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        return tuple(self.main.tensors[index] for index in self.main.outputs)

    def operators(self) -> Iterator[Operator]:
        for subgraph in self.subgraphs:
            yield from subgraph.operators

    def find_operator(self, subgraph: int, index: int) -> Operator | None:
        """Return the operator at the numbers that a device reported, or None if there is none."""
        operators = self.subgraphs[subgraph].operators if subgraph < len(self.subgraphs) else ()
        return operators[index] if index < len(operators) else None

    def inputs_of(self, operator: Operator) -> tuple[Tensor, ...]:
        """Return the operator's input tensors, without the optional ones that are absent."""
        tensors = self.subgraphs[operator.subgraph].tensors
        return tuple(tensors[index] for index in operator.inputs if index >= 0)

    def outputs_of(self, operator: Operator) -> tuple[Tensor, ...]:
        tensors = self.subgraphs[operator.subgraph].tensors
        return tuple(tensors[index] for index in operator.outputs)
