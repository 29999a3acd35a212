"""The chips that microbench can estimate for: its own, and the user's."""

import functools
import math
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from microbench.board.cores import CORES
from microbench.board.entries import Size
from microbench.errors import MicrobenchError, nearest, unknown_name
from microbench.support import settings
from microbench.support.quantities import as_size
from microbench.support.toml_files import convert

Megahertz = Annotated[float, Meta(ge=0.01, le=10_000)]
Cycles = Annotated[int, Meta(ge=0, le=10_000)]
Width = Annotated[int, Meta(ge=4, le=256)]
WaitStates = Annotated[tuple[tuple[Megahertz, Cycles], ...], Meta(min_length=1)]
"""Each pair is the highest clock for a number of wait states."""


class Cache(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    size: Annotated[int, Meta(gt=0, le=1 << 20)]
    line: Width
    ways: Annotated[int, Meta(gt=0)] | None = None
    """None if any line can go anywhere."""
    random: bool = False
    """It replaces a line at random, rather than the least recently used."""
    holds_ram: bool = False

    def __post_init__(self) -> None:
        if self.line.bit_count() != 1 or self.size % (self.line * (self.ways or 1)):
            raise ValueError("`line` must be a power of two, and `size` a multiple of line x ways")


class ChipEntry(Struct, frozen=True, kw_only=True):
    """docs/chips.md explains the keys."""

    like: str | None = None
    boards: tuple[str, ...] = ()
    core: str
    clock_mhz: Megahertz
    bus_mhz: Megahertz | None = None
    flash: Size
    ram: Size
    tcm: Annotated[int, Meta(ge=0, lt=1 << 32)] = 0
    flash_width: Width = 4
    wait_states: WaitStates
    burst_wait_states: Cycles | None = None
    ram_wait_states: WaitStates | None = None
    miss_cycles: Cycles = 0
    prefetch: bool = False
    cache: Cache | None = None
    code_cache: Cache | None = None
    data_cache: Cache | None = None
    ram_cache: Cache | None = None
    multiply_cycles: Annotated[int, Meta(ge=1, le=32)] = 1
    sources: tuple[str, ...] = ()
    assumed: str = ""

    def __post_init__(self) -> None:
        if self.core not in CORES:
            raise ValueError(f"`core` must be one of {', '.join(CORES)}")
        if self.cache and (self.code_cache or self.data_cache):
            raise ValueError("`cache` holds both, so it rules out `code_cache` and `data_cache`")
        if self.flash_width.bit_count() != 1:
            raise ValueError("`flash_width` must be a power of two")
        if min(self.clock_mhz, self.bus_mhz or math.inf) > max(self.wait_states)[0]:
            raise ValueError(f"`wait_states` must reach the clock of {self.clock_mhz:g} MHz")


@dataclass(frozen=True)
class Chip:
    name: str
    entry: ChipEntry

    @property
    def clock_hz(self) -> int:
        return round(self.entry.clock_mhz * 1e6)

    @property
    def top_mhz(self) -> float:
        return max(self.entry.clock_mhz, max(self.entry.wait_states)[0])

    def check_clock(self, clock_hz: int) -> None:
        if clock_hz > round(self.top_mhz * 1e6):
            raise MicrobenchError(
                f"{self.name} runs at {self.top_mhz:g} MHz at most, so its wait states at "
                f"{clock_hz / 1e6:g} MHz are unknown",
                f'lower the clock, or describe a chip with like = "{self.name}" in microbench.toml',
            )

    def bus_divider(self, clock_hz: int) -> int:
        """How many of the core's cycles make one of the bus, which is what memories count."""
        return math.ceil(clock_hz / 1e6 / self.entry.bus_mhz) if self.entry.bus_mhz else 1

    def waits(self, table: WaitStates | None, clock_hz: int) -> int:
        """The wait states that a table gives at this clock of the core, in the bus's cycles."""
        mhz = clock_hz / 1e6 / self.bus_divider(clock_hz)
        rows = sorted(table or [(mhz, 0)])
        return next((waits for top, waits in rows if mhz <= top), rows[-1][1])


@functools.cache
def _built_in() -> dict[str, dict[str, Any]]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text())


@functools.cache
def built_in_chips() -> dict[str, Chip]:
    return {name: _chip(name, table, name) for name, table in _built_in().items()}


def all_chips() -> list[Chip]:
    chips = list(built_in_chips().values())
    for own in settings.entries("chips").values():
        if _plain(own.name) in (_plain(name) for name in _built_in()):
            raise MicrobenchError(f"{own.name} is a built-in chip's name", f"rename {own}")
        chips.append(_chip(own.name, own.table, str(own)))
    return chips


def find_chip(name: str) -> Chip:
    """By its own name or a board's, in any case, and with or without hyphens."""
    chips = all_chips()
    known = {board: chip for chip in chips for board in chip.entry.boards}
    known |= {chip.name: chip for chip in chips}
    by_plain_name = {_plain(each): chip for each, chip in known.items()}
    if chip := known.get(name) or by_plain_name.get(_plain(name)):
        return chip
    match = nearest(name, known)
    raise MicrobenchError(
        f"There is no chip named '{name}'"
        + (f" (the nearest spelling is '{match}')" if match else ""),
        "`microbench chips` lists them, and docs/chips.md says how to describe your own",
    )


def _plain(name: str) -> str:
    return re.sub(r"[-_\s]", "", name).lower()


def _chip(name: str, table: dict[str, Any], where: str) -> Chip:
    table = dict(table)
    for key in ("flash", "ram", "tcm"):
        if isinstance(table.get(key), str):
            table[key] = as_size(f"In {where}, `{key}`", table[key])
    if isinstance(like := table.get("like"), str):
        if like not in _built_in():
            raise unknown_name(f"built-in chip for `like` in {where}", like, _built_in())
        inherited = _built_in().get(_built_in()[like].get("like", ""), {}) | _built_in()[like]
        # A cache of one arrangement replaces those of the other.
        replaced = {"code_cache", "data_cache"} if "cache" in table else set()
        replaced |= {"cache"} if table.keys() & {"code_cache", "data_cache"} else set()
        table = {k: v for k, v in inherited.items() if k not in {"boards", *replaced}} | table
    return Chip(name, convert(table, ChipEntry, where))
