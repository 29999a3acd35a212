"""The plug-in. Every command loads this module, so it imports the rest only when a model comes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from msgspec import structs

from microbench.iree import packages
from microbench.iree.targets import CPUS
from microbench.plugin import (
    Board,
    Entry,
    MicrobenchError,
    Model,
    NoFitError,
    Plugin,
    Recipe,
    ResultWarning,
    Runtime,
)

_VERSION = packages.VERSIONS[packages.COMPILER]
_KERNELS_ONLY = ResultWarning(
    code="kernels_only",
    runtime="iree",
    message="iree is IREE's kernels, called without IREE's runtime, which would cost more.",
)


class Iree(Plugin):
    name = "iree"
    kind = "compiler"
    ready_names = ("iree",)
    warnings = (_KERNELS_ONLY,)
    is_slow_to_compile = True

    def why_unavailable(self) -> MicrobenchError | None:
        if packages.are_installed():
            return None
        if not packages.exist_for_this_host():
            return MicrobenchError(
                "IREE's packages exist only for Linux, with Python 3.13 or earlier"
            )
        pinned = " ".join(map("==".join, packages.VERSIONS.items()))
        return MicrobenchError("iree needs the `iree` extra", f"run `pip install {pinned}`")

    def claims(self, entry: Entry) -> bool:
        return False

    def runtime(self, name: str, board: Board, entry: Entry | None) -> Runtime:
        cpu = board.core.mcpu
        if cpu not in CPUS:
            raise NoFitError(f"iree has no options for the {board.core.name}")
        runtime = self.from_sources(
            name, board, partial(_recipe, cpu=cpu), version=f"{_VERSION} kernels"
        )
        build = structs.replace(runtime.build, compiler=f"IREE {_VERSION}", optimisation="speed")
        return replace(
            runtime,
            build=build,
            application=partial(_recipe, cpu=cpu, is_application=True),
            is_for_one_core=True,
        )

    def exported_forms(self, model: Model) -> Iterator[Recipe]:
        # The options that differ between cores shape the kernels, and not the constants.
        yield _recipe(model, CPUS[-1])


def _recipe(model: Model, cpu: str, is_application: bool = False) -> Recipe:
    from microbench.iree.recipes import make_recipe

    return make_recipe(model, cpu, is_application)


PLUGIN = Iree()
