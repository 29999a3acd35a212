"""Count a runtime's right answers, beside the reference's."""

import math
from collections import Counter

import numpy as np

from microbench.dataset.labels import Labels
from microbench.dataset.store import Samples
from microbench.model.graph import Array, Tensors
from microbench.model.quantization import real_values
from microbench.results.schema import Accuracy, Difference

_MOST_DIFFERENCES = 100  # a result lists only this many samples, so that it stays small


def scorer_for(labels: Labels, inputs: Samples) -> "ClassScorer | ErrorScorer":
    return ClassScorer(labels, inputs) if labels.classes else ErrorScorer(labels)


class ClassScorer:
    """A running count of a classifier's right answers, and of where the reference differs."""

    def __init__(self, labels: Labels, inputs: Samples) -> None:
        self._labels, self._inputs = labels, inputs
        self._confusion: Counter[tuple[int, int | None]] = Counter()
        self._referenced = self._reference_correct = self._agree = 0
        self._differences: list[Difference] = []

    def add(self, sample: int, outputs: Tensors, reference: Tensors | None) -> None:
        labels = self._labels
        label, answer = int(labels.values[sample][0]), labels.answer(outputs[labels.output])
        self._confusion[label, answer] += 1
        if reference is None:
            return
        wanted = labels.answer(reference[labels.output])
        self._referenced += 1
        self._reference_correct += wanted == label
        self._agree += wanted == answer
        if wanted != answer and len(self._differences) < _MOST_DIFFERENCES:
            place = self._inputs.place(sample) or None
            self._differences.append(
                Difference(sample=sample, place=place, label=label, answer=answer, reference=wanted)
            )

    def accuracy(self) -> Accuracy:
        confusion = self._confusion
        has_reference = self._referenced == confusion.total()
        pairs = sorted(confusion, key=lambda pair: (pair[0], -1 if pair[1] is None else pair[1]))
        return Accuracy(
            samples=confusion.total(),
            correct=sum(count for (label, answer), count in confusion.items() if label == answer),
            reference_correct=self._reference_correct if has_reference else None,
            agree=self._agree if has_reference else None,
            classes=self._labels.classes,
            confusion=tuple((*pair, confusion[pair]) for pair in pairs),
            differences=tuple(self._differences),
        )


class ErrorScorer:
    """A running measure of how far a regression's outputs are from their labels."""

    def __init__(self, labels: Labels) -> None:
        self._labels = labels
        self._own, self._reference = _Errors(), _Errors()

    def add(self, sample: int, outputs: Tensors, reference: Tensors | None) -> None:
        labels = self._labels
        label = labels.values[sample][0]
        # The reference masks the elements that are undefined, as a detector's spare boxes are.
        is_defined = ~np.ma.getmaskarray(reference[labels.output] if reference else label).ravel()
        for errors, answer in ((self._own, outputs), (self._reference, reference)):
            if answer is not None:
                values = real_values(np.ma.getdata(answer[labels.output]), labels.tensor)
                errors.add(np.abs(values[is_defined] - label[is_defined]))

    def accuracy(self) -> Accuracy:
        own, reference = self._own, self._reference
        has_reference = reference.samples == own.samples
        return Accuracy(
            samples=own.samples,
            mean_error=own.mean,
            worst_error=own.worst,
            reference_mean_error=reference.mean if has_reference else None,
            reference_worst_error=reference.worst if has_reference else None,
        )


class _Errors:
    """The mean and the worst of absolute errors. Both are None once an error is not finite."""

    def __init__(self) -> None:
        self.samples = 0
        self._sum_of_means = self._worst = 0.0

    def add(self, errors: Array) -> None:
        self.samples += 1
        if not errors.size:
            return
        self._sum_of_means += float(errors.mean())
        self._worst = max(self._worst, float(errors.max()))

    @property
    def mean(self) -> float | None:
        return self._sum_of_means / self.samples if math.isfinite(self._sum_of_means) else None

    @property
    def worst(self) -> float | None:
        return self._worst if math.isfinite(self._sum_of_means) else None
