"""What IREE makes of a model: buffers, kernels, and the order in which to call them."""

from msgspec import Struct

TENSOR_PREFIX = "microbench_tensor_"
"""Tensors are renamed to this and their index, so that a source location names just one."""


class ProgramBuffer(Struct, frozen=True):
    size: int
    constants_offset: int | None = None
    """Where it starts in `CompiledProgram.constants`. None for a buffer in RAM."""


class Place(Struct, frozen=True):
    buffer: int
    offset: int = 0

    def __add__(self, offset: int) -> "Place":
        return Place(self.buffer, self.offset + offset)


class Store(Struct, frozen=True):
    """An array that a kernel writes. It may lie inside a larger one, such as a padded copy."""

    place: Place
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """In bytes."""
    origins: tuple[int, ...]
    """The tensors whose operator did the last arithmetic on it."""


class Dispatch(Struct, frozen=True, tag=True):
    kernel: str
    workgroups: tuple[int, ...]
    arguments: tuple[int, ...]
    bindings: tuple[Place, ...]
    origins: tuple[int, ...]
    """The tensors whose operators it does some of the work of."""
    stores: tuple[Store, ...]


class Fill(Struct, frozen=True, tag=True):
    target: Place
    size: int
    pattern: bytes


class Copy(Struct, frozen=True, tag=True):
    source: Place
    target: Place
    size: int


Command = Dispatch | Fill | Copy


class CompiledProgram(Struct, frozen=True):
    object_file: bytes
    constants: bytes
    buffers: tuple[ProgramBuffer, ...]
    inputs: tuple[Place, ...]
    outputs: tuple[Place, ...]
    output_sizes: tuple[int, ...]
    setup: tuple[Command, ...]
    inference: tuple[Command, ...]

    @property
    def kernels(self) -> tuple[str, ...]:
        calls = (each for each in (*self.setup, *self.inference) if isinstance(each, Dispatch))
        return tuple(dict.fromkeys(call.kernel for call in calls))
