"""Group a result's runs into the sets that may stand side by side, and name their columns."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from microbench.errors import unknown_name
from microbench.results.schema import Result, Run
from microbench.results.warnings import caveats


class Comparison(NamedTuple):
    """The runs of one model on one board, in one unit."""

    model: str
    board: str
    unit: str
    runs: tuple[Run, ...]
    labels: tuple[str, ...]
    """One for each run. A label means the same build in every comparison on the board."""
    warnings: tuple[str, ...]
    against: str | None = None
    """The label or runtime that ratios should be to."""
    kernels_only: frozenset[str | None] = frozenset()
    """The runtimes whose figures leave out the runtime itself."""

    @property
    def title(self) -> str:
        return f"{self.model} on {self.board}"

    @property
    def labelled(self) -> list[tuple[str, Run]]:
        return list(zip(self.labels, self.runs, strict=True))

    @property
    def ranked(self) -> list[tuple[str, Run]]:
        return [(label, run) for label, run in self.labelled if run.status == "ok"]

    @property
    def has_shippable(self) -> bool:
        return not all(run.runtime.is_yardstick for run in self.runs)

    def is_contender(self, run: Run) -> bool:
        """A yardstick can be called best only where there is nothing but yardsticks."""
        return run.status == "ok" and not (run.runtime.is_yardstick and self.has_shippable)

    @property
    def contenders(self) -> list[tuple[str, Run]]:
        return [(label, run) for label, run in self.labelled if self.is_contender(run)]

    @property
    def reference(self) -> int | None:
        """The column that was asked for in `against`."""
        names = [run.runtime.name for run in self.runs]
        matches = (
            each.index(self.against)
            for each in (list(self.labels), names)
            if self.against and self.against in each
        )
        return next(matches, None)

    @property
    def profiled(self) -> bool:
        return any(run.functions or run.stacks for run in self.runs)


def comparisons(result: Result, against: str | None = None) -> list[Comparison]:
    groups: dict[tuple[str, str, str], list[Run]] = defaultdict(list)
    for run in result.runs:
        groups[run.model.sha256, run.board.name, run.time.unit].append(run)
    named = defaultdict(list)
    for warning in result.warnings:
        named[warning.model, warning.board].append(warning)
    namesakes = Counter(name for name, _ in {(r.model.name, r.model.sha256) for r in result.runs})
    labeller = _Labeller(list(groups.values()))

    bare = frozenset(each.runtime for each in caveats(result))

    found = []
    for (sha256, board, unit), runs in groups.items():
        names = list(dict.fromkeys(run.model.name for run in runs))
        model = " = ".join(names) + (f" ({sha256[:8]})" if namesakes[names[0]] > 1 else "")
        warnings = dict.fromkeys(
            warning.message
            for name in names
            for warning in named[name, board]
            if warning.model_sha256 in (None, sha256)
        )
        labels = labeller.labels(runs)
        found.append(
            Comparison(model, board, unit, tuple(runs), labels, tuple(warnings), against, bare)
        )
    if against and all(comparison.reference is None for comparison in found):
        raise unknown_name("runtime in the result", against, {x for c in found for x in c.labels})
    return found


def general_warnings(result: Result) -> tuple[str, ...]:
    """The warnings that belong under no one table."""
    tables = {(run.model.name, run.board.name) for run in result.runs}
    messages = (w.message for w in result.warnings if (w.model, w.board) not in tables)
    return tuple(dict.fromkeys(messages))


def _release(run: Run) -> str | None:
    return run.label or run.runtime.version or run.runtime.commit


class _Labeller:
    """Adds to a runtime's name only what tells it from another on the same board."""

    def __init__(self, groups: Sequence[Sequence[Run]]) -> None:
        self._versions: dict[tuple[str, str], set[str | None]] = defaultdict(set)
        for runs in groups:
            for run in runs:
                self._versions[run.board.name, run.runtime.name].add(_release(run))
        self._numbers: dict[tuple[str, str], dict[tuple[str, int], int]] = {
            key: {}
            for runs in groups
            for key, count in Counter((run.board.name, self._name(run)) for run in runs).items()
            if count > 1
        }

    def labels(self, runs: Sequence[Run]) -> tuple[str, ...]:
        labels = []
        repeats: Counter[tuple[str, str]] = Counter()
        for run in runs:
            label = self._name(run)
            numbers = self._numbers.get((run.board.name, label))
            if numbers is not None:
                build = repr((run.runtime.build, run.runtime.toolchain))
                repeats[label, build] += 1
                number = numbers.setdefault((build, repeats[label, build]), len(numbers) + 1)
                label += f" #{number}"
            labels.append(label)
        return tuple(labels)

    def _name(self, run: Run) -> str:
        name, version = run.runtime.name, _release(run)
        if version and len(self._versions[run.board.name, name]) > 1:
            name += f" {version}"
        return f"{name} (stored)" if run.stored else name
