"""The options that shape a measurement. Every command and every suite has the same ones."""

import contextlib
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from fractions import Fraction
from pathlib import PurePath
from typing import Any

from microbench.board.catalogue import Board
from microbench.check.bounds import Tolerance
from microbench.check.workload import InputSettings, check_feedable
from microbench.dataset.load import DataOptions, Dataset, load_dataset
from microbench.dataset.reading import parse_resize, parse_span, parse_type
from microbench.errors import MicrobenchError
from microbench.model.graph import Model
from microbench.model.shapes import Shapes, parse_shapes, with_shapes
from microbench.support.quantities import Duration, as_frequency, as_size, as_time

_RUNS_ON_HARDWARE = 10
_SLOWEST_CLOCK_HZ = 10_000


@dataclass(frozen=True, kw_only=True)
class Options(DataOptions):
    shape: Shapes = ()
    seed: int = 0
    atol: float | None = None
    rtol: float | None = None
    runs: int | None = None
    timeout: float | None = None
    max_ram: int | None = None
    max_flash: int | None = None
    max_time: int | None = None
    """In the board's unit."""
    max_duration: int | None = None
    """In microseconds. Users give it as a `max_time` with a unit."""
    min_accuracy: Fraction | None = None
    clock: int | None = None
    """Estimate cycles and milliseconds at this many hertz."""
    profile: bool = False
    _datasets: dict[object, Dataset] = field(default_factory=dict, init=False, compare=False)
    """What was read to check the data is kept for the cases, since reading can take minutes."""

    @classmethod
    def parse(cls, **given: Any) -> "Options":
        """Check the options as a user wrote them. A size or a clock may be text, as "64K" is."""
        for name in ("max_ram", "max_flash"):
            given[name] = as_size(name, given.get(name))
        given["clock"] = as_frequency("clock", given.get("clock"))
        if isinstance(time := as_time("max_time", given.pop("max_time", None)), Duration):
            given["max_duration"] = time.microseconds
        else:
            given["max_time"] = time
        given["shape"] = parse_shapes(given.get("shape"))
        for name, parse in _PARSERS.items():
            given[name] = parse(given.get(name))
        options = cls(**given)
        for name in ("runs", "timeout", "max_time"):
            if (value := getattr(options, name)) is not None and not value > 0:
                raise MicrobenchError(f"{name} is {value}", "give a number above 0")
        if options.clock and options.clock < _SLOWEST_CLOCK_HZ:
            raise MicrobenchError(
                f"No core runs at {options.clock} Hz", f"give the unit, as in {options.clock}MHz"
            )
        if not all(each is None or 0 <= each < math.inf for each in (options.atol, options.rtol)):
            raise MicrobenchError(
                "A tolerance is negative or not finite", "give a number from 0 up"
            )
        return options

    @classmethod
    def among(cls, arguments: Mapping[str, Any], **more: Any) -> "Options":
        """Parse those of a function's arguments that are options."""
        names = (each.name for each in fields(cls) if each.name in arguments)
        return cls.parse(**{name: arguments[name] for name in names}, **more)

    def clock_on(self, board: Board) -> int | None:
        """The hertz at which to estimate, if an estimate is wanted."""
        return self.clock or (board.chip.clock_hz if board.chip else None)

    def check_suits(self, board: Board) -> None:
        if board.chip and self.clock:
            board.chip.check_clock(self.clock)
        if self.max_duration and board.is_emulated and not self.clock_on(board):
            raise MicrobenchError(
                f"The deadline is a duration, but {board.name} counts instructions",
                "name a chip with --chip, or give a --clock",
            )

    def runs_on(self, board: Board) -> int:
        return self.runs or (1 if board.is_emulated else _RUNS_ON_HARDWARE)

    def model_for(self, model: Model) -> Model:
        return with_shapes(model, self.shape)

    def given_for(self, model: Model) -> InputSettings:
        """Read the data as this model's tensors."""
        check_feedable(model)
        if model.sha256 not in self._datasets:
            self._datasets[model.sha256] = load_dataset(self, model, self.min_accuracy is not None)
        data = self._datasets[model.sha256]
        if self.min_accuracy is not None and not (data.labels and data.labels.classes):
            raise MicrobenchError(
                "The labels are real values, which give an error and no accuracy",
                "leave out --min-accuracy, or name the labels' --classes",
            )
        return InputSettings(self.seed, data, Tolerance.chosen(self.atol, self.rtol))

    @property
    def data_key(self) -> tuple[object, ...]:
        """Equal for options that read the same data alike. An array is known by its identity."""
        values = (
            getattr(self, each.name) for each in fields(DataOptions) if each.name != "input_range"
        )
        named = (each if isinstance(each, str | int | PurePath) else id(each) for each in values)
        return (*named, self.input_range, self.shape, self.min_accuracy is None)

    @property
    def without_data(self) -> dict[str, object]:
        """The options by name, except those that the model and the data themselves show."""
        shown = {"shape", *(each.name for each in fields(DataOptions))}
        names = (each.name for each in fields(self) if each.init and each.name not in shown)
        return {name: getattr(self, name) for name in names}


def _parse_share(given: object) -> Fraction | None:
    """Without a percent sign, a number up to 1 is a fraction."""
    if given is None:
        return None
    text = str(given).strip()
    with contextlib.suppress(ValueError):
        number = Fraction(str(float(text.removesuffix("%"))))
        if 0 <= number <= 100:
            return number / 100 if text.endswith("%") or number > 1 else number
    raise MicrobenchError(f"min_accuracy is {given}", "write it like 95% or 0.95")


_PARSERS: dict[str, Callable[[Any], object]] = {
    "input_type": parse_type,
    "expected_type": parse_type,
    "input_range": parse_span,
    "resize": parse_resize,
    "label_column": lambda given: None if given is None else str(given),
    "min_accuracy": _parse_share,
}
