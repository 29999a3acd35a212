"""What each piece of a model should compute, by LiteRT's reference kernels. It runs in a worker."""

import contextlib
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from microbench.check.bundles import Bundles
from microbench.check.pieces import RESOURCE_OPERATORS, Piece, PieceWriter, cut
from microbench.check.quotients import with_small_quotients_exact
from microbench.check.unwritten import UNWRITTEN_BY, with_filler
from microbench.model import host_tf_micro
from microbench.model.flatbuffer import DAMAGE
from microbench.model.graph import Array, Model, Operator, Tensors
from microbench.model.reference_interpreter import reference_interpreter

NAME = "LiteRT reference kernels"

Kernel = Callable[[Sequence[Array]], Tensors]
Substitute = Callable[[int, Array | None], Array | None]
"""A function from a tensor's index and computed value to the value that later pieces read."""


class NoReferenceError(Exception):
    """The host cannot run a piece, or not on these inputs. The message is the reason."""


@dataclass
class Walk:
    """One inference on the host, piece by piece."""

    values: dict[int, Array]
    """The value that later pieces read for each tensor, which may be the device's."""
    computed: dict[int, Array] = field(default_factory=dict)
    """The value that the reference computed for each tensor, from those in `values`."""
    refusals: dict[Piece, str] = field(default_factory=dict)
    """The reason why the host could not run a piece, for each that it could not."""


class Reference:
    """A model's pieces, and the interpreters of those that keep no state."""

    def __init__(self, model: Model, refusal: str | None = None) -> None:
        """Cut the model into pieces.

        If a `refusal` is given, no piece is ever run, so it is safe to use outside a worker.
        """
        self.model = model
        self.pieces = cut(model)
        self.refusal = refusal
        self.writer = PieceWriter(model)
        self._bundles = Bundles(self.writer, self.pieces)
        self._files: dict[Piece, bytes] = {}
        self._kernels: dict[tuple[Piece, bool], Kernel] = {}
        self._from_wheel: dict[str, None] = {}

    @property
    def name(self) -> str:
        wheel = f", and tf-micro's host wheel for {', '.join(self._from_wheel)}"
        return NAME + (wheel if self._from_wheel else "")

    def shared_kernel(self, piece: Piece, of_magnitudes: bool = False) -> Kernel:
        if (piece, of_magnitudes) not in self._kernels:
            self._kernels[piece, of_magnitudes] = self.new_kernel(piece, of_magnitudes)
        return self._kernels[piece, of_magnitudes]

    def new_kernel(self, piece: Piece, of_magnitudes: bool = False) -> Kernel:
        """Return a kernel with its own state, which is loaded when it is first called.

        It needs real inputs to load, since the file's shapes may be wrong if the batch is dynamic.
        """
        loaded: list[Kernel] = []

        def run(inputs: Sequence[Array]) -> Tensors:
            if not loaded:
                loaded.append(self._load(piece, of_magnitudes, inputs))
            return loaded[0](inputs)

        return run

    def _load(self, piece: Piece, of_magnitudes: bool, first: Sequence[Array]) -> Kernel:
        if self.refusal is not None:
            return _refusing(self.refusal)
        # A piece that fails in a bundle gets an interpreter of its own, which says why.
        with contextlib.suppress(*DAMAGE, RuntimeError):
            if bundled := self._bundles.kernel(piece, of_magnitudes):
                bundled(first)
                return _with_reasons(bundled)
        try:
            data = self._files.get(piece) or self.writer.write(piece, of_magnitudes)
            if piece.is_stateful:
                self._files[piece] = data
            try:
                return _litert_kernel(data, first)
            except (ValueError, RuntimeError):
                if kernel := _wheel_kernel(self.model, piece, data):
                    self._from_wheel[piece.operator.op if piece.operator else "the graph"] = None
                    return kernel
                raise
        except (*DAMAGE, RuntimeError) as error:
            return _refusing(str(error))


def _refusing(reason: str) -> Kernel:
    def refuse(inputs: Sequence[Array]) -> Tensors:
        raise NoReferenceError(reason)

    return refuse


def _with_reasons(kernel: Kernel) -> Kernel:
    """Return the kernel, with an interpreter's errors turned into NoReferenceError."""

    def run(inputs: Sequence[Array]) -> Tensors:
        try:
            return kernel(inputs)
        except (ValueError, RuntimeError) as error:
            raise NoReferenceError(str(error)) from None

    return run


def _litert_kernel(data: bytes, first: Sequence[Array]) -> Kernel:
    interpreter = reference_interpreter(data)
    indices = [each["index"] for each in interpreter.get_input_details()]
    outputs = [each["index"] for each in interpreter.get_output_details()]
    allocated: list[tuple[int, ...]] = []

    def allocate(inputs: Sequence[Array]) -> None:
        allocated.clear()
        for index, array in zip(indices, inputs, strict=True):
            interpreter.resize_tensor_input(index, array.shape)
        interpreter.allocate_tensors()
        allocated.extend(array.shape for array in inputs)

    allocate(first)

    def run(inputs: Sequence[Array]) -> Tensors:
        if allocated != [array.shape for array in inputs]:
            allocate(inputs)
        for index, array in zip(indices, inputs, strict=True):
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return tuple(np.asarray(interpreter.get_tensor(index)) for index in outputs)

    return _with_reasons(run)


