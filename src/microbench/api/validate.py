"""Compare microbench's estimates with published measurements on silicon."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby

from microbench.api.compare import compare
from microbench.api.measuring import as_list
from microbench.api.runtimes import list_runtimes
from microbench.errors import MicrobenchError
from microbench.model.load import load_model
from microbench.results.schema import Run
from microbench.running.scheduler import Progress
from microbench.support.files import PathLike
from microbench.timing.left_out import LeftOutErrors, left_out_errors
from microbench.timing.silicon import Publication, SiliconFigure, published
from microbench.timing.track_record import silicon_checks


@dataclass(frozen=True)
class Validation:
    """One published measurement, and the estimate for it. Both are in cycles."""

    source: str
    credit: str
    chip: str
    model: str
    op: str | None
    ratio_to: str | None
    """A second chip, if the measured build is not available, so that only a ratio was checked."""
    silicon: int
    estimate: int | None
    runtime: str | None
    """The registered build that was just run. None for the estimate that microbench recorded."""
    problem: str | None = None

    @property
    def error(self) -> float | None:
        return None if self.estimate is None else self.estimate / self.silicon - 1


def validate(
    models: PathLike | Iterable[PathLike] = (), *, progress: Progress | None = None
) -> list[Validation]:
    """Return each published measurement on silicon, with microbench's estimate for it.

    With no models, the estimates are the recorded ones. Otherwise each model that has a published
    measurement is run again, on each registered build that matches the published one.
    """
    sources = published().sources
    if not (paths := as_list(models)):
        return [_row(s, figure, figure.estimate) for s in sources for figure in s.figures]
    digests = {load_model(path).sha256: path for path in paths}
    files = {
        name: path
        for name, start in published().models.items()
        for digest, path in digests.items()
        if digest.startswith(start)
    }
    revisions = {each.name: [b.revision or "" for b in each.builds] for each in list_runtimes()}
    rows = [row for source in sources for row in _rerun(source, files, revisions, progress)]
    if not rows:
        raise MicrobenchError(
            "No published measurement is of these model files and a registered build",
            "docs/validation.md says which models and builds it needs",
        )
    return rows


def time_errors() -> list[LeftOutErrors]:
    """Return the errors of the recorded estimates, and how often their ranges held."""
    return left_out_errors(silicon_checks())


def _rerun(
    source: Publication,
    files: Mapping[str, PathLike],
    revisions: Mapping[str, list[str]],
    progress: Progress | None,
) -> Iterator[Validation]:
    for (model, name, atol), figures in groupby(
        source.figures, lambda figure: (figure.model, figure.runtime or source.runtime, figure.atol)
    ):
        runtime = name if name in revisions else _with_revision(source.revision, revisions)
        if runtime is None or model not in files:
            continue
        other = source.other_runtime or runtime
        if other not in revisions:
            continue
        runs = [
            compare(files[model], runtimes=build, chips=chip, atol=atol, progress=progress).runs[0]
            for build, chip in ((runtime, source.chip), (other, source.ratio_to))
            if chip
        ]
        failed = (r.reason or r.not_measured.get("estimate") for r in runs if not r.estimate)
        problem = next(failed, None)
        for figure in figures:
            cycles, *there = (_cycles(run, figure.op) for run in runs)
            if figure.on_other_chip:
                cycles = cycles and there[0] and round(cycles / there[0] * figure.on_other_chip)
            yield _row(source, figure, cycles, runtime, problem)


def _with_revision(wanted: str | None, revisions: Mapping[str, list[str]]) -> str | None:
    named = (
        name
        for name, held in revisions.items()
        for each in held
        if wanted and each.startswith(wanted)
    )
    return next(named, None)


def _cycles(run: Run, op: str | None) -> int | None:
    if op is None:
        return run.estimate.cycles if run.estimate else None
    return (
        sum(each.estimate.cycles for each in run.operators if each.estimate and each.op == op)
        or None
    )


def _row(
    source: Publication,
    figure: SiliconFigure,
    estimate: int | None,
    runtime: str | None = None,
    problem: str | None = None,
) -> Validation:
    return Validation(
        source=source.name,
        credit=source.credit,
        chip=source.chip,
        model=figure.model,
        op=figure.op,
        ratio_to=source.ratio_to,
        silicon=figure.silicon,
        estimate=None if estimate is None else estimate + figure.harness,
        runtime=runtime,
        problem=problem,
    )
