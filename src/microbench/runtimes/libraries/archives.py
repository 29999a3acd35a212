"""What a set of static libraries shows about how it was built."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import msgspec

from microbench import cache, processes
from microbench.board import cores
from microbench.board.cores import Core, FloatAbi
from microbench.errors import MicrobenchError
from microbench.image.toolchain import Toolchain
from microbench.results.schema import BuildInfo

_ARCHITECTURES = {
    "v6-M": (),
    "v6S-M": (),
    "v7": (cores.THUMB2,),
    "v7E-M": (cores.THUMB2, cores.DSP),
    "v8-M.baseline": (cores.V8,),
    "v8-M.mainline": (cores.THUMB2, cores.V8),
    "v8.1-M.mainline": (cores.THUMB2, cores.V8, cores.V8_1),
}
_GOALS = {"Speed": "speed", "Size": "size", "Debug": "debugging"}


class NotCortexMError(MicrobenchError):
    """An archive for the host, or for another kind of Arm core."""


class Library(msgspec.Struct, frozen=True):
    features: frozenset[str]
    float_abi: FloatAbi
    compiler: str | None
    optimisation: str | None
    defined: frozenset[str]
    undefined: frozenset[str]
    """Every symbol that some member refers to and does not itself define."""
    checksums: dict[str, str]

    @property
    def has_asserts(self) -> bool:
        return "__assert_func" in self.undefined

    @property
    def has_cmsis_nn(self) -> bool:
        marks = ("arm_convolve_s8", "arm_convolve_wrapper_s8", "arm_fully_connected_s8")
        return any(mark in self.defined or mark in self.undefined for mark in marks)

    @property
    def info(self) -> BuildInfo:
        return BuildInfo(
            core=cores.describe(self.features),
            float_abi=self.float_abi,
            compiler=self.compiler,
            asserts=self.has_asserts,
            kernels="CMSIS-NN" if self.has_cmsis_nn else "portable",
            optimisation=self.optimisation,
            libraries=self.checksums,
        )

    def fits(self, core: Core) -> bool:
        return self.features <= core.features

    def mentions(self, text: str) -> bool:
        return any(text in symbol for symbol in self.defined)


def inspect_archives(toolchain: Toolchain, archives: Sequence[Path]) -> Library:
    key = [(archive, cache.fingerprint(archive)) for archive in archives]
    encoded = cache.remembered(
        lambda: msgspec.json.encode(_inspect(toolchain, archives)), "library", key
    )
    return msgspec.json.decode(encoded, type=Library)


def _inspect(toolchain: Toolchain, archives: Sequence[Path]) -> Library:
    members: list[dict[str, str]] = []
    compilers: Counter[str] = Counter()
    for archive in archives:
        done = processes.run([toolchain.tool("readelf"), "-h", "-A", "-p", ".comment", archive])
        if "Machine:" not in done.stdout or "Error:" in done.stderr:
            raise MicrobenchError(f"{archive} is not a whole static library", "build it again")
        for text in done.stdout.split("ELF Header:")[1:]:
            tags = dict(re.findall(r"^ +(Tag_\w+|Machine): +(.*)$", text, re.MULTILINE))
            _check_cortex_m(archive, tags)
            members.append(tags)
        gcc = re.findall(r"GCC: \(.*\) (\d[\d.]*)", done.stdout)
        clang = re.findall(r"clang version (\d[\d.]*)", done.stdout)
        compilers.update([f"GCC {v}" for v in gcc] + [f"Clang {v}" for v in clang])

    features = frozenset(feature for tags in members for feature in _features(tags))
    is_hard = any(tags.get("Tag_ABI_VFP_args") == "VFP registers" for tags in members)
    goals = (tags.get("Tag_ABI_optimization_goals", "").rpartition(" ")[2] for tags in members)
    listing = processes.run([toolchain.tool("nm"), "-g", "-P", *archives]).stdout
    symbols = re.findall(r"^(\S+) ([A-Za-z])(?: |$)", listing, re.MULTILINE)
    return Library(
        features=features,
        float_abi="hard" if is_hard else "softfp" if features & cores.FLOAT_FEATURES else "soft",
        compiler=" and ".join(sorted(compilers)) or None,
        optimisation=_commonest(Counter(_GOALS[goal] for goal in goals if goal in _GOALS)),
        defined=frozenset(name for name, kind in symbols if kind not in "Uwv"),
        undefined=frozenset(name for name, kind in symbols if kind == "U"),
        checksums={a.name: hashlib.sha256(a.read_bytes()).hexdigest() for a in archives},
    )


def _commonest(counts: Counter[str]) -> str | None:
    return counts.most_common(1)[0][0] if counts else None


def _check_cortex_m(archive: Path, tags: dict[str, str]) -> None:
    architecture = tags.get("Tag_CPU_arch", "v6-M")
    profile = tags.get("Tag_CPU_arch_profile", "Microcontroller")
    if tags.get("Machine") != "ARM":
        built_for = tags.get("Machine", "another machine")
    elif architecture not in _ARCHITECTURES or profile != "Microcontroller":
        built_for = f"Arm {architecture}"
    else:
        return
    raise NotCortexMError(
        f"{archive} was built for {built_for}", "register a library built for a Cortex-M core"
    )


def _features(tags: dict[str, str]) -> list[str]:
    fpu, helium = tags.get("Tag_FP_arch", ""), tags.get("Tag_MVE_arch", "")
    present = {
        cores.DSP: tags.get("Tag_DSP_extension") == "Allowed",
        cores.FPU: bool(fpu),
        cores.FPV5: "ARMv8" in fpu,
        cores.DOUBLE: bool(fpu) and tags.get("Tag_ABI_HardFP_use") != "SP only",
        cores.HELIUM: "Integer" in helium,
        cores.HELIUM_FLOAT: "FP" in helium,
    }
    architecture = _ARCHITECTURES[tags.get("Tag_CPU_arch", "v6-M")]
    return [*architecture, *(feature for feature, is_present in present.items() if is_present)]
