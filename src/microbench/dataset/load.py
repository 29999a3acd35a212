"""All the data that the user gave for a model: inputs, expected outputs and labels."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from microbench.dataset.headings import doubtful_headers
from microbench.dataset.label_files import ClassSource, LabelSource, read_classes, read_labels
from microbench.dataset.labels import Labels, interpret
from microbench.dataset.reading import ReadLog, Request, Resize, SampleSource, Span
from microbench.dataset.samples import Read, locate_file, read_samples
from microbench.dataset.store import Samples
from microbench.errors import MicrobenchError
from microbench.model.graph import Model
from microbench.support.files import encodable, name_of
from microbench.support.text import counted, without_folders


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    """The options that name data, or say how to read it."""

    input: SampleSource | None = None
    input_type: str | None = None
    input_range: Span | None = None
    resize: Resize | None = None
    expected: SampleSource | None = None
    expected_type: str | None = None
    labels: LabelSource | None = None
    columns: tuple[str, ...] | None = None
    label_column: str | None = None
    label_output: int | None = None
    classes: ClassSource | None = None


@dataclass(frozen=True)
class Dataset:
    inputs: Samples | None = None
    expected: Samples | None = None
    labels: Labels | None = None
    account: tuple[str, ...] = ()
    """A sentence on how each of them was read."""
    doubts: tuple[str, ...] = ()
    is_for_one_type: bool = False
    """It is raw or already quantized, so a model with other tensors would misread it."""


def load_dataset(sources: DataOptions, model: Model, needs_labels: bool = False) -> Dataset:
    asks_for_labels = needs_labels or any(
        each is not None
        for each in (sources.labels, sources.label_column, sources.label_output, sources.classes)
    )
    if sources.input is None and (asks_for_labels or sources.input_type or sources.input_range):
        raise MicrobenchError(
            "Labels, --input-type and --input-range describe samples, and there are none",
            "give --input",
        )
    inputs, expected = _inputs(sources, model), _expected(sources, model)
    if inputs and expected:
        _check_counts(inputs, expected)
    reads = {role: read for role, read in (("Input", inputs), ("Expected", expected)) if read}
    sentences = [f"{role}: {read.sentence}" for role, read in reads.items()]
    doubts = [doubt for read in reads.values() for doubt in read.account.doubts.values()]
    labels = None
    if inputs and (asks_for_labels or inputs.labels.rows is not None):
        account = ReadLog()
        try:
            labels = _labels(sources, model, inputs, account)
        except MicrobenchError as error:
            if asks_for_labels:
                raise
            problem = without_folders(encodable(str(error)))
            doubts.append(f"There is no accuracy, since the labels do not suit. {problem}")
        else:
            is_file = isinstance(sources.labels, str | os.PathLike)
            origin = f" from {name_of(Path(str(sources.labels)))}" if is_file else ""
            sentences.append(account.sentence(f"Labels{origin}"))
            doubts += account.doubts.values()
    return Dataset(
        inputs.samples if inputs else None,
        expected.samples if expected else None,
        labels,
        tuple(sentences),
        tuple(doubts),
        any(read.account.is_for_one_type for read in reads.values()),
    )


def _inputs(sources: DataOptions, model: Model) -> Read | None:
    if sources.input is None:
        return None
    files = _files([sources.labels, sources.classes, sources.expected])
    has_own_labels = sources.labels is None or _labels_name_the_input(sources)
    request = Request(
        tensors=model.inputs,
        role="input",
        stated_type=sources.input_type,
        span=sources.input_range,
        resize=sources.resize,
        label_column=sources.label_column if has_own_labels else None,
    )
    return read_samples(sources.input, request, files)


def _expected(sources: DataOptions, model: Model) -> Read | None:
    if sources.expected is None:
        return None
    request = Request(tensors=model.outputs, role="output", stated_type=sources.expected_type)
    return read_samples(sources.expected, request)


def _check_counts(inputs: Read, expected: Read) -> None:
    if len(inputs.samples) != len(expected.samples):
        raise MicrobenchError(
            f"There are {len(expected.samples):,} expected samples for {len(inputs.samples):,} "
            f"input samples (read as: {expected.sentence[:-1]})"
            + doubtful_headers(inputs.account, expected.account),
            "give --input and --expected the same number, and a raw file its --expected-type",
        )
    expected.account.doubts.pop("header", None)  # the count shows that it was read rightly


def _files(sources: Sequence[object]) -> list[Path]:
    return [locate_file(each)[0] for each in sources if isinstance(each, str | os.PathLike)]


def _labels_name_the_input(sources: DataOptions) -> bool:
    files = _files([sources.labels, sources.input])
    is_same_file = len(files) == 2 and files[0] == files[1]
    return is_same_file and locate_file(str(sources.labels))[1] is None


def _labels(sources: DataOptions, model: Model, inputs: Read, account: ReadLog) -> Labels:
    found, count = inputs.labels, len(inputs.samples)
    if sources.labels is not None and not (
        _labels_name_the_input(sources) and found.rows is not None
    ):
        is_one_number = all(tensor.elements == 1 for tensor in model.outputs)
        found = read_labels(sources.labels, inputs, sources.label_column, is_one_number, account)
    elif found.rows is None:
        raise MicrobenchError(
            f"There are no labels in {inputs.name}", "give --labels, or name their --label-column"
        )
    elif found.problem is None and len(found.rows) != count:
        raise MicrobenchError(
            f"There are labels for {len(found.rows):,} of the {counted(count, 'sample')} in "
            f"{inputs.name}",
            "put every file in the subfolder of its class",
        )
    names = () if sources.classes is None else read_classes(sources.classes)
    return interpret(found, model, sources.label_output, names, account)
