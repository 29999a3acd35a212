"""The right answer for each sample, and how a model's output is compared with it."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from microbench.dataset.cells import is_missing
from microbench.dataset.names import one_spelling
from microbench.dataset.reading import Label, ReadLog, axes_of
from microbench.dataset.store import Samples
from microbench.errors import MicrobenchError, nearest
from microbench.model.ends import OutputKind, kind_of_output
from microbench.model.graph import Array, Model, Tensor
from microbench.model.quantization import real_values
from microbench.support.files import digest_of
from microbench.support.text import counted

_MOST_NAMES = 100_000  # no model has more classes, so a column with more names is not labels
_NAMES_SHOWN = 12


class LabelList:
    """Labels as they were read, before it is known what they mean."""

    def __init__(self) -> None:
        self.rows: Samples | None = None
        """Each label's numbers, and the position of its name in `names` or else -1."""
        self.names: dict[str, int] = {}
        self.has_numbers = False
        self.column_names: tuple[str, ...] = ()
        self.first_unusable: str | None = None
        """The place of the first label that is missing, or has another form than the rest."""

    def add(self, label: Label, place: str) -> None:
        label = _name_or_numbers(label)
        numbers = np.zeros(1) if isinstance(label, str) else label
        if self.rows is None:
            self.rows = Samples((Tensor("", "float64", numbers.shape), Tensor("", "int32", ())))
        if isinstance(label, str):
            is_usable = bool(label) and not is_missing(label) and len(self.names) < _MOST_NAMES
        else:
            is_usable = label.dtype.kind in "biuf" and bool(np.isfinite(label).all())
            self.has_numbers = True
        if is_usable and numbers.shape == self.rows.tensors[0].shape:
            name = self.names.setdefault(label, len(self.names)) if isinstance(label, str) else -1
            self.rows.extend([numbers[None], np.array([name])], [place])
        elif self.first_unusable is None:
            self.first_unusable = place


def _name_or_numbers(label: Label) -> Label:
    if not isinstance(label, str):
        if label.dtype.kind not in "USO":
            return label
        is_bytes = label.dtype.kind == "S"
        label = " ".join(np.char.decode(label, errors="replace") if is_bytes else map(str, label))
    return np.array([int(label)]) if re.fullmatch(r"[0-9]{1,9}", label) else one_spelling(label)


@dataclass(frozen=True)
class Labels:
    """The right answer for each sample, bound to one output of the model."""

    output: int
    """The position of the output that is scored."""
    tensor: Tensor
    kind: OutputKind
    values: Samples
    """Each sample's class, or its real values."""
    classes: tuple[str, ...] = ()
    """The classes' names. There are none for real values."""
    spellings: tuple[str, ...] = ()
    """The classes as --classes would list them to change their order.

    Empty if they have no names.
    """

    @functools.cached_property
    def sha256(self) -> str:
        return digest_of(sample[0].tobytes() for sample in self.values)

    def answer(self, output: Array) -> int | None:
        """Return the class that an output stands for, if any. The first of equal scores wins."""
        values = real_values(output, self.tensor)
        if np.isnan(values).any():
            return None
        if self.kind == "class":
            return int(values[0]) if 0 <= values[0] < len(self.classes) else None
        threshold = 0.5 if self.kind == "probability" else 0
        return int(values.argmax() if self.kind == "scores" else values[0] > threshold)


def interpret(
    found: LabelList, model: Model, output: int | None, given: Sequence[str], log: ReadLog
) -> Labels:
    """Return the labels bound to an output. `given` holds --classes, in the model's order."""
    if found.first_unusable or found.rows is None:
        hint = "give it a label of the same form as the others"
        raise MicrobenchError(f"{found.first_unusable} has no usable label", hint)
    position = _scored_output(model, output, log)
    tensor, (kind, count) = model.outputs[position], kind_of_output(model, position)
    (width,) = found.rows.tensors[0].shape
    if width not in (1, tensor.elements) and (width != count or kind == "number"):
        raise MicrobenchError(
            f"{found.rows.place(0)} has {counted(width, 'number')} as its label, but the model's "
            f"output is {tensor}",
            "give each sample a class, or a value for each element of the output",
        )
    if not (given or found.names) and width == tensor.elements and _are_real(found.rows, kind):
        log.say("real values")
        if width == 1 and _are_zero_or_one(found.rows):
            taken = "The labels are all 0 or 1, and were taken as real values"
            log.doubt("binary", f"{taken}. If they are classes, give --classes 0,1.")
        return Labels(position, tensor, kind, found.rows)
    if kind == "scores" and len(axes_of(tensor.shape)) > 1:
        raise MicrobenchError(
            f"The labels are classes, but the model's output {tensor} is not one row of scores",
            "give a value for each element of the output",
        )
    classes, indices = _classes(found, given, count, log), tuple(map(str, range(count)))
    values = _class_of_each(found.rows, list(found.names), classes)
    spellings = classes if found.names or all(map(str.isdecimal, classes)) else indices
    used = {int(index) for block in values.blocks(0) for index in np.unique(block)}
    if width > 1:
        log.say("one-hot")
        spellings = found.column_names
    elif spellings == indices and 0 not in used and len(used) > 1 and len(values) > count:
        log.doubt("first", f"No label is 0, the model's first class; {_counting_from_one(count)}.")
    if kind in ("probability", "number"):
        log.say(f"an output above {0.5 if kind == 'probability' else 0} means {classes[1]}")
    return Labels(position, tensor, kind, values, classes, spellings)


