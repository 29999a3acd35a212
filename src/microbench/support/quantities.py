"""Sizes, frequencies, durations and currents as people write them."""

import math
import re
from fractions import Fraction
from typing import NamedTuple

from microbench.errors import MicrobenchError

_DIGITS = r"(?!0+,)[0-9]{1,12}(?:[,_][0-9]{3}){0,3}"  # 0,050 has a decimal comma
_SECONDS_IN = {"s": 1, "min": 60, "h": 3600, "d": 86_400}
_MICROSECONDS_IN = {"us": 1, "ms": 1000} | {unit: n * 10**6 for unit, n in _SECONDS_IN.items()}
_TIMES_A_SECOND = {"fps": 1, "hz": 1, "/s": 1, "khz": 1000}
_PREFIXES = {"": 1, "m": 1e-3, "u": 1e-6, "n": 1e-9}


class Duration(NamedTuple):
    microseconds: int


def parse_size(text: str) -> int | None:
    """Return the bytes in text such as 65536, 0x10000, 64K or 64 KiB, or None if it is no size."""
    return _parse(text, "i?b", 1024)


def parse_frequency(text: str) -> int | None:
    """Return the hertz in text such as 64MHz or 64M, or None if it is no frequency."""
    return _parse(text, "hz", 1000)


def parse_time(text: str) -> int | Duration | None:
    """Return the duration in 50ms, 0.2 s or 5fps, or the count in a number with no unit."""
    number, unit = _number_and_unit(text)
    if not number:
        return None
    if not unit:
        return None if "." in text else int(number)
    # A deadline is rounded down, so that a run which meets it also meets the one that was given.
    if unit in _TIMES_A_SECOND:
        microseconds = int(10**6 / (number * _TIMES_A_SECOND[unit]))
    else:
        microseconds = int(number * _MICROSECONDS_IN.get(unit, 0))
    return Duration(microseconds) if microseconds else None


def parse_electrical(text: str, unit: str) -> float | None:
    """Return the amount in text such as 10mA or 3.3 V, or None if it is not in this unit."""
    number, written = _number_and_unit(text)
    factor = _PREFIXES.get(written.removesuffix(unit)) if written.endswith(unit) else None
    return None if number is None or factor is None else float(number) * factor


def _number_and_unit(text: str) -> tuple[Fraction | None, str]:
    # Case folding turns the micro sign into the Greek letter, which keyboards mix it up with.
    plain = text.strip().casefold().replace("\u03bc", "u")
    match = re.fullmatch(rf"((?:{_DIGITS})?\.[0-9]{{1,30}}|{_DIGITS})\s?([a-z/]*)", plain)
    return (Fraction(re.sub("[,_]", "", match[1])), match[2]) if match else (None, "")


def significant(value: float, digits: int) -> float:
    """Return the value to this many significant digits, but never coarser than a whole number."""
    decimals = digits - 1 - math.floor(math.log10(value)) if value > 0 else 0
    return round(value, decimals) if decimals > 0 else round(value)


def duration_text(microseconds: float) -> str:
    """Return a time as text in milliseconds, with at least three digits and no exponent."""
    digits = 2 - math.floor(math.log10(microseconds / 1000)) if microseconds > 0 else 0
    return f"{microseconds / 1000:,.{max(digits, 0)}f} ms"


def as_size(name: str, value: int | str | None) -> int | None:
    """Return the bytes in a size argument, given as a number or as text such as "64K".

    `name` is what the error calls the argument.
    """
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
