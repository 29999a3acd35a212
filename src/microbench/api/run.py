"""microbench.run"""

from concurrent.futures import Executor
from pathlib import Path

from microbench.api.measuring import carry_out, keep_folder, with_label
from microbench.errors import MicrobenchError
from microbench.reports import format_for
from microbench.results.schema import Result
from microbench.results.store import save
from microbench.running.journal import journal_for
from microbench.running.scheduler import Execution, Progress
from microbench.running.suite_file import read_suite
from microbench.support.files import PathLike, check_writable


def run(
    suite: PathLike,
    output: PathLike,
    *,
    resume: bool = False,
    label: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
    keep: PathLike | None = None,
    progress: Progress | None = None,
) -> Result:
    """Run a suite file and save its result.

    Emulated cases are built here. They are measured here too, or through `executor`, or on the
    Dask cluster at `scheduler`, with `jobs` of them under way at once.
    """
    checked, path = read_suite(Path(suite)), Path(output)
    check_writable(path, (suite, *checked.files))
    if format_for(path) not in (None, "json"):
        raise MicrobenchError(
            f"A suite's result is JSON, which {path.name} does not suggest",
            "give a .json file, and make other formats from it with `microbench report`",
        )
    plan, folder = checked.plan(), keep_folder(keep)
    with journal_for(path, resume) as journal:
        execution = Execution(
            jobs=jobs, executor=executor, journal=journal, keep=folder, progress=progress
        )
        result, _ = carry_out(plan, execution, scheduler)
        result = with_label(result, label)
        save(result, path)
    if journal and resume:
        journal.log_reuse(len(result.runs))
    return result
