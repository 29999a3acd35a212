"""The options that shape a measurement, once option_table.py has checked them."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from fractions import Fraction
from pathlib import PurePath

from microbench.board.catalogue import Board
from microbench.check.bounds import Tolerance
from microbench.check.workload import InputSettings, check_feedable
from microbench.dataset.load import DataOptions, Dataset, load_dataset
from microbench.errors import MicrobenchError
from microbench.model.graph import Model
from microbench.model.shapes import Shapes, with_shapes
from microbench.model.signatures import with_signature
from microbench.running.option_table import SuiteKeywords, checked_values
from microbench.running.source_digest import source_digest
from microbench.support.quantities import Duration
from microbench.support.scratch import full_folder_named

_RUNS_ON_HARDWARE = 10
_MOST_DATASETS_KEPT = 64
"""The most datasets to cache. Each holds a file open, and a suite may have thousands of models."""


@dataclass(frozen=True, kw_only=True)
class Options(DataOptions):
    """One case's options. option_table.py says what each one means to a user."""

    shape: Shapes = ()
    signature: str | None = None
    seed: int = 0
    atol: float | None = None
    rtol: float | None = None
    runs: int | None = None
    timeout: float | None = None
    max_ram: int | None = None
    max_flash: int | None = None
    max_time: int | None = None
    """The deadline as a count of instructions or cycles."""
    max_duration: int | None = None
    """The deadline in microseconds. Users give it as a `max_time` with a unit."""
    min_accuracy: Fraction | None = None
    clock: int | None = None
    """The clock at which to estimate cycles and milliseconds, in hertz."""
    profile: bool = False
    current: float | None = None
    """The current during an inference, in amperes."""
    volts: float | None = None
    every: int | None = None
    """The time from the start of one inference to the next, in microseconds."""
    sleep_current: float | None = None
    """The current between inferences, in amperes."""
    battery: float | None = None
    """The battery's capacity, in ampere-hours."""
    datasets: dict[object, tuple["Options", Dataset]] = field(
        default_factory=dict, compare=False, repr=False
    )
    """A cache of the data that was read, by options and model, since reading can take minutes."""

    @classmethod
    def parse(cls, given: Mapping[str, object]) -> "Options":
        """Return the options among these keywords, checked and converted from what a user wrote."""
        values = checked_values(SuiteKeywords, given)
        if isinstance(values.get("max_time"), Duration):
            values["max_duration"] = values.pop("max_time").microseconds
        return cls(**values)

    @property
    def has_limits(self) -> bool:
        ceilings = (self.max_ram, self.max_flash, self.max_time, self.deadline)
        return any(ceilings) or self.min_accuracy is not None

    @property
    def deadline(self) -> int | None:
        """The microseconds that an inference may take."""
        return min(filter(None, (self.max_duration, self.every)), default=None)

    @property
    def missing_for_battery_life(self) -> list[str]:
        """The flags that a battery's life needs, and that were not given."""
        needed = {"every": self.every, "sleep-current": self.sleep_current, "battery": self.battery}
        return [f"--{flag}" for flag, value in needed.items() if value is None]

    def clock_on(self, board: Board) -> int | None:
        """Return the hertz at which to estimate, if an estimate is wanted."""
        return self.clock or (board.chip.clock_hz if board.chip else None)

    def check_suits(self, board: Board) -> None:
        """Raise MicrobenchError if these options cannot be used on the board."""
        if board.chip and self.clock:
            board.chip.check_clock(self.clock)
        if self.current and not self.volts:
            raise MicrobenchError(
                "A current gives no energy without its voltage", "give --volts too"
            )
        if not board.is_emulated or self.clock_on(board):
            return
        hint = "name a chip with --chip, or give a --clock"
        if self.deadline:
            raise MicrobenchError(
                f"The deadline is a duration, but {board.name} counts instructions", hint
            )
        if self.volts or self.battery or self.sleep_current is not None:
            raise MicrobenchError(
                f"Energy needs a duration, but {board.name} counts instructions", hint
            )

    def runs_on(self, board: Board) -> int:
        return self.runs or (1 if board.is_emulated else _RUNS_ON_HARDWARE)

    def model_for(self, model: Model) -> Model:
        """Return the model with the chosen signature first, and with the given shapes."""
        return with_shapes(with_signature(model, self.signature), self.shape)

    def given_for(self, model: Model) -> InputSettings:
        """Return the seed, the tolerance and the data, read as this model's tensors."""
        check_feedable(model)
        data = self._dataset(model)
        if self.min_accuracy is not None and not (data.labels and data.labels.classes):
            raise MicrobenchError(
                "The labels are real values, which give an error and no accuracy",
                "leave out --min-accuracy, or name the labels' --classes",
            )
        return InputSettings(self.seed, data, Tolerance.chosen(self.atol, self.rtol))

    @full_folder_named()
    def _dataset(self, model: Model) -> Dataset:
        key = (self.data_key, model.sha256)
        if key in self.datasets:
            return self.datasets[key][1]
        data = load_dataset(self, model, self.min_accuracy is not None)
        if (data.inputs or data.expected) and len(self.datasets) < _MOST_DATASETS_KEPT:
            # The key holds the id() of arrays, so `self` is kept to stop their ids being reused.
            self.datasets[key] = (self, data)
        return data

    @functools.cached_property
    def source_sha256(self) -> str | None:
        """A digest of the inputs as they were given, which is the same for every model."""
        return None if self.input is None else source_digest(self.input)

    @property
    def data_key(self) -> tuple[object, ...]:
        """A value that is equal for options that read the same data alike."""
        values = (_hashable(getattr(self, each.name)) for each in fields(DataOptions))
        return (*values, self.shape, self.signature, self.min_accuracy is None)

    @property
    def without_data(self) -> dict[str, object]:
        """The options by name, except those whose effect shows in the model or the data itself."""
        shown = {"shape", "signature", "datasets", *(each.name for each in fields(DataOptions))}
        names = (each.name for each in fields(self) if each.name not in shown)
        return {name: getattr(self, name) for name in names}


def _hashable(value: object) -> object:
    """Return plain values as they are, and the identity of an array."""
    if isinstance(value, tuple):
        return tuple(map(_hashable, value))
    return value if isinstance(value, str | int | float | PurePath) else id(value)
