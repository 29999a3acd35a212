"""The right answer for each sample, and how one output of the model is held to it."""

import functools
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from microbench.dataset.cells import is_missing
from microbench.dataset.quantization import real_values
from microbench.dataset.reading import Label, ReadLog, axes_of
from microbench.dataset.store import Samples
from microbench.errors import MicrobenchError, nearest
from microbench.model.facts import KEEPS_VALUES
from microbench.model.graph import Array, Model, Tensor
from microbench.support.files import digest_of, encodable
from microbench.support.text import counted

_MOST_NAMES = 100_000  # more than any model has classes, so such a column holds something else
_NAMES_SHOWN = 12

OutputKind = Literal["scores", "probability", "class", "number"]
"""A score for each class; that of the second of two; the class's index; any single number."""


class LabelList:
    """Labels as they were read, before it is known what they mean."""

    def __init__(self) -> None:
        self.rows: Samples | None = None
        """Each is a label's numbers, and the position of its name in `names` or else -1."""
        self.names: dict[str, int] = {}
        self.problem: MicrobenchError | None = None
        """It is raised only if the labels are used."""

    def add(self, label: Label, place: str) -> None:
        label = _plain(label)
        numbers = np.zeros(1) if isinstance(label, str) else label
        if self.rows is None:
            tensors = (Tensor("numbers", "float64", numbers.shape), Tensor("name", "int32", ()))
            self.rows = Samples(tensors)
        if isinstance(label, str):
            is_usable = bool(label) and not is_missing(label) and len(self.names) < _MOST_NAMES
        else:
            is_usable = label.dtype.kind in "biuf" and bool(np.isfinite(label).all())
        if not is_usable or numbers.shape != self.rows.tensors[0].shape:
            problem = MicrobenchError(f"{place} has no usable label", "give one like the others")
            self.problem = self.problem or problem
            return
        name = self.names.setdefault(label, len(self.names)) if isinstance(label, str) else -1
        self.rows.extend([numbers[None], np.array([name])], [place])


def _plain(label: Label) -> Label:
    """A name in one spelling, or numbers, however the source held them."""
    if not isinstance(label, str):
        if label.dtype.kind not in "US":
            return label
        label = " ".join(
            np.char.decode(label, errors="replace") if label.dtype.kind == "S" else label
        )
    if re.fullmatch(r"[0-9]{1,9}", label):
        return np.array([int(label)])
    return _one_spelling(label)


def _one_spelling(name: str) -> str:
    return unicodedata.normalize("NFC", encodable(name))  # macOS spells folders' accents otherwise


@dataclass(frozen=True)
class Labels:
    output: int
    """The position of the output that is scored."""
    tensor: Tensor
    kind: OutputKind
    values: Samples
    """Each sample's class, or its real values."""
    classes: tuple[str, ...]
    """Their names. There are none for real values."""

    @functools.cached_property
    def sha256(self) -> str:
        return digest_of(sample[0].tobytes() for sample in self.values)

    def answer(self, output: Array) -> int | None:
        """The class that an output stands for, if any. The first of equal scores wins."""
        values = real_values(output, self.tensor)
        if np.isnan(values).any():
            return None
        if self.kind == "scores":
            return int(values.argmax())
        if self.kind == "class":
            return int(values[0]) if 0 <= values[0] < len(self.classes) else None
        return int(values[0] > (0.5 if self.kind == "probability" else 0))


def interpret(
    found: LabelList, model: Model, output: int | None, names: Sequence[str], account: ReadLog
) -> Labels:
    """`names` are the classes in the model's order, if the user gave them."""
    if found.problem:
        raise found.problem
    assert found.rows is not None
    position = _scored_output(model, output, account)
    tensor, (kind, count) = model.outputs[position], _kind_of_output(model, position)
    (width,) = found.rows.tensors[0].shape
    if width not in (1, tensor.elements) and (width != count or kind == "number"):
        raise MicrobenchError(
            f"{found.rows.place(0)} has {counted(width, 'number')} as its label, but the model's "
            f"output is {tensor}",
            "give each sample a class, or a value for each element of the output",
        )
    if not (names or found.names) and _are_real(found.rows, tensor, kind):
        account.say("real values")
        return Labels(position, tensor, kind, found.rows, ())
    if kind == "scores" and len(axes_of(tensor.shape)) > 1:
        raise MicrobenchError(
            f"The labels are classes, but the model's output {tensor} is not one row of scores",
            "give a value for each element of the output",
        )
    if found.names and not names:
        _refuse_mixture(found.rows, list(found.names))
    classes = _classes(found, names, count, account)
    values = Samples([Tensor("class", "int64", ())])
    by_name = {str(int(name)) if name.isdecimal() else name: at for at, name in enumerate(classes)}
    texts = list(found.names)
    for number, (numbers, name) in enumerate(found.rows):
        label = texts[name] if name >= 0 else numbers
        index = _class_of(label, by_name)
        if index is None:
            raise _no_class(label, found.rows.place(number), classes)
        values.extend([np.array([index])])
    if width > 1:
        account.say("one-hot")
    elif not found.names and not (names and all(map(str.isdecimal, names))):
        _question_first_class(values, count, account)
    if kind in ("probability", "number"):
        account.say(f"an output above {0.5 if kind == 'probability' else 0} means {classes[1]}")
    return Labels(position, tensor, kind, values, classes)