def _wheel_kernel(model: Model, piece: Piece, data: bytes) -> Kernel | None:
    if not host_tf_micro.has_wheel():
        return None
    tensors = (t for op in piece.operators for t in (*model.inputs_of(op), *model.outputs_of(op)))
    # The arena holds the tensors several times over, as a kernel may keep tables and scratch.
    arena_size = (1 << 20) + 8 * sum(tensor.size for tensor in tensors)
    try:
        interpreter = host_tf_micro.wheel_interpreter(data, arena_size)
    except (ValueError, RuntimeError):
        return None

    def run(inputs: Sequence[Array]) -> Tensors:
        for position, array in enumerate(inputs):
            interpreter.set_input(array, position)
        interpreter.invoke()
        return tuple(np.array(interpreter.get_output(i)) for i in range(len(piece.outputs)))

    return _with_reasons(run)


class Evaluator:
    """A runner of inferences on the reference, which keeps the model's state between them."""

    def __init__(self, reference: Reference, clears_state: bool = False, filler: int = 0) -> None:
        """Start with fresh state. `filler` is put wherever an operator writes no output."""
        self._reference, self._filler = reference, filler
        self._clears_state = clears_state
        self._stateful: dict[Piece, Kernel] = {}
        self._variables: dict[bytes, Array] = {}
        self._initialised: set[int] = set()

    def walk(
        self, inputs: Tensors, substitute: Substitute | None = None, like: Walk | None = None
    ) -> Walk:
        """Run one inference, piece by piece.

        `substitute` may replace each tensor before later pieces read it. A stateless piece that
        reads the same array objects as it did in `like` is not run again.
        """
        if self._clears_state:
            self._stateful.clear()
        walk = Walk(dict(zip(self._reference.model.main.inputs, inputs, strict=True)))
        for piece in self._reference.pieces:
            if all(tensor in walk.values for tensor in piece.inputs):
                try:
                    walk.computed |= self._results(piece, walk.values, like)
                except NoReferenceError as error:
                    walk.refusals[piece] = textwrap.shorten(str(error), 200).rstrip(".")
            for tensor in piece.outputs:
                computed = walk.computed.get(tensor)
                value = substitute(tensor, computed) if substitute else computed
                if value is not None:
                    walk.values[tensor] = value
        return walk

    def _results(
        self, piece: Piece, values: Mapping[int, Array], like: Walk | None
    ) -> dict[int, Array]:
        if piece.operator and piece.operator.op in RESOURCE_OPERATORS:
            return self._use_variable(piece.operator, values)
        if piece.is_stateful:
            if piece not in self._stateful:
                self._stateful[piece] = self._reference.new_kernel(piece)
            kernel = self._stateful[piece]
        else:
            if like and all(values[tensor] is like.values.get(tensor) for tensor in piece.inputs):
                with contextlib.suppress(KeyError):
                    return {tensor: like.computed[tensor] for tensor in piece.outputs}
            kernel = self._reference.shared_kernel(piece)
        results = kernel([values[tensor] for tensor in piece.inputs])
        if (operator := piece.operator) and operator.op in UNWRITTEN_BY:
            options = self._reference.writer.custom_options(operator)
            results = with_filler(operator.op, options, results, self._filler)
        elif operator and operator.op == "DIV":
            model = self._reference.model
            results = (with_small_quotients_exact(model, operator, values, results[0]),)
        return dict(zip(piece.outputs, results, strict=True))

    def _use_variable(self, operator: Operator, values: Mapping[int, Array]) -> dict[int, Array]:
        """Do the work of an operator on a resource variable, and return its outputs.

        The variables are kept here, since the operators that share one are in different pieces.
        """
        model = self._reference.model
        if operator.op == "VAR_HANDLE":
            name = repr((operator.options.get("container"), operator.options.get("sharedName")))
            return {operator.outputs[0]: np.array(name)}
        if operator.op == "CALL_ONCE":
            subgraph = operator.options["initSubgraphIndex"]
            if subgraph not in self._initialised:
                self._initialised.add(subgraph)
                inner: dict[int, Array] = {}
                for piece in cut(model, subgraph):
                    inner |= self._results(piece, inner, None)
            return {}
        variable = values[operator.inputs[0]].tobytes()
        if operator.op == "ASSIGN_VARIABLE":
            source = model.inputs_of(operator)[1]
            is_constant = source.data is not None
            value = source.array(source.data or b"") if is_constant else values[operator.inputs[1]]
            self._variables[variable] = value
            return {}
        if variable not in self._variables:
            raise NoReferenceError("a variable is read before it is given a value")
        return {operator.outputs[0]: self._variables[variable]}


_last: Reference | None = None


def reference_for(model: Model) -> Reference:
    """Return the model's Reference. The last is cached, as a worker's next job often needs it."""
    global _last
    if _last is None or _last.model.data != model.data:
        _last = Reference(model)
    return _last


def outputs_of(model: Model, walk: Walk) -> Tensors | None:
    """Return the model's outputs, or None if one is missing or not of the size in the file."""
    outputs = []
    for index, tensor in zip(model.main.outputs, model.outputs, strict=True):
        is_constant = index not in walk.values and tensor.data is not None
        value = (
            tensor.array((tensor.data or b"")[: tensor.size])
            if is_constant
            else walk.values.get(index)
        )
        if value is None or value.nbytes != tensor.size:
            return None
        outputs.append(value.reshape(tensor.shape))
    return tuple(outputs)
