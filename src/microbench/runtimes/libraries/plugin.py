"""The plug-in of a runtime that the user builds and registers, and microbench only links."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import partial

from microbench.board.catalogue import Board
from microbench.errors import UnsupportedError
from microbench.files import FIRMWARE
from microbench.image.build import WARNINGS_AS_ERRORS, Target
from microbench.image.recipe import Recipe
from microbench.model.circle import as_circle
from microbench.model.graph import Model, Operator
from microbench.results import warnings
from microbench.results.schema import ResultWarning
from microbench.runtimes.libraries import registry
from microbench.runtimes.libraries.fit import closest_builds, idle_features_warning
from microbench.runtimes.libraries.layout import Layout, LibraryBuild
from microbench.runtimes.protocol import BuildListing, Plugin, Runtime
from microbench.settings import Entry

ADAPTER_SOURCES = FIRMWARE / "adapters"

_CPP_FLAGS = ("-fno-exceptions", "-fno-threadsafe-statics")


class LibraryPlugin(Plugin):
    layout: Layout
    uses_arena = False

    @abstractmethod
    def recipe(self, build: LibraryBuild, model: Model) -> Recipe: ...

    def flags(self, build: LibraryBuild) -> tuple[str, ...]:
        """What the adapter must be compiled with, to match the library."""
        return ()

    def notes(self, name: str, build: LibraryBuild) -> tuple[ResultWarning, ...]:
        """What the result must say about how the library was linked."""
        return ()

    def runtime(self, name: str, board: Board, entry: Entry | None) -> Runtime:
        assert entry is not None, "it offers no ready names"
        registered = registry.load(self.layout, entry)
        build, *rivals = closest_builds(name, registered.builds, board)
        library = build.library
        raised = [*idle_features_warning(name, board, library), *self.notes(name, build)]
        if rivals:
            kernels, asserts = str(library.info.kernels), library.has_asserts
            raised.append(
                warnings.several_builds(name, len(rivals) + 1, board.name, kernels, asserts)
            )
        no_asserts = () if library.has_asserts else ("-DNDEBUG",)
        flags = ("-Os", *WARNINGS_AS_ERRORS, *_CPP_FLAGS, *no_asserts, *self.flags(build))
        return Runtime(
            name=name,
            version=build.revision,
            kind=self.kind,
            formats=self.formats,
            build=library.info,
            target=Target(board, registered.toolchain, library.float_abi, self.name, flags),
            recipe=partial(self.recipe, build),
            warnings=tuple(raised),
        )

    def builds(self, entry: Entry, boards: list[Board]) -> tuple[BuildListing, ...]:
        return tuple(
            BuildListing(
                build.folder,
                build.revision,
                build.library.info,
                tuple(board.name for board in boards if build.library.fits(board.core)),
            )
            for build in registry.load(self.layout, entry).builds
        )

    def exported_forms(self, model: Model) -> Iterator[Recipe]:
        data = as_circle(model) if "circle" in self.formats else model.data
        yield Recipe(data, (), uses_arena=self.uses_arena)


def missing_kernel(operator: Operator) -> UnsupportedError:
    return UnsupportedError(f"The library has no kernel for {operator}")
