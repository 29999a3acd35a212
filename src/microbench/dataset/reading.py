"""What all formats' readers share: the request, the samples that they yield, and their log."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from microbench.errors import MicrobenchError
from microbench.model.graph import Array, Tensor
from microbench.model.quantization import Span
from microbench.support.files import PathLike, encodable
from microbench.support.text import counted

MAX_SAMPLES = 1_000_000
MAX_BYTES = 16 << 30
"""The most bytes that all samples may take in the temporary file, in the model's own types."""

SampleSource = PathLike | Array | Sequence[Array] | Mapping[str, Array]
"""A file or a folder; one array; or an array for each tensor, in order or by name."""

Resize = Literal["stretch", "crop"]

Label = str | Array
"""A name, or one or more numbers."""
PlacedLabels = Iterator[tuple[Label, str]]
"""Labels, each with its place in the user's data for messages, such as "labels.csv, row 7"."""

Meaning = Literal["typed", "text", "pixels", "audio"]
"""What a block's numbers are.

"typed" numbers come with their type, as in a NumPy file, and "text" numbers have none. "pixels" run
from 0 to 255, and "audio" from -1 to 1.
"""

_MOST_STEPS = 10  # files of many kinds in one folder could add steps without end
_MOST_EXAMPLES = 3


@dataclass
class ReadLog:
    """How data was read, in the user's terms."""

    steps: dict[str, None] = field(default_factory=dict)
    left_out: dict[str, tuple[int, list[str]]] = field(default_factory=dict)
    """The count and the first few of the rows or files that were left out, by kind."""
    doubts: dict[str, str] = field(default_factory=dict)
    """Warnings that the data may be misread, by topic.

    Each is one or more sentences, of which the last gives advice.
    """
    firsts: dict[object, tuple[object, Path]] = field(default_factory=dict)
    """The first value of each property, such as a sound's rate, and the file that had it."""
    is_for_one_type: bool = False
    """Whether the numbers were taken as raw or quantized, and so suit only this model's types."""
    header_guess: str = ""
    """The first guess that was made about a table's header, as a sentence with no full stop."""
    usual_ranges: tuple[Span, ...] = ()
    """The usual values of --input-range for such data, if it may be pixels or sound."""
    value_ranges: tuple[str, ...] = ()
    """The least and greatest value that was read for each tensor, as in "-1 to 2.5"."""

    def say(self, step: str) -> None:
        """Record one step of the reading, such as "labels in column 3"."""
        if len(self.steps) < _MOST_STEPS:
            self.steps[step] = None

    def leave_out(self, kind: str, which: str) -> None:
        """Record a row or a file that was left out."""
        count, examples = self.left_out.get(kind, (0, []))
        self.left_out[kind] = count + 1, [*examples, which][:_MOST_EXAMPLES]

    def doubt(self, topic: str, sentences: str) -> None:
        """Record a warning.

        Only a topic's first is kept, as a folder would repeat it for each file.
        """
        self.doubts.setdefault(topic, encodable(sentences))

    def doubt_header(self, guess: str) -> None:
        """Record a warning that a row may have been wrongly taken as a header, or as data."""
        self.header_guess = self.header_guess or encodable(guess)
        advice = "To be sure, start the file with a header that names each column with a word."
        self.doubt("header", f"{guess}. {advice}")

    @property
    def on_header(self) -> str:
        """Any warning about the header, in brackets, to add to an error about a wrong count."""
        return f" ({self.header_guess})" if self.header_guess else ""

    def file_unlike(self, path: Path, topic: object, value: object) -> Path | None:
        """Record a property of a file, and return the folder's first file if its value differs."""
        first_value, first = self.firsts.setdefault(topic, (value, path))
        return None if first_value == value else first

    def sentence(self, opening: str) -> str:
        """Return the steps, and what was left out, as one sentence that starts with `opening`."""
        counts = (
            f"{counted(count, kind)} left out, such as {', '.join(examples)}"
            for kind, (count, examples) in self.left_out.items()
        )
        return encodable(f"{opening}: {'; '.join([*self.steps, *counts])}.")


@dataclass(frozen=True, kw_only=True)
class Request:
    """The tensors to fill, and what the user said about the data."""

    tensors: tuple[Tensor, ...]
    role: Literal["input", "output"]
    label_size: int = 1
    """The number of elements in the output that labels would be for."""
    calibrated: Tensor | None = None
    """The output of a QUANTIZE on the input, whose range shows what values the model expects."""
    stated_type: str | None = None
    span: Span | None = None
    """The range that --input-range gives."""
    resize: Resize | None = None
    columns: tuple[str, ...] | None = None
    takes_labels: bool = False
    """Whether the labels are to come with the samples, and not from a file of their own."""
    label_column: str | None = None
    classes: tuple[str, ...] = ()
    other_files: tuple[Path, ...] = ()
    """Files that serve another purpose, such as labels, and are not samples if a folder has them.
    """

    @property
    def option(self) -> str:
        return "--input" if self.role == "input" else "--expected"

    @property
    def elements(self) -> int:
        return sum(tensor.elements for tensor in self.tensors)

    @property
    def time_step(self) -> int | None:
        """The size of the last axis, if there is one tensor and it has several axes."""
        axes = axes_of(self.tensors[0].shape) if len(self.tensors) == 1 else ()
        return axes[-1] if len(axes) > 1 else None

    @property
    def wanted(self) -> str:
        """A clause for messages, such as "the model's input is int8[1,4]"."""
        verb = " is" if len(self.tensors) == 1 else "s are"
        return f"the model's {self.role}{verb} {' and '.join(map(str, self.tensors))}"

    def only_tensor(self, source: object) -> Tensor:
        if len(self.tensors) != 1:
            hint = f"save one array for each {self.role} in an .npz"
            raise MicrobenchError(f"{source} can fill one tensor, but {self.wanted}", hint)
        return self.tensors[0]

    def split(self, rows: Array) -> tuple[Array, ...]:
        """Split rows that hold the tensors side by side into an array for each tensor."""
        ends = np.cumsum([tensor.elements for tensor in self.tensors])
        return tuple(np.split(rows, ends[:-1], axis=1))

    def check_count(self, count: int, source: object) -> None:
        most = min(MAX_SAMPLES, MAX_BYTES // max(sum(each.size for each in self.tensors), 1))
        if count > most:
            problem = f"{source} holds more than {most:,} samples, the limit for this model"
            raise MicrobenchError(problem, "split the data into parts")


@dataclass(frozen=True)
class SampleBlock:
    """Some samples, with their numbers as the source has them."""

    columns: tuple[Array, ...]
    """An array for each tensor, with one row of numbers for each sample."""
    meaning: Meaning = "typed"
    places: Sequence[str] | None = None
    """Where each sample is in its file, such as "row 7". Only messages use it."""
    labels: Sequence[Label] | None = None
    ids: Mapping[str, Sequence[str]] | None = None
    """The cells of each id column, by the column's name.

    It is None unless the source is a table.
    """

    def __len__(self) -> int:
        return len(self.columns[0])

    def locate(self, source: str, earlier: int, number: int) -> str:
        """Return, for a message, where a sample of this block is. `earlier` samples precede it."""
        return f"{source}, {self.places[number] if self.places else f'sample {earlier + number}'}"


Blocks = Iterator[SampleBlock]


def axes_of(shape: Sequence[int]) -> tuple[int, ...]:
    """Return a shape without its axes of size 1, which do not affect the order of the elements."""
    return tuple(size for size in shape if size != 1)
