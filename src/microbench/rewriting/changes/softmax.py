"""End the model before its final SOFTMAX.

The output then holds scores, not probabilities. A softmax keeps the order of its inputs, so the
highest score is still the answer.
"""

from dataclasses import replace

from microbench.rewriting.draft import Draft


def drop_softmax(draft: Draft) -> str | None:
    readers, writers, dropped = draft.readers(), draft.writers(), False
    for place, output in enumerate(draft.outputs):
        position = writers.get(output)
        if position is None or readers[output]:
            continue
        last = draft.operators[position]
        is_converted = draft.is_plain(last, "DEQUANTIZE") and last.inputs[0] in writers
        softmax = draft.operators[writers[last.inputs[0]]] if is_converted else last
        if not draft.is_plain(softmax, "SOFTMAX") or softmax.options.get("beta") != 1:
            continue
        scores = softmax.inputs[0]
        if is_converted:
            draft.operators[position] = replace(last, inputs=(scores,))
        elif scores in writers and scores not in draft.outputs:
            draft.edit(scores, name=draft.tensors[output].name)
            draft.outputs[place] = scores
        else:
            continue
        dropped = True
    if not dropped:
        return None
    draft.drop_unused_operators()
    return "removed the final SOFTMAX, to output scores"
