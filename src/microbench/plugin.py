"""All that a package needs to add a runtime. docs/runtimes.md explains, and examples/ has one."""

from microbench.board.catalogue import Board
from microbench.errors import MicrobenchError, UnsupportedError
from microbench.image.recipe import Recipe, Source
from microbench.model.graph import Model, Operator, Tensor
from microbench.runtimes.protocol import NoFitError, Plugin, Runtime
from microbench.settings import Entry

__all__ = [
    "Board",
    "Entry",
    "MicrobenchError",
    "Model",
    "NoFitError",
    "Operator",
    "Plugin",
    "Recipe",
    "Runtime",
    "Source",
    "Tensor",
    "UnsupportedError",
]