def _scored_output(model: Model, chosen: int | None, log: ReadLog) -> int:
    count = len(model.outputs)
    if not (chosen in range(count) if chosen is not None else count == 1):
        listed = ", ".join(f"{number} is {tensor}" for number, tensor in enumerate(model.outputs))
        problem = f"The labels can be for one output, and {model.name} has {count} ({listed})"
        raise MicrobenchError(problem, "give its number in --label-output")
    if count > 1:
        log.say(f"for output {chosen}")
    return chosen or 0


def _are_real(rows: Samples, kind: OutputKind) -> bool:
    """Return whether numeric labels are real values to regress on, rather than classes."""
    if kind == "probability":
        return not _are_zero_or_one(rows)
    return kind == "number" or (kind == "scores" and not all(map(are_one_hot, rows.blocks(0))))


def _are_zero_or_one(rows: Samples) -> bool:
    return all(np.isin(block, (0, 1)).all() for block in rows.blocks(0))


def are_one_hot(rows: Array) -> bool:
    return bool(np.isin(rows, (0, 1)).all() and (rows.sum(axis=-1) == 1).all())


def _classes(found: LabelList, given: Sequence[str], count: int, log: ReadLog) -> tuple[str, ...]:
    if not given and found.has_numbers:  # among numbers, a name is more likely a mistake
        log.say(f"{count:,} classes, numbered from 0")
        return tuple(map(str, range(count)))
    names = tuple(given or sorted(found.names))  # as Keras and scikit-learn number them
    shown = ", ".join(names[:_NAMES_SHOWN]) + (" and more" if len(names) > _NAMES_SHOWN else "")
    if len(names) != count or len(set(names)) != count:
        source = "--classes has" if given else "the labels have"
        raise MicrobenchError(
            f"The model tells {count:,} classes apart, but {source} "
            f"{counted(len(set(names)), 'name')} ({shown})",
            "name each class once, in the model's order, in --classes",
        )
    log.say(f"the classes {shown}{'' if given else ', in sorted order (--classes changes that)'}")
    return names


def _class_of_each(rows: Samples, names: Sequence[str], classes: Sequence[str]) -> Samples:
    by_text = {str(int(name)) if name.isdecimal() else name: at for at, name in enumerate(classes)}
    if not all(map(str.isdecimal, classes)):  # a number may then be an index
        by_text = {str(index): index for index in range(len(classes))} | by_text
    values = Samples([Tensor("class", "int64", ())])
    for sample, (numbers, name) in enumerate(rows):
        text = names[int(name)] if name >= 0 else " ".join(f"{n + 0:.15g}" for n in numbers[:20])
        index = numbers.argmax() if numbers.size > 1 and are_one_hot(numbers) else by_text.get(text)
        if index is None:
            hint = "correct it, or list the labels in --classes"
            if name >= 0 and (match := nearest(text, classes)):
                hint = f"use the nearest, '{match}'"
            raise MicrobenchError(
                f"{rows.place(sample)} has the label '{text[:80]}', but the model's "
                f"{len(classes):,} classes are {classes[0]} to {classes[-1]}",
                _counting_from_one(len(classes)) if text == str(len(classes)) else hint,
            )
        values.extend([np.array([index])])
    return values


def _counting_from_one(count: int) -> str:
    numbers = ",".join(map(str, range(1, count + 1))) if count <= 100 else f"1,2,...,{count}"
    return f"if the labels count from 1, give --classes {numbers}"
