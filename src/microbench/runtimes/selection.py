"""Choose the runtimes for a board: those named, or else the baseline and all that fit."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from microbench.board.catalogue import DEFAULT_BOARD, Board, all_boards, find_board
from microbench.errors import MicrobenchError, nearest, unknown_name
from microbench.results import warnings
from microbench.results.schema import ResultWarning, RuntimeInfo
from microbench.runtimes.plugins import installed, library_plugins
from microbench.runtimes.protocol import NoFitError, Plugin, Runtime
from microbench.support import settings
from microbench.support.settings import Entry


@dataclass(frozen=True)
class Unfit:
    """A runtime that was asked for by name, and has no build for the board."""

    info: RuntimeInfo
    error: NoFitError


@dataclass(frozen=True)
class Selection:
    """The runtimes to run on one board, and the warnings about those that were left out."""

    runtimes: tuple[Runtime | Unfit, ...]
    warnings: tuple[ResultWarning, ...] = ()
    unasked: frozenset[str] = frozenset()
    """The runtimes that the user neither named nor registered. Their refusals are no failure."""
    is_by_name: bool = False


def select_runtimes(names: Sequence[str], board: Board, *, skips_slow: bool = False) -> Selection:
    if names:
        return Selection(
            tuple(_named_or_unfit(name, board) for name in dict.fromkeys(names)), is_by_name=True
        )
    entries = settings.entries("runtimes")
    ready = {name: plugin for name, plugin in installed().ready.items() if name not in entries}
    yardsticks = [name for name, plugin in ready.items() if plugin.kind == "yardstick"]
    rivals, raised = [], [warnings.broken_plugin(str(why)) for why in installed().broken.values()]
    offered = {name: installed().for_entry(entry) for name, entry in entries.items()} | ready
    slow = [name for name, plugin in offered.items() if skips_slow and plugin.is_slow_to_compile]
    raised += map(warnings.slow_to_compile, slow)
    for name in (name for name in offered if name not in (*yardsticks, *slow)):
        try:
            rivals.append(named_runtime(name, board))
        except NoFitError as error:
            raised.append(warnings.no_fit(str(error), name))
    if not rivals:
        download = how_to_get_one(board)
        # A runtime that does not fit the board may have offered the same download already.
        is_offered = download and any(download in each.message for each in raised)
        raised.append(warnings.only_baseline(None if is_offered else download))
    beside = [named_runtime(name, board) for name in (yardsticks[:1] if rivals else yardsticks)]
    return Selection((*beside, *rivals), tuple(raised), frozenset(ready))


def how_to_get_one(board: Board) -> str | None:
    """Return the command that gives the board a real runtime, with nothing to build."""
    return next(filter(None, (each.how_to_get(board) for each in library_plugins().values())), None)


def named_runtime(name: str, board: Board) -> Runtime:
    """Return the runtime with this name, or raise NoFitError if it has no build for the board."""
    plugin, entry = find_plugin_for(name, board)
    return plugin.runtime(name, board, entry)


def runtime_to_write_for(name: str, board: Board | None) -> Runtime:
    """Return the runtime whose files are to be written.

    A board is needed only to choose between builds, or for code that suits one core.
    """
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
    return named_runtime(name, board or find_board(DEFAULT_BOARD))


def adapter_of(name: str) -> str:
    """Return the name that this runtime's exported firmware reports. It need not be installed."""
    if entry := settings.entries("runtimes").get(name):
        return PurePath(str(entry.table.get("adapter"))).name
    plugin = installed().ready.get(name)
    return plugin.name if plugin else name


def find_plugin_for(name: str, board: Board) -> tuple[Plugin, Entry | None]:
    found, entries = installed(), settings.entries("runtimes")
    if name in entries:
        return found.for_entry(entries[name]), entries[name]
    if name in found.ready:
        return found.ready[name], None
    if why := found.why_missing(name):
        raise why
    to_register = library_plugins()
    match = nearest(name, {*found.ready, *entries, *to_register})
    if match in to_register and match not in entries:
        hint = f"register your build with `microbench runtime add {match} FOLDER`"
        if download := to_register[match].how_to_get(board):
            hint = f"run `{download}`, or {hint}"
        raise MicrobenchError(f"No runtime named '{name}' is registered", hint)
    raise unknown_name("runtime", name, [*found.ready, *entries])


def _named_or_unfit(name: str, board: Board) -> Runtime | Unfit:
    try:
        return named_runtime(name, board)
    except NoFitError as error:
        return Unfit(RuntimeInfo(name=name, adapter=adapter_of(name), version=None), error)
