"""Samsung ONE's onert-micro, 2.0 and later."""

import re
from dataclasses import replace
from pathlib import Path

from microbench.image.recipe import Recipe, Source
from microbench.image.toolchain import Toolchain
from microbench.model.circle import as_circle
from microbench.model.graph import Model
from microbench.results.schema import ResultWarning
from microbench.results.warnings import iostream_replaced
from microbench.runtimes.libraries.layout import Layout, LibraryBuild
from microbench.runtimes.libraries.plugin import ADAPTER_SOURCES, LibraryPlugin, application_source
from microbench.runtimes.one_kernels import (
    KERNEL_PATTERN,
    flatbuffers_flags,
    pal_folder,
    schema_includes,
    select_kernels,
)

_INCLUDE = "onert-micro/onert-micro/include"
_TO_LOG = ADAPTER_SOURCES / "iostream_to_log.c"
_INLINED = ADAPTER_SOURCES / "iostream_inlined.c"
# These symbols print to a stream. File streams serve only training, and never reach an image.
_IOSTREAM_SYMBOL = re.compile(r"_ZNSo(?!5write)|_ZSt\w*ostream|_ZSt4c(err|out)|_ZNSt8ios_base4Init")


_QUIET_LOG = """
/* Define this yourself to see the runtime's errors. */
__attribute__((weak)) void model_log(const char *text) { (void)text; }"""


def _iostream_stand_ins(build: LibraryBuild) -> tuple[Path, ...]:
    """Return our files that replace every iostream symbol that the build needs, or else none.

    Mixing them with parts of the real iostream would not work.
    """
    needed = set(filter(_IOSTREAM_SYMBOL.match, build.library.undefined))
    for files in ((), (_TO_LOG,), (_INLINED, _TO_LOG)):
        if needed <= {name for file in files for name in re.findall(r"_Z\w+", file.read_text())}:
            return files
    return ()


def _wrappers(symbols: tuple[str, ...], hook: str) -> str:
    return f"int {hook}(const void *, kernel *);\n" + "".join(
        f"kernel __real_{symbol};\n"
        f"int __wrap_{symbol}(const void *args) {{ return {hook}(args, __real_{symbol}); }}\n"
        for symbol in symbols
    )


def _pal(build: LibraryBuild) -> Path:
    return pal_folder(build, "OM_PAL_DIR", build.root / _INCLUDE / "pal")


class OnertMicro(LibraryPlugin):
    name = "onert-micro"
    layout = Layout(
        name,
        header=f"{_INCLUDE}/OMInterpreter.h",
        archives=tuple(
            f"libonert_micro_{part}.a"
            for part in ("interpreter", "core", "import", "execute", "optimize")
        ),
        symbol="11onert_micro13OMInterpreter11importModel",
        own_symbols=r"onert_micro|^arm_",
        source="OMInterpreter",
        own_cmsis_nn="libonert_micro_pal.a",
    )
    formats = ("tflite", "circle")

    def flags(self, build: LibraryBuild, toolchain: Toolchain) -> tuple[str, ...]:
        return flatbuffers_flags(build, toolchain)

    def notes(self, name: str, build: LibraryBuild) -> tuple[ResultWarning, ...]:
        return (iostream_replaced(name),) if _iostream_stand_ins(build) else ()

    def recipe(self, build: LibraryBuild, model: Model) -> Recipe:
        include, pal = build.root / _INCLUDE, _pal(build)
        kernels = select_kernels(build, pal, model)
        hooks = (
            "#if MB_TRACE\ntypedef int kernel(const void *args);\n"
            + _wrappers(kernels.configure, "mb_traced_configure")
            + _wrappers(kernels.execute, "mb_traced_execute")
            + "#endif\n"
        )
        return Recipe(
            model=as_circle(model),
            sources=(
                Source.file(ADAPTER_SOURCES / "onert_micro.cc", has_hooks=True),
                Source("onert_hooks.c", hooks, has_hooks=True),
                kernels.stubs,
                *map(Source.file, _iostream_stand_ins(build)),
            ),
            includes=(include, include / "pal/common", pal, *schema_includes(build)),
            archives=build.archives,
            kernel_pattern=KERNEL_PATTERN,
            wrapped_symbols=kernels.configure + kernels.execute,
        )

    def application(self, build: LibraryBuild, model: Model) -> Recipe:
        recipe = self.recipe(build, model)
        sources = [
            application_source("onert_micro.cc"),
            select_kernels(build, _pal(build), model).stubs,
        ]
        for file in _iostream_stand_ins(build):
            text = file.read_text().replace('#include "microbench_adapter.h"', _QUIET_LOG)
            sources.append(Source(file.name, text.replace("mb_log_error", "model_log")))
        return replace(recipe, sources=tuple(sources), wrapped_symbols=())


PLUGIN = OnertMicro()
