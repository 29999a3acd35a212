"""The boards' firmware. No emulator enforces a chip's limits, so a register model does."""

import ctypes
import re
from typing import NamedTuple

import pytest
from cases import built_case
from register_model import Chip, Stm32F, Stm32H7, Stm32L4

from microbench.board.catalogue import all_boards, find_board
from microbench.board.entries import Connection
from microbench.support import processes
from microbench.support.files import FIRMWARE


class Documented(NamedTuple):
    model: type
    mhz: int
    wait_states: int
    mhz_per_wait: int
    plain_mhz: int
    """The most without over-drive or boost."""
    apb1: int
    uart: int
    uart_clock: tuple[int, int]
    pins: str


USART1, USART2 = (0x40011000, (0x40023844, 4)), (0x40004400, (0x40023840, 17))
USART3, LPUART1 = (0x40004800, (0x40023840, 18)), (0x40008000, (0x4002105C, 0))
H7_USART3 = (0x40004800, (0x580244E8, 18))
STM32 = {
    "nucleo-h743zi": Documented(Stm32H7, 400, 2, 140, 400, 100, *H7_USART3, "PD8 PD9"),
    "nucleo-f767zi": Documented(Stm32F, 216, 7, 30, 180, 54, *USART3, "PD8 PD9"),
    "stm32f746g-disco": Documented(Stm32F, 216, 7, 30, 180, 54, *USART1, "PA9 PB7"),
    "nucleo-f413zh": Documented(Stm32F, 100, 3, 25, 100, 50, *USART3, "PD8 PD9"),
    "nucleo-f446re": Documented(Stm32F, 180, 5, 30, 168, 45, *USART2, "PA2 PA3"),
    "netduino-plus-2": Documented(Stm32F, 168, 5, 30, 168, 42, *USART1, "PB6 PB7"),
    "nucleo-l4r5zi": Documented(Stm32L4, 120, 5, 20, 80, 120, *LPUART1, "PG7 PG8"),
}
KIB_OF_FLASH_AND_RAM = {
    "nucleo-h743zi": (2048, 512),
    "nucleo-f767zi": (2048, 512),
    "stm32f746g-disco": (1024, 320),
    "nucleo-f413zh": (1536, 320),
    "nucleo-f446re": (512, 128),
    "nucleo-l4r5zi": (2048, 640),
    "netduino-plus-2": (1024, 128),
    "nrf52840-dk": (1024, 256),
}
UNKNOWN = 0xFFFFFFFF


def start(board, chip, folder):
    """Returns the firmware, and the clock, wait states and caches that it states."""
    macros = {f"MB_{name.upper()}": value for name, value in board.entry.defines.items()}
    firmware, facts = chip.load(board.sources[0], macros, folder), (ctypes.c_uint32 * 3)()
    facts[:] = [UNKNOWN] * 3
    firmware.mb_board_init(facts)
    assert chip.violations == []
    return firmware, list(facts)


def baud_of(chip, name):
    uart = STM32[name].uart
    divisor = chip.registers[uart + (0x08 if "f4" in find_board(name).entry.family else 0x0C)]
    bus_hz = chip.bus_mhz(2 if uart == USART1[0] else 1) * 1e6
    return bus_hz * (256 if uart == LPUART1[0] else 1) / divisor


def test_every_physical_board_is_documented_here():
    physical = {name for name, board in all_boards().items() if not board.is_emulated}
    assert physical == set(KIB_OF_FLASH_AND_RAM) == {*STM32, "nrf52840-dk"}


@pytest.mark.parametrize("name", KIB_OF_FLASH_AND_RAM)
def test_images_link_within_the_memory_map(name):
    built = built_case("sine.tflite", "baseline", name)[1].images
    origin = 0 if name.startswith("nrf") else 0x08000000
    ram_origin = 0x24000000 if "h7" in name else 0x20000000
    flash, ram = (kib * 1024 for kib in KIB_OF_FLASH_AND_RAM[name])
    tool = built.toolchain.tool
    for image in (built.plain, built.traced):
        listing = processes.run([tool("readelf"), "-lW", image.path]).stdout
        segments = re.findall(r"LOAD +\S+ \S+ (\S+) (\S+)", listing)
        stored = [(int(at, 16), int(size, 16)) for at, size in segments if int(size, 16)]
        assert min(stored)[0] == origin
        assert max(at + size for at, size in stored) <= origin + flash
        symbols = processes.run([tool("nm"), image.path]).stdout
        assert re.search(rf"{ram_origin + ram:08x} . mb_ram_end", symbols)
        assert re.search(r"20000000 . mb_stack_limit", symbols)
    # Library code that the board's own file pulled in would count as the runtime's.
    parts = built.plain.footprint.flash_parts
    assert parts["libc"] == parts["soft float"] == 0


