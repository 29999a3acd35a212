"""What a pipeline needs to know of an instruction: its kind, and the registers that it uses."""

import re
from dataclasses import dataclass
from typing import Literal

from microbench.timing.disassembly import Instruction

Kind = Literal[
    "simple", "alu", "bits", "multiply", "divide", "load", "store", "load several",
    "store several", "branch", "loop", "it", "nop", "float", "float accumulate", "float divide",
    "float move", "vector", "vector multiply", "vector memory",
]  # fmt: skip

_KINDS: dict[Kind, str] = {
    "it": r"it$",
    "nop": r"nop$",
    "loop": r"le(tp)?$",
    "load several": r"v?(pop|ldm)|ldrd",
    "store several": r"v?(push|stm)|strd",
    "load": r"v?ldr",
    "store": r"v?str",
    "multiply": r"mul|ml[as]|[su]m[ulma]",
    "divide": r"[su]div",
    "bits": r"[su](xt|bfx|sat|h?add|h?sub|q|sad)|bf[ic]|pkh|rev|rbit|clz|q|sel",
    "float accumulate": r"v(n?ml[as]|fn?m[as])",
    "float divide": r"v(div|sqrt)",
    "float move": r"v(mov|mrs|msr|cmp|abs|neg|sel)",
    "float": r"v",
    "simple": r"(add|sub|mov|lsl|lsr|asr|ror)[sw]?$",
}
_VECTOR_KINDS: dict[Kind, str] = {
    "vector memory": r"v(ld|st)",
    "vector multiply": r"v(q?r?d?m[ul]|fm|cm[ul]|addl?v|cvt)",
}
_REGISTER = re.compile(r"\b([rsdq]\d+|sb|sl|fp|ip|sp|lr)\b")
_SHIFTED = re.compile(r", (lsl|lsr|asr|ror) ")
_WRITES_NOTHING = re.compile(r"v?(str|st[m24]|push|cmp)|cmn|tst|teq|vpt|vctp|vmsr|msr|pld")
_WRITES_TWO = re.compile(r"ldrd|[su]m(ull|lal|lsld|aal)|vr?ml[as]ldav|vaddlv")
_ADDS_TO_RESULT = re.compile(r"[su]m(lal|lsld|aal)|v(n?ml[as]|fn?m[as]|addl?va)")
_ADDS_LAST = re.compile(r"ml[as]|sm(la|ls|ml)|usada")
# In a form with two operands, any instruction but these also reads the first.
_REPLACES_RESULT = re.compile(r"mov(?!t)|mvn|[su]xt|rev|rbit|clz|neg|adr|mrs|[dw]ls|v")


@dataclass(frozen=True, eq=False)
class Operation:
    """An instruction, decoded into what the pipelines need to know."""

    instruction: Instruction
    kind: Kind
    """The kind of work. "simple" is an addition, move or shift; "bits" is bit fields or SIMD."""
    reads: frozenset[str]
    writes: frozenset[str]
    address: tuple[str, ...] = ()
    """The registers that form its address, base first."""
    updates_base: bool = False
    accumulators: frozenset[str] = frozenset()
    """The registers that are only added to, which pipelines need later than the others."""
    shifted: str | None = None
    """The register that passes through a shifter on its way in."""
    words: int = 1
    """How many words it loads or stores."""

    @property
    def mnemonic(self) -> str:
        return self.instruction.mnemonic

    @property
    def is_narrow(self) -> bool:
        return self.instruction.size == 2

    @property
    def straddles_words(self) -> bool:
        """Whether it lies across two words of memory, and so takes two fetches."""
        return not self.is_narrow and self.instruction.address % 4 != 0

    @property
    def is_float(self) -> bool:
        return self.mnemonic.startswith("v") and not self.kind.startswith("vector")

    @property
    def is_double(self) -> bool:
        return self.kind.startswith("float") and self.instruction.operands.startswith("d")

    @property
    def is_gather(self) -> bool:
        """Whether a vector register gives each element its own address."""
        return any(register.startswith("q") for register in self.address)

    @property
    def is_indirect(self) -> bool:
        """Whether it jumps to an address in a register or in memory."""
        return self.instruction.is_branch and self.mnemonic not in ("b", "bl", "cbz", "cbnz")

    def updates(self, register: str) -> bool:
        """Return whether it writes this register back as its base address, not as its result."""
        return self.updates_base and register == self.address[0]


