"""Samples as an array in a C or C++ file."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from microbench.dataset.raw import block_of, record_of
from microbench.dataset.reading import ReadLog, Request, SampleBlock
from microbench.errors import MicrobenchError, unknown_name
from microbench.model.c_source import live_code
from microbench.model.graph import Array
from microbench.support.files import read_bytes
from microbench.support.text import counted, decode

_MOST_BYTES = 64 << 20  # unlike other formats, it is read whole
_LONGEST_DECLARATION = 400

_BODY = re.compile(r"(?:=|(?<=\]))\s*\{([^;]*);")
_DECLARATION = re.compile(r"(?P<name>\w+)\s*(?P<sizes>(\[[^\[\]]*\]\s*)+)[^\[\]]*$")
_INTEGER = re.compile(r"([-+]?)(0x[\da-f]+|0b[01]+|0[0-7]*|[1-9]\d*)[ul]*")
_TYPES = (
    (r"\b(float|double)", "float64"),
    (r"\b(int8_t|signed\s+char|q7_t|[si]8)\b", "int8"),
    (r"\b(uint8_t|char|u8|byte)\b", "uint8"),
    (r"\b(uint16_t|unsigned\s+short|u16)\b", "uint16"),
    (r"\b(int16_t|short|q15_t|[si]16)\b", "int16"),
)


@dataclass(frozen=True)
class CArray:
    name: str
    dtype: str | None
    """None for a type that says little of its values, such as int or a typedef."""
    declared_size: int | None
    words: list[str]

    def values(self, path: Path) -> Array:
        if self.declared_size not in (None, len(self.words)):
            raise MicrobenchError(
                f"{path} declares {self.name} with {self.declared_size:,} elements, and gives "
                f"{len(self.words):,}",
                "give them all",
            )
        numbers = np.empty(len(self.words))
        for position, word in enumerate(self.words):
            try:
                numbers[position] = _number(word.lower())
            except (ValueError, OverflowError):
                raise MicrobenchError(
                    f"{path}: element {position:,} of {self.name} is '{word[:40]}'",
                    "write it as a plain number",
                ) from None
        if self.dtype in (None, "float64"):
            return numbers
        return numbers.astype(np.int64).astype(self.dtype)  # as C does, 0x80 becomes -128


def read_c_array(
    path: Path, request: Request, account: ReadLog, chosen: str | None = None
) -> Iterator[SampleBlock]:
    array = find_array(path, chosen, request.elements, request.wanted)
    values, own = array.values(path), {tensor.dtype for tensor in request.tensors}
    account.say(f"the C array {array.name}")
    if array.dtype == "uint8" and (own != {"uint8"} or request.stated_type):
        if request.stated_type is None:
            raise MicrobenchError(
                f"{path}: {array.name} is an array of bytes, which may be numbers from 0 to 255 or "
                f"a dump of other data, and {request.wanted}",
                f"give {request.type_option} uint8 or {request.type_option} {min(own)}",
            )
        yield block_of(values.tobytes(), record_of(request, values.size, path, account))
    else:
        rows = values.reshape(-1, request.elements)
        is_typed = array.dtype == "float64" or own == {array.dtype}
        yield SampleBlock(request.split(rows), "typed" if is_typed else "text")


def find_array(path: Path, chosen: str | None, multiple: int, wanted: str) -> CArray:
    """The chosen array, or else the only one whose size is a multiple of `multiple`."""
    source = live_code(decode(read_bytes(path, "C array", _MOST_BYTES), "replace"))
    arrays: dict[str, CArray] = {}
    for array in _arrays_in(source):
        if arrays.setdefault(array.name, array) != array:  # the other side of an #ifdef
            name = f"{array.name}#{len(arrays) + 1}"
            arrays[name] = replace(array, name=name)
    if not arrays:
        raise MicrobenchError(f"{path} holds no array", "write one like float x[] = {0.1, 0.2};")
    if chosen is not None and chosen not in arrays:
        raise unknown_name(f"array in {path}", chosen, arrays)
    candidates = list(arrays.values()) if chosen is None else [arrays[chosen]]
    fitting = [each for each in candidates if multiple and len(each.words) % multiple == 0]
    if len(fitting) > 1:
        raise MicrobenchError(
            f"{path} holds several arrays that fit: {', '.join(each.name for each in fitting)}",
            f"choose one, as in {path}:{fitting[0].name}",
        )
    if not fitting:
        sizes = (f"{each.name} has {counted(len(each.words), 'element')}" for each in candidates)
        raise MicrobenchError(f"In {path}, {', '.join(sizes)}, but {wanted}", "give whole samples")
    return fitting[0]


def _arrays_in(source: str) -> Iterator[CArray]:
    source = re.sub(r"(?m)^[ \t]*#.*", "", source)
    for body in _BODY.finditer(source):
        before = source[max(body.start() - _LONGEST_DECLARATION, 0) : body.start()]
        declaration = re.split(r"[;{}]", before)[-1]
        words = [word for part in re.split(r"[{},]", body[1]) if (word := "".join(part.split()))]
        if words and (declared := _DECLARATION.search(declaration)):
            kind = declaration[: declared.start()]
            dtype = next((name for pattern, name in _TYPES if re.search(pattern, kind)), None)
            sizes = [size.strip() for size in re.findall(r"\[(.*?)\]", declared["sizes"], re.S)]
            size = math.prod(map(int, sizes)) if all(map(str.isdecimal, sizes)) else None
            yield CArray(declared["name"], dtype, size, words)


def _number(word: str) -> float:
    if integer := _INTEGER.fullmatch(word):
        is_octal = integer[2].startswith("0") and integer[2].isdigit()
        return float(int(integer[1] + integer[2], 8 if is_octal else 0))
    digits = word[:-1] if word.endswith(("f", "l")) else word
    return float.fromhex(digits) if "0x" in digits else float(digits)
