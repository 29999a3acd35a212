"""Check that the tools on this host, or a physical board, are ready to use."""

import importlib.util
import shutil
from collections.abc import Callable, Iterable
from typing import Unpack

from microbench.api.compare import compare
from microbench.api.runtimes import list_runtimes, settings_files
from microbench.board.catalogue import Board, all_boards
from microbench.board.connection import choose_boards
from microbench.board.entries import Connection
from microbench.board.qemu import PROGRAM, qemu_version
from microbench.diagnostics.diagnosis import Diagnosis
from microbench.diagnostics.sequence import check_bench
from microbench.errors import MicrobenchError
from microbench.image.compiler import compile_source
from microbench.image.recipe import Source
from microbench.image.toolchain import find_toolchain
from microbench.reports.words import listed
from microbench.results.grouping import grouped
from microbench.running.option_table import ConnectionKeywords, checked_values, with_keywords
from microbench.runtimes.plugins import installed
from microbench.runtimes.selection import how_to_get_one
from microbench.support import cache, processes, settings
from microbench.support.text import counted
from microbench.timing.plugin import find_plugin


@with_keywords
def doctor(
    board: str | None = None,
    *,
    on_diagnosis: Callable[[Diagnosis], None] | None = None,
    **keywords: Unpack[ConnectionKeywords],
) -> list[Diagnosis]:
    """Try out the tools and the settings, or a physical board, and return each diagnosis.

    Checking a `board` overwrites its firmware. `on_diagnosis` is called with each diagnosis as soon
    as it is known.
    """
    connection = Connection(**checked_values(ConnectionKeywords, keywords))
    diagnoses: Iterable[Diagnosis]
    if board is None and connection == Connection():
        diagnoses = _check_tools()
    else:
        diagnoses = check_bench(_physical_board(board, connection))
    found = []
    for each in diagnoses:
        found.append(each)
        if on_diagnosis:
            on_diagnosis(each)
    return found


def _physical_board(name: str | None, connection: Connection) -> Board:
    (board,) = choose_boards([name] if name else [], connection, no_flash=False)
    if board.is_emulated:
        raise MicrobenchError(
            f"{board.name} is emulated, so it has no bench to check",
            "name a physical board, or leave out --board to check QEMU",
        )
    return board


def _check_tools() -> list[Diagnosis]:
    found = [
        _try("Cache", lambda: str(cache.content(".probe", b"").parent)),
        _try("Settings", _settings),
        _try("ARM compiler", _compiler),
        _try("QEMU", _qemu),
    ]
    if all(each.is_well for each in found):
        found.append(_try("Trial run", _trial_run))
        found += [
            Diagnosis(
                each.name, not each.problem, each.problem or counted(len(each.builds), "build")
            )
            for each in list_runtimes()
        ]
        if not settings.entries("runtimes") and (downloads := _downloads_by_core()):
            advice = f"none is registered; run {downloads}"
            found.append(Diagnosis("A real runtime", False, advice, False))
    found.append(_try("Profiling", lambda: find_plugin() and "the QEMU plugin loads", False))
    found += [
        Diagnosis(name, False, str(why), False) for name, why in installed().unavailable.items()
    ]
    extras = (
        ("OpenOCD", shutil.which("openocd"), "flashes boards", "install the openocd package"),
        ("pyOCD", importlib.util.find_spec("pyocd"), "flashes boards", "pip install pyocd"),
        (
            "tf-micro wheel",
            importlib.util.find_spec("tflite_micro"),
            "adds a verdict to `inspect`",
            "pip install tflite-micro",
        ),
    )
    return found + [
        Diagnosis(name, bool(present), use if present else f"not found; it {use}: {how}", False)
        for name, present, use, how in extras
    ]


def _downloads_by_core() -> str:
    """Return the commands that download a runtime, each with the cores that it is for."""
    boards = (board for board in all_boards().values() if board.is_emulated)
    offers = dict.fromkeys((how_to_get_one(board), board.core.name.split()[0]) for board in boards)
    by_command = grouped((how, core.removeprefix("Cortex-")) for how, core in offers if how)
    widest_first = sorted(by_command.items(), key=lambda each: -len(each[1]))
    return ", or ".join(f"`{how}` for Cortex-{listed(cores)}" for how, cores in widest_first)


def _try(subject: str, check: Callable[[], object], is_required: bool = True) -> Diagnosis:
    try:
        return Diagnosis(subject, True, str(check()), is_required)
    except MicrobenchError as error:
        return Diagnosis(subject, False, str(error), is_required)


def _settings() -> str:
    all_boards()
    settings.entries("runtimes")
    return settings_files()


def _compiler() -> str:
    toolchain = find_toolchain()
    source = Source("headers.cc", "#include <cstdlib>\n#include <new>\n")
    compile_source(toolchain, source, ["-mcpu=cortex-m3"], "probe")
    return f"{toolchain.version}, with newlib and libstdc++"


def _qemu() -> str:
    machines = processes.run([processes.require(PROGRAM), "-machine", "help"]).stdout.split()
    boards = (board for board in all_boards().values() if board.is_emulated)
    missing = [board.name for board in boards if board.entry.qemu not in machines]
    return qemu_version() + (f", too old for {', '.join(missing)}" if missing else "")


def _trial_run() -> str:
    (run,) = compare("sine.tflite", "qemu-m3", "baseline").runs
    if run.status != "ok":
        raise MicrobenchError(f"sine.tflite on qemu-m3 is {run.status}: {run.reason}".rstrip("."))
    return "sine.tflite runs on qemu-m3 and matches LiteRT"
