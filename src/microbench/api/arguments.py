"""The forms that the public functions accept for models, inputs and tolerances."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from microbench.check.bounds import Tolerance
from microbench.check.workload import Given, check_feedable
from microbench.errors import MicrobenchError
from microbench.files import PathLike
from microbench.model.graph import Model
from microbench.model.load import load_model
from microbench.model.tensor_files import read_samples

Item = TypeVar("Item", bound=PathLike)


def as_list(one_or_more: Item | Iterable[Item]) -> list[Item]:
    if isinstance(one_or_more, str | os.PathLike):
        return [one_or_more]
    return list(dict.fromkeys(one_or_more))


def load_models(names: PathLike | Iterable[PathLike]) -> list[Model]:
    models = {(model.name, model.sha256): model for model in map(load_model, as_list(names))}
    if not models:
        raise MicrobenchError("No model was given", "name a model file")
    return list(models.values())


def read_given(
    models: Sequence[Model],
    seed: int,
    input: PathLike | None,
    expected: PathLike | None,
    atol: float | None,
    rtol: float | None,
) -> Given:
    if not all(value is None or 0 <= value < float("inf") for value in (atol, rtol)):
        raise MicrobenchError("A tolerance is negative or not finite", "give a number from 0 up")
    inputs = outputs = None
    for model in models:  # the files must suit every model
        check_feedable(model)
        if input is not None:
            inputs = read_samples(Path(input), model.inputs, "input")
        if expected is not None:
            outputs = read_samples(Path(expected), model.outputs, "output")
    signatures = {
        tuple(map(str, (model.inputs if inputs else ()) + (model.outputs if outputs else ())))
        for model in models
    }
    if len(signatures) > 1:
        raise MicrobenchError(
            "The models differ in their inputs or outputs, so one file cannot serve them all",
            "compare them one at a time",
        )
    return Given(seed, inputs, outputs, Tolerance.chosen(atol, rtol))
