"""Find a runtime's builds and headers among the paths that a user names."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from microbench.errors import MicrobenchError
from microbench.image.toolchain import Toolchain
from microbench.runtimes.libraries.archives import (
    OBJECT_SUFFIXES,
    NotCortexMError,
    as_archives,
    inspect_archives,
)
from microbench.runtimes.libraries.layout import Layout, LibraryBuild
from microbench.runtimes.libraries.records import cmake_setting, compile_command

_NEVER_WALKED = {".git", "node_modules", ".venv"}
_HOLDS_NO_ARCHIVES = {"obj", "CMakeFiles", "downloads"}
_ONE_BUILD_FOLDER = "standalone_arm"
_HEADER_FOLDERS = ("", "src", "include", "inc")


def discover(
    layout: Layout, paths: Sequence[Path], toolchain: Toolchain, others: Iterable[Layout]
) -> list[LibraryBuild]:
    """Return the runtime's Cortex-M builds among the paths, or raise MicrobenchError.

    If there is none, the error says whether the paths hold one of the `others` instead.
    """
    for path in paths:
        if not path.exists():
            raise MicrobenchError(
                f"{path} does not exist", "name the runtime's checkout or library"
            )
    # Given a checkout and one build inside it, the user means that build.
    inner = [path for path in paths if not any(path in other.parents for other in paths)]
    marks = _marks(layout, inner) or _marks(layout, paths)
    builds, refusals = [], []
    for mark in marks:
        try:
            library = inspect_archives(toolchain, as_archives(toolchain, [mark]))
            if library.mentions(layout.symbol) or mark.name == layout.archives[0]:
                folder, parts = _parts(layout, mark, marks, paths, toolchain)
                builds.append(
                    assemble(layout, _root(layout, folder, paths), folder, parts, toolchain)
                )
        except MicrobenchError as refusal:
            refusals.append(refusal)
    if builds:
        return _without_copies(builds)
    if refusals:
        raise min(refusals, key=lambda refusal: isinstance(refusal, NotCortexMError))
    missing = (
        f"There is no {layout.archives[0]}, and no other archive or object of {layout.name}, "
        f"in {' or '.join(map(str, paths))}"
    )
    if found := next(
        (other.name for other in others if other != layout and _marks(other, paths)), None
    ):
        raise MicrobenchError(
            f"{missing}, but there is a build of {found}", f"add it as {found} instead"
        )
    raise MicrobenchError(
        missing,
        f"build {layout.name} for Cortex-M by its own instructions, and name its checkout "
        "and, if that lies elsewhere, its build folder",
    )


def _without_copies(builds: list[LibraryBuild]) -> list[LibraryBuild]:
    """Return the builds without any copy inside another, as CMake's install step leaves."""

    def is_copy(build: LibraryBuild) -> bool:
        around = (other for other in builds if other.folder in build.folder.parents)
        return any(other.library.checksums == build.library.checksums for other in around)

    return [build for build in builds if not is_copy(build)]


def assemble(
    layout: Layout, root: Path, folder: Path, parts: tuple[Path, ...], toolchain: Toolchain
) -> LibraryBuild:
    archives, command = as_archives(toolchain, parts), compile_command(folder, layout.source)
    library = inspect_archives(toolchain, archives)
    return LibraryBuild(
        root, folder, parts, archives, library, toolchain, None, command.defines, command.includes
    )


def usual_archives(layout: Layout, folder: Path) -> tuple[Path, ...]:
    """Return the archives that the runtime's own build system makes, found by their names."""
    found = {path.name: path for path in _files(folder, (".a",))}
    for name in layout.archives:
        if name not in found:
            raise MicrobenchError(f"{folder} holds no {name}", "let the runtime's build finish")
    cmsis = sorted(path for name, path in found.items() if "cmsis" in name.lower())
    # ONE's build also leaves a libcmsis-nn.a, which it never links. That has other flags, and can
    # be a third faster.
    if layout.own_cmsis_nn in found:
        cmsis = [found[layout.own_cmsis_nn]]
    names = (*layout.archives, *filter(found.__contains__, layout.optional_archives))
    return (*(found[name] for name in names), *cmsis)


