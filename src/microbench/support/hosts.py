"""What works on which host, and what to install there."""

import sys

from microbench.errors import MicrobenchError

NEED_NO_TOOLS = frozenset({"boards", "chips", "diff", "history", "report"})
"""The commands that start no compiler, emulator or worker, and so also run on Windows."""

DEBIAN_PACKAGES = (
    "gcc-arm-none-eabi libnewlib-arm-none-eabi libstdc++-arm-none-eabi-newlib qemu-system-arm"
)
_ARM_TOOLCHAIN = "the Arm GNU Toolchain for arm-none-eabi from developer.arm.com"


def check_can_run(command: str) -> None:
    if sys.platform == "win32" and command not in NEED_NO_TOOLS:
        raise MicrobenchError(
            f"`{command}` does not run on Windows itself",
            "run it in WSL2, with usbipd to attach a board",
        )


def tools_hint() -> str:
    """Return how to install the compiler and the emulator."""
    if sys.platform == "darwin":
        return "run `brew install --cask gcc-arm-embedded` and `brew install qemu`"
    return f"on Debian or Ubuntu, run `sudo apt-get install {DEBIAN_PACKAGES}`"


def newlib_hint() -> str:
    """Return how to get the C and C++ libraries for a compiler that has none."""
    if sys.platform == "darwin":
        return (
            "Homebrew's plain formula has no newlib, so run `brew install --cask gcc-arm-embedded`"
        )
    return f"{tools_hint()}; if your distribution has no newlib, put {_ARM_TOOLCHAIN} on PATH"


def host_compiler_hint() -> str:
    if sys.platform == "darwin":
        return "run `xcode-select --install`"
    return "on Debian or Ubuntu, run `sudo apt-get install gcc libc6-dev`"