@pytest.mark.parametrize("name", STM32)
def test_stm32_reaches_its_top_clock_by_the_rules(name, tmp_path):
    documented = STM32[name]
    chip, family = documented.model(documented), find_board(name).entry.family
    firmware, facts = start(find_board(name), chip, tmp_path)

    assert chip.mhz == documented.mhz
    assert facts == [documented.mhz * 10**6, documented.wait_states, 1]
    assert chip.field(chip.ACR, 8, 3) == {"stm32f7": 0b011, "stm32h7": 0}.get(family, 0b111)
    assert baud_of(chip, name) == pytest.approx(115200, rel=0.005)
    assert chip.field(*documented.uart_clock)
    for pin in documented.pins.split():
        assert chip.pin(pin) == (2, 8 if documented.uart == LPUART1[0] else 7)
    if family == "stm32l4":
        assert chip.field(chip.PWR + 4, 9), "port G needs its supply"

    control, status, rx, tx = (0x0C, 0, 4, 4) if family == "stm32f4" else (0, 0x1C, 0x24, 0x28)
    assert chip.registers[documented.uart + control] == (0x200C if family == "stm32f4" else 0xD)
    assert family == "stm32f4" or chip.field(documented.uart + 8, 12), "overruns must not block"
    chip.registers |= {documented.uart + status: 0xA0, documented.uart + rx: 0x5A}
    assert firmware.mb_board_read() & 0xFF == 0x5A
    firmware.mb_board_write(0x3C)
    assert chip.writes[-1] == (documented.uart + tx, 0x3C)


@pytest.mark.parametrize(
    ("name", "stuck"),
    [
        *(("nucleo-f767zi", part) for part in ("pll", "overdrive", "overdrive switch", "switch")),
        ("nucleo-f446re", "flash"),
        *(("nucleo-h743zi", part) for part in ("supply", "voltage", "pll", "switch")),
        *(("nucleo-l4r5zi", part) for part in ("oscillator", "pll", "flash", "switch")),
    ],
)
def test_a_clock_that_never_starts_leaves_a_working_reset_clock(name, stuck, tmp_path):
    chip = STM32[name].model(STM32[name], stuck)
    _, facts = start(find_board(name), chip, tmp_path)
    chip.stuck = None  # it must not switch over later, either
    mhz, wait_states = {"nucleo-l4r5zi": (4, 0), "nucleo-h743zi": (64, 1)}.get(name, (16, 0))
    assert chip.mhz == mhz
    assert facts[:2] == [mhz * 10**6, wait_states]
    assert baud_of(chip, name) == pytest.approx(115200, rel=0.005)


def test_a_pll_that_openocd_left_running_is_set_up_afresh(tmp_path):
    chip = Stm32F(STM32["nucleo-f446re"])
    chip.registers |= {chip.PLLCFGR: 0x28012008, chip.CR: 1 << 24, chip.CFGR: 0x1002, chip.ACR: 2}
    assert chip.mhz == 64
    start(find_board("nucleo-f446re"), chip, tmp_path)
    assert chip.mhz == 180


@pytest.mark.parametrize(("revision", "mhz"), [(0x2003, 480), (0x1003, 64)])
def test_only_revision_v_of_the_h743_is_taken_past_400_mhz(revision, mhz, config, tmp_path):
    config.write_text(
        '[boards.fast]\nlike = "nucleo-h743zi"\nchip = "stm32h743"\n'
        "clock_mhz = 480\nwait_states = 4\n"
    )
    chip = Stm32H7(STM32["nucleo-h743zi"])
    chip.registers[chip.ID] = revision << 16 | 0x6450
    _, facts = start(find_board("fast"), chip, tmp_path)
    assert (chip.mhz, facts[0]) == (mhz, mhz * 10**6)
    assert chip.registers[0x51008108] == (revision == 0x1003), "revision Y's AXI SRAM erratum"


@pytest.mark.parametrize("mhz", [50, 95, 96])
def test_slow_clocks_keep_the_vco_in_every_f4s_range(mhz, config, tmp_path):
    config.write_text(f'[boards.slow]\nlike = "nucleo-f446re"\nclock_mhz = {mhz}\n')
    chip = Stm32F(STM32["nucleo-f446re"])
    start(find_board("slow"), chip, tmp_path)
    assert chip.mhz == mhz


