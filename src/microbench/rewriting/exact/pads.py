"""Fold a PAD into the convolutions that read it.

PAD adds real zeros, and so does a convolution's SAME padding. If SAME gives as many outputs, and
puts as much padding before the image, every window covers the same values as it did. Pools are left
alone, since they skip padding instead of reading zeros.
"""

from microbench.model.builder import SAME
from microbench.model.graph import Operator
from microbench.rewriting.draft import Draft, encode_alike
from microbench.rewriting.windows import CONVOLUTIONS, Slide, window_of
from microbench.support.text import counted


def fold_pads(draft: Draft) -> str | None:
    readers, folded = draft.readers(), 0
    for pad in draft.operators:
        if not draft.is_plain(pad, "PAD") or pad.outputs[0] in draft.outputs:
            continue
        positions = readers[pad.outputs[0]]
        if positions and all(_can_absorb(draft, draft.operators[each], pad) for each in positions):
            for position in positions:
                draft.set_input(position, 0, pad.inputs[0])
                draft.set_options(position, padding=SAME)
            folded += 1
    if not folded:
        return None
    draft.drop_unused_operators()
    return f"folded {counted(folded, 'PAD operator')} into convolutions"


def _can_absorb(draft: Draft, reader: Operator, pad: Operator) -> bool:
    (source, padded), margins = draft.ends(pad), draft.constant_input(pad, 1)
    window = window_of(draft, reader) if reader.op in CONVOLUTIONS else None
    if window is None or window.is_padded or margins is None or margins.shape != (4, 2):
        return False
    if len(pad.inputs) != 2 or margins.min() < 0 or margins[[0, 3]].any():
        return False
    if len(source.shape) != 4 or tuple(margins.sum(axis=1) + source.shape) != padded.shape:
        return False
    return encode_alike(source, padded) and all(
        _same_padding_matches(slide, source.shape[axis], int(margins[axis, 0]))
        for axis, slide in enumerate(window, start=1)
    )


def _same_padding_matches(over_padded: Slide, size: int, before: int) -> bool:
    same = over_padded._replace(size=size, is_same=True)
    return (same.outputs, same.margin) == (over_padded.outputs, before)
