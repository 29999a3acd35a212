"""microbench.export"""

import contextlib
from pathlib import Path
from typing import Unpack

from microbench.board.catalogue import DEFAULT_BOARD, all_boards, find_board
from microbench.check.workload import check_feedable
from microbench.errors import MicrobenchError
from microbench.exporting.project import MARK, ample_arena, project_files, write_folder
from microbench.model.load import load_model
from microbench.running.option_table import ModelKeywords, with_keywords
from microbench.running.options import Options
from microbench.runtimes.protocol import NoFitError, Runtime
from microbench.runtimes.selection import named_runtime
from microbench.support.files import PathLike
from microbench.support.quantities import as_size


@with_keywords
def export(
    model: PathLike | bytes,
    output: PathLike,
    runtime: str = "baseline",
    *,
    board: str | None = None,
    arena: int | str | None = None,
    **keywords: Unpack[ModelKeywords],
) -> Path:
    """Write the harness, the runtime's adapter and the model to a folder, and return it."""
    arena = as_size("arena", arena)
    if arena is not None and arena >= 1 << 31:
        raise MicrobenchError(f"An arena of {arena:,} bytes is impossible", "give one such as 64K")
    loaded = Options.parse(keywords).model_for(load_model(model))
    chosen, folder = _runtime(runtime, board), Path(output)
    check_feedable(loaded)
    if loaded.format not in chosen.formats:
        raise MicrobenchError(
            f"{runtime} does not read .{loaded.format} models", f"give the .{chosen.formats[0]}"
        )
    files = project_files(
        chosen.target, chosen.recipe(loaded), loaded, arena or ample_arena(loaded)
    )
    write_folder(folder, files, MARK)
    return folder


def _runtime(name: str, board: str | None) -> Runtime:
    """A board is needed only to choose between builds, or for code that suits one core."""
    by_library = {}
    for candidate in () if board else all_boards().values():
        with contextlib.suppress(NoFitError):
            runtime = named_runtime(name, candidate)
            if runtime.is_for_one_core:
                raise MicrobenchError(
                    f"{name} writes code for one core", "name a board with your core in --board"
                )
            by_library[tuple(runtime.build.libraries.values())] = runtime
    if len(by_library) > 1:
        cores = ", ".join(str(runtime.build.core) for runtime in by_library.values())
        raise MicrobenchError(
            f"{name} holds several builds ({cores})", "name a board with your core in --board"
        )
    if by_library:
        return by_library.popitem()[1]
    return named_runtime(name, find_board(board or DEFAULT_BOARD))
