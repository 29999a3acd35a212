"""What every reader is given, and what it gives back."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from microbench.errors import MicrobenchError, unknown_name
from microbench.model.graph import NUMPY_TYPES, Array, Tensor
from microbench.support.files import PathLike, encodable

MAX_SAMPLES = 1_000_000
MAX_BYTES = 16 << 30
"""Of all samples in the model's own types, which is what the temporary file holds."""

SampleSource = PathLike | Array | Sequence[Array] | Mapping[str, Array]
"""A file or a folder; one array; or an array for each tensor, in order or by name."""

Resize = Literal["stretch", "crop"]
Span = tuple[float, float]

Label = str | Array
"""A name, or one or more numbers."""

Meaning = Literal["typed", "text", "pixels", "audio"]
"""Numbers whose type says what they are; numbers with no type; 0 to 255; -1 to 1."""

_MOST_STEPS = 10  # files of many kinds in one folder could add steps without end


@dataclass
class ReadLog:
    """How data was read, in the user's terms."""

    steps: dict[str, None] = field(default_factory=dict)
    doubts: dict[str, str] = field(default_factory=dict)
    """Whole sentences that end with advice, by topic."""
    firsts: dict[object, tuple[object, Path]] = field(default_factory=dict)
    """By topic, what the first file had, and that file."""
    is_for_one_type: bool = False
    """The numbers were taken as the model stores them, so they do not suit other tensors."""

    def say(self, step: str) -> None:
        if len(self.steps) < _MOST_STEPS:
            self.steps[encodable(step)] = None

    def doubt(self, topic: str, sentences: str) -> None:
        """Only the first doubt on a topic is kept, since a folder would repeat it for each file."""
        self.doubts.setdefault(topic, encodable(sentences))

    def file_unlike(self, path: Path, topic: object, value: object) -> Path | None:
        """The first file of a folder to have the topic, if it had another value than this one."""
        first_value, first = self.firsts.setdefault(topic, (value, path))
        return None if first_value == value else first

    def sentence(self, opening: str) -> str:
        return f"{opening}: {'; '.join(self.steps)}."


@dataclass(frozen=True, kw_only=True)
class Request:
    """The tensors to fill, and what the user said about the data."""

    tensors: tuple[Tensor, ...]
    role: Literal["input", "output"]
    stated_type: str | None = None
    span: Span | None = None
    resize: Resize | None = None
    label_column: str | None = None

    @property
    def type_option(self) -> str:
        return "--input-type" if self.role == "input" else "--expected-type"

    @property
    def elements(self) -> int:
        """In one sample."""
        return sum(tensor.elements for tensor in self.tensors)

    @property
    def wanted(self) -> str:
        """As it follows "but" in a message."""
        verb = " is" if len(self.tensors) == 1 else "s are"
        return f"the model's {self.role}{verb} {' and '.join(map(str, self.tensors))}"

    def only_tensor(self, source: object) -> Tensor:
        if len(self.tensors) != 1:
            raise MicrobenchError(
                f"{source} can fill one tensor, but {self.wanted}",
                f"save one array for each {self.role} in an .npz",
            )
        return self.tensors[0]

    def split(self, rows: Array) -> tuple[Array, ...]:
        """From rows that hold the tensors side by side, an array for each tensor."""
        ends = np.cumsum([tensor.elements for tensor in self.tensors])
        return tuple(np.split(rows, ends[:-1], axis=1))

    def check_count(self, count: int, source: object) -> None:
        most = min(MAX_SAMPLES, MAX_BYTES // max(sum(each.size for each in self.tensors), 1))
        if count > most:
            raise MicrobenchError(
                f"{source} holds more than {most:,} samples, which is the limit for this model",
                "split the data into parts",
            )


@dataclass(frozen=True)
class SampleBlock:
    """Some samples, with their numbers as the source has them."""

    columns: tuple[Array, ...]
    """For each tensor, a row of numbers for each sample."""
    meaning: Meaning = "typed"
    places: Sequence[str] | None = None
    labels: Sequence[Label] | None = None
    ids: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The cells of each column that numbers or names the samples, by the column's name."""

    def __len__(self) -> int:
        return len(self.columns[0])


def axes_of(shape: Sequence[int]) -> tuple[int, ...]:
    """A shape without its axes of size 1, which change no element's place."""
    return tuple(size for size in shape if size != 1)


def parse_type(name: object) -> str | None:
    if name is None:
        return None
    if str(name) not in NUMPY_TYPES:
        raise unknown_name("type", str(name), NUMPY_TYPES)
    return str(name)


def parse_resize(name: object) -> Resize | None:
    ways: tuple[Resize, ...] = get_args(Resize)
    if name is not None and name not in ways:
        raise unknown_name("way to resize", str(name), ways)
    return next((way for way in ways if way == name), None)


def parse_span(given: str | Sequence[float] | None) -> Span | None:
    if given is None:
        return None
    try:
        low, high = map(float, re.split(r"\.\.|,", given) if isinstance(given, str) else given)
    except (TypeError, ValueError):
        low = high = math.nan
    if not math.isfinite(high - low) or low == high:
        raise MicrobenchError(f"Cannot read the range {given}", "write it like 0,1 or -1,1")
    return low, high
