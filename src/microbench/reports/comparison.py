"""A result's runs as the tables that a report shows, with a name for each column."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from msgspec import structs

from microbench.errors import unknown_name
from microbench.results.durations import has_deadline
from microbench.results.grouping import grouped
from microbench.results.ranking import Ranking, rankings, side_by_side
from microbench.results.schema import Result, ResultWarning, Run


@dataclass(frozen=True)
class Comparison:
    """Runs that a report shows side by side, usually those of one model on one board."""

    model: str
    board: str
    ranking: Ranking
    names: Mapping[int, str]
    """Each run's label, by the run's id(). A label means one build in every table of a board."""
    warnings: tuple[ResultWarning, ...] = ()
    general_warnings: tuple[ResultWarning, ...] = ()
    """The result's warnings that are not about one particular table."""
    against: str | None = None
    """The label or runtime to give ratios to."""

    @property
    def title(self) -> str:
        return f"{self.model} on {self.board}"

    @property
    def runs(self) -> tuple[Run, ...]:
        return self.ranking.runs

    @property
    def unit(self) -> str:
        return self.runs[0].time.unit

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(map(self.label, self.runs))

    @property
    def labelled(self) -> list[tuple[str, Run]]:
        return [(self.label(run), run) for run in self.runs]

    @property
    def ok(self) -> list[tuple[str, Run]]:
        return [(label, run) for label, run in self.labelled if run.status == "ok"]

    def label(self, run: Run) -> str:
        return self.names[id(run)]

    @property
    def reference(self) -> Run | None:
        """The run that `against` names, if there is one."""
        names = [*self.labelled, *((run.runtime.name, run) for run in self.runs)]
        return next((run for name, run in names if name == self.against), None)

    @property
    def messages(self) -> list[str]:
        return list(dict.fromkeys(w.message for w in (*self.warnings, *self.general_warnings)))

    @property
    def profiled(self) -> bool:
        return any(run.functions or run.stacks for run in self.runs)

    @property
    def has_yardstick(self) -> bool:
        """Whether the baseline has figures here beside real runtimes."""
        return any(x.has_figures and self.ranking.exclusion(x) == "yardstick" for x in self.runs)

    @cached_property
    def jobs(self) -> list["Comparison"]:
        """The parts of this comparison within which runs are ranked.

        Each part has one unit of time, and models that are variants for the same task.
        """
        return [replace(self, ranking=each) for each in rankings(self.runs)]

    @property
    def is_choice_of_chip(self) -> bool:
        """Whether this compares several chips for one model."""
        is_on_chips = all(run.board.chip for run in self.runs)
        return is_on_chips and bool(self.model) and not self.board and len(self.jobs) == 1


def comparisons(result: Result, against: str | None = None) -> list[Comparison]:
    """Return a comparison for each model on each board of the result."""
    # Runs are told apart by identity, so each is copied: a result may hold one object twice.
    tables = side_by_side(map(structs.replace, result.runs))
    places = {(run.model.name, run.board.name) for run in result.runs}
    by_place = defaultdict(list)
    for warning in result.warnings:
        place = (warning.model, warning.board)
        by_place[place if place in places else None].append(warning)
    general, slowest = tuple(by_place[None]), any(map(has_deadline, result.runs))
    namesakes = Counter(name for name, _ in {(r.model.name, r.model.sha256) for r in result.runs})

    found, labels = [], _labels(tables)
    for runs in tables:
        sha256, board = runs[0].model.sha256, runs[0].board.name
        names = list(dict.fromkeys(run.model.name for run in runs))
        model = " = ".join(names) + (f" ({sha256[:8]})" if namesakes[names[0]] > 1 else "")
        named = (warning for name in names for warning in by_place[name, board])
        own = tuple(warning for warning in named if warning.model_sha256 in (None, sha256))
        ranking = Ranking.of(runs, slowest)
        found.append(Comparison(model, board, ranking, labels, own, general, against))
    if against and all(comparison.reference is None for comparison in found):
        raise unknown_name("runtime in the result", against, {x for c in found for x in c.labels})
    return found


def combined(found: Sequence[Comparison]) -> Comparison:
    """Return one comparison of all the runs. It names a model or a board only if all share it."""
    models, boards = {each.model for each in found}, {each.board for each in found}
    has_one_label = len({label for each in found for label in each.labels}) == 1
    joint = "on" if len(models) == 1 else "with"
    return Comparison(
        model=min(models) if len(models) == 1 else "",
        board=min(boards) if len(boards) == 1 else "",
        ranking=Ranking.of([run for each in found for run in each.runs]),
        names={
            id(run): title if has_one_label else f"{label} {joint} {title}"
            for each, title in zip(found, short_titles(found), strict=True)
            for label, run in each.labelled
        },
        general_warnings=found[0].general_warnings,
    )


def short_titles(found: Sequence[Comparison]) -> list[str]:
    """Return each comparison's title, without the model or the board that all share."""
    if len({each.model for each in found}) == 1:
        return [each.board for each in found]
    has_one_board = len({each.board for each in found}) == 1
    return [each.model if has_one_board else each.title for each in found]


def by_board(found: Iterable[Comparison]) -> list[list[Comparison]]:
    return list(grouped(((each.board, each.unit), each) for each in found).values())


def _labels(tables: Sequence[Sequence[Run]]) -> dict[int, str]:
    """Return each run's label by its id(): the runtime's name, with more where names collide."""
    labels = {}
    for alike in grouped(((r.board.name, r.runtime.name), r) for t in tables for r in t).values():
        has_releases = len(set(map(_release, alike))) > 1
        for run in alike:
            parts = (run.runtime.name, has_releases and _release(run), run.stored and "(stored)")
            labels[id(run)] = " ".join(part for part in parts if part)

    # Runs that still share a label in some table are numbered by their build, in every table.
    counts = (Counter((run.board.name, labels[id(run)]) for run in runs) for runs in tables)
    numbers: dict[tuple[str, str], dict[object, int]]
    numbers = {key: {} for each in counts for key, count in each.items() if count > 1}
    for runs in tables:
        repeats: Counter[object] = Counter()
        for run in runs:
            if (taken := numbers.get((run.board.name, labels[id(run)]))) is not None:
                build = (labels[id(run)], repr(run.runtime.build), run.runtime.toolchain)
                repeats[build] += 1
                labels[id(run)] += f" #{taken.setdefault((build, repeats[build]), len(taken) + 1)}"
    return labels


def _release(run: Run) -> str | None:
    return run.label or run.runtime.version or run.runtime.commit