def _scored_output(model: Model, chosen: int | None, account: ReadLog) -> int:
    count = len(model.outputs)
    if not (chosen in range(count) if chosen is not None else count == 1):
        listed = ", ".join(f"{number} is {tensor}" for number, tensor in enumerate(model.outputs))
        raise MicrobenchError(
            f"The labels can be for one output, and {model.name} has {count} ({listed})",
            "give its number in --label-output",
        )
    if count > 1:
        account.say(f"for output {chosen}")
    return chosen or 0


def _kind_of_output(model: Model, position: int) -> tuple[OutputKind, int]:
    """With the number of classes that it can tell apart."""
    tensor, index = model.outputs[position], model.main.outputs[position]
    if tensor.elements != 1:
        return "scores", tensor.elements
    for operator in reversed(model.main.operators):
        if index in operator.outputs:
            if operator.op in ("ARG_MAX", "ARG_MIN"):
                return "class", model.inputs_of(operator)[0].elements
            if operator.op not in KEEPS_VALUES:
                is_bounded = operator.op == "LOGISTIC" or tensor.dtype == "bool"
                return "probability" if is_bounded else "number", 2
            index = operator.inputs[0]
    return "number", 2


def _are_real(rows: Samples, tensor: Tensor, kind: OutputKind) -> bool:
    if rows.tensors[0].shape != (tensor.elements,) or kind == "class":
        return False
    if kind == "number":
        return True
    if kind == "probability":
        return not all(np.isin(block, (0, 1)).all() for block in rows.blocks(0))
    return not all(map(_are_one_hot, rows.blocks(0)))


def _are_one_hot(rows: Array) -> bool:
    return bool(np.isin(rows, (0, 1)).all() and (rows.sum(axis=-1) == 1).all())


def _refuse_mixture(rows: Samples, names: Sequence[str]) -> None:
    """Among numbers, a name is more likely a mistake than a class."""
    if any((block < 0).any() for block in rows.blocks(1)):
        first = next(number for number, (_, name) in enumerate(rows) if name >= 0)
        raise MicrobenchError(
            f"{rows.place(first)} has the label '{names[0]}', and other labels are numbers",
            "correct it, or list the labels in --classes",
        )


def _classes(
    found: LabelList, given: Sequence[str], count: int, account: ReadLog
) -> tuple[str, ...]:
    if not given and not found.names:
        account.say(f"{count:,} classes, numbered from 0")
        return tuple(map(str, range(count)))
    # Keras and scikit-learn both number classes in this order.
    names = tuple(map(_one_spelling, given or sorted(found.names)))
    shown = ", ".join(names[:_NAMES_SHOWN]) + (" and more" if len(names) > _NAMES_SHOWN else "")
    if len(names) != count or len(set(names)) != count:
        source = "--classes has" if given else "the labels have"
        raise MicrobenchError(
            f"The model tells {count:,} classes apart, but {source} "
            f"{counted(len(set(names)), 'name')} ({shown})",
            "name each class once, in the model's order, in --classes",
        )
    account.say(
        f"the classes {shown}" + ("" if given else ", in sorted order (--classes changes that)")
    )
    return names


def _question_first_class(values: Samples, count: int, account: ReadLog) -> None:
    """A handful of samples, or those of one class, may well lack class 0."""
    used = {int(index) for block in values.blocks(0) for index in np.unique(block)}
    if 0 not in used and len(used) > 1 and len(values) > count:
        account.doubt(
            "first class",
            f"No label is 0, which is the model's first class. If the labels count from 1, "
            f"{_listing_from_one(count)}.",
        )


def _listing_from_one(count: int) -> str:
    if count > _NAMES_SHOWN:
        return f"list the numbers 1 to {count} in --classes"
    return f"give --classes {','.join(map(str, range(1, count + 1)))}"


def _class_of(label: Label, by_name: dict[str, int]) -> int | None:
    if isinstance(label, str):
        return by_name.get(label)
    if label.size > 1:
        return int(label.argmax()) if _are_one_hot(label) else None
    number = float(label[0])
    if (name := f"{number:.15g}") in by_name:
        return by_name[name]
    # Where classes have numbers for names, another number cannot be taken for an index.
    is_index = number in range(len(by_name)) and not all(map(str.isdecimal, by_name))
    return int(number) if is_index else None


def _no_class(label: Label, place: str, classes: Sequence[str]) -> MicrobenchError:
    text = (
        label if isinstance(label, str) else " ".join(f"{each:g}" for each in label[:_NAMES_SHOWN])
    )
    hint = "correct it, or list the labels in --classes"
    if isinstance(label, str) and (match := nearest(label, classes)):
        hint = f"use the nearest, '{match}'"
    elif text == str(len(classes)):
        hint = f"if the labels count from 1, {_listing_from_one(len(classes))}"
    return MicrobenchError(
        f"{place} has the label '{text}', but the model's {len(classes):,} classes are "
        f"{classes[0]} to {classes[-1]}",
        hint,
    )
