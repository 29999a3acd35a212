"""Loops of known cost, timed on a board and estimated for its chip as `compare --chip` would."""

import numpy as np

from microbench.board.catalogue import Board, board_for_chip
from microbench.board.chips import Chip, all_chips, chip_of_part
from microbench.board.connection import device_for
from microbench.diagnostics import firmware
from microbench.diagnostics.diagnosis import Diagnosis, well
from microbench.errors import MicrobenchError
from microbench.model.load import load_model
from microbench.results.schema import BuildInfo, Run
from microbench.running.case import Case, RuntimeOnBoard
from microbench.running.options import Options
from microbench.running.pipeline import Workloads, run_case
from microbench.runtimes.protocol import Runtime
from microbench.wire.session import Session


def against_estimate(board: Board, session: Session) -> Diagnosis:
    """Time the loops on the board, and return a table of their cycles beside the estimates."""
    loops, clock_hz = firmware.loops(board), session.hello.clock_hz
    timed = [firmware.cycles_of(session, loop) for loop in loops]
    titles: tuple[str, ...] = ("Loop", "Instructions", "Cycles")
    rows: list[tuple[str, ...]] = [
        (loop.name, f"{loop.turns * loop.instructions:,}", f"{cycles:,}")
        for loop, cycles in zip(loops, timed, strict=True)
    ]
    try:
        chip = _chip_of(board)
        estimates = [_estimate(emulated(board, chip.name, loop, clock_hz)) for loop in loops]
    except MicrobenchError as error:
        return well(f"timed, but with no estimate beside them. {error.message}.", (titles, *rows))
    rows = [
        (*row, f"{estimated:,}", f"{estimated / cycles - 1:+.0%}")
        for row, cycles, estimated in zip(rows, timed, estimates, strict=True)
    ]
    detail = f"as timed here, and as `compare --chip {chip.name}` would estimate them"
    assumed = chip.waits(chip.entry.wait_states, clock_hz or chip.clock_hz)
    if session.hello.wait_states not in (None, assumed):
        detail += f", with {assumed} wait states where the board has {session.hello.wait_states}"
    return well(detail, ((*titles, "Estimate", "Error"), *rows))


def _chip_of(board: Board) -> Chip:
    """Return the board's chip, or raise an error if microbench does not know it."""
    part = (board.entry.chip or "").lower()
    if not part:
        raise MicrobenchError("The board's entry names no `chip`")
    if chip := chip_of_part(part, all_chips()):
        return chip
    raise MicrobenchError(f"`microbench chips` does not list the {part}")


def emulated(board: Board, chip: str, loop: firmware.Loop, clock_hz: int | None) -> Run:
    """Run one loop in QEMU, as an estimate for this chip."""
    stand_in = board_for_chip(chip)
    runtime = Runtime(
        name=firmware.NAME,
        version=None,
        kind="compiler",
        formats=("tflite",),
        build=BuildInfo(),
        target=firmware.target(stand_in),
        recipe=lambda model: firmware.recipe(board),
    )
    # The input chooses the loop. The output is not the model's, so any is accepted.
    options = Options(input=np.full((1, 1), loop.number, np.float32), atol=1e9, clock=clock_hz)
    case = Case(load_model(firmware.MODEL), stand_in, RuntimeOnBoard.of(runtime), options)
    return run_case(case, device_for(stand_in), Workloads()).run


def _estimate(run: Run) -> int:
    if run.estimate is None or run.estimate.cycles is None:
        reason = run.reason or run.not_measured["estimate"]
        raise MicrobenchError(f"The emulator gave no estimate: {reason}".rstrip("."))
    return run.estimate.cycles
