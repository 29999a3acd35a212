"""All the data that the user gave for a model: inputs, expected outputs and labels."""

import functools
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from microbench.dataset.label_files import ClassSource, LabelSource, read_classes, read_labels
from microbench.dataset.labels import Labels, interpret
from microbench.dataset.reading import ReadLog, Request, Resize, SampleSource
from microbench.dataset.samples import Read, locate_file, read_samples
from microbench.dataset.scaling import USUAL_FOR_PIXELS
from microbench.dataset.store import Samples, copy_of_pipe
from microbench.errors import MicrobenchError
from microbench.model.ends import calibrated_input
from microbench.model.graph import Model
from microbench.model.quantization import Span
from microbench.support.files import encodable, name_of
from microbench.support.text import without_folders

_LABEL_FILES = ("info.labels", "y_labels.csv")  # where Edge Impulse and MLPerf Tiny keep them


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

    @functools.cached_property
    def rereadable(self) -> "DataOptions":
        """A copy of only the data options, with a temporary file in place of each pipe."""
        given: dict[str, Any] = {name: getattr(self, name) for name in DataOptions.__annotations__}
        copy = functools.cache(lambda pipe: copy_of_pipe(pipe, self))
        for name in ("input", "expected", "labels", "classes"):
            if (path := _path_of(given[name])) and os.path.exists(path) and path.is_fifo():  # noqa: PTH110 - a long list is no path
                given[name] = copy(path)
        return DataOptions(**given)


@dataclass(frozen=True)
class Dataset:
    """The user's data as it was read for one model, with notes on how it was read."""

    inputs: Samples | None = None
    expected: Samples | None = None
    labels: Labels | None = None
    account: tuple[str, ...] = ()
    """A sentence each on how the inputs, the expected outputs and the labels were read."""
    doubts: tuple[str, ...] = ()
    """Warnings that the data may have been misread, each with its advice."""
    is_for_one_type: bool = False
    """Whether the data is raw or already quantized, and so suits only this model's types."""
    other_readings: tuple[Mapping[str, Any], ...] = ()
    """Changes to the options that are worth trying if the accuracy is poor."""
    input_name: str = ""
    """The name of the file or folder that held the inputs."""
    input_ranges: tuple[str, ...] = ()
    """The distinct ranges of the inputs' values as they were read, as in "-1 to 2.5"."""


def load_dataset(given: DataOptions, model: Model, needs_labels: bool = False) -> Dataset:
    """Read the data that the options name, in the types and shapes of the model's tensors."""
    options = given.rereadable
    about_labels = (options.labels, options.label_column, options.label_output, options.classes)
    asks_for_labels = needs_labels or any(each is not None for each in about_labels)
    about_inputs = (asks_for_labels, options.input_type, options.input_range, options.columns)
    if options.input is None and any(about_inputs):
        problem = "Labels, --min-accuracy, --columns, --input-type and --input-range need samples"
        raise MicrobenchError(f"{problem}, and there are none", "give --input")
    listing = _labels_in_folder(options)
    if asks_for_labels and options.labels is None:
        options = replace(options, labels=listing)
    request = _input_request(options, model)
    inputs = None if options.input is None else read_samples(options.input, request)
    expected = _expected(options, model, inputs)
    reads = {role: read for role, read in (("Input", inputs), ("Expected", expected)) if read}
    labels, log = None, ReadLog()
    if inputs and (asks_for_labels or inputs.labels.rows is not None):
        try:
            labels = _labels(options, model, request, inputs, log)
        except MicrobenchError as error:
            if asks_for_labels:
                raise
            problem = without_folders(encodable(str(error)))
            log.doubts = {
                "": f"There is no accuracy, since the labels do not suit the model. {problem}"
            }
    elif inputs and listing:
        inputs.log.say(f"no accuracy without --labels {inputs.name}/{listing.name}")
    elif inputs and len(inputs.files) == request.label_size > 1:
        inputs.log.say("no accuracy, unless --classes lists the files' names")
    logs = [*(read.log for read in reads.values()), log]
    origin = f" from {name_of(path)}" if (path := _path_of(options.labels)) else ""
    sentences = [f"{role}: {read.sentence}" for role, read in reads.items()]
    return Dataset(
        inputs.samples if inputs else None,
        expected.samples if expected else None,
        labels,
        (*sentences, log.sentence(f"Labels{origin}")) if labels else tuple(sentences),
        tuple(doubt for each in logs for doubt in each.doubts.values()),
        any(each.is_for_one_type for each in logs),
        _other_readings(inputs.log, model) if inputs and options.input is given.input else (),
        encodable(inputs.name) if inputs else "",
        inputs.log.value_ranges if inputs else (),
    )


