"""Samsung ONE's onert-micro, 2.0 and later."""

import re

from microbench.image.recipe import Recipe, Source
from microbench.model.circle import as_circle
from microbench.model.graph import Model
from microbench.results.schema import ResultWarning
from microbench.results.warnings import iostream_replaced
from microbench.runtimes.libraries.layout import Layout, LibraryBuild
from microbench.runtimes.libraries.plugin import ADAPTER_SOURCES, LibraryPlugin
from microbench.runtimes.one_kernels import (
    KERNEL_PATTERN,
    pal_folder,
    schema_includes,
    select_kernels,
)

_IOSTREAM_STAND_IN = ADAPTER_SOURCES / "iostream_to_log.c"
# Printing to a stream. File streams serve training alone, and never reach an image.
_IOSTREAM_SYMBOL = re.compile(r"_ZNSo(?!5write)|_ZSt\w*ostream|_ZSt4c(err|out)|_ZNSt8ios_base4Init")


def _replaces_iostream(build: LibraryBuild) -> bool:
    """Whether our stand-in covers every use. Half of a real iostream would not work."""
    needed = set(filter(_IOSTREAM_SYMBOL.match, build.library.undefined))
    return bool(needed) and needed <= set(re.findall(r"_Z\w+", _IOSTREAM_STAND_IN.read_text()))


def _wrappers(symbols: tuple[str, ...], hook: str) -> str:
    return f"int {hook}(const void *, kernel *);\n" + "".join(
        f"kernel __real_{symbol};\n"
        f"int __wrap_{symbol}(const void *args) {{ return {hook}(args, __real_{symbol}); }}\n"
        for symbol in symbols
    )


def _recipe(build: LibraryBuild, model: Model) -> Recipe:
    include = build.root / "onert-micro/onert-micro/include"
    kernels = select_kernels(build, include / "pal", model)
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
            *([Source.file(_IOSTREAM_STAND_IN)] if _replaces_iostream(build) else []),
        ),
        includes=(
            *(include, include / "pal/common", pal_folder(include / "pal", build)),
            *schema_includes(build),
        ),
        archives=build.archives,
        kernel_pattern=KERNEL_PATTERN,
        wrapped_symbols=kernels.configure + kernels.execute,
    )


class OnertMicro(LibraryPlugin):
    name = "onert-micro"
    layout = Layout(
        name,
        header="onert-micro/onert-micro/include/OMInterpreter.h",
        archives=tuple(
            f"libonert_micro_{part}.a"
            for part in ("interpreter", "core", "import", "execute", "optimize")
        ),
    )
    formats = ("tflite", "circle")

    def notes(self, name: str, build: LibraryBuild) -> tuple[ResultWarning, ...]:
        return (iostream_replaced(name),) if _replaces_iostream(build) else ()

    def recipe(self, build: LibraryBuild, model: Model) -> Recipe:
        return _recipe(build, model)


PLUGIN = OnertMicro()
