"""microbench.scaffold"""

from pathlib import Path

from microbench.api.measuring import ModelSource, carry_out, load_models, plan_for
from microbench.board.catalogue import DEFAULT_BOARD, find_board
from microbench.check.samples import seeded_samples
from microbench.dataset.reading import Resize, SampleSource
from microbench.errors import MicrobenchError
from microbench.exporting.project import write_folder
from microbench.exporting.scaffold import MARK, scaffold_files
from microbench.model.shapes import ShapeSource
from microbench.running.options import Options
from microbench.running.scheduler import Execution
from microbench.runtimes.selection import named_runtime
from microbench.support.files import PathLike, check_writable


def scaffold(
    model: ModelSource,
    output: PathLike,
    runtime: str,
    *,
    board: str = DEFAULT_BOARD,
    shape: ShapeSource | None = None,
    input: SampleSource | None = None,
    input_type: str | None = None,
    input_range: str | tuple[float, float] | None = None,
    resize: Resize | None = None,
    expected: SampleSource | None = None,
    expected_type: str | None = None,
) -> Path:
    """Measure a model, write the application code that runs it to a folder, and return that."""
    options, folder = Options.among(locals()), Path(output)
    chosen_board = find_board(board)
    chosen = named_runtime(runtime, chosen_board)
    if chosen.application is None:
        raise MicrobenchError(
            f"There is no scaffold for {runtime}", "choose a runtime from `microbench runtime add`"
        )
    check_writable(folder / "CMakeLists.txt")
    plan = plan_for(models := load_models(model, options), [chosen_board], [runtime], options)
    _, (outcome,) = carry_out(plan, Execution(keeps_outputs=True), None)
    run, shaped = outcome.run, options.model_for(models[0])
    if run.status != "ok":
        problem = (
            f"{run.model.name} is {run.status} on {runtime}, so nothing was written. {run.reason}"
        )
        raise MicrobenchError(problem.rstrip("."))
    inputs = (options.given_for(shaped).data.inputs or seeded_samples(shaped, options.seed))[0]
    recipe = chosen.application(shaped)
    write_folder(
        folder, scaffold_files(chosen.target, recipe, shaped, run, inputs, outcome.outputs[0]), MARK
    )
    return folder