@pytest.mark.parametrize("name", ["nucleo-f767zi", "nucleo-h743zi"])
def test_m7_invalidates_every_cache_line_before_enabling_its_caches(name, tmp_path):
    chip = STM32[name].model(STM32[name])
    start(find_board(name), chip, tmp_path)
    before = chip.writes[: chip.writes.index((0xE000ED14, 3 << 16))]
    lines = {way << 30 | index << 5 for way in range(4) for index in range(128)}
    assert {value for address, value in before if address == 0xE000EF60} == lines
    assert (0xE000EF50, 0) in before


def test_a_users_clock_pins_and_baud_reach_the_registers(config, tmp_path):
    config.write_text(
        '[boards.mine]\nlike = "netduino-plus-2"\nclock_mhz = 84\nwait_states = 2\n'
        'tx = "PA9"\nrx = "PA10"\n'
    )
    chip = Stm32F(STM32["netduino-plus-2"])
    _, facts = start(find_board("mine").reached_by(Connection(baud=921600)), chip, tmp_path)
    assert (chip.mhz, facts[:2]) == (84, [84_000_000, 2])
    assert (chip.pin("PA9"), chip.pin("PA10"), chip.pin("PB6")) == ((2, 7), (2, 7), (0, 0))
    assert baud_of(chip, "netduino-plus-2") == pytest.approx(921600, rel=0.02)


def test_nrf52_set_up_with_a_crystal_that_never_starts(tmp_path):
    chip = Chip()
    _, facts = start(find_board("nrf52840-dk"), chip, tmp_path)
    assert facts == [64_000_000, UNKNOWN, 1]
    assert chip.writes == [
        *((0x40000000, 1), (0x4001E540, 1)),  # HFCLKSTART, ICACHECNF
        *((0x50000508, 1 << 6), (0x50000718, 3), (0x50000720, 12)),  # OUTSET, PIN_CNF 6 and 8
        *((0x4000250C, 6), (0x40002514, 8), (0x40002524, 0x01D7E000)),  # PSEL, BAUDRATE
        *((0x40002500, 4), (0x40002000, 1), (0x40002008, 1)),  # ENABLE, STARTRX, STARTTX
    ]


@pytest.mark.parametrize(("stored", "writes"), [(0x5A, [0x5A]), (0xFFFFFFFF, []), (0xFFFFFF00, [])])
def test_nrf52_stays_unlocked_if_its_uicr_says_so(stored, writes, tmp_path):
    chip = Chip()
    chip.registers[0x10001208] = stored  # UICR.APPROTECT
    start(find_board("nrf52840-dk"), chip, tmp_path)
    assert [value for address, value in chip.writes if address == 0x40000558] == writes


class Counters(Chip):
    """Each read takes a cycle. A masked SysTick interrupt stays pending."""

    def __init__(self, has_dwt):
        super().__init__()
        self.has_dwt, self.now, self.masked, self.periods = has_dwt, 5, False, None

    def read(self, address):
        self.now += 1
        if not self.masked:
            self.periods.value = self.now >> 24
        if address == 0xE000E018:
            return -self.now % (1 << 24)
        if address == 0xE000ED04:
            return (self.now >> 24 != self.periods.value) << 26
        is_unlocked = self.registers[0xE0001FB0] == 0xC5ACCE55
        is_on = self.field(0xE000EDFC, 24) and self.field(0xE0001000, 0) and is_unlocked
        if address == 0xE0001004 and self.has_dwt and is_on:
            return (self.now + 0xFFFF0000) % (1 << 32)
        return self.registers[address]


@pytest.mark.parametrize(("has_dwt", "counter"), [(True, 1), (False, 2)])
def test_cycles_are_64_bit_across_every_wrap(has_dwt, counter, tmp_path):
    chip, source = Counters(has_dwt), FIRMWARE / "harness" / "clock_cycles.c"
    firmware = chip.load(source, {"__ARM_ARCH_ISA_THUMB": 2}, tmp_path)
    chip.periods = ctypes.c_uint32.in_dll(firmware, "mb_systick_periods")
    firmware.mb_clock_elapsed.restype = ctypes.c_uint64
    assert firmware.mb_clock_start() == counter

    def stamp_at(moment, masked=False):
        chip.now, chip.masked, stamp = moment, masked, (ctypes.c_uint32 * 2)()
        if not masked:
            chip.periods.value = moment >> 24
        firmware.mb_clock_read(stamp)
        return stamp

    for periods, masked in ((1, False), (1, True), (256, False), (5000, False)):
        for end in range((periods << 24) - 6, (periods << 24) + 3):
            elapsed = firmware.mb_clock_elapsed(stamp_at(1000), stamp_at(end, masked))
            assert elapsed == pytest.approx(end - 1000, abs=4)