def operation_of(instruction: Instruction) -> Operation:
    mnemonic, operands = instruction.mnemonic, instruction.operands.partition(" <")[0]
    kind = _kind(instruction)
    # A branch's target is written in hexadecimal, which can look like a register.
    named = _REGISTER.findall(operands if kind != "branch" or "," in operands else "")
    named = [operands] if mnemonic in ("bx", "blx") else named
    if "{" in operands and kind != "vector memory":
        return _moving_several(instruction, kind)
    outside, _, inside = operands.partition("[")
    address = tuple(_REGISTER.findall(inside))
    updates_base = bool(address) and ("!" in inside or "]," in inside)

    results = 2 if _WRITES_TWO.match(mnemonic) else 1
    results = 0 if kind == "branch" or _WRITES_NOTHING.match(mnemonic) else results
    written, sources = named[:results], named[results:]
    accumulators = (
        written
        if _ADDS_TO_RESULT.match(mnemonic)
        else sources[2:]
        if _ADDS_LAST.match(mnemonic)
        else []
    )
    if not inside and operands.count(",") == 1 and not _REPLACES_RESULT.match(mnemonic):
        sources = named
    is_shifted = _SHIFTED.search(outside) or re.match(r"[su]xta|pkh|[su]bfx|bfi|rev", mnemonic)
    return Operation(
        instruction,
        kind,
        reads=frozenset(sources + accumulators),
        writes=frozenset([*written, *address[:updates_base]]),
        address=address,
        updates_base=updates_base,
        accumulators=frozenset(accumulators),
        shifted=sources[-1] if is_shifted and sources else None,
        words=2 if "several" in kind else 1,
    )


def _kind(instruction: Instruction) -> Kind:
    mnemonic, operands = instruction.mnemonic, instruction.operands
    if mnemonic.startswith("v") and re.search(r"\bq\d", operands):
        return _first_match(_VECTOR_KINDS, mnemonic, "vector")
    if mnemonic.startswith(("vctp", "vps", "vpn")):
        return "alu"
    kind = _first_match(_KINDS, mnemonic, "alu")
    if instruction.is_branch and "load" not in kind:
        return "branch"
    if mnemonic in ("vldr", "vstr") and operands.startswith("d"):
        return "load several" if kind == "load" else "store several"
    if kind == "simple" and _SHIFTED.search(operands):
        return "alu"
    return kind


def _first_match(kinds: dict[Kind, str], mnemonic: str, otherwise: Kind) -> Kind:
    return next((kind for kind, form in kinds.items() if re.match(form, mnemonic)), otherwise)


def _moving_several(instruction: Instruction, kind: Kind) -> Operation:
    base, _, listed = instruction.operands.rstrip("}").partition("{")
    registers = []
    for item in listed.split(", "):
        span = re.fullmatch(r"(\w)(\d+)-\w(\d+)", item)
        numbers = range(int(span[2]), int(span[3]) + 1) if span else ()
        registers += [f"{item[0]}{number}" for number in numbers] or [item]
    address = (base.strip("!, ") or "sp",)
    updates_base, is_load = not base or "!" in base, kind == "load several"
    return Operation(
        instruction,
        kind,
        reads=frozenset([*address, *([] if is_load else registers)]),
        # All but the last have arrived by the time that the instruction ends.
        writes=frozenset([*address[:updates_base], *(registers[-1:] if is_load else [])]),
        address=address,
        updates_base=updates_base,
        words=sum(2 if register[0] == "d" else 1 for register in registers),
    )
