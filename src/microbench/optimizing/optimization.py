"""What `optimize` returns."""

from dataclasses import dataclass, field
from pathlib import Path

from microbench.model.memory_plan import KernelLibrary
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
    """What the written model cannot do without."""

    activations: int
    """The bytes of the tensors alive at the peak, which no memory plan can go under."""
    operator: str
    tensors: tuple[str, ...]
    """The activations that this operator reads and writes."""
    has_others: bool
    """Whether further tensors are alive meanwhile."""
    weights: int
    """The bytes of the file that are weights and other constants."""


@dataclass(frozen=True, kw_only=True)
class Optimization:
    result: Result
    """The runs of the original and of the written file, as `compare` would give them."""
    output: Path | None
    """The written file, or None if no form of the model ran rightly."""
    file_sizes: tuple[int, int]
    steps: tuple[KeptRewrite, ...] = ()
    """Empty if nothing helped. The output is then a copy of the original."""
    evidence: tuple[Equality, ...] = ()
    movement: Movement | None = None
    """Set if a step is not exact."""
    has_plan: bool = False
    overlap_tried_on: KernelLibrary | None = None
    """Set if the file's plan overlaps tensors, which is safe only with this library."""
    left_out: dict[str, str] = field(default_factory=dict)
    """By name, the rewrites that failed on the device or in the proof, and why."""
    offers: tuple[Opportunity, ...] = ()
    """The changes to outputs that --allow could add."""
    unused: dict[str, bool] = field(default_factory=dict)
    """The allowed changes that were not made, and whether each applies to the model at all."""
    ram_to_save: int = 0
    """About how many more bytes a tighter --max-ram would save, at a cost in flash or time."""
    ram_to_save_with_overlap: int = 0
    """The same if overlap were allowed, or 0 if that adds nothing."""
    how_to_get_a_runtime: str | None = None
    """The command that fetches a real one, if the runtime was only a yardstick."""
    floor: LeastPossible | None = None
    resolver_added: tuple[str, ...] = ()
    """The further calls of tf-micro's resolver, or for another runtime the further operators."""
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
        return self.output is None or any(limit.headroom < 0 for limit in self.after.limits)
