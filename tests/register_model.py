"""Firmware compiled for the host, with each register access handed to a Python model."""

import ctypes
import subprocess
from collections import defaultdict

from microbench.support.files import FIRMWARE

_SHIM = """
#include "microbench_board.h"
extern "C" {
uint32_t (*on_read)(uint32_t);
void (*on_write)(uint32_t, uint32_t);
}
struct Register {
  uint32_t address;
  operator uint32_t() const { return on_read(address); }
  void operator=(uint32_t value) const { on_write(address, value); }
  void operator|=(uint32_t value) const { *this = on_read(address) | value; }
};
#undef MB_REGISTER
#define MB_REGISTER(address) (Register{uint32_t(address)})
#define __asm__(...)
extern "C" {
#include SOURCE
volatile uint32_t mb_systick_periods;
void mb_systick_start(void) {}
uint64_t mb_board_cycles(void) { return 0; }
}
"""


class Chip:
    """Registers that hold what is written. A subclass adds what the silicon does."""

    def __init__(self):
        self.registers = defaultdict(int)
        self.writes = []
        self.violations = []

    def read(self, address):
        return self.registers[address]

    def write(self, address, value):
        self.registers[address] = value

    def require(self, condition, rule):
        if not condition:  # an exception would not get through the C
            self.violations.append(rule)

    def field(self, address, position, width=1):
        return self.registers[address] >> position & (1 << width) - 1

    def load(self, source, macros, folder):
        """The firmware as a library that acts on this chip."""
        (folder / "shim.cc").write_text(_SHIM)
        command = [
            "g++",
            "-shared",
            "-fPIC",
            "-o",
            "firmware.so",
            f'-DSOURCE="{source}"',
            "shim.cc",
        ]
        command += [f"-D{name}={value:#x}u" for name, value in macros.items()]
        command += [f"-I{FIRMWARE / name}" for name in ("include", "harness")]
        subprocess.run(command, cwd=folder, check=True)
        library = ctypes.CDLL(str(folder / "firmware.so"))

        def write(address, value):
            self.writes.append((address, value))
            self.write(address, value)

        word = ctypes.c_uint32
        self._callbacks = {
            "on_read": ctypes.CFUNCTYPE(word, word)(self.read),
            "on_write": ctypes.CFUNCTYPE(None, word, word)(write),
        }
        for name, callback in self._callbacks.items():
            address = ctypes.cast(callback, ctypes.c_void_p).value
            ctypes.c_void_p.in_dll(library, name).value = address
        return library


