"""Which inference runtime should run this model on this microcontroller, and at what cost?

The functions here mirror the commands. Each is imported on first use, so that starting the
command line does not load NumPy.
"""

import importlib
from typing import TYPE_CHECKING

from microbench.errors import MicrobenchError
from microbench.version import __version__

if TYPE_CHECKING:
    from microbench.api.boards import boards
    from microbench.api.cache import cache_info, clear_cache, prune_cache
    from microbench.api.chips import chips
    from microbench.api.compare import compare
    from microbench.api.convert import convert
    from microbench.api.diff import diff
    from microbench.api.doctor import doctor
    from microbench.api.export import export
    from microbench.api.history import history
    from microbench.api.inspect import inspect
    from microbench.api.operators import operators
    from microbench.api.optimize import optimize
    from microbench.api.profile import profile
    from microbench.api.rank import rank
    from microbench.api.report import report
    from microbench.api.run import run
    from microbench.api.runtimes import add_runtime, list_runtimes, remove_runtime
    from microbench.api.scaffold import scaffold
    from microbench.api.validate import validate
    from microbench.results.schema import Result, Run
    from microbench.results.store import load, save

__all__ = [
    "MicrobenchError",
    "Result",
    "Run",
    "__version__",
    "add_runtime",
    "boards",
    "cache_info",
    "chips",
    "clear_cache",
    "compare",
    "convert",
    "diff",
    "doctor",
    "export",
    "history",
    "inspect",
    "list_runtimes",
    "load",
    "operators",
    "optimize",
    "profile",
    "prune_cache",
    "rank",
    "remove_runtime",
    "report",
    "run",
    "save",
    "scaffold",
    "validate",
]

_ELSEWHERE = {
    "Result": "results.schema",
    "Run": "results.schema",
    "load": "results.store",
    "save": "results.store",
    "cache_info": "api.cache",
    "clear_cache": "api.cache",
    "prune_cache": "api.cache",
    "add_runtime": "api.runtimes",
    "list_runtimes": "api.runtimes",
    "remove_runtime": "api.runtimes",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'microbench' has no attribute '{name}'")
    module = importlib.import_module(f"microbench.{_ELSEWHERE.get(name, f'api.{name}')}")
    return getattr(module, name)


def __dir__() -> list[str]:
    return __all__
