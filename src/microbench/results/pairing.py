"""Match the runs of two results, and say when a pair cannot be compared."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter

from microbench.results.schema import Check, Run

# Runs are paired by these fields, the closest match first. A pair needs the same runtime and board,
# and a model that kept its contents or its name.
_KEYS = (
    ("model.sha256", "model.name", "board.name", "runtime.name", "runtime.version", "stored"),
    ("model.sha256", "board.name", "runtime.name", "stored"),
    ("model.sha256", "board.name", "runtime.name"),
    ("model.name", "board.name", "runtime.name"),
)

# A change in one of these could be mistaken for a change in the runtime's figures.
_CONDITIONS = {
    "model.sha256": "another model",
    "model.signature": "another signature",
    "time.unit": "another unit",
    "runtime.build.compiler": "another compiler",
    "runtime.toolchain": "another compiler",
    "runtime.libc": "another C library",
    "board.core": "another core",
    "board.clock_hz": "another clock",
    "board.wait_states": "other wait states",
    "board.caches": "other cache settings",
    "check.inputs_sha256": "other inputs",
    "check.labels_sha256": "other labels",
}


def pair_runs(old: Sequence[Run], new: Sequence[Run]) -> list[tuple[Run | None, Run | None]]:
    """Return (old, new) for each new run, then for each old run left. A missing partner is None."""
    partners: dict[int, Run] = {}
    unpaired = dict(enumerate(old))
    for fields in _KEYS:
        key = partial(_key, attrgetter(*fields))
        waiting: dict[object, deque[int]] = defaultdict(deque)
        for position, run in unpaired.items():
            waiting[key(run)].append(position)
        for position, run in enumerate(new):
            # A run that --with copied in was not measured, so it cannot stand in for one that was.
            may_pair = position not in partners and ("stored" in fields or not run.stored)
            if may_pair and (candidates := waiting.get(key(run))):
                partners[position] = unpaired.pop(candidates.popleft())
    return [
        *((partners.get(position), run) for position, run in enumerate(new)),
        *((run, None) for run in unpaired.values()),
    ]


def _key(fields: Callable[[Run], object], run: Run) -> object:
    """Return the key by which a run pairs. A matrix case also needs the same name and board."""
    return fields(run), run.probe and (run.model.name, run.board.name)


def why_not_comparable(old: Run, new: Run) -> str | None:
    return "; ".join(_differences(old, new).values()) or None


def is_like_for_like(old: Run, new: Run) -> bool:
    """Return whether the runs had the same conditions, though perhaps not the same model."""
    return not _differences(old, new).keys() - {_CONDITIONS["model.sha256"]}


def is_retimed(*runs: Run) -> bool:
    """Return whether the runs' estimates come from different versions of the timing model."""
    return len({run.estimate.timing_model for run in runs if run.estimate}) > 1


def _differences(old: Run, new: Run) -> dict[str, str]:
    reasons: dict[str, str] = {}
    for path, reason in _CONDITIONS.items():
        before, after = attrgetter(path)(old), attrgetter(path)(new)
        if None not in (before, after) and before != after:
            if path.endswith("sha256"):
                before, after = f"SHA-256 {before[:8]}", after[:8]
            reasons.setdefault(reason, f"{reason} ({before}, then {after})")
    clocks = [run.estimate.clock_hz for run in (old, new) if run.estimate and run.estimate.chip]
    # A chip's default clock is part of the timing model, and no clock changes the instructions.
    if len(set(clocks)) > 1 and not is_retimed(old, new):
        reasons["another clock"] = f"another clock ({clocks[0]}, then {clocks[1]})"
    # Another model has its own scale or shape, so the same data becomes other bytes.
    if old.model.sha256 != new.model.sha256 and _had_same_data(old.check, new.check):
        reasons.pop(_CONDITIONS["check.inputs_sha256"], None)
    return reasons


def _had_same_data(old: Check, new: Check) -> bool:
    if old.seed is not None or new.seed is not None:
        return old.seed == new.seed
    if old.source_sha256 and new.source_sha256:
        return old.source_sha256 == new.source_sha256
    return old.source is not None and old.source == new.source
