"""Cortex-M cores, as the sets of features that code may need from them."""

from dataclasses import dataclass
from typing import Literal

FloatAbi = Literal["soft", "softfp", "hard"]
Features = frozenset[str]

THUMB2 = "Thumb-2"
DSP = "DSP"
V8 = "Armv8-M"
V8_1 = "Armv8.1-M"
FPU = "FPU"
FPV5 = "FPv5"
DOUBLE = "double precision"
HELIUM = "Helium"
HELIUM_FLOAT = "Helium float"

FLOAT_FEATURES = frozenset({FPU, FPV5, DOUBLE, HELIUM, HELIUM_FLOAT})


@dataclass(frozen=True)
class Core:
    """A Cortex-M core: its name, GCC's -mcpu value for it, and the features that it has."""

    name: str
    mcpu: str
    features: Features
    own_family: str | None = None
    """The core's family, if its code is built for and emulated on another core, as the M85's is."""

    @property
    def family(self) -> str:
        """The core's name without its FPU option: "m4" for both the M4 and the M4F."""
        return self.own_family or self._built_as

    @property
    def emulated_board(self) -> str:
        """The name of the QEMU board that runs this core's code.

        The Cortex-M0 gets qemu-m0plus, since qemu-m0 has too little memory.
        """
        return "qemu-m0plus" if self._built_as == "m0" else f"qemu-{self._built_as}"

    @property
    def _built_as(self) -> str:
        return self.mcpu.removeprefix("cortex-").partition("+")[0]

    @property
    def best_float_abi(self) -> FloatAbi:
        return "hard" if FPU in self.features else "soft"

    def flags(self, float_abi: FloatAbi) -> tuple[str, ...]:
        return (f"-mcpu={self.mcpu}", "-mthumb", f"-mfloat-abi={float_abi}")

    def flags_with_fpu(self, float_abi: FloatAbi) -> tuple[str, ...]:
        """Return the flags, with the -mfpu that GCC takes -mcpu to imply.

        Vendors' projects and IDEs set -mfpu themselves, and another value may not suit a library.
        """
        if float_abi == "soft":
            return self.flags(float_abi)
        if HELIUM in self.features:
            fpu = "auto"  # No other value stands for Helium.
        elif DOUBLE in self.features:
            fpu = "fpv5-d16"
        else:
            fpu = "fpv5-sp-d16" if FPV5 in self.features else "fpv4-sp-d16"
        return (*self.flags(float_abi), f"-mfpu={fpu}")


_M4 = frozenset({THUMB2, DSP})
_M7 = _M4 | {FPU, FPV5}
_M55 = _M7 | {V8, V8_1, DOUBLE, HELIUM, HELIUM_FLOAT}

CORES = {
    "m0": Core("Cortex-M0", "cortex-m0", frozenset()),
    "m0plus": Core("Cortex-M0+", "cortex-m0plus", frozenset()),
    "m3": Core("Cortex-M3", "cortex-m3", frozenset({THUMB2})),
    "m4": Core("Cortex-M4", "cortex-m4+nofp", _M4),
    "m4f": Core("Cortex-M4F", "cortex-m4", _M4 | {FPU}),
    "m7-sp": Core("Cortex-M7 (single FPU)", "cortex-m7+nofp.dp", _M7),
    "m7": Core("Cortex-M7", "cortex-m7", _M7 | {DOUBLE}),
    "m33": Core("Cortex-M33", "cortex-m33", _M7 | {V8}),
    "m55": Core("Cortex-M55", "cortex-m55", _M55),
    "m85": Core("Cortex-M85", "cortex-m55", _M55, own_family="m85"),
}


def describe(features: Features) -> str:
    """Return the name of the core that code was built for, judged by the features that it needs."""
    if V8_1 in features:
        name = "Cortex-M55"
    elif V8 in features:
        name = "Cortex-M33" if THUMB2 in features else "Cortex-M23"
    elif DSP in features:
        # Without an FPU, GCC marks Cortex-M4 and Cortex-M7 code alike.
        name = (
            "Cortex-M7" if FPV5 in features else "Cortex-M4" if FPU in features else "Cortex-M4/M7"
        )
    else:
        name = "Cortex-M3" if THUMB2 in features else "Cortex-M0"
    return name + (" with Helium" if HELIUM in features else " with FPU" if FPU in features else "")
