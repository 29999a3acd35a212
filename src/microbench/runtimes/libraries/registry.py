"""The third-party builds that a user has registered in the settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from microbench import settings
from microbench.errors import MicrobenchError
from microbench.files import digest
from microbench.image.toolchain import Libc, Toolchain, find_toolchain
from microbench.runtimes.libraries.archives import Library, inspect_archives
from microbench.runtimes.libraries.discovery import archives_in, discover, git_revision
from microbench.runtimes.libraries.layout import Layout, LibraryBuild
from microbench.settings import Entry


class _BuildEntry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    root: str
    folder: str
    revision: str | None = None
    checksum: str | None = None
    """Of the archives that `revision` describes. The checkout may since have moved on."""


class _RuntimeEntry(msgspec.Struct, frozen=True):
    adapter: str
    builds: tuple[_BuildEntry, ...]
    toolchain: str | None = None
    libc: Libc = "newlib-nano"


@dataclass(frozen=True)
class Registered:
    toolchain: Toolchain
    builds: tuple[LibraryBuild, ...]


def load(layout: Layout, entry: Entry) -> Registered:
    stored = entry.parse(_RuntimeEntry)
    toolchain = find_toolchain(
        entry.path(stored.toolchain) if stored.toolchain else None, stored.libc
    )
    if not stored.builds:
        raise MicrobenchError(f"There are no builds in {entry}", "add one, or remove the entry")
    builds = []
    for build in stored.builds:
        root, folder = entry.path(build.root), entry.path(build.folder)
        if not _is_present(layout, root, folder):
            raise MicrobenchError(
                f"The {entry.name} build registered at {folder} has moved or lost its headers",
                f"run `microbench runtime add {layout.name} FOLDER --name {entry.name}` with its "
                f"new place, or `microbench runtime remove {entry.name}`",
            )
        archives = archives_in(layout, folder)
        library = inspect_archives(toolchain, archives)
        is_as_registered = build.checksum == _checksum(library)
        revision = build.revision if is_as_registered else git_revision(root)
        builds.append(LibraryBuild(root, folder, archives, library, revision))
    return Registered(toolchain, tuple(builds))


def add(
    layout: Layout,
    folders: Sequence[Path],
    name: str,
    toolchain: Path | None,
    libc: Libc | None,
    others: Sequence[Layout],
) -> None:
    """Join the builds found to those that the name holds. Builds that have vanished go."""
    existing = settings.entries("runtimes").get(name)
    if existing and existing.table.get("adapter") != layout.name:
        raise MicrobenchError(f"'{name}' already names another runtime", "choose another --name")
    if existing and not toolchain and "toolchain" in existing.table:
        tools = find_toolchain(existing.path(existing.table["toolchain"]))
    else:
        tools = find_toolchain(toolchain)
    found = discover(layout, folders, tools, others)
    file = existing.file if existing else settings.file_to_write()

    with settings.editing(file) as document:
        table = document.setdefault("runtimes", {}).setdefault(name, {"adapter": layout.name})
        entry = Entry("runtimes", name, table, file)
        builds = {
            entry.path(old["folder"]): dict(old)
            for old in table.get("builds", ())
            if _is_present(layout, entry.path(old["root"]), entry.path(old["folder"]))
        }
        builds |= {build.folder: _as_table(build) for build in found}
        table.update({"toolchain": str(toolchain)} if toolchain else {})
        table.update({"libc": libc} if libc else {})
        table["builds"] = list(builds.values())


def _is_present(layout: Layout, root: Path, folder: Path) -> bool:
    return (root / layout.header).is_file() and any(folder.rglob(layout.archives[0]))


def _checksum(library: Library) -> str:
    return digest(library.checksums)[:16]


def _as_table(build: LibraryBuild) -> dict[str, str]:
    revision = {"revision": build.revision} if build.revision else {}
    paths = {"root": str(build.root), "folder": str(build.folder)}
    return paths | revision | {"checksum": _checksum(build.library)}
