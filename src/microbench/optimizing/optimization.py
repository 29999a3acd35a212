"""What `optimize` returns."""

from dataclasses import dataclass, field
from pathlib import Path

from microbench.model.memory_plan import KernelLibrary
from microbench.optimizing.alternatives import UnusedChange
from microbench.optimizing.movement import Movement
from microbench.optimizing.proof import Equality
from microbench.results.schema import Result, Run
from microbench.rewriting.outlook import Opportunity


@dataclass(frozen=True)
class KeptRewrite:
    """A rewrite that was kept, and the run of the model just after it."""

    name: str
    summary: str
    is_exact: bool
    run: Run


@dataclass(frozen=True)
class LeastPossible:
    """The least memory that the written model could take."""

    activations: int
    """The bytes of the tensors alive at the peak, which no memory plan can go under."""
    operator: str
    """The operator at which the peak occurs."""
    tensors: tuple[str, ...]
    """The activations that this operator reads and writes."""
    has_others: bool
    """Whether further tensors are alive meanwhile."""
    weights: int
    """The bytes of the file that are weights and other constants."""


@dataclass(frozen=True, kw_only=True)
class Optimization:
    """What `optimize` wrote, what that gained, the evidence for it, and what else could help."""

    result: Result
    """The runs of the original and of the written file, as `compare` would give them."""
    output: Path | None
    """The written file, or None if no form of the model ran correctly."""
    file_sizes: tuple[int, int]
    """The sizes of the original and of the written file, in bytes."""
    steps: tuple[KeptRewrite, ...] = ()
    """The rewrites that were kept. If there are none, the output is a copy of the original."""
    evidence: tuple[Equality, ...] = ()
    movement: Movement | None = None
    """How far the outputs moved, if a step is not exact."""
    has_plan: bool = False
    overlap_tried_on: KernelLibrary | None = None
    """The only kernel library with which the file is safe, if its plan overlaps tensors."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Why each rewrite that could not be used, as when its proof failed, was left out."""
    offers: tuple[Opportunity, ...] = ()
    """The changes to outputs that --allow could add."""
    unused: dict[str, UnusedChange] = field(default_factory=dict)
    """The allowed changes that were not made, by their names."""
    smaller: Run | None = None
    """The run of a form of the model that takes less RAM, which a tighter --max-ram would give."""
    smaller_with_overlap: Run | None = None
    """The run of a form that takes less RAM still, but needs --allow overlap."""
    how_to_get_a_runtime: str | None = None
    """The command that downloads a real runtime, if only the built-in baseline was used."""
    floor: LeastPossible | None = None
    has_resolver: bool = True
    """Whether the next two fields name calls of tf-micro's resolver, and not operators."""
    resolver_added: tuple[str, ...] = ()
    """The calls to add to tf-micro's resolver or, for another runtime, the new operators."""
    resolver_dropped: tuple[str, ...] = ()

    @property
    def before(self) -> Run:
        return self.result.runs[0]

    @property
    def after(self) -> Run:
        return self.result.runs[-1]

    @property
    def failed(self) -> bool:
        """Whether the command exits with status 1: nothing was written, or a limit is missed."""
        return self.output is None or self.after.is_over_limit
