"""Every rewrite of the graph, in the order in which they are tried."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from microbench.model.memory_plan import has_plan
from microbench.rewriting.changes.dense_as_conv import dense_as_convolution
from microbench.rewriting.changes.float_weights import expand_hybrid_weights
from microbench.rewriting.changes.int8_io import use_int8_edges
from microbench.rewriting.changes.int32_indices import use_int32_indices
from microbench.rewriting.changes.mean_as_pool import mean_as_pool
from microbench.rewriting.changes.softmax import drop_softmax
from microbench.rewriting.draft import Draft
from microbench.rewriting.exact.channels import remove_dead_channels
from microbench.rewriting.exact.constants import fold_constants
from microbench.rewriting.exact.pads import fold_pads
from microbench.rewriting.exact.reshapes import merge_reshapes
from microbench.rewriting.exact.strip import strip, strip_with_bias_scales
from microbench.rewriting.repairs.axes import count_axes_from_front
from microbench.rewriting.repairs.concatenations import nest_concatenations
from microbench.rewriting.repairs.float16 import expand_float16
from microbench.rewriting.repairs.shapes import close_batch, settle_shapes

Benefit = Literal["ram", "flash", "time", "repair"]
Edit = Callable[[Draft], str | None]
"""A function that changes a draft and says what it did, or returns None if it did nothing.

The words start with a verb, since a count at the start would look like an operator's number.
"""


@dataclass(frozen=True)
class Rewrite:
    """One kind of change to a graph, and what it can gain."""

    name: str
    phrase: str
    """What the rewrite does, in words that complete "optimize can ..."."""
    helps: tuple[Benefit, ...]
    edits: tuple[Edit, ...]
    """The edits to try in turn. Later ones do less, for a runtime that refuses the first."""
    is_exact: bool = True
    """Whether the outputs stay the same, bit for bit. If not, --allow must name the rewrite."""

    @property
    def only_repairs(self) -> bool:
        return self.helps == ("repair",)

    def attempts(self, draft: Draft) -> Iterator[tuple[Draft, str]]:
        """Yield each edited copy of the draft, with what was done to it."""
        for edit in self.edits:
            edited = draft.copy()
            if done := edit(edited):
                yield edited, done


def _drop_plan(draft: Draft) -> str | None:
    return "removed the file's own memory plan" if has_plan(draft.source) else None


_REPAIR: tuple[Benefit, ...] = ("repair",)
_ALL: tuple[Benefit, ...] = ("ram", "flash", "time")

DROP_PLAN = Rewrite("old-plan", "replace the file's memory plan", _REPAIR, (_drop_plan,))
SHAPES = Rewrite("shapes", "write down the tensors' real shapes", _REPAIR, (settle_shapes,))
OPEN_BATCH = Rewrite("open-batch", "fix the batch size", _REPAIR, (close_batch,))
DROP_SOFTMAX = Rewrite(
    "drop-softmax", "drop the final SOFTMAX", ("flash",), (drop_softmax,), is_exact=False
)
REWRITES = (
    SHAPES,
    Rewrite("float16", "store the float16 weights as float32", _REPAIR, (expand_float16,)),
    Rewrite("concatenations", "nest the large CONCATENATION", _REPAIR, (nest_concatenations,)),
    Rewrite("axes", "count the negative axes from 0", _REPAIR, (count_axes_from_front,)),
    Rewrite("float-weights", "store the dynamic-range weights as float32", _REPAIR,
            (expand_hybrid_weights,), is_exact=False),
    Rewrite("int32-indices", "make the int64 output an int32", _REPAIR,
            (use_int32_indices,), is_exact=False),
    DROP_SOFTMAX,
    Rewrite("int8-io", "make the float input and output int8", _ALL,
            (use_int8_edges,), is_exact=False),
    Rewrite("mean-as-pool", "compute MEAN as a pool", ("time",),
            (mean_as_pool,), is_exact=False),
    Rewrite("dense-as-conv", "compute the dense layers as convolutions", ("flash",),
            (dense_as_convolution,), is_exact=False),
    Rewrite("strip", "strip names and repeated data", ("flash",), (strip_with_bias_scales, strip)),
    Rewrite("constants", "fold the operators on constants and shapes", (*_ALL, "repair"),
            (fold_constants,)),
    Rewrite("pads", "fold PAD into the convolution after it", _ALL, (fold_pads,)),
    Rewrite("reshapes", "remove needless reshapes", ("flash",), (merge_reshapes,)),
    Rewrite("channels", "remove dead channels", _ALL, (remove_dead_channels,)),
    OPEN_BATCH,
)  # fmt: skip

# These name the layouts in the arena, which are chosen after the rewrites of the graph.
PLAN, STRIPES, OVERLAP = "plan", "stripes", "overlap"
ALLOWABLE = (OVERLAP, *(each.name for each in REWRITES if not each.is_exact))
"""The names that --allow takes."""
