"""The chips that microbench can estimate for: its own, and the user's."""

import functools
import math
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct, structs

from microbench.board import chip_names
from microbench.board.chip_entries import ChipEntry, WaitStates
from microbench.board.chip_names import ALL, plain
from microbench.errors import MicrobenchError
from microbench.support import settings
from microbench.support.quantities import as_size
from microbench.support.toml_files import convert

# Stored results rely on these names meaning the built-in chips. A user's own chip may have any
# other name, so that adding a chip to the catalogue breaks nobody's settings.
_RESERVED = {
    "apollo510", "mcxn947", "nrf52840", "nrf5340", "ra6m4", "rp2040", "rp2350", "stm32f413",
    "stm32f446", "stm32f746", "stm32f767", "stm32g0b1", "stm32h743", "stm32h7a3", "stm32l4r5",
    "stm32u575",
}  # fmt: skip

# These keys are notes on one entry, not properties of the silicon, so `like` does not copy them.
_NEVER_INHERITED = {"boards", "sources", "assumed"}
# A chip that sets one of these keys does not inherit the keys that are listed for it.
_REPLACES = {
    "cache": {"code_cache", "data_cache"},
    "code_cache": {"cache"},
    "data_cache": {"cache"},
    "clock_mhz": {"clocks_mhz", "start_mhz"},
    "wait_states": {"clocks_mhz"},
    "ram": {"other_ram"},
}


class _Price(Struct):
    price: Annotated[float, Meta(gt=0, lt=1e12)]


@dataclass(frozen=True)
class Chip:
    """A chip to estimate for: a built-in one, a part or board made from one, or the user's own."""

    name: str
    """The name that results show. A board that was given as a chip takes its chip's name."""
    entry: ChipEntry
    built_in: str | None = None
    """The name of the entry in chips.toml with this silicon, or None for a user's own chip."""
    variant: str | None = None
    """The name of a part or board whose sizes or clock differ from that entry's."""
    price: float | None = field(default=None, compare=False, repr=False)
    """The price that the user gave, in any currency. It affects no measurement."""

    @property
    def exact_name(self) -> str:
        return self.variant or self.name

    @property
    def clock_hz(self) -> int:
        return round(self.entry.clock_mhz * 1e6)

    @property
    def top_mhz(self) -> float:
        return max(self.entry.clock_mhz, self.entry.top_mhz or max(self.entry.wait_states)[0])

    def has_clock(self, clock_hz: int) -> bool:
        """Return whether the chip can run at this clock."""
        mhz, only = clock_hz / 1e6, self.entry.clocks_mhz
        return mhz in only if only else mhz <= self.top_mhz

    def check_clock(self, clock_hz: int) -> None:
        if clock_hz > round(self.top_mhz * 1e6):
            like = self.built_in or self.entry.like or self.name
            raise MicrobenchError(
                f"{self.name} runs at {self.top_mhz:g} MHz at most, so its wait states at "
                f"{clock_hz / 1e6:g} MHz are unknown",
                f'lower the clock, or describe a chip with like = "{like}" in microbench.toml',
            )

    def bus_divider(self, clock_hz: int) -> int:
        """Return the number of core cycles in one bus cycle, the unit of a memory's wait states."""
        return math.ceil(clock_hz / 1e6 / self.entry.bus_mhz) if self.entry.bus_mhz else 1

    def waits(self, table: WaitStates | None, clock_hz: int) -> int:
        """Return the wait states, in bus cycles, that a table gives at this core clock."""
        mhz = clock_hz / 1e6 / self.bus_divider(clock_hz)
        rows = sorted(table or [(mhz, 0)])
        return next((waits for top, waits in rows if mhz <= top), rows[-1][1])


@functools.cache
def _built_in() -> dict[str, dict[str, Any]]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text())


@functools.cache
def built_in_chips() -> dict[str, Chip]:
    return {name: Chip(name, _entry(table, name), name) for name, table in _built_in().items()}


def all_chips() -> list[Chip]:
    """Return the built-in chips, the user's own, and the parts and boards that the user priced."""
    known = _KnownChips.read()
    if own := next((chip for chip in known.own if plain(chip.name) == ALL), None):
        raise MicrobenchError(
            f"'{ALL}' stands for every chip, so no chip can have that name",
            f"rename [chips.{own.name}] in microbench.toml",
        )
    replaced = {plain(chip.name) for chip in known.own}
    chips = [*(each for name, each in built_in_chips().items() if name not in replaced), *known.own]
    listed = {chip.name for chip in chips}
    variants = (replace(known.find(name), name=name) for name in known.prices if name not in listed)
    return [*map(known.priced, chips), *variants]


def find_chip(name: str) -> Chip:
    """Return the chip of this name, board or part number, in any case, with or without hyphens."""
    return _KnownChips.read().find(name)


def chip_of_part(part: str, chips: Iterable[Chip]) -> Chip | None:
    """Return the one of these chips that a board's `chip` names, or None if none is.

    A part of any size or package counts, such as STM32L4R5ZIT6 or stm32l4r5xx.
    """
    by_name = {plain(chip.name): chip for chip in chips}
    if starts := [name for name in by_name if plain(part).startswith(name)]:
        return by_name[max(starts, key=len)]
    known = _find_built_in(part)  # some part numbers do not begin with their chip's name
    return by_name.get(known.built_in or "") if known else None


