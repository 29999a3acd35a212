"""microbench.profile"""

from collections.abc import Iterable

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
from microbench.board.entries import Connection
from microbench.dataset.label_files import ClassSource, LabelSource
from microbench.dataset.reading import Resize, SampleSource
from microbench.errors import MicrobenchError
from microbench.model.shapes import ShapeSource
from microbench.results.schema import Result
from microbench.running.options import Options
from microbench.running.scheduler import Execution, Progress
from microbench.support.files import PathLike
from microbench.timing.plugin import find_plugin


def profile(
    model: ModelSource,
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
    label: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    keep: PathLike | None = None,
    progress: Progress | None = None,
) -> Result:
    """As `compare`, with each run's `functions` and `stacks` filled in."""
    options = Options.among(locals(), profile=True)
    chosen = choose_boards(as_list(boards), Connection(), False, as_list(chips))
    for board in chosen:
        if not board.is_emulated:
            raise MicrobenchError(
                f"A profile counts instructions in QEMU, and {board.name} is hardware",
                "use the qemu board with the same core",
            )
    plan = plan_for(load_models(model, options), chosen, as_list(runtimes), options)
    if not scheduler:
        find_plugin()
    execution = Execution(jobs=jobs, keep=keep_folder(keep), progress=progress)
    return with_label(carry_out(plan, execution, scheduler)[0], label)
