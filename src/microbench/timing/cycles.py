"""A range of cycles for executed code, from Arm's instruction timings with no wait states.

The timings are those of the instruction summaries in the Cortex-M0, Cortex-M3 and Cortex-M4
Technical Reference Manuals. docs/method.md lists them.
"""

import re
from collections.abc import Iterable

from microbench.board.cores import Core
from microbench.results.schema import Estimate
from microbench.timing.disassembly import Instruction
from microbench.timing.recording import Block

Range = tuple[int, int]

_M3_MULTIPLIES = {"mla": (2, 2), "mls": (2, 2), "smull": (3, 5), "umull": (3, 5)}
_M3_MULTIPLIES |= {"smlal": (4, 7), "umlal": (4, 7)}
_FLOAT_ARITHMETIC = re.compile(r"v(add|sub|n?mul|cvt\w?)$")
_FLOAT_ACCUMULATE = re.compile(r"v(n?ml[as]|fn?m[as])$")


def why_no_estimate(core: Core) -> str | None:
    if _family(core) in ("m0", "m3", "m4"):
        return None
    if _family(core) == "m33":
        return "microbench has no table of its instruction timings"
    return "it overlaps instructions and has caches, so a sum of instruction timings would mislead"


def estimate(core: Core, blocks: Iterable[Block], clock_hz: int) -> Estimate:
    low = high = 0
    for block in blocks:
        least, most = block_cycles(core, block)
        low, high = low + least, high + most
    return Estimate(
        clock_hz=clock_hz,
        cycles_low=low,
        cycles_high=high,
        milliseconds_low=low / clock_hz * 1e3,
        milliseconds_high=high / clock_hz * 1e3,
    )


def block_cycles(core: Core, block: Block) -> Range:
    timing = _m0 if _family(core) == "m0" else _m3 if _family(core) == "m3" else _m4
    low = high = 0
    previous = None
    for instruction in block.instructions:
        least, most = timing(instruction)
        if timing is not _m0 and _is_single_load(instruction) and _is_single_load(previous):
            least -= 1  # neighbouring loads can share a cycle
        if instruction.is_branch:  # it ends the block, and we know how often it was taken
            may_fall_through = instruction.is_conditional or instruction.mnemonic.startswith("cb")
            skipped = block.count - block.jumps if may_fall_through else 0
            low += (block.count - skipped) * least + skipped
            high += (block.count - skipped) * most + skipped
        else:  # an instruction whose condition fails takes one cycle
            low += block.count * (min(least, 1) if instruction.is_conditional else least)
            high += block.count * most
        previous = instruction
    return low, high


def _family(core: Core) -> str:
    return core.mcpu.removeprefix("cortex-").partition("+")[0]


def _is_single_load(instruction: Instruction | None) -> bool:
    return instruction is not None and bool(re.fullmatch(r"ldrs?[bh]?|vldr", instruction.mnemonic))


def _listed_words(instruction: Instruction) -> int | None:
    """How many words a load or store of several registers moves."""
    listed = re.search(r"\{(.*)\}", instruction.operands)
    if listed is None:
        return None
    words = 0
    for item in listed[1].split(", "):
        span = re.fullmatch(r"\w(\d+)-\w(\d+)", item)
        words += (int(span[2]) - int(span[1]) + 1 if span else 1) * (2 if item[0] == "d" else 1)
    return words


def _m0(instruction: Instruction) -> Range:
    mnemonic, words = instruction.mnemonic, _listed_words(instruction)
    if words is not None:
        # The manual's 4 + N for a return can be read with or without the PC in N.
        return (3 + words, 4 + words) if instruction.writes_pc else (1 + words, 1 + words)
    if mnemonic in ("bl", "mrs", "msr", "dmb", "dsb", "isb"):
        return 4, 4
    if instruction.is_branch:
        return 3, 3
    if mnemonic.startswith(("ldr", "str")):
        return 2, 2
    return (1, 32) if mnemonic == "muls" else (1, 1)  # the chip's maker chooses the multiplier


def _m3(instruction: Instruction) -> Range:
    return _M3_MULTIPLIES.get(instruction.mnemonic) or _m4(instruction)


def _m4(instruction: Instruction) -> Range:
    low, high = _without_refill(instruction)
    return (low + 1, high + 3) if instruction.is_branch else (low, high)


def _without_refill(instruction: Instruction) -> Range:
    mnemonic, operands = instruction.mnemonic, instruction.operands
    if (words := _listed_words(instruction)) is not None:
        return 1 + words, 1 + words
    if mnemonic in ("ldrd", "strd") or (mnemonic in ("vldr", "vstr") and operands.startswith("d")):
        return 3, 3
    if mnemonic.startswith(("ldr", "vldr", "tb")):
        return (2, 3) if operands.count("[pc") and mnemonic[0] != "t" else (2, 2)  # against a fetch
    if mnemonic.startswith(("str", "vstr")):
        return 1, 2  # the write buffer can hide the second cycle
    if mnemonic in ("sdiv", "udiv"):
        return 2, 12
    if mnemonic == "it":
        return 0, 1  # it can fold into the instruction before it
    if mnemonic in ("vdiv", "vsqrt"):
        return 1, 14  # integer instructions go on meanwhile
    if mnemonic == "vmov" and operands.count(",") > 1:
        return 2, 2
    # Floating-point arithmetic takes a cycle more when the next instruction needs its result.
    if _FLOAT_ACCUMULATE.match(mnemonic):
        return 3, 4
    return (1, 2) if _FLOAT_ARITHMETIC.match(mnemonic) else (1, 1)
