"""Run the operator matrix: small models that show which operators each runtime gets right."""

from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from microbench import reports
from microbench.api.measuring import as_list
from microbench.board.connection import choose_boards
from microbench.board.entries import Connection
from microbench.errors import unknown_name
from microbench.matrix.catalogue import choose_cases
from microbench.results.schema import Result
from microbench.running import bug_reports
from microbench.running.journal import journal_for
from microbench.running.matrix_plan import plan_matrix, with_verdicts
from microbench.running.option_table import ExecutionKeywords, with_keywords
from microbench.running.options import Options
from microbench.running.scheduler import Execution, Progress, carry_out
from microbench.support.files import PathLike, write_atomically
from microbench.support.log import logger
from microbench.support.outputs import check_writable
from microbench.support.text import counted


@with_keywords
def operators(
    runtimes: str | Iterable[str] = (),
    boards: str | Iterable[str] = (),
    only: str | Iterable[str] = (),
    *,
    output: PathLike | None = None,
    format: str | None = None,
    resume: bool = False,
    save_failures: PathLike | None = None,
    timeout: float | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
    **keywords: Unpack[ExecutionKeywords],
) -> Result:
    """Run the operator matrix, or the cases that `only` names, and return the result.

    Each run's `probe` holds its verdict. If `output` is given, the matrix is written there, in
    `format` or else the one that its name implies. Cases are then saved as they end, so that
    `resume` can go on from them.
    """
    execution = Execution.parse(
        keywords, executor=executor, progress=progress, gives_next_steps=False
    )
    options = Options.parse({"timeout": timeout})
    cases, path = choose_cases(as_list(only)), None if output is None else Path(output)
    if format not in (None, *reports.FORMATS):
        raise unknown_name("format", str(format), reports.FORMATS)
    if path:
        check_writable(path)
        format = format or reports.format_for(path) or "table"
    if save_failures is not None:
        check_writable(Path(save_failures, "README.txt"))
    chosen_boards = choose_boards(as_list(boards), Connection(), False)
    plan = plan_matrix(cases, chosen_boards, as_list(runtimes), options)

    with journal_for(path, resume, is_result=format == "json") as journal:
        measured, _ = carry_out(plan, replace(execution, journal=journal))
        result = with_verdicts(measured, cases, plan)
        if path and format:
            write_atomically(path, reports.render(result, format).encode())
    if journal and resume:
        journal.log_reuse(len(result.runs))
    if save_failures is not None:
        saved = bug_reports.save_failures(result, cases, Path(save_failures))
        logger.info("Saved %s in %s.", counted(saved, "failing case"), save_failures)
    return result
