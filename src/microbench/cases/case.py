"""A case, and its images built into a job."""

import contextlib
from dataclasses import dataclass

from microbench.board.catalogue import Board
from microbench.board.device import Device
from microbench.check.workload import Given, Workload
from microbench.errors import DoesNotFitError, MicrobenchError, UnsupportedError
from microbench.files import digest
from microbench.image.build import Image, build_image
from microbench.image.recipe import Recipe
from microbench.measure.sequence import Job
from microbench.measure.session import Firmware
from microbench.model import facts
from microbench.model.graph import Model
from microbench.runtimes.adapter import Runtime
from microbench.version import __version__

_RUNS_ON_HARDWARE = 10
_SLOWEST_CLOCK_HZ = 10_000


@dataclass(frozen=True, kw_only=True)
class Options:
    given: Given = Given()  # noqa: RUF009 - frozen
    runs: int | None = None
    timeout: float | None = None
    max_ram: int | None = None
    max_flash: int | None = None
    max_time: int | None = None
    clock_hz: int | None = None
    """Estimate cycles and milliseconds at this clock."""
    profile: bool = False

    def __post_init__(self) -> None:
        for name in ("runs", "timeout", "max_ram", "max_flash", "max_time", "clock_hz"):
            value = getattr(self, name)
            if value is not None and not value > 0:
                raise MicrobenchError(f"{name} is {value}", "give a number above 0")
        if self.clock_hz and self.clock_hz < _SLOWEST_CLOCK_HZ:
            raise MicrobenchError(
                f"No core runs at {self.clock_hz} Hz", f"give the unit, as in {self.clock_hz}MHz"
            )

    def runs_on(self, board: Board) -> int:
        return self.runs or (1 if board.is_emulated else _RUNS_ON_HARDWARE)


@dataclass(frozen=True)
class Case:
    model: Model
    runtime: Runtime
    options: Options
    is_optional: bool = False
    """Nobody asked for this runtime by name, so `unsupported` fails nothing."""

    @property
    def board(self) -> Board:
        return self.runtime.target.board


@dataclass(frozen=True)
class Built:
    recipe: Recipe
    plain: Image
    traced: Image | None
    """None if only the plain image fits the board."""


def build(case: Case) -> Built:
    """Raises UnsupportedError, DoesNotFitError or BuildError for a case that cannot run."""
    model, board, target = case.model, case.board, case.runtime.target
    if model.format == "circle" and not case.runtime.reads_circle:
        raise UnsupportedError(f"{case.runtime.name} does not read .circle models")
    recipe = case.runtime.recipe(model)
    for operator in model.main.operators:
        for tensor in (*model.inputs_of(operator), *model.outputs_of(operator)):
            if tensor.data is None and tensor.size > board.entry.ram:
                raise DoesNotFitError(
                    f"A {tensor} tensor of {operator} takes {tensor.size:,} bytes, and "
                    f"{board.name} has {board.entry.ram:,} bytes of RAM"
                )
    plain, traced = build_image(target, recipe, model, traced=False), None
    with contextlib.suppress(DoesNotFitError):
        traced = build_image(target, recipe, model, traced=True)
    return Built(recipe, plain, traced)


def fingerprint(case: Case, built: Built) -> str:
    """Changes with anything that could change the case's outcome."""
    images = [image.checksum for image in (built.plain, built.traced) if image]
    names = (case.model.name, case.model.sha256, case.board.name, case.runtime.info)
    return digest(__version__, images, names, case.options)[:32]


def make_job(case: Case, built: Built, workload: Workload, device: Device) -> Job:
    def firmware(image: Image) -> Firmware:
        return Firmware(image.path.read_bytes(), image.image_id, image.model_checksum)

    # Enough for a debug build doing soft float, on a busy host or at a board's reset clock.
    seconds_each = 5e-6 if case.board.is_emulated else 5e-5
    return Job(
        device=device,
        workload=workload,
        plain=firmware(built.plain),
        traced=firmware(built.traced) if built.traced else None,
        uses_arena=built.recipe.uses_arena,
        step_timeout=case.options.timeout or 20 + facts.work(case.model) * seconds_each,
        reply_timeout=20 if case.board.is_emulated else 5,
    )
