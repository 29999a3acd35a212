"""Sizes and frequencies as people write them."""

import re
from collections.abc import Callable

from microbench.errors import MicrobenchError


def parse_size(text: str) -> int | None:
    """Bytes, from 65536, 0x10000, 64K, 64 KiB or 1M. None if it is no size."""
    return _parse(text, "i?b", 1024)


def parse_frequency(text: str) -> int | None:
    return _parse(text, "hz", 1000)


def as_size(name: str, value: int | str | None) -> int | None:
    """The bytes in an argument called `name`, which may be a number or text such as "64K"."""
    return _as_number(name, value, parse_size, '65536 or "64K"')


def as_frequency(name: str, value: int | str | None) -> int | None:
    return _as_number(name, value, parse_frequency, '"120MHz"')


def _as_number(
    name: str, value: int | str | None, parse: Callable[[str], int | None], example: str
) -> int | None:
    number = parse(value) if isinstance(value, str) else value
    if value is not None and not (number or 0) > 0:
        raise MicrobenchError(f"{name} is {value!r}", f"give a number above 0, like {example}")
    return number


def _parse(text: str, unit: str, multiple: int) -> int | None:
    number = r"0x[0-9a-f]{1,12}|[0-9]{1,12}(?:[,_][0-9]{3}){0,3}(?:\.[0-9]+)?"
    match = re.fullmatch(rf"({number}) ?([kmg]?)(?:{unit})?", text.strip().lower())
    if match is None:
        return None
    digits = match[1].replace(",", "")
    value = int(digits, 16) if digits.startswith("0x") else float(digits)
    return int(value * multiple ** " kmg".index(match[2] or " ") + 0.5) or None
