"""What the functions that measure share: their arguments, and carrying out a plan."""

import contextlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from msgspec import structs

from microbench.board.catalogue import Board
from microbench.errors import MicrobenchError
from microbench.model.graph import Model
from microbench.model.load import load_model
from microbench.results.schema import Result
from microbench.running.options import Options
from microbench.running.outcome import Outcome
from microbench.running.plan import Plan, check_data_suits, collect, plan_columns
from microbench.running.remote import dask_cluster
from microbench.running.scheduler import Execution, run_plan
from microbench.runtimes.selection import select_runtimes
from microbench.support.files import PathLike, check_writable

ModelSource = PathLike | bytes
Item = TypeVar("Item", bound=ModelSource)


def as_list(one_or_more: Item | Iterable[Item]) -> list[Item]:
    if isinstance(one_or_more, str | bytes | os.PathLike):
        return [one_or_more]
    return list(dict.fromkeys(one_or_more))


def load_models(sources: ModelSource | Iterable[ModelSource], options: Options) -> list[Model]:
    """Also checks that the options' inputs and expected outputs suit them."""
    listed = [bytes(sources)] if isinstance(sources, bytearray | memoryview) else as_list(sources)
    models = {(model.name, model.sha256): model for model in map(load_model, listed)}
    if not models:
        raise MicrobenchError("No model was given", "name a model file")
    check_data_suits(models.values(), options)
    return list(models.values())


def plan_for(
    models: Sequence[Model], boards: Sequence[Board], runtimes: Sequence[str], options: Options
) -> Plan:
    for board in boards:
        options.check_suits(board)
    selections = [(board, select_runtimes(runtimes, board)) for board in boards]
    loaders = [partial(lambda model: model, model) for model in models]
    return plan_columns(loaders, selections, lambda *names: options)


def with_label(result: Result, label: str | None) -> Result:
    """It also clears the label that a resumed suite's earlier runs had."""
    runs = tuple(structs.replace(run, label=label or None) for run in result.runs)
    return structs.replace(result, runs=runs)


def keep_folder(keep: PathLike | None) -> Path | None:
    if keep is None:
        return None
    check_writable(Path(keep, "build.log"))
    return Path(keep)


def carry_out(
    plan: Plan, execution: Execution, scheduler: str | None
) -> tuple[Result, list[Outcome]]:
    """Run the plan here, or with its emulated cases on the Dask cluster at `scheduler`."""
    with contextlib.ExitStack() as stack:
        if scheduler:
            executor, threads = stack.enter_context(dask_cluster(scheduler))
            jobs = execution.jobs or threads + 1  # one more is being built meanwhile
            execution = replace(execution, executor=executor, jobs=jobs)
        raised, outcomes = run_plan(plan, execution)
    return collect(raised, outcomes), outcomes
