"""Interpret the host code that IREE compiles for its runtime, and record the commands in it.

This runs in a process of its own, since IREE's bindings are large and may crash.
"""

import sys
from pathlib import Path
from typing import Any

import msgspec
from iree.compiler import ir

from microbench.iree.ir_values import (
    Op,
    UnreadableError,
    Value,
    constant_bytes,
    inside,
    operand_groups,
    symbol,
)
from microbench.iree.kernels import Kernels
from microbench.iree.program import Command, CompiledProgram, Copy, Fill, Place, ProgramBuffer
from microbench.iree.targets import ALIGNMENT

# One core that runs the commands in order has no need of these.
_IGNORED = (
    "hal.buffer_view.assert",
    "hal.element_type",
    "hal.encoding_type",
    "stream.cmd.discard",
    "stream.cmd.flush",
    "stream.cmd.invalidate",
    "stream.resource.dealloca",
    "stream.timepoint.immediate",
    "stream.timepoint.join",
    "stream.yield",
)
_BRANCHES = "branches or loops between its kernels"


class Host:
    """An interpreter of IREE's host code, which records commands instead of running them."""

    def __init__(self, kernels: Kernels) -> None:
        self._kernels = kernels
        self._values: dict[Value, Any] = {}
        self._globals: dict[str, Any] = {}
        self._commands: list[Command] = []
        self._buffers: list[ProgramBuffer] = []
        self._constants = bytearray()
        self._sizes: dict[Value, int] = {}
        self._is_set_up = False

    def program(self, module: Op, object_file: bytes) -> CompiledProgram:
        for initializer in inside(module, "util.initializer"):
            self._run(initializer.regions[0])
        setup, self._commands, self._is_set_up = self._commands, [], True
        main = next(each for each in inside(module, "util.func") if symbol(each) == "main")
        parameters = list(main.regions[0].blocks[0].arguments)
        self._values |= {each: self._new_buffer(ProgramBuffer(0)) for each in parameters}
        results = self._run(main.regions[0])
        return CompiledProgram(
            object_file=object_file,
            constants=bytes(self._constants),
            buffers=tuple(self._buffers),
            inputs=tuple(self._known(parameters)),
            outputs=tuple(self._known(results)),
            output_sizes=tuple(self._sizes.get(each, 0) for each in results),
            setup=tuple(setup),
            inference=tuple(self._commands),
        )

    def _run(self, region: Any) -> list[Value]:
        """Interpret a region, and return the values that it returns."""
        block, visited = region.blocks[0], []
        while block not in visited:
            visited.append(block)
            *body, last = (each.operation for each in block.operations)
            for op in body:
                self._bind(op.results, self._results(op))
            if not last.successors:
                return list(last.operands)
            passed = list(last.operands)
            if last.name == "cf.cond_br":
                condition, passed, _ = operand_groups(last)
                if self._known(condition) != [True]:
                    break
            block = last.successors[0]
            self._bind(block.arguments, [self._values.get(each) for each in passed])
        raise UnreadableError(_BRANCHES)

    def _results(self, op: Op) -> list[Any]:
        operands = [self._values.get(each) for each in op.operands]
        match op.name:
            case "arith.constant":
                return [op.attributes["value"].value]
            case "util.global.load":
                return [self._globals.get(op.attributes["global"].value)]
            case "util.global.store":
                name = op.attributes["global"].value
                if self._is_set_up and self._globals.get(name) != operands[0]:
                    raise UnreadableError("state that moves from one buffer to another")
                self._globals[name] = operands[0]
            case "util.buffer.constant":
                return [self._new_constant(constant_bytes(op.attributes["value"]))]
            case "stream.resource.try_map":  # constants are always read in place
                source, offset, _ = self._known(op.operands)
                return [True, source + offset]
            case "stream.resource.alloc" | "stream.resource.alloca":
                return [self._new_buffer(ProgramBuffer(*self._known(op.operands[:1])))]
            case "stream.resource.subview":
                source, _, offset, _ = self._known(op.operands)
                return [source + offset]
            case "stream.tensor.import":
                place, size = self._known(op.operands)
                self._buffers[place.buffer] = ProgramBuffer(size)
                return [place]
            case "stream.tensor.export":
                place, self._sizes[op.results[0]] = self._known(op.operands)
                return [place]
            case "stream.timepoint.await":
                return operands
            case "stream.cmd.execute" | "stream.cmd.concurrent" | "stream.cmd.serial":
                self._bind(op.regions[0].blocks[0].arguments, operands)
                self._run(op.regions[0])
            case "stream.cmd.fill" | "stream.cmd.copy" | "stream.cmd.dispatch":
                self._commands.append(self._command(op))
            case "stream.resource.load":
                raise UnreadableError("a choice made on a tensor's value")
            case name if name.startswith("scf."):
                raise UnreadableError(_BRANCHES)
            case name if name not in _IGNORED:
                raise UnreadableError(f"the operation {name}")
        return []

    def _command(self, op: Op) -> Command:
        if op.name == "stream.cmd.fill":
            target, _, offset, size, value = self._known(op.operands)
            width = op.operands[4].type.width
            return Fill(target + offset, size, (value % 2**width).to_bytes(width // 8, "little"))
        if op.name == "stream.cmd.copy":
            source, _, source_offset, target, _, target_offset, size = self._known(op.operands)
            return Copy(source + source_offset, target + target_offset, size)
        _, arguments, resources, _, offsets, _ = map(self._known, operand_groups(op))
        bindings = [place + offset for place, offset in zip(resources, offsets, strict=True)]
        return self._kernels.dispatch(op, [each % 2**32 for each in arguments], bindings)

    def _bind(self, names: Any, values: list[Any]) -> None:
        """Record the value of each of these names in the host code.

        The lists may differ in length. What is left over is sizes and timepoints, which are unused.
        """
        self._values.update(zip(names, values, strict=False))

    def _known(self, names: Any) -> list[Any]:
        values = [self._values.get(each) for each in names]
        if None in values:
            raise UnreadableError("a value that is known only while it runs")
        return values

    def _new_buffer(self, buffer: ProgramBuffer) -> Place:
        self._buffers.append(buffer)
        return Place(len(self._buffers) - 1)

    def _new_constant(self, data: bytes) -> Place:
        self._constants += bytes(-len(self._constants) % ALIGNMENT)
        place = self._new_buffer(ProgramBuffer(len(data), len(self._constants)))
        self._constants += data
        return place


def read_program(folder: Path) -> CompiledProgram:
    """Return the program in a folder that holds the compiler's phases and its object file."""
    with ir.Context():
        formed, scheduled, translated = (
            ir.Module.parse(next(folder.glob(f"*.{phase}.mlir")).read_text())
            for phase in ("dispatch-creation", "stream", "executable-targets")
        )
        kernels = Kernels(formed.operation, scheduled.operation, translated.operation)
        # A model that only moves bytes has no kernels, and so no object file.
        object_file = b"".join(path.read_bytes() for path in folder.glob("kernels.o"))
        return Host(kernels).program(scheduled.operation, object_file)


if __name__ == "__main__":
    try:
        Path(sys.argv[1]).write_bytes(msgspec.msgpack.encode(read_program(Path())))
    except UnreadableError as error:
        sys.exit(f"error: only IREE's own runtime can handle {error}")
