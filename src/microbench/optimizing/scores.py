"""The tensors before a final softmax or arg-max, in which a difference cannot hide."""

from dataclasses import replace

from microbench.model.facts import KEEPS_VALUES
from microbench.model.graph import Model
from microbench.model.load import load_model
from microbench.model.memory_plan import plan_fault, read_plan
from microbench.rewriting.draft import Draft
from microbench.rewriting.writer import write

_HIDES_DIFFERENCES = ("SOFTMAX", "LOG_SOFTMAX", "LOGISTIC", "ARG_MAX", "ARG_MIN")


def score_tensors(model: Model) -> dict[int, tuple[int, str]]:
    """Return each output's tensor of scores and the operator that reads it, by its position."""
    writers = {index: each for each in model.main.operators for index in each.outputs}
    found = {}
    for position, index in enumerate(model.main.outputs):
        while (last := writers.get(index)) and last.op in (*KEEPS_VALUES, *_HIDES_DIFFERENCES):
            index = last.inputs[0]
            if last.op in _HIDES_DIFFERENCES and index in writers:
                found[position] = (index, last.op)
    return found


def softmax_outputs(model: Model) -> set[int]:
    """Return the positions of the outputs that come from a softmax over several classes."""
    hidden = score_tensors(model).items()
    return {n for n, (_, op) in hidden if op == "SOFTMAX" and model.outputs[n].elements > 1}


def cut_at_scores(model: Model) -> Model:
    """Return the model with its scores as outputs, and its memory plan kept."""
    draft, scores = Draft.of(model), score_tensors(model)
    for position, (index, _) in scores.items():
        draft.outputs[position] = index
    draft.drop_unused_operators()
    draft.offsets = (read_plan(model) or [{}])[0]
    cut = load_model(write(draft))
    if plan_fault(cut):  # A later branch of the graph reuses the scores' place.
        draft.offsets = {i: offset for i, offset in draft.offsets.items() if i not in draft.outputs}
        cut = load_model(write(draft))
    return replace(cut, name=model.name)
