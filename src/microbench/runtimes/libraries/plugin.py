"""The plug-in of a runtime that the user builds and registers, and microbench only links."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from msgspec import structs

from microbench.board.catalogue import Board
from microbench.errors import MicrobenchError
from microbench.image.build import WARNINGS_AS_ERRORS, Target, build_image
from microbench.image.recipe import BuildError, Recipe, Source
from microbench.image.toolchain import Toolchain
from microbench.model.circle import as_circle
from microbench.model.graph import Model
from microbench.model.load import load_model
from microbench.results import warnings
from microbench.results.schema import BuildInfo, ResultWarning
from microbench.runtimes.commits import commit_of_revision
from microbench.runtimes.libraries import registry
from microbench.runtimes.libraries.fit import closest_builds, idle_features_warning
from microbench.runtimes.libraries.layout import Layout, LibraryBuild
from microbench.runtimes.libraries.prebuilt import Prebuilt, prebuilt_for
from microbench.runtimes.protocol import BuildListing, Plugin, Runtime
from microbench.support import processes, settings
from microbench.support.files import FIRMWARE
from microbench.support.log import logger
from microbench.support.settings import Entry
from microbench.support.templates import render_scaffold

ADAPTER_SOURCES = FIRMWARE / "adapters"

_CPP_FLAGS = ("-fno-exceptions", "-fno-threadsafe-statics")


class LibraryPlugin(Plugin):
    """The base of a plug-in whose library the user builds and registers with `runtime add`."""

    layout: Layout
    uses_arena = False
    prebuilt: tuple[Prebuilt, ...] = ()
    """The makers' ready-built libraries that `runtime add` can download."""
    takes_own_operators = False
    takes_python = False
    """Whether it has host tools that may be in another Python, which `runtime add` can name."""
    log_symbols = r"^v?f?i?printf$|^_ZSt4c(err|out)$"
    """A pattern for the symbols that the library calls to print an error message."""

    @abstractmethod
    def recipe(self, build: LibraryBuild, model: Model) -> Recipe: ...

    @abstractmethod
    def application(self, build: LibraryBuild, model: Model) -> Recipe: ...

    def flags(self, build: LibraryBuild, toolchain: Toolchain) -> tuple[str, ...]:
        """Return the flags that the adapter must be compiled with, to match the library."""
        return ()

    def check(self, build: LibraryBuild) -> None:
        """Raise MicrobenchError for a build that cannot be used, whatever the model."""

    def proof_model(self, build: LibraryBuild) -> Model:
        """Return the model whose image must link before the build is registered."""
        model = load_model("sine_int8.tflite")
        if any("fullyconnected" in symbol.lower() for symbol in build.library.defined):
            return model
        # The build was trimmed of this kernel, so a model with no operators must do.
        return replace(model, subgraphs=(replace(model.main, operators=()),))

    def registered_builds(self) -> Iterator[LibraryBuild]:
        """Return this runtime's builds, under whatever names the settings hold them."""
        for entry in filter(self.claims, settings.entries("runtimes").values()):
            yield from registry.load(self.layout, entry).builds

    def how_to_get(self, board: Board) -> str | None:
        """Return the command that downloads a build for the board, if a maker publishes one."""
        library = prebuilt_for(board.core, self.prebuilt)
        return library.command(self.name) if library else None

    def _way_to_another(self, board: Board) -> str | None:
        """Return how to run a maker's build on the board, where a registered one does not fit."""
        if (library := prebuilt_for(board.core, self.prebuilt)) is None:
            return None
        entries = settings.entries("runtimes")
        for name, entry in entries.items():
            if (origin := registry.origin_of(entry)) and origin.name == library.name:
                return f"use the runtime {name}"
        new_name = f" to get {self.name}-{library.name}" if self.name in entries else ""
        return f"run `{library.command(self.name)}`{new_name}"

    def notes(self, name: str, build: LibraryBuild) -> tuple[ResultWarning, ...]:
        """Return the warnings that a result must carry about how the library was linked."""
        return ()

    def properties(self, build: LibraryBuild) -> BuildInfo:
        logs = any(re.search(self.log_symbols, symbol) for symbol in build.library.undefined)
        return structs.replace(build.library.info, logs=logs)

    def runtime(self, name: str, board: Board, entry: Entry | None) -> Runtime:
        assert entry is not None, "it offers no ready names"
        registered = registry.load(self.layout, entry)
        build, *rivals = closest_builds(name, registered.builds, board, self._way_to_another(board))
        return self._runtime(name, board, entry, registered, build, len(rivals))

    def each_build(self, name: str, board: Board, entry: Entry) -> list[Runtime]:
        registered = registry.load(self.layout, entry)
        fitting = (build for build in registered.builds if build.library.fits(board.core))
        closest_first = sorted(fitting, key=lambda build: -len(build.library.features))
        return [self._runtime(name, board, entry, registered, each, 0) for each in closest_first]

    def _runtime(
        self,
        name: str,
        board: Board,
        entry: Entry,
        registered: registry.Registered,
        build: LibraryBuild,
        rivals: int,
    ) -> Runtime:
        if build.own_operators and not self.takes_own_operators:
            raise MicrobenchError(f"{self.name} takes no `operators`", f"correct {entry}")
        self.check(build)
        library, toolchain = build.library, registered.toolchain_for(self.layout, build)
        raised = [*idle_features_warning(name, board, library), *self.notes(name, build)]
        # With a maker's library, the user can change neither the compiler nor the choice of build.
        if origin := registered.origin:
            raised.append(warnings.ready_built(name, origin.maker, origin.sources_of))
        elif rivals:
            kernels, asserts = str(library.info.kernels), library.has_asserts
            folder = registered.folder_name(build)
            raised.append(
                warnings.several_builds(name, rivals + 1, board.name, folder, kernels, asserts)
            )
        is_other_compiler = library.compiler and toolchain.version not in library.compiler.split(
            " and "
        )
        if is_other_compiler and not origin:
            raised.append(warnings.other_toolchain(name, str(library.compiler), toolchain.version))
        return Runtime(
            name=name,
            version=build.revision,
            kind=self.kind,
            formats=self.formats,
            build=self.properties(build),
            target=self._target(build, board, toolchain),
            recipe=partial(self.recipe, build),
            warnings=tuple(raised),
            application=partial(self.application, build),
            commit=commit_of_revision(build.root, build.revision),
        )

    def _target(self, build: LibraryBuild, board: Board, toolchain: Toolchain) -> Target:
        library = build.library
        flags = (
            *("-Os", *WARNINGS_AS_ERRORS, *_CPP_FLAGS),
            *(() if library.has_asserts else ("-DNDEBUG",)),
            *(("-fno-short-enums",) if library.has_int_enums else ()),
            *(define for define in build.defines if define != "-DNDEBUG"),
            *self.flags(build, toolchain),
        )
        return Target(board, toolchain, library.float_abi, self.name, flags)

    def prove(self, registered: registry.Registered, boards: list[Board]) -> None:
        """Link an image of each kind of build, or raise an error that says what is missing."""
        for build in registered.builds:
            self.check(build)
        # Builds that have the same headers and lack the same symbols link, or fail, alike.
        kinds = {self._kind_of(build): build for build in reversed(registered.builds)}
        with processes.worker_pool(processes.default_jobs()) as pool:
            proofs = [
                pool.submit(
                    self._prove, build, boards, registered.toolchain_for(self.layout, build)
                )
                for build in reversed(kinds.values())
            ]
            for proof in proofs:
                proof.result()

    def _kind_of(self, build: LibraryBuild) -> object:
        library = build.library
        lacking = library.undefined - library.defined
        own = frozenset(each for each in lacking if re.search(self.layout.own_symbols, each))
        return build.root, build.includes, build.defines, library.compiler, own

    def _prove(self, build: LibraryBuild, boards: list[Board], toolchain: Toolchain) -> None:
        board = next((each for each in boards if build.library.fits(each.core)), None)
        if board is None or not build.library.mentions(self.layout.symbol):
            why = "No known board can execute it" if board is None else "It lacks the interpreter"
            logger.info("%s was not tried. %s.", build.folder, why)
            return
        model, target = self.proof_model(build), self._target(build, board, toolchain)
        try:
            build_image(target, self.recipe(build, model), model, traced=False)
        except BuildError as error:
            hint = "name the folders that hold its headers and its other archives too"
            # These are GCC's own words.
            if not re.search("No such file|undefined reference", error.log):
                hint = "if another GCC built the library, give its folder in --toolchain"
            problem = f"{build.folder} was not registered. {error.message}"
            raise MicrobenchError(problem, hint) from None

    def builds(self, entry: Entry, boards: list[Board]) -> tuple[BuildListing, ...]:
        builds = registry.load(self.layout, entry).builds
        for build in builds:
            self.check(build)
        return tuple(
            BuildListing(
                build.folder,
                build.revision,
                self.properties(build),
                tuple(board.name for board in boards if build.library.fits(board.core)),
            )
            for build in builds
        )

    def exported_forms(self, model: Model) -> Iterator[Recipe]:
        data = as_circle(model) if "circle" in self.formats else model.data
        yield Recipe(data, (), uses_arena=self.uses_arena)


def application_source(template: str, **values: object) -> Source:
    return Source("model.cc", render_scaffold(template, **values))
