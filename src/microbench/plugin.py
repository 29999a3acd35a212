"""All that a package needs to add a runtime. docs/extending.md explains, and examples/ has one."""

from microbench.board.catalogue import Board
from microbench.errors import MicrobenchError, UnsupportedError
from microbench.image.recipe import Recipe, Source
from microbench.model.graph import Model, Operator, Tensor
from microbench.results.schema import ResultWarning
from microbench.runtimes.protocol import NoFitError, Plugin, Runtime
from microbench.support.cache import remembered
from microbench.support.processes import ToolTimeoutError
from microbench.support.processes import run as run_tool
from microbench.support.settings import Entry

__all__ = [
    "Board",
    "Entry",
    "MicrobenchError",
    "Model",
    "NoFitError",
    "Operator",
    "Plugin",
    "Recipe",
    "ResultWarning",
    "Runtime",
    "Source",
    "Tensor",
    "ToolTimeoutError",
    "UnsupportedError",
    "remembered",
    "run_tool",
]
