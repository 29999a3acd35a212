"""The cases that a command asks for, and the result that their outcomes make."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from microbench.board.catalogue import Board
from microbench.board.connection import devices_for
from microbench.board.device import Device
from microbench.board.families import has_unknown_limits
from microbench.errors import MicrobenchError
from microbench.model.graph import Model
from microbench.results import warnings
from microbench.results.fairness import audit
from microbench.results.grouping import grouped
from microbench.results.schema import Result, ResultWarning, Run
from microbench.running.case import Case, RuntimeOnBoard
from microbench.running.chip_search import ChipSearch
from microbench.running.options import Options
from microbench.running.outcome import Outcome, model_info
from microbench.runtimes.protocol import Runtime
from microbench.runtimes.selection import Selection, Unfit, select_runtimes

OptionsFor = Callable[[str, str, str], Options]
"""A function that gives a case's options from the names of its model, runtime and board."""

_NO_SEARCH = ChipSearch()


@dataclass(frozen=True)
class PlanColumn:
    """A runtime on a board. Every model runs in every column, unless its format is not read."""

    board: Board
    runtime: RuntimeOnBoard
    formats: tuple[str, ...] | None = None
    """The model formats to run. It is None for a named runtime, whose refusal must show."""


@dataclass(frozen=True)
class Plan:
    """The cases that a command will run: every model in every column."""

    models: Sequence[Callable[[], Model]]
    """A loader for each model.

    They are called in turn, so that memory does not grow with a suite.
    """
    columns: tuple[PlanColumn, ...]
    devices: Mapping[str, Device]
    """The device of each board, by the board's name."""
    options_for: OptionsFor
    warnings: tuple[ResultWarning, ...] = ()
    expects: Callable[[Run], bool] = lambda run: False
    """A function that says whether a run's status, though not `ok`, is expected."""
    search: ChipSearch = _NO_SEARCH

    @property
    def alike_columns(self) -> list[list[int]]:
        """The columns' positions, grouped where one runtime runs on several chips with one core."""
        keys = (
            (column.board.core, column.runtime.info.name) if column.board.chip else at
            for at, column in enumerate(self.columns)
        )
        return list(grouped((key, at) for at, key in enumerate(keys)).values())

    def case(self, model: Model, column: PlanColumn) -> Case | ResultWarning:
        """Return the case for a model in a column, or the warning that says why there is none."""
        name = column.runtime.info.name
        if column.formats and model.format not in column.formats:
            skipped = warnings.format_(name, model.format, column.formats[0])
            return warnings.about_model(skipped, model_info(model))
        options = self.options_for(model.name, name, column.board.name)
        return Case(options.model_for(model), column.board, column.runtime, options)


def plan_for(
    models: Sequence[Model],
    boards: Sequence[Board],
    runtimes: Sequence[str],
    options: Options,
    search: ChipSearch = _NO_SEARCH,
) -> Plan:
    """Return the plan that runs every model on every board and runtime, with the same options."""
    for board in boards:
        options.check_suits(board)
    selections = [(board, select_runtimes(runtimes, board)) for board in boards]
    return plan_columns(as_loaders(models), selections, lambda *names: options, search=search)


def as_loaders(models: Iterable[Model]) -> list[Callable[[], Model]]:
    """Return models that are already loaded in the form that a Plan takes."""
    return [partial(lambda model: model, model) for model in models]


def plan_columns(
    models: Sequence[Callable[[], Model]],
    selections: Sequence[tuple[Board, Selection]],
    options_for: OptionsFor,
    expects: Callable[[Run], bool] = lambda run: False,
    search: ChipSearch = _NO_SEARCH,
) -> Plan:
    """Return the plan for the selected runtimes. It raises MicrobenchError for an absent board."""
    selections, search = search.narrowed(selections)
    columns = tuple(column for pair in selections for column in _columns(*pair))
    raised = tuple(
        replace(warning, board=board.name)
        for board, selection in selections
        for warning in (
            *_about_board(board),
            *selection.warnings,
            *(w for each in selection.runtimes for w in _about_runtime(each)),
        )
    )
    devices = devices_for([board for board, _ in selections])
    return Plan(models, columns, devices, options_for, (*raised, *search.warnings), expects, search)


def _about_board(board: Board) -> Iterator[ResultWarning]:
    if has_unknown_limits(entry := board.entry):
        yield warnings.unknown_limits(board.name, entry.clock_mhz, entry.wait_states)


def _about_runtime(runtime: Runtime | Unfit) -> Iterator[ResultWarning]:
    if isinstance(runtime, Runtime):
        yield from (replace(warning, runtime=runtime.name) for warning in runtime.warnings)


def _columns(board: Board, selection: Selection) -> Iterator[PlanColumn]:
    for runtime in selection.runtimes:
        if isinstance(runtime, Unfit):
            yield PlanColumn(board, RuntimeOnBoard.refusing(runtime.info, runtime.error))
        else:
            on_board = RuntimeOnBoard.of(runtime, is_unasked=runtime.name in selection.unasked)
            yield PlanColumn(board, on_board, None if selection.is_by_name else runtime.formats)


def check_data_suits(models: Iterable[Model], options: Options) -> None:
    """Refuse, before anything runs, data that does not suit every model."""
    signatures, is_for_one_type = set(), False
    for model in map(options.model_for, models):
        data = options.given_for(model).data
        tensors = (
            *(model.inputs if data.inputs else ()),
            *(model.outputs if data.expected else ()),
        )
        signatures.add(tuple(map(str, tensors)))
        is_for_one_type |= data.is_for_one_type
    if len(signatures) > 1 and is_for_one_type:
        raise MicrobenchError(
            "The models differ in their inputs or outputs, and raw or quantized data cannot serve "
            "them all",
            "give real values, or give each its own data in a suite's [[options]]",
        )


def collect(raised: Iterable[ResultWarning], outcomes: Sequence[Outcome]) -> Result:
    runs = tuple(outcome.run for outcome in outcomes)
    of_runs = (warning for outcome in outcomes for warning in outcome.warnings)
    return Result(runs=runs, warnings=tuple(dict.fromkeys([*raised, *of_runs, *audit(runs)])))
