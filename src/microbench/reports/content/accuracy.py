"""How the data was read, and how often each runtime gave the right answer."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from microbench.reports.comparison import Comparison
from microbench.reports.content.ranking import figure, ranked_metric, unranked
from microbench.reports.tables import Cell, Row, Table, words
from microbench.reports.words import listed, share
from microbench.results.metrics import ACCURACY, ERROR, Metric
from microbench.results.schema import Accuracy, Difference
from microbench.support.text import counted

_DIFFERENCES_IN_A_NOTE = 5
_MOST_CLASSES_IN_A_MATRIX = 24  # a wider one is no longer taken in at a glance
_MOST_CONFUSIONS = 30
_NO_ANSWER = "no answer"


def accuracy_rows(comparison: Comparison) -> Iterator[Row]:
    runs = comparison.runs

    def texts(show: Callable[[Accuracy], str | None]) -> tuple[Cell, ...]:
        return tuple(figure(run, show(run.accuracy) if run.accuracy else None) for run in runs)

    def counts(name: str) -> tuple[Cell, ...]:
        return unranked(runs, [getattr(run.accuracy, name, None) for run in runs])

    def errors(name: str) -> tuple[Cell, ...]:
        return texts(lambda each: None if (size := getattr(each, name)) is None else f"{size:.4g}")

    shares = texts(lambda each: None if each.correct is None else share(each.correct, each.samples))
    yield Row("Accuracy", _marked(shares, comparison, ACCURACY))
    yield Row("Mean error", _marked(errors("mean_error"), comparison, ERROR))
    yield Row("samples", counts("samples"), 1)
    yield Row("right", counts("correct"), 1)
    yield Row("reference right", counts("reference_correct"), 1)
    yield Row("agree with it", counts("agree"), 1)
    yield Row("worst error", errors("worst_error"), 1)
    yield Row("reference's mean", errors("reference_mean_error"), 1)
    yield Row("reference's worst", errors("reference_worst_error"), 1)


def _marked(cells: Sequence[Cell], comparison: Comparison, metric: Metric) -> tuple[Cell, ...]:
    """The best is marked. A ratio to it would say little."""
    pairs = zip(cells, ranked_metric(comparison, metric), strict=True)
    return tuple(
        rank._replace(text=cell.text) if rank.note in ("best", "tie") else cell
        for cell, rank in pairs
    )


def accuracy_notes(comparison: Comparison) -> Iterator[str]:
    yield from dict.fromkeys(text for run in comparison.runs for text in run.check.data)
    for label, run in comparison.labelled:
        if (accuracy := run.accuracy) and accuracy.differences:
            count = _differing(accuracy)
            shown = [_sample(each) for each in accuracy.differences[:_DIFFERENCES_IN_A_NOTE]]
            more = ", and more in --format html or json" if count > len(shown) else ""
            yield (
                f"{label} and the reference differ on {counted(count, 'sample')}: "
                f"{', '.join(shown)}{more}."
            )


def accuracy_tables(comparison: Comparison) -> Iterator[Table]:
    """Runtimes with the same answers share a confusion matrix."""
    scored = [(label, run.accuracy) for label, run in comparison.labelled if run.accuracy]
    alike = defaultdict(list)
    for label, accuracy in scored:
        if accuracy.confusion:
            alike[accuracy.classes, accuracy.confusion].append((label, accuracy))
    for group in alike.values():
        accuracy, whose = group[0][1], listed(label for label, _ in group)
        is_small = len(accuracy.classes) <= _MOST_CLASSES_IN_A_MATRIX
        yield (_matrix if is_small else _commonest_confusions)(accuracy, whose)
    for label, accuracy in scored:
        if accuracy.differences:
            yield _differences(accuracy, label)


def _matrix(accuracy: Accuracy, whose: str) -> Table:
    counts = {(label, answer): count for label, answer, count in accuracy.confusion}
    answers: list[int | None] = [*range(len(accuracy.classes))]
    answers += [None] * any(answer is None for _, answer in counts)

    def cell(label: int, answer: int | None) -> Cell:
        count = counts.get((label, answer))
        return Cell(f"{count:,}", tone="good" if label == answer else "bad") if count else Cell("")

    rows = (
        Row(name, tuple(cell(label, answer) for answer in answers))
        for label, name in enumerate(accuracy.classes)
    )
    title = f"Confusion matrix of {whose}: a row for each label, and a column for each answer"
    return Table(title, tuple(_name(accuracy, answer) for answer in answers), tuple(rows))


def _commonest_confusions(accuracy: Accuracy, whose: str) -> Table:
    wrong = sorted((each for each in accuracy.confusion if each[0] != each[1]), key=lambda e: -e[2])
    rows = (
        Row(_name(accuracy, label), (words(_name(accuracy, answer)), Cell(f"{count:,}")))
        for label, answer, count in wrong[:_MOST_CONFUSIONS]
    )
    return Table(f"The commonest confusions of {whose}", ("taken for", "samples"), tuple(rows))


def _differences(accuracy: Accuracy, whose: str) -> Table:
    rows = (
        Row(
            _sample(each),
            tuple(words(_name(accuracy, at)) for at in (each.label, each.answer, each.reference)),
        )
        for each in accuracy.differences
    )
    count = len(accuracy.differences)
    first = f"first {count} " if count < _differing(accuracy) else ""
    title = f"The {first}samples on which {whose} and the reference differ"
    return Table(title, ("label", "answer", "reference's"), tuple(rows))


def _differing(accuracy: Accuracy) -> int:
    """Where the reference failed on some samples, only those that are listed are known."""
    agree = accuracy.agree
    return len(accuracy.differences) if agree is None else accuracy.samples - agree


def _sample(difference: Difference) -> str:
    return f"{difference.sample}" + (f" ({difference.place})" if difference.place else "")


def _name(accuracy: Accuracy, index: int | None) -> str:
    is_class = index is not None and 0 <= index < len(accuracy.classes)
    return accuracy.classes[index or 0] if is_class else _NO_ANSWER
