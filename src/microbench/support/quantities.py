"""Sizes, frequencies and deadlines as people write them."""

import math
import re
from typing import NamedTuple

from microbench.errors import MicrobenchError

_DIGITS = r"(?!0+,)[0-9]{1,12}(?:[,_][0-9]{3}){0,3}"  # 0,050 has a decimal comma
# The two mus are the micro sign and the Greek letter, which keyboards mix up.
_MICROSECONDS_IN = {"us": 1, "\u00b5s": 1, "\u03bcs": 1, "ms": 1000, "s": 1_000_000}


class Duration(NamedTuple):
    microseconds: int


def parse_size(text: str) -> int | None:
    """Bytes, from 65536, 0x10000, 64K, 64 KiB or 1M. None if it is no size."""
    return _parse(text, "i?b", 1024)


def parse_frequency(text: str) -> int | None:
    return _parse(text, "hz", 1000)


def parse_time(text: str) -> int | Duration | None:
    """A duration, from 50ms, 0.2 s or 800us; or a count, from a number with no unit."""
    match = re.fullmatch(rf"({_DIGITS})?(\.[0-9]+)?\s?(\w*)", text.strip().lower())
    if match is None:
        return None
    value = float(f"0{match[1] or ''}{match[2] or ''}".replace(",", ""))
    if not match[3]:
        return None if match[2] else int(value) or None
    microseconds = round(value * _MICROSECONDS_IN.get(match[3], 0))
    return Duration(microseconds) if microseconds else None


def duration_text(microseconds: float) -> str:
    """In milliseconds, to three significant digits or more, and never with an exponent."""
    digits = 2 - math.floor(math.log10(microseconds / 1000)) if microseconds > 0 else 0
    return f"{microseconds / 1000:,.{max(digits, 0)}f} ms"


def as_size(name: str, value: int | str | None) -> int | None:
    """The bytes in an argument called `name`, which may be a number or text such as "64K"."""
    size = parse_size(value) if isinstance(value, str) else value
    if value is not None and not (size or 0) > 0:
        raise MicrobenchError(f"{name} is {value!r}", 'give a number above 0, like 65536 or "64K"')
    return size


def _parse(text: str, unit: str, multiple: int) -> int | None:
    number = rf"0x[0-9a-f]{{1,12}}|{_DIGITS}(?:\.[0-9]+)?"
    match = re.fullmatch(rf"({number}) ?([kmg]?)(?:{unit})?", text.strip().lower())
    if match is None or (not match[2] and re.search(r"\.[0-9]{3}$", match[1])):
        return None  # in 65.536 with no prefix, the point groups thousands
    digits = match[1].replace(",", "")
    value = int(digits, 16) if digits.startswith("0x") else float(digits)
    return int(value * multiple ** " kmg".index(match[2] or " ") + 0.5) or None
