"""Text from files, devices and models, made fit to read and to show."""

import json
import re
from fnmatch import fnmatchcase

# A folder's name may hold spaces, but not at its ends, and the first one holds none.
_FOLDERS = re.compile(r'(?<![\w./:])/[^\s/:=<>*|"]+/(?:(?!\s)[^/:=<>*|"\n]+(?<!\s)/)*')


def decode(data: bytes, errors: str = "strict") -> str:
    """The text of a file, whether an editor saved it as UTF-8, UTF-16 or UTF-32."""
    return data.decode(json.detect_encoding(data), errors)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """One line with no control characters, since names come from models and devices."""
    if text.isprintable():
        return text
    return "".join(
        char if char.isprintable() else " " if char.isspace() else ascii(char)[1:-1]
        for char in text
    )


def without_folders(text: str) -> str:
    """Cut absolute paths down to file names. A result gets published, and its maker's do not."""
    return _FOLDERS.sub("", text)


def name_matches(pattern: str, name: str) -> bool:
    """A model also answers to its name without the extension."""
    stem = name.removesuffix(".tflite").removesuffix(".circle")
    return pattern == name or fnmatchcase(name, pattern) or fnmatchcase(stem, pattern)
