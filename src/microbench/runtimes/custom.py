"""A user's own runtime: an adapter file, and an entry in the settings."""

from dataclasses import replace
from pathlib import Path

import msgspec

from microbench.board.catalogue import Board
from microbench.errors import MicrobenchError
from microbench.image.build import file_digest
from microbench.image.recipe import Recipe, Source
from microbench.image.toolchain import Libc, find_toolchain
from microbench.model.circle import as_circle
from microbench.model.graph import Model
from microbench.results.schema import BuildInfo, RuntimeKind
from microbench.runtimes.commits import commit_of_files
from microbench.runtimes.libraries.archives import OBJECT_SUFFIXES, inspect_archives
from microbench.runtimes.libraries.fit import idle_features_warning, no_fit
from microbench.runtimes.protocol import BuildListing, Plugin, Runtime
from microbench.support.files import ModelFormat
from microbench.support.settings import Entry

_ADAPTER_SUFFIXES = (".c", ".cc", ".cpp", ".cxx")
_SOURCE_SUFFIXES = (*_ADAPTER_SUFFIXES, ".s")


class CustomEntry(msgspec.Struct, frozen=True, kw_only=True):
    adapter: str
    sources: tuple[str, ...] = ()
    includes: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    link_flags: tuple[str, ...] = ()
    model_sections: tuple[str, ...] = ()
    kind: RuntimeKind = "interpreter"
    version: str | None = None
    model_format: ModelFormat = "tflite"
    arena: bool = True
    toolchain: str | None = None
    libc: Libc = "newlib-nano"


class OwnAdapter(Plugin):
    name = "own"

    def claims(self, entry: Entry) -> bool:
        return str(entry.table.get("adapter", "")).lower().endswith(_ADAPTER_SUFFIXES)

    def runtime(self, name: str, board: Board, entry: Entry | None) -> Runtime:
        assert entry is not None, "it offers no ready names"
        custom = entry.parse(CustomEntry)
        adapter, *others = _existing(entry, (custom.adapter, *custom.sources))
        includes, archives = _existing(entry, custom.includes), _existing(entry, custom.libraries)
        for path in others:
            if path.suffix.lower() not in _SOURCE_SUFFIXES + OBJECT_SUFFIXES:
                raise MicrobenchError(
                    f"{path} is not C, C++, assembly or an object",
                    f"move an archive to `libraries`, or correct {entry}",
                )
        objects = tuple(path for path in others if path.suffix.lower() in OBJECT_SUFFIXES)

        def recipe(model: Model) -> Recipe:
            return Recipe(
                model=as_circle(model) if custom.model_format == "circle" else model.data,
                sources=tuple(
                    Source(path.name, path, has_hooks=True, holds_kernels=path != adapter)
                    for path in (adapter, *others)
                    if path not in objects
                ),
                includes=includes,
                archives=archives,
                objects=objects,
                link_flags=custom.link_flags,
                model_sections=custom.model_sections,
                kernel_pattern=".",
                uses_arena=custom.arena,
            )

        toolchain = find_toolchain(
            entry.path(custom.toolchain) if custom.toolchain else None, custom.libc
        )
        flags = ("-O2", *custom.flags)
        runtime = self.from_sources(
            name, board, recipe, version=custom.version, flags=flags, toolchain=toolchain
        )
        build, target = runtime.build, replace(runtime.target, adapter=adapter.name)
        if archives or objects:
            library = inspect_archives(toolchain, (*archives, *objects))
            if not library.fits(board.core):
                raise no_fit(name, board, [library])
            build, target = library.info, replace(target, float_abi=library.float_abi)
            runtime = replace(runtime, warnings=idle_features_warning(name, board, library))
        checksums = build.libraries | {path.name: file_digest(path) for path in (adapter, *others)}
        return replace(
            runtime,
            kind=custom.kind,
            formats=("tflite", "circle") if custom.model_format == "circle" else ("tflite",),
            build=msgspec.structs.replace(build, libraries=checksums),
            target=target,
            commit=commit_of_files([adapter, *others, *includes]),
        )

    def builds(self, entry: Entry, boards: list[Board]) -> tuple[BuildListing, ...]:
        (listing,) = super().builds(entry, boards)
        properties = listing.properties if entry.table.get("libraries") else BuildInfo()
        return (
            replace(listing, location=entry.path(entry.table["adapter"]), properties=properties),
        )


PLUGIN = OwnAdapter()


def _existing(entry: Entry, names: tuple[str, ...]) -> tuple[Path, ...]:
    paths = tuple(map(entry.path, names))
    for path in paths:
        if not path.exists():
            raise MicrobenchError(f"{path} does not exist", f"correct {entry}")
    return paths
