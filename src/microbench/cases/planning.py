"""The cases that a command asks for, and the result that their outcomes make."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

from microbench.board.catalogue import Board
from microbench.cases.case import Case, Options
from microbench.cases.conclusion import Outcome
from microbench.check.workload import check_feedable
from microbench.model.graph import Model
from microbench.results.fairness import audit
from microbench.results.schema import Result, ResultWarning
from microbench.runtimes.selection import select_runtimes


@dataclass(frozen=True)
class Plan:
    cases: tuple[Case, ...]
    warnings: tuple[ResultWarning, ...]


def plan_cases(
    models: Sequence[Model], boards: Sequence[Board], runtimes: Sequence[str], options: Options
) -> Plan:
    selections = {board.name: select_runtimes(runtimes, board) for board in boards}
    warnings = [
        ResultWarning(code=code, message=message, board=board)
        for board, selection in selections.items()
        for code, message in chain(selection.warnings, *(r.warnings for r in selection.runtimes))
    ]
    cases = []
    for model in models:
        check_feedable(model)
        for runtime in (each for chosen in selections.values() for each in chosen.runtimes):
            if runtimes or runtime.reads_circle or model.format != "circle":
                is_optional = not runtimes and runtime.target.adapter == "baseline"
                cases.append(Case(model, runtime, options, is_optional))
            else:
                message = f"{runtime.name} does not read .circle; give the .tflite to include it."
                warnings.append(ResultWarning(code="format", message=message, model=model.name))
    return Plan(tuple(cases), tuple(warnings))


def collect(warnings: Iterable[ResultWarning], outcomes: Sequence[Outcome]) -> Result:
    runs = tuple(outcome.run for outcome in outcomes)
    raised = (warning for outcome in outcomes for warning in outcome.warnings)
    return Result(runs=runs, warnings=tuple(dict.fromkeys([*warnings, *raised, *audit(runs)])))