def _other_readings(log: ReadLog, model: Model) -> tuple[Mapping[str, Any], ...]:
    # Raw images, such as MLPerf Tiny's, are often unsigned pixels for a signed tensor.
    is_signed = log.is_for_one_type and model.inputs[0].dtype == "int8"
    unsigned = ({"input_type": "uint8", "input_range": s} for s in USUAL_FOR_PIXELS if is_signed)
    return (*({"input_range": span} for span in log.usual_ranges), *unsigned)


def inputs_read_otherwise(options: DataOptions, model: Model, **changes: Any) -> Samples:
    """Return the inputs as they would be read if some options were changed."""
    options = replace(options.rereadable, **changes)
    assert options.input is not None
    return read_samples(options.input, _input_request(options, model)).samples


def _input_request(options: DataOptions, model: Model) -> Request:
    others = map(_path_of, (options.labels, options.classes, options.expected))
    is_file = _path_of(options.labels) is not None
    is_own_file = is_file and locate_file(str(options.labels)) == (_path_of(options.input), None)
    takes_labels = options.labels is None or is_own_file
    return Request(
        tensors=model.inputs,
        role="input",
        label_size=sum(each.elements for each in model.outputs[options.label_output or 0 :][:1]),
        calibrated=calibrated_input(model),
        stated_type=options.input_type,
        span=options.input_range,
        resize=options.resize,
        columns=options.columns,
        takes_labels=takes_labels,
        label_column=options.label_column if takes_labels else None,
        classes=() if options.classes is None else read_classes(options.classes),
        other_files=tuple(filter(None, others)),
    )


def _expected(options: DataOptions, model: Model, inputs: Read | None) -> Read | None:
    if options.expected is None:
        return None
    request = Request(tensors=model.outputs, role="output", stated_type=options.expected_type)
    expected = read_samples(options.expected, request)
    if inputs and len(inputs.samples) != len(expected.samples):
        raise MicrobenchError(
            f"There are {len(expected.samples):,} expected samples for {len(inputs.samples):,} "
            f"input samples (read as: {expected.sentence[:-1]})"
            f"{inputs.log.on_header}{expected.log.on_header}",
            "give --input and --expected the same number, and a raw file its --expected-type",
        )
    if inputs:
        expected.log.doubts.pop("header", None)  # equal counts prove the guess about a header
    return expected


def _path_of(source: object) -> Path | None:
    return locate_file(source)[0] if isinstance(source, str | os.PathLike) else None


def _labels_in_folder(options: DataOptions) -> Path | None:
    folder = _path_of(options.input)
    return next((folder / n for n in _LABEL_FILES if folder and (folder / n).is_file()), None)


def _labels(
    options: DataOptions, model: Model, request: Request, inputs: Read, log: ReadLog
) -> Labels:
    found = inputs.labels
    if options.labels is not None and (found.rows is None or not request.takes_labels):
        request = replace(request, label_column=options.label_column)
        found = read_labels(options.labels, inputs, request, log)
    elif found.rows is None:
        hint = "give --labels, name their --label-column, or name each file after its class"
        raise MicrobenchError(f"There are no labels in {inputs.name}", hint)
    return interpret(found, model, options.label_output, request.classes, log)
