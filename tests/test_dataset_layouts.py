"""However a labelled set is saved, it gives its true accuracy or an error, never another figure."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from datasets import classes_of, first_values_model, load, rows_of
from layouts import CLASS_COUNT, WIDTH, save_a_layout

import microbench
from microbench.errors import MicrobenchError


def test_every_layout_gives_the_saved_samples_and_labels_or_an_error():
    endings = Counter()
    for seed in range(300):
        saved = save_a_layout(seed, Path(str(seed)))
        try:
            dataset = load(**saved.options)
        except MicrobenchError as error:
            endings["refused" if error.hint else "refused with no next step"] += 1
        else:
            pairs = sorted(zip(rows_of(dataset), classes_of(dataset), strict=True))
            assert pairs == saved.pairs, (seed, dataset.account)
            endings["read"] += 1
    # The refused ones have no header above their row numbers, or fit in two ways.
    assert set(endings) == {"read", "refused"}
    assert endings["read"] > 255


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_device_gives_the_true_accuracy_of_a_layout(seed):
    saved = save_a_layout(seed, Path("saved"))
    model = first_values_model((1, WIDTH), CLASS_COUNT)
    (run,) = microbench.compare(model, runtimes="baseline", **saved.options).runs
    right = sum(np.argmax(values[:CLASS_COUNT]) == label for values, label in saved.pairs)
    assert (run.accuracy.correct, run.accuracy.samples) == (right, len(saved.pairs))
