"""Single cases, for tests that step into the middle of the pipeline."""

from microbench.board.catalogue import find_board
from microbench.model.load import load_model
from microbench.running.case import Case, RuntimeOnBoard
from microbench.running.options import Options
from microbench.runtimes.selection import named_runtime


def built_case(model, runtime, board):
    """A case, and its program."""
    loaded, found = load_model(model), find_board(board)
    on_board = RuntimeOnBoard.of(named_runtime(runtime, found))
    return Case(loaded, found, on_board, Options()), on_board.program(
        loaded, on_board.recipe(loaded)
    )
