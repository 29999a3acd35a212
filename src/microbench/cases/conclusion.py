"""Put a case's verdict, figures and warnings together as its outcome."""

from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from microbench.board.qemu import qemu_version
from microbench.cases.case import Built, Case, fingerprint
from microbench.cases.checking import summarise_check
from microbench.cases.figures import figures, unit_of
from microbench.cases.verdict import judge, log_lines, without_folders
from microbench.cases.warnings import run_warnings
from microbench.check.workload import Workload
from microbench.errors import DoesNotFitError, MicrobenchError, UnsupportedError
from microbench.measure.protocol import Counter
from microbench.measure.sequence import Measurement
from microbench.model import facts
from microbench.model.graph import Model, Tensors
from microbench.results.schema import BoardInfo, Limit, ModelInfo, ResultWarning, Run, Status, Time

_COUNTERS: dict[int, Literal["dwt", "systick", "user"]] = {
    Counter.DWT: "dwt",
    Counter.SYSTICK: "systick",
    Counter.USER: "user",
}


@dataclass(frozen=True)
class Outcome:
    run: Run
    warnings: tuple[ResultWarning, ...] = ()
    outputs: tuple[Tensors, ...] = ()
    """What the device computed for each sample that it reached."""


def refused(case: Case, error: MicrobenchError) -> Outcome:
    """The outcome of a case that never reached the device."""
    status: Status = "unsupported" if isinstance(error, UnsupportedError) else "error"
    status = "does_not_fit" if isinstance(error, DoesNotFitError) else status
    return Outcome(_bare_run(case, status, without_folders(str(error))))


def conclude(case: Case, built: Built, workload: Workload, measured: Measurement) -> Outcome:
    check = summarise_check(workload, measured)
    verdict = judge(case, built, workload, measured)
    run = _bare_run(case, verdict.status, verdict.reason)
    if not measured.passes:
        return Outcome(replace(run, check=check))
    last = measured.plain or measured.passes[0]
    run = replace(run, check=check, log=log_lines(last.log), fingerprint=fingerprint(case, built))
    if measured.emulator:
        run = replace(run, board=replace(run.board, emulator=measured.emulator))

    if not case.board.is_emulated:
        hello = last.hello
        board = replace(
            run.board,
            clock_hz=hello.clock_hz,
            wait_states=hello.wait_states,
            caches=None if hello.caches is None else bool(hello.caches),
            counter=_COUNTERS.get(hello.counter),
            arena_address=last.setup.arena_address if last.setup else None,
        )
        run = replace(run, board=board)
    if measured.plain and verdict.status in ("ok", "unverified"):
        run = replace(run, **vars(figures(case, built, workload, measured, measured.plain)))
        run = _held_to_limits(case, run)

    outputs = tuple(each.outputs for each in last.performed[: workload.sample_count])
    return Outcome(run, run_warnings(run, case.board, workload, measured), outputs)


def model_info(model: Model) -> ModelInfo:
    return ModelInfo(name=model.name, sha256=model.sha256, macs=facts.total_macs(model))


def _bare_run(case: Case, status: Status, reason: str | None) -> Run:
    board = case.board
    emulator = qemu_version() if board.is_emulated else None
    return Run(
        model=model_info(case.model),
        board=BoardInfo(name=board.name, core=board.core.name, emulator=emulator),
        runtime=case.runtime.info,
        status=status,
        reason=reason,
        time=Time(unit=unit_of(case)),
        expected=case.is_optional and status == "unsupported",
    )


def _held_to_limits(case: Case, run: Run) -> Run:
    options = case.options
    demands: tuple[tuple[Literal["ram", "flash", "time"], int | None, int | None], ...] = (
        ("ram", options.max_ram, run.memory.ram_total),
        ("flash", options.max_flash, run.memory.flash_total),
        ("time", options.max_time, run.time.inference),
    )
    limits = tuple(
        Limit(metric=metric, limit=most, headroom=most - needed)
        for metric, most, needed in demands
        if most is not None and needed is not None
    )
    units = {"ram": "bytes of RAM", "flash": "bytes of flash", "time": run.time.unit}
    shortfalls = " and ".join(
        f"{-each.headroom:,} {units[each.metric]} over the limit of {each.limit:,}"
        for each in limits
        if each.headroom < 0
    )
    if shortfalls and run.status == "ok":
        return replace(run, limits=limits, status="does_not_fit", reason=f"It is {shortfalls}.")
    return replace(run, limits=limits)
