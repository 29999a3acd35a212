"""microbench.compare"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

from microbench.api.measuring import (
    ModelSource,
    as_list,
    carry_out,
    keep_folder,
    load_models,
    plan_for,
    with_label,
)
from microbench.board.connection import choose_boards
from microbench.board.entries import Command, Connection
from microbench.dataset.arrays import write_outputs
from microbench.dataset.label_files import ClassSource, LabelSource
from microbench.dataset.reading import Resize, SampleSource
from microbench.model.shapes import ShapeSource
from microbench.results.merge import with_stored
from microbench.results.schema import Result
from microbench.results.store import load
from microbench.running.keeping import file_stem
from microbench.running.limits import stored_within_limits
from microbench.running.options import Options
from microbench.running.outcome import Outcome
from microbench.running.scheduler import Execution, Progress
from microbench.support.files import PathLike, check_writable


def compare(
    models: ModelSource | Iterable[ModelSource],
    boards: str | Iterable[str] = (),
    runtimes: str | Iterable[str] = (),
    *,
    chips: str | Iterable[str] = (),
    shape: ShapeSource | None = None,
    input: SampleSource | None = None,
    input_type: str | None = None,
    input_range: str | tuple[float, float] | None = None,
    resize: Resize | None = None,
    expected: SampleSource | None = None,
    expected_type: str | None = None,
    labels: LabelSource | None = None,
    label_column: str | int | None = None,
    label_output: int | None = None,
    classes: ClassSource | None = None,
    seed: int = 0,
    atol: float | None = None,
    rtol: float | None = None,
    max_ram: int | str | None = None,
    max_flash: int | str | None = None,
    max_time: int | str | None = None,
    min_accuracy: float | str | None = None,
    runs: int | None = None,
    timeout: float | None = None,
    clock: int | str | None = None,
    with_results: PathLike | Iterable[PathLike] = (),
    save_outputs: PathLike | None = None,
    port: str | None = None,
    probe: str | None = None,
    baud: int | None = None,
    flasher: Literal["openocd", "pyocd"] | None = None,
    flash_command: Command | None = None,
    reset_command: Command | None = None,
    no_flash: bool = False,
    label: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    keep: PathLike | None = None,
    progress: Progress | None = None,
) -> Result:
    """Run each model on each board, chip and runtime. The arguments are the command's options.

    A run that fails is a Run with its status and reason. Bad input raises MicrobenchError.
    """
    options = Options.among(locals())
    connection = Connection(
        port=port,
        probe=probe,
        baud=baud,
        flasher=flasher,
        flash_command=flash_command,
        reset_command=reset_command,
    )
    chosen_boards = choose_boards(as_list(boards), connection, no_flash, as_list(chips))
    loaded = load_models(models, options)
    stored = [
        stored_within_limits(load(path), chosen_boards, options) for path in as_list(with_results)
    ]
    if save_outputs is not None:
        check_writable(Path(save_outputs, "outputs.npz"))
    if no_flash:
        from microbench.running.flashed import plan_flashed

        plan = plan_flashed(loaded, chosen_boards[0], as_list(runtimes), options)
    else:
        plan = plan_for(loaded, chosen_boards, as_list(runtimes), options)
    execution = Execution(
        jobs=jobs, keep=keep_folder(keep), keeps_outputs=save_outputs is not None, progress=progress
    )
    result, outcomes = carry_out(plan, execution, scheduler)
    if save_outputs is not None:
        _save_outputs(Path(save_outputs), outcomes)
    return with_stored(with_label(result, label), stored)


def _save_outputs(folder: Path, outcomes: Sequence[Outcome]) -> None:
    taken = set()
    for outcome in (outcome for outcome in outcomes if outcome.outputs):
        run = outcome.run
        name = file_stem(Path(run.model.name).stem, run.board.name, run.runtime.name)
        if name in taken:
            name += f".{run.model.sha256[:8]}"
        taken.add(name)
        # Of the seeded samples only the first is kept, so the arrays have the model's shapes.
        samples = outcome.outputs if run.check.seed is None else outcome.outputs[:1]
        write_outputs(folder / f"{name}.npz", samples)
