"""The Cortex-M55. A Helium instruction is four beats, and the core does two beats a cycle.

So each keeps its unit for two cycles, and the second overlaps whatever needs another unit.
"""

import re

from microbench.timing.pipelines.m33 import M33
from microbench.timing.pipelines.operations import Kind, Operation

_VECTOR_CYCLES = 2
# Two 16-bit instructions can pair if one is of these.
_LIGHT = re.compile(r"nop|it|b$|bx|cb|add|sub|mov|[su]xt")
_DOUBLE_CYCLES: dict[Kind, int] = {"float": 18, "float accumulate": 24, "float divide": 30}


class M55(M33):
    """The M33's scalar pipeline with Helium, and with its own rules for dual issue and loops."""

    def cycles(self, previous: Operation | None, operation: Operation) -> float:
        if operation.kind == "loop":
            return 0  # The core remembers where the loop ends.
        if operation.is_double and operation.kind in _DOUBLE_CYCLES:
            return _DOUBLE_CYCLES[operation.kind]
        if operation.is_gather:
            return 2 * _VECTOR_CYCLES  # It moves one element a cycle.
        if operation.kind.endswith("several"):
            return (operation.words + 1) // 2  # The bus is 64 bits wide.
        return super().cycles(previous, operation)

    def refill(self, branch: Operation, target: Operation) -> float:
        return 0 if branch.kind == "loop" else 3 if branch.address else 2

    def wait(self, producer: Operation, consumer: Operation, register: str) -> float:
        if producer.kind == "float accumulate":
            return 1
        if not producer.kind.startswith("vector"):
            return super().wait(producer, consumer, register)
        if producer.updates(register) or register in consumer.accumulators:
            return 0
        is_multiply = producer.kind == "vector multiply"
        # A vector is passed on beat by beat, but a scalar result needs all four.
        return is_multiply + (not register.startswith("q"))

    def pairs(self, first: Operation, second: Operation, is_taken: bool) -> bool:
        is_light = any(_LIGHT.match(each.mnemonic) for each in (first, second))
        return first.is_narrow and second.is_narrow and is_light and first.kind != "branch"

    def unit(self, operation: Operation) -> tuple[str, float] | None:
        if operation.kind.startswith("vector"):
            return operation.kind, _VECTOR_CYCLES
        if operation.kind.startswith(("load", "store")):
            return "vector memory", 1
        return None if operation.kind == "float accumulate" else super().unit(operation)
