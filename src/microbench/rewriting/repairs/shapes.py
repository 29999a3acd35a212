"""Give tensors the shapes that they really have, and close an open batch.

LiteRT works shapes out as it runs, and ignores those in the file. MCU runtimes trust the file, so a
missing or stale shape gives a tensor too little room. The repair writes down what LiteRT finds for
the inputs' stated shapes, and touches no operator.
"""

from microbench.errors import MicrobenchError
from microbench.model.facts import DETECTOR
from microbench.model.graph import Operator
from microbench.model.shapes import with_shapes
from microbench.rewriting.draft import Draft
from microbench.support.text import counted

_MOVES_THE_BATCH = ("SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND")
_MAY_GIVE_ONE_NUMBER = (
    *("REDUCE_", "ARG_", "GATHER", "MEAN", "SUM", "STRIDED_SLICE", "UNPACK", "RANK", "WHILE", "IF"),
)


def settle_shapes(draft: Draft) -> str | None:
    """Give each tensor the shape that LiteRT finds, and return a summary if any changed.

    LiteRT runs the source file, so this must come before any rewrite that changes a shape.
    """
    source = draft.source
    stated = tuple((str(position), each.shape) for position, each in enumerate(source.inputs))
    try:
        found = with_shapes(source, stated).main.tensors
    except MicrobenchError:
        return None
    written = draft.writers()
    stale = [i for i in written if i < len(found) and found[i].shape != draft.tensors[i].shape]
    for index in stale:
        draft.edit(index, shape=found[index].shape)
    if not stale:
        return None
    draft.fix_batch()
    return f"corrected {counted(len(stale), 'missing or stale shape')}"


def may_have_stale_shapes(draft: Draft) -> bool:
    """Return whether the graph shows a known sign of wrong shapes, without running LiteRT."""
    for operator in draft.operators:
        results = [draft.tensors[index] for index in operator.outputs]
        is_shapeless = any(not each.shape and each.dtype != "resource" for each in results)
        reads_many = any(draft.tensors[i].elements > 1 for i in operator.inputs[:1] if i >= 0)
        if is_shapeless and reads_many and not _may_give_one_number(operator):
            return True
        if draft.is_plain(operator, *_MOVES_THE_BATCH):
            source, result = draft.ends(operator)
            if result.has_open_batch and source.shape[:1] == result.shape[:1]:
                return True
    return False


def _may_give_one_number(operator: Operator) -> bool:
    if operator.is_custom:
        return operator.op != DETECTOR
    return operator.op.startswith(_MAY_GIVE_ONE_NUMBER)


def close_batch(draft: Draft) -> str | None:
    if not any(draft.tensors[index].open_axes for index in draft.inputs):
        return None
    draft.fix_batch()
    return "fixed the open batch at the size that the file states"