def is_built_in_name(name: str) -> bool:
    """Return whether the name is that of a built-in chip, or of one of its parts or boards."""
    return _find_built_in(name) is not None


@dataclass(frozen=True)
class _KnownChips:
    own: list[Chip]
    prices: dict[str, float]
    """The user's prices, keyed by each chip's `exact_name`."""

    @staticmethod
    def read() -> "_KnownChips":
        entries = settings.entries("chips").values()
        own = [_own_chip(each) for each in entries if each.table.keys() != {"price"}]
        known = _KnownChips(own, {})
        for each in (each for each in entries if "price" in each.table):
            price = convert({"price": each.table["price"]}, _Price, str(each)).price
            try:
                name = known.find(each.name).exact_name
            except MicrobenchError as error:
                raise MicrobenchError(f"In {each}: {error.message}", error.hint) from None
            if known.prices.setdefault(name, price) != price:
                raise MicrobenchError(f"{name} has two prices", f"remove the one in {each}")
        return known

    def priced(self, chip: Chip) -> Chip:
        return replace(chip, price=self.prices.get(chip.exact_name))

    def find(self, name: str) -> Chip:
        if chip := self._find_own(name) or self._in_place_of(_find_built_in(name)):
            return self.priced(chip)
        if plain(name) == ALL:
            raise MicrobenchError(
                f"'{ALL}' stands for every chip, and only one can be given here",
                "choose one from `microbench chips`",
            )
        chips = [*built_in_chips().values(), *self.own]
        names = [each for chip in chips for each in (chip.name, *chip.entry.boards)]
        raise chip_names.no_such_chip(name, [*names, *chip_names.variants()], _built_in())

    def _find_own(self, name: str) -> Chip | None:
        known = {board: chip for chip in self.own for board in chip.entry.boards}
        known |= {chip.name: chip for chip in self.own}
        by_plain_name = {plain(each): chip for each, chip in known.items()}
        if plain(name) in _RESERVED:
            return None
        return known.get(name) or by_plain_name.get(plain(name))

    def _in_place_of(self, chip: Chip | None) -> Chip | None:
        """Return the user's chip in place of a built-in one that has the same name.

        The user's entry also replaces the built-in one for that chip's parts and boards.
        """
        own = chip and next((each for each in self.own if plain(each.name) == chip.built_in), None)
        if not (chip and own):
            return chip
        return _variant_of(own, chip.variant) if chip.variant else own


def _find_built_in(name: str) -> Chip | None:
    chips = built_in_chips()
    meant = {board: chip.name for chip in chips.values() for board in chip.entry.boards}
    meant |= {each: each for each in (*chips, *chip_names.variants())}
    by_plain_name = {plain(each): exact for each, exact in meant.items()}
    exact = by_plain_name.get(plain(name)) or chip_names.of_part_number(name)
    if exact is None or exact in chips:
        return chips.get(exact or "")
    return _variant_of(chips[chip_names.variants()[exact].chip], exact)


def _variant_of(chip: Chip, name: str) -> Chip:
    variant = chip_names.variants()[name]
    entry = structs.replace(chip.entry, boards=(), **variant.changes)
    return replace(chip, name=chip.name if variant.is_board else name, entry=entry, variant=name)


def _own_chip(own: settings.Entry) -> Chip:
    if plain(own.name) in _RESERVED:
        raise MicrobenchError(
            f"{own.name} is a built-in chip's name", f"rename {own}, or give it only a `price`"
        )
    table = {key: value for key, value in own.table.items() if key != "price"}
    if plain(own.name) in _built_in() and not table.keys() & {"like", "core"}:
        table["like"] = plain(own.name)
    if isinstance(like := table.get("like"), str):
        table.setdefault("assumed", f"Whatever its entry leaves out is as on the {like}.")
    return Chip(own.name, _entry(table, str(own)))


def _entry(table: dict[str, Any], where: str) -> ChipEntry:
    table = _with_inherited(table, where)
    for key in ("flash", "ram", "other_ram", "tcm"):
        if isinstance(table.get(key), str):
            table[key] = as_size(f"In {where}, `{key}`", table[key])
    return convert(table, ChipEntry, where)


def _with_inherited(table: dict[str, Any], where: str) -> dict[str, Any]:
    if not isinstance(like := table.get("like"), str):
        return dict(table)
    if like not in _built_in():
        chip = _find_built_in(like)
        raise MicrobenchError(
            f"There is no built-in chip for `like` in {where} named '{like}'"
            + ("" if chip else chip_names.remark_on(like, _built_in())),
            f'write like = "{chip.built_in}"' if chip else "`microbench chips` lists them",
        )
    dropped = _NEVER_INHERITED.union(*(_REPLACES.get(key, ()) for key in table))
    inherited = _with_inherited(_built_in()[like], like)
    if "clocks_mhz" in inherited and "clock_mhz" in table:  # its only clock is then the new one
        table = {"clocks_mhz": [table["clock_mhz"]]} | table
    return {key: value for key, value in inherited.items() if key not in dropped} | table