def _marks(layout: Layout, paths: Sequence[Path]) -> list[Path]:
    """Return the archives that may hold the runtime or, if none does, the folders of objects."""

    def names_it(file: Path) -> bool:
        return layout.symbol.encode() in file.read_bytes()

    archives = {
        file for path in paths for file in (_files(path, (".a",)) if path.is_dir() else [path])
    }
    marks = sorted(file for file in archives if file.name == layout.archives[0] or names_it(file))
    if marks:
        return marks
    folders = []
    for path in filter(Path.is_dir, paths):
        objects = _files(path, OBJECT_SUFFIXES, skipped=_NEVER_WALKED)
        found = [
            file for file in objects if file.name.startswith(f"{layout.source}.") and names_it(file)
        ]
        folders += [_folder_of_objects(file, found, path) for file in found]
    return sorted(set(folders))


def _folder_of_objects(mark: Path, marks: list[Path], named: Path) -> Path:
    """Return the widest folder with this build's objects and no other build's or library's."""
    folder = mark.parent
    # Arduino keeps each library's objects in a folder of its own under `libraries`.
    while folder != named and folder.parent.name != "libraries":
        if any(other != mark and folder.parent in other.parents for other in marks):
            break
        folder = folder.parent
    return folder


def _parts(
    layout: Layout, mark: Path, marks: list[Path], paths: Sequence[Path], toolchain: Toolchain
) -> tuple[Path, tuple[Path, ...]]:
    """Return the path that tells a build from the others, and all the build's archives."""
    folder = next((p for p in mark.parents if p.name == _ONE_BUILD_FOLDER), None)
    if mark.name == layout.archives[0]:
        folder = folder or mark.parent
        parts = list(usual_archives(layout, folder))
    else:
        folder, parts = folder or mark, [mark]
    # The rest may be in archives of any name, as CMSIS-NN often is. The nearest come first.
    nearby = {f for path in paths for f in (_files(path, (".a",)) if path.is_dir() else [path])}
    candidates = sorted(
        nearby - {*marks, *parts}, key=lambda p: (-len(os.path.commonpath([p, mark])), p)
    )
    while more := _next_part(layout, parts, candidates, toolchain):
        parts.append(more)
        candidates.remove(more)
    return folder, tuple(parts)


def _next_part(
    layout: Layout, parts: list[Path], candidates: list[Path], toolchain: Toolchain
) -> Path | None:
    """Return the first candidate that defines a symbol which the parts still lack."""
    library = inspect_archives(toolchain, as_archives(toolchain, parts))
    wanted = {s for s in library.undefined - library.defined if re.search(layout.own_symbols, s)}
    for candidate in candidates if wanted else ():
        try:
            other = inspect_archives(toolchain, [candidate])
        except MicrobenchError:
            continue
        is_alike = other.features == library.features and other.float_abi == library.float_abi
        if is_alike and wanted & other.defined:
            return candidate
    return None


def _files(
    folder: Path, suffixes: tuple[str, ...], skipped: set[str] = _NEVER_WALKED | _HOLDS_NO_ARCHIVES
) -> Iterator[Path]:
    for parent, children, names in os.walk(folder):
        children[:] = sorted(set(children) - skipped)
        files = (Path(parent, name) for name in sorted(names) if name.endswith(suffixes))
        yield from filter(Path.is_file, files)


def _root(layout: Layout, build: Path, named: Sequence[Path]) -> Path:
    for candidate in _possible_roots(layout, build, named):
        for folder in (candidate / name for name in _HEADER_FOLDERS):
            if (folder / layout.header).is_file():
                return folder
    raise MicrobenchError(
        f"The headers for {build} are missing: there is no {layout.header}",
        "name the checkout as well as the build folder",
    )


def _possible_roots(layout: Layout, build: Path, named: Sequence[Path]) -> Iterator[Path]:
    # A build that says where its sources are outranks the tree that it happens to lie in.
    yield from compile_command(build, layout.source).includes
    if home := cmake_setting(build, "CMAKE_HOME_DIRECTORY"):
        yield from (*home.parents, home)
    for folder in (build, *named):
        yield from (folder, *folder.parents)
    depth = layout.header.count("/")
    for path in (path for folder in named for path in _files(folder, (".h",))):
        if path.as_posix().endswith(layout.header):
            yield path.parents[depth]