class Stm32(Chip):
    """What the families share. The rules are those of ST's device headers and drivers."""

    SOURCE_BITS = 2

    def __init__(self, limits, stuck=None):
        super().__init__()
        self.limits, self.stuck = limits, stuck
        self.registers[0xE000ED80] = 127 << 13 | 3 << 3 | 1  # an M7's data cache of 16 KiB

    def is_ready(self, part, is_on):
        return bool(is_on) and part != self.stuck

    @property
    def on_pll(self):
        is_chosen = self.field(self.CFGR, 0, self.SOURCE_BITS) == self.PLL_SOURCE
        return self.is_ready("switch", is_chosen and self.is_ready("pll", self.field(self.CR, 24)))

    def read(self, address):
        value = self.registers[address]
        if address == self.CR:
            return value & ~(1 << 25) | self.is_ready("pll", self.field(self.CR, 24)) << 25
        if address == self.CFGR:
            in_use = self.PLL_SOURCE if self.on_pll else 0
            return value & ~(3 << self.SOURCE_BITS) | in_use << self.SOURCE_BITS
        return value

    def write(self, address, value):
        if address == self.PLLCFGR:
            self.require(not self.field(self.CR, 24), "the PLL is configured while off")
        if address >> 8 == 0x400070:
            self.require(self.field(self.APB1ENR, 28), "PWR has its clock")
        if 0 <= (port := (address - self.GPIO) // 0x400) <= 10:
            self.require(self.field(self.GPIOENR, port), "a port has its clock")
        if address == self.ACR and self.stuck == "flash":
            value &= ~15
        self.registers[address] = value
        self.check_flash()
        self.check_clocks()

    def check_flash(self):
        wait_states = self.field(self.ACR, 0, 4)
        self.require(self.mhz <= (wait_states + 1) * self.limits.mhz_per_wait, "flash keeps up")

    def pin(self, name):
        """Its mode and alternate function."""
        port, number = self.GPIO + 0x400 * (ord(name[1]) - ord("A")), int(name[2:])
        functions = port + (0x24 if number > 7 else 0x20)
        return self.field(port, 2 * number, 2), self.field(functions, 4 * (number % 8), 4)


class Stm32F(Stm32):
    CR, PLLCFGR, CFGR, GPIOENR, APB1ENR = (0x40023800 + at for at in (0, 4, 8, 0x30, 0x40))
    ACR, PWR, GPIO, PLL_SOURCE = 0x40023C00, 0x40007000, 0x40020000, 2

    def __init__(self, limits, stuck=None):
        super().__init__(limits, stuck)
        self.registers |= {self.PLLCFGR: 0x24003010, self.PWR: 0x8000}

    @property
    def mhz(self):
        return self.vco / (2 + 2 * self.field(self.PLLCFGR, 16, 2)) if self.on_pll else 16

    @property
    def vco(self):
        return 16 / self.field(self.PLLCFGR, 0, 6) * self.field(self.PLLCFGR, 6, 9)

    def bus_mhz(self, bus):
        return self.mhz / 2 ** max(self.field(self.CFGR, 7 + 3 * bus, 3) - 3, 0)

    def read(self, address):
        if address == self.PWR + 4:
            stages = zip(("overdrive", "overdrive switch"), (16, 17), strict=True)
            return 1 << 14 | sum(self.is_ready(n, self.field(self.PWR, b)) << b for n, b in stages)
        return super().read(address)

    def write(self, address, value):
        if address == self.PWR:
            changed = value ^ self.registers[address]
            self.require(not (changed >> 14 & 3 and self.field(self.CR, 24)), "scale with PLL off")
            self.require(not (changed >> 16 and self.on_pll), "over-drive from the oscillator")
            self.require(not value >> 17 or self.field(self.PWR, 16), "over-drive, then its switch")
        super().write(address, value)

    def check_clocks(self):
        self.require(self.bus_mhz(1) <= self.limits.apb1, "APB1's limit")
        self.require(self.bus_mhz(2) <= 2 * self.limits.apb1, "APB2's limit")
        if self.on_pll:
            self.require(self.field(self.PLLCFGR, 22) == 0, "the source is the oscillator")
            self.require(0.95 <= 16 / self.field(self.PLLCFGR, 0, 6) <= 2.1, "the PLL's input")
            self.require(192 <= self.vco <= 432, "the VCO's range on the strictest chips")
            self.require(self.vco / self.field(self.PLLCFGR, 24, 4) <= 48, "USB's limit")
            self.require(self.field(self.PLLCFGR, 28, 4) == 2, "reserved bits are kept")
            self.require(self.field(self.PWR, 14, 2) == 3, "voltage scale 1")
            has_overdrive = self.read(self.PWR + 4) >> 16 == 3
            self.require(has_overdrive == (self.mhz > self.limits.plain_mhz), "over-drive")


class Stm32L4(Stm32):
    CR, CFGR, PLLCFGR, GPIOENR, APB1ENR = (0x40021000 + at for at in (0, 8, 12, 0x4C, 0x58))
    ACR, PWR, GPIO, PLL_SOURCE = 0x40022000, 0x40007000, 0x48000000, 3

    def __init__(self, limits, stuck=None):
        super().__init__(limits, stuck)
        self.registers |= {self.CR: 0x63, self.PLLCFGR: 0x1000, self.PWR + 0x80: 0x100}
        self._last_mhz = 4

    @property
    def pll_input(self):
        return 16 / (self.field(self.PLLCFGR, 4, 4) + 1)

    @property
    def vco(self):
        return self.pll_input * self.field(self.PLLCFGR, 8, 7)

    @property
    def mhz(self):
        system = self.vco / (2 + 2 * self.field(self.PLLCFGR, 25, 2)) if self.on_pll else 4
        return system / {0: 1, 8: 2}[self.field(self.CFGR, 4, 4)]

    def bus_mhz(self, bus):
        return self.mhz / 2 ** max(self.field(self.CFGR, 5 + 3 * bus, 3) - 3, 0)

    def read(self, address):
        value = super().read(address)
        if address == self.CR:
            return value | self.is_ready("oscillator", self.field(self.CR, 8)) << 10
        return value

    def check_clocks(self):
        if self.on_pll:
            self.require(self.field(self.PLLCFGR, 0, 2) == 2 and self.field(self.CR, 8), "HSI16")
            self.require(self.field(self.PLLCFGR, 24), "the PLL's R output is on")
            self.require(4 <= self.pll_input <= 16 and 64 <= self.vco <= 344, "the PLL's ranges")
        if self.mhz > self.limits.plain_mhz:
            self.require(not self.field(self.PWR + 0x80, 8), "boost")
            self.require(self._last_mhz >= self.mhz / 2, "a stop at half speed")
        self._last_mhz = self.mhz


class Stm32H7(Stm32):
    CR, CFGR, D1CFGR, D2CFGR, D3CFGR = (0x58024400 + at for at in (0, 0x10, 0x18, 0x1C, 0x20))
    SELECT, PLLCFGR, DIVIDERS, GPIOENR = (0x58024400 + at for at in (0x28, 0x2C, 0x30, 0xE0))
    CSR1, CR3, D3CR, OVERDRIVE, APB4ENR = 0x58024804, 0x5802480C, 0x58024818, 0x5800042C, 0x580244F4
    ACR, GPIO, PLL_SOURCE, SOURCE_BITS, ID = 0x52002000, 0x58020000, 3, 3, 0x5C001000

    def __init__(self, limits, stuck=None):
        super().__init__(limits, stuck)
        self.registers |= {self.ACR: 0x37, self.CR3: 6, self.D3CR: 1 << 14, self.ID: 0x20036450}
        self.registers |= {self.SELECT: 0x02020200, self.DIVIDERS: 0x01010280}

    @property
    def pll_input(self):
        return 64 / self.field(self.SELECT, 4, 6)

    @property
    def vco(self):
        return self.pll_input * (self.field(self.DIVIDERS, 0, 9) + 1)

    @property
    def mhz(self):
        return self.vco / (self.field(self.DIVIDERS, 9, 7) + 1) if self.on_pll else 64

    @property
    def axi_mhz(self):
        return self.mhz / {0: 1, 8: 2}[self.field(self.D1CFGR, 0, 4)]

    def bus_mhz(self, bus):
        field = {1: (self.D2CFGR, 4), 2: (self.D2CFGR, 8), 3: (self.D1CFGR, 4), 4: (self.D3CFGR, 4)}
        return self.axi_mhz / 2 ** max(self.field(*field[bus], 3) - 3, 0)

    def read(self, address):
        if address == self.CSR1:
            return self.is_ready("supply", self.field(self.CR3, 0, 3) == 2) << 13
        if address == self.D3CR:
            return self.registers[address] | self.is_ready("voltage", True) << 13
        return super().read(address)

    def write(self, address, value):
        if address in (self.SELECT, self.DIVIDERS):
            self.require(not self.field(self.CR, 24), "the PLL is configured while off")
        if address == self.D3CR:
            self.require(self.read(self.CSR1), "the supply is chosen before the voltage")
        if address == self.OVERDRIVE:
            self.require(self.field(self.APB4ENR, 1), "SYSCFG has its clock")
            self.require(self.field(self.D3CR, 14, 2) == 3, "over-drive from scale 1")
            self.require(self.field(self.ID, 16, 16) == 0x2003, "over-drive on revision V")
        super().write(address, value)

    def check_flash(self):
        is_scale_1 = self.field(self.D3CR, 14, 2) == 3
        steps = (70, 140, 210, 225, 240) if is_scale_1 else (45, 90, 135, 180, 225)
        self.require(self.axi_mhz <= steps[min(self.field(self.ACR, 0, 4), 4)], "flash keeps up")

    def check_clocks(self):
        is_overdriven = self.field(self.OVERDRIVE, 0)
        top = 480 if is_overdriven else 400 if self.field(self.D3CR, 14, 2) == 3 else 200
        self.require(self.mhz <= top and self.axi_mhz <= top / 2, "the voltage suits the clock")
        self.require(all(self.bus_mhz(bus) <= max(top / 4, 100) for bus in (1, 2, 3, 4)), "APBs")
        if self.on_pll:
            lowest = 2 ** self.field(self.PLLCFGR, 2, 2)
            self.require(self.field(self.SELECT, 0, 2) == 0, "the source is the oscillator")
            self.require(2 <= lowest <= self.pll_input <= 2 * lowest, "the PLL's input range")
            self.require(self.field(self.PLLCFGR, 0, 2) == 0, "the wide VCO, and no fraction")
            self.require(192 <= self.vco <= (960 if is_overdriven else 836), "the VCO's range")
            self.require(self.field(self.PLLCFGR, 16), "the PLL's P output is on")
