"""Plan for the firmware that a board already runs. Only the handshake says what that is."""

import contextlib
import zlib
from collections.abc import Sequence
from dataclasses import replace

from microbench.board.catalogue import Board
from microbench.board.device import DeviceError
from microbench.board.hardware import connect
from microbench.errors import MicrobenchError, UnsupportedError
from microbench.image.recipe import Recipe
from microbench.model.graph import Model
from microbench.results.schema import RuntimeInfo
from microbench.running.case import Program, RuntimeOnBoard
from microbench.running.options import Options
from microbench.running.plan import Plan, PlanColumn, as_loaders
from microbench.runtimes import custom
from microbench.runtimes.plugins import installed
from microbench.runtimes.protocol import Plugin
from microbench.runtimes.selection import adapter_of
from microbench.wire.protocol import Hello
from microbench.wire.session import Firmware, Session, stale_image

_HANDSHAKE_TIMEOUT = 5


def plan_flashed(
    models: Sequence[Model], board: Board, runtimes: Sequence[str], options: Options
) -> Plan:
    """Return the plan for --no-flash. If a runtime is named, the board must be running it."""
    if len(models) > 1 or len(runtimes) > 1:
        raise MicrobenchError(
            "With --no-flash the board holds one model and one runtime",
            "measure each with --output, and join the results with --with",
        )
    if options.max_ram or options.max_flash:
        raise MicrobenchError(
            "With --no-flash, RAM and flash are not measured", "leave out --max-ram and --max-flash"
        )
    name, device = next(iter(runtimes), None), connect(board, flash=False)
    adapter = adapter_of(name) if name else "unknown"
    try:
        with device.reserved(), device.running(b"") as port:
            anything = Firmware(b"", None, None)
            hello = Session(
                port, anything, _HANDSHAKE_TIMEOUT, 0, lambda: device.revive(port, b"")
            ).hello
        if name and hello.adapter != adapter:
            raise stale_image(hello)
        on_board = _on_board(name or hello.adapter, hello)
    except DeviceError as error:
        info = RuntimeInfo(name=name or adapter, adapter=adapter, version=None)
        on_board = RuntimeOnBoard.refusing(info, error)
    columns = (PlanColumn(board, on_board),)
    raised = _plugin_of(on_board.info.adapter).warnings
    return Plan(as_loaders(models), columns, {board.name: device}, lambda *names: options, raised)


def _plugin_of(adapter: str) -> Plugin:
    return installed().plugins.get(adapter, custom.PLUGIN)


def _on_board(name: str, hello: Hello) -> RuntimeOnBoard:
    plugin = _plugin_of(hello.adapter)

    def recipe(model: Model) -> Recipe:
        with contextlib.suppress(UnsupportedError):
            for form in plugin.exported_forms(model):
                if zlib.crc32(form.model) == hello.model_checksum:
                    uses_arena = form.uses_arena and hello.largest_arena > 0
                    return replace(form, sources=(), generated_headers=(), uses_arena=uses_arena)
        raise stale_image(hello)

    def program(model: Model, recipe: Recipe) -> Program:
        firmware = Firmware(b"", None, hello.model_checksum, hello.adapter)
        return Program(recipe, firmware, firmware if hello.is_traced else None, images=None)

    # The user built this firmware, so nothing is known of its build.
    info = RuntimeInfo(name=name, adapter=hello.adapter, version=None, kind=plugin.kind)
    return RuntimeOnBoard(info, recipe, program)
