"""The Cortex-M85: two instructions a cycle, three stages of execution, and Helium.

Helium runs two beats a cycle, as on the M55. The latencies are those of LLVM's schedule, and the
rules for issue and forwarding are jnk0le's, measured on an RA8D1.
"""

import re

from microbench.timing.pipelines.issue import Pipeline
from microbench.timing.pipelines.operations import Kind, Operation

_DIVIDE = 7
_VECTOR_CYCLES = 2
_DOUBLE_CYCLES: dict[Kind, int] = {"float": 6, "float accumulate": 14, "float divide": 29}
_ALU: tuple[Kind, ...] = ("simple", "alu")
_TAKES_NO_SLOT: tuple[Kind, ...] = ("it", "nop", "loop")

# These are the cycles from an instruction's start until its float or vector result can be read.
_LATENCIES = {
    r"v(div|sqrt)": 14,
    r"vfn?m": 4,
    r"vld[24]": 4,
    r"v(q?r?d?m[ul]|nm|cm[ul]|cvt|rint|q?rsh|qsh|qmov|[di]w?dup)": 2,
}
_SCALAR_FLOAT_LATENCIES = {r"vn?ml[as]": 5, r"vn?mul": 3, r"v(add|sub)": 2}
_VECTOR_TO_SCALAR = 4
# These run in whichever of the two arithmetic units is free.
_EITHER_UNIT = re.compile(r"v(and|bic|cl[sz]|eor|mov$|mvn|or[nr]|psel|rev)")


class M85(Pipeline):
    misprediction = 6  # This holds in a nested loop whose flags are set just before the branch.

    def cycles(self, previous: Operation | None, operation: Operation) -> float:
        if operation.kind in _TAKES_NO_SLOT:
            return 0
        if operation.is_double and operation.kind in _DOUBLE_CYCLES:
            return _DOUBLE_CYCLES[operation.kind]
        if operation.is_gather:
            return _VECTOR_CYCLES + 1  # Nothing overlaps it, and one more cycle is lost.
        return _DIVIDE if operation.kind == "divide" else (operation.words + 1) // 2

    def refill(self, branch: Operation, target: Operation) -> float:
        """Return half a misprediction for an indirect branch, as on the M7. No figure was found."""
        return self.misprediction / 2 if branch.is_indirect else 0

    def wait(self, producer: Operation, consumer: Operation, register: str) -> float:
        if producer.updates(register) or producer.is_double:
            return 0
        if producer.mnemonic.startswith("v"):
            is_read_late = register in consumer.accumulators or _is_stored(consumer, register)
            return max(_latency(producer, register) - 1 - 2 * is_read_late, 0)
        return max(_last_stage(producer, consumer) - _first_stage(producer, consumer, register), -1)

    def pairs(self, first: Operation, second: Operation, is_taken: bool) -> bool:
        if first.kind.startswith("vector") or _issues_alone(first) or _issues_alone(second):
            return False
        if first.kind == second.kind == "load":
            # Two loads pair only from different banks. Loads from one base register are assumed to
            # use different banks, and all others the same one.
            return first.address[:1] == second.address[:1]
        return not _ports(first) & _ports(second)

    def unit(self, operation: Operation) -> tuple[str, float] | None:
        if operation.kind in _TAKES_NO_SLOT or _EITHER_UNIT.match(operation.mnemonic):
            return None
        if operation.kind.startswith("vector"):
            return operation.kind, _VECTOR_CYCLES
        # No scalar instruction issues in the second cycle of a vector load or store.
        return "vector memory", 0


def _last_stage(producer: Operation, consumer: Operation) -> int:
    """Return the stage, from 1 to 3, at whose end a scalar result is ready."""
    is_part_word = producer.kind == "load" and producer.mnemonic.endswith(("b", "h"))
    if is_part_word or producer.kind == "multiply":
        return 3
    # The ALU can work in any stage, but a chain of its instructions runs out of earlier ones.
    return 1 if producer.kind == "simple" and consumer.kind not in _ALU else 2


def _first_stage(producer: Operation, consumer: Operation, register: str) -> int:
    """Return the stage at whose start the consumer needs the register."""
    if register in consumer.address:
        return 1
    if register in consumer.accumulators or _is_stored(consumer, register):
        return 3
    can_be_late = consumer.kind in _ALU and producer.kind not in _ALU
    return 2 + can_be_late - (register == consumer.shifted)


def _latency(producer: Operation, register: str) -> int:
    is_vector = producer.kind.startswith("vector")
    if not re.match(r"[sdq]\d", register):
        return _VECTOR_TO_SCALAR if is_vector else 2
    latencies = _LATENCIES if is_vector else _SCALAR_FLOAT_LATENCIES | _LATENCIES
    return next((each for form, each in latencies.items() if re.match(form, producer.mnemonic)), 1)


def _is_stored(consumer: Operation, register: str) -> bool:
    return bool(re.match(r"v?(st|push)", consumer.mnemonic)) and register not in consumer.address


def _issues_alone(operation: Operation) -> bool:
    is_list = operation.kind.endswith("several") and "{" in operation.instruction.operands
    is_slow = operation.is_double or operation.kind == "divide" or operation.is_gather
    return is_list or is_slow or operation.kind in _TAKES_NO_SLOT


def _ports(operation: Operation) -> set[str]:
    """Return the ports that an operation needs. Two that share one cannot issue together."""
    if operation.kind == "vector memory":
        return {"load", "store", "slot 0"}
    if operation.kind == "bits" or operation.kind.startswith(("float", "vector")):
        return {"slot 0"}
    return {operation.kind.split()[0]} & {"load", "store", "multiply", "branch"}
