"""Single cases, for tests that step into the middle of the pipeline."""

from microbench.board.catalogue import find_board
from microbench.model.load import load_model
from microbench.running.case import Case, Entrant
from microbench.running.options import Options
from microbench.runtimes.selection import named_runtime


def built_case(model, runtime, board):
    """A case, and its program."""
    loaded, found = load_model(model), find_board(board)
    entrant = Entrant.of(named_runtime(runtime, found))
    return Case(loaded, found, entrant, Options()), entrant.program(loaded, entrant.recipe(loaded))
