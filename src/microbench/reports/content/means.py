"""Summaries across the models on a board."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import geometric_mean

from microbench.reports.comparison import Comparison
from microbench.reports.content.ranking import ranked, ranked_times
from microbench.reports.tables import Row, Section, Table, filled, words
from microbench.reports.words import listed
from microbench.results.metrics import COSTS, TIME
from microbench.results.schema import Run
from microbench.support.text import counted

_MOST_MODELS_NAMED = 12

OkRuns = dict[str, dict[str, Run]]
"""By label, then by model."""


def by_board(comparisons: Sequence[Comparison]) -> list[list[Comparison]]:
    boards = defaultdict(list)
    for comparison in comparisons:
        boards[comparison.board, comparison.unit].append(comparison)
    return list(boards.values())


def mean_sections(comparisons: Sequence[Comparison]) -> Iterator[Section]:
    for models in by_board(comparisons):
        ok_runs: OkRuns = {label: {} for model in models for label in model.labels}
        if len(models) < 2 or len(ok_runs) < 2:
            continue
        for model in models:
            for label, run in model.ranked:
                ok_runs[label][model.model] = run
        title = f"Geometric mean on {models[0].board}"
        # A runtime that runs few models would shrink everyone's mean to those few.
        rivals = {label: runs for label, runs in ok_runs.items() if runs}
        versatile = {label: runs for label, runs in rivals.items() if len(runs) > len(models) / 2}
        groups = [rivals] if _shared(rivals) else []
        if len(versatile) > 1 and len(_shared(versatile)) > len(_shared(rivals)):
            groups.append(versatile)
        for group in groups:
            others = [label for label in ok_runs if label not in group]
            yield _means(f"{title}, without {listed(others)}" if others else title, group, models)
        if not groups:
            yield Section(title, notes=("There is none, since no model is ok on every runtime.",))


def _shared(rivals: OkRuns) -> list[str]:
    candidates = next(iter(rivals.values()), {})
    return [model for model in candidates if all(model in runs for runs in rivals.values())]


def _means(title: str, rivals: OkRuns, models: list[Comparison]) -> Section:
    shared = _shared(rivals)
    counts = (words(f"{len(runs)} of {len(models)}") for runs in rivals.values())
    rows = [Row("Models that are ok", tuple(counts))]
    firsts = tuple(runs[shared[0]] for runs in rivals.values())
    representatives = models[0]._replace(runs=firsts, labels=tuple(rivals))
    for metric in COSTS:
        means = [_mean([metric.read(runs[model]) for model in shared]) for runs in rivals.values()]
        cells = (
            ranked_times(representatives, means)
            if metric is TIME
            else ranked(representatives, means, metric)
        )
        rows.append(Row(metric.heading(models[0].unit), cells))
    names = f": {listed(shared)}" if len(shared) <= _MOST_MODELS_NAMED else ""
    note = f"Over the {counted(len(shared), 'model')} that all of these run{names}."
    return Section(title, (Table("", tuple(rivals), filled(rows)),), (note,))


def _mean(values: list[int | None]) -> int | None:
    known = [value for value in values if value is not None and value > 0]
    return round(geometric_mean(known)) if len(known) == len(values) else None
