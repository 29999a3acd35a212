"""Make a final ARG_MAX or ARG_MIN give int32, the only type that tf-micro supports for it.

The index is the same number. The application must read four bytes for it, not eight.
"""

from microbench.model.builder import type_code
from microbench.rewriting.draft import Draft
from microbench.support.text import counted


def use_int32_indices(draft: Draft) -> str | None:
    readers, narrowed = draft.readers(), 0
    for position, operator in enumerate(draft.operators):
        if not draft.is_plain(operator, "ARG_MAX", "ARG_MIN") or not operator.options:
            continue
        result = operator.outputs[0]
        if draft.tensors[result].dtype == "int64" and not readers[result]:
            draft.edit(result, dtype="int32")
            draft.set_options(position, outputType=type_code("int32"))
            narrowed += 1
    return f"changed {counted(narrowed, 'output')} from int64 to int32" if narrowed else None
