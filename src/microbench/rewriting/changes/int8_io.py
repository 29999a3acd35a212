"""Make a quantized model's float32 inputs and outputs int8.

The application then does what the first QUANTIZE and the last DEQUANTIZE did, with the scale and
zero point that the new input and output carry.
"""

from microbench.rewriting.draft import Draft, scale_and_zero


def use_int8_edges(draft: Draft) -> str | None:
    readers, edges, kept = draft.readers(), set(), []
    for operator in draft.operators:
        if not draft.is_plain(operator, "QUANTIZE", "DEQUANTIZE"):
            kept.append(operator)
            continue
        if operator.op == "QUANTIZE":
            side, edge, inner, uses = "input", operator.inputs[0], operator.outputs[0], 1
        else:
            side, edge, inner, uses = "output", operator.outputs[0], operator.inputs[0], 0
        listed, both = getattr(draft, f"{side}s"), [*draft.inputs, *draft.outputs]
        if (
            edge in listed
            and (both.count(edge), len(readers[edge])) == (1, uses)
            and inner not in both
            and draft.tensors[edge].dtype == "float32"
            and draft.tensors[inner].data is None
            and scale_and_zero(draft.tensors[inner])
        ):
            draft.edit(inner, name=draft.tensors[edge].name)
            listed[listed.index(edge)] = inner
            edges.add(side)
        else:
            kept.append(operator)
    draft.operators = kept
    return f"changed {' and '.join(sorted(edges))} from float32 to int8" if edges else None
