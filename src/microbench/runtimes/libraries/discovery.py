"""Find a runtime's builds and headers under the folders that a user names."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from microbench import processes
from microbench.errors import MicrobenchError
from microbench.image.toolchain import Toolchain
from microbench.runtimes.libraries.archives import NotCortexMError, inspect_archives
from microbench.runtimes.libraries.layout import Layout, LibraryBuild

_NOT_WORTH_WALKING = {".git", "obj", "CMakeFiles", "downloads", "node_modules", ".venv"}
_ONE_BUILD_FOLDER = "standalone_arm"


def discover(
    layout: Layout, folders: Sequence[Path], toolchain: Toolchain, others: Iterable[Layout]
) -> list[LibraryBuild]:
    """The Cortex-M builds under the folders. If there is none, it may be one of `others`."""
    for folder in folders:
        if not folder.is_dir():
            raise MicrobenchError(f"{folder} is not a folder", "name the runtime's checkout")
    # Given a checkout and one build inside it, the user means that build.
    inner = [f for f in folders if not any(f in other.parents for other in folders)]
    marks = _marks(layout, inner) or _marks(layout, folders)
    builds, refusals = [], []
    for mark in marks:
        folder = next((p for p in mark.parents if p.name == _ONE_BUILD_FOLDER), mark.parent)
        try:
            inspect_archives(toolchain, [mark])
            archives = archives_in(layout, folder)
            library = inspect_archives(toolchain, archives)
        except MicrobenchError as refusal:
            refusals.append(refusal)
            continue
        root = _root(layout, folder, folders)
        builds.append(LibraryBuild(root, folder, archives, library, git_revision(root)))
    if builds:
        return builds
    if refusals:
        raise min(refusals, key=lambda refusal: isinstance(refusal, NotCortexMError))
    missing = f"There is no {layout.archives[0]} under {' or '.join(map(str, folders))}"
    if found := next((other.name for other in others if _marks(other, folders)), None):
        raise MicrobenchError(
            f"{missing}, but there is a build of {found}", f"add it as {found} instead"
        )
    raise MicrobenchError(
        missing,
        f"build {layout.name} for Cortex-M by its own instructions, and name its checkout "
        "and, if that lies elsewhere, its build folder",
    )


def archives_in(layout: Layout, folder: Path) -> tuple[Path, ...]:
    found = {path.name: path for path in _files(folder) if path.suffix == ".a"}
    for name in layout.archives:
        if name not in found:
            raise MicrobenchError(f"{folder} holds no {name}", "let the runtime's build finish")
    cmsis = sorted(path for name, path in found.items() if "cmsis" in name.lower())
    return (*(found[name] for name in layout.archives), *cmsis)


def git_revision(root: Path) -> str | None:
    if not (root / ".git").exists() or not shutil.which("git"):
        return None
    head = processes.run(["git", "-C", root, "rev-parse", "HEAD"])
    if head.returncode != 0:
        return None
    changes = ["git", "--no-optional-locks", "-C", str(root), "status", "--porcelain", "-uno"]
    return head.stdout[:9] + ("-dirty" if processes.run(changes).stdout else "")


def cmake_setting(build_folder: Path, name: str) -> Path | None:
    """A path that a CMake build has on record."""
    record = build_folder / "CMakeCache.txt"
    text = os.fsdecode(record.read_bytes()) if record.is_file() else ""
    match = re.search(rf"^{name}:\w+=(.+)$", text, re.MULTILINE)
    return Path(match[1]) if match else None


def _marks(layout: Layout, folders: Sequence[Path]) -> list[Path]:
    return sorted({p for f in folders for p in _files(f) if p.name == layout.archives[0]})


def _files(folder: Path) -> Iterator[Path]:
    """The archives and headers below a folder."""
    for parent, children, names in os.walk(folder):
        children[:] = sorted(set(children) - _NOT_WORTH_WALKING)
        yield from (Path(parent, name) for name in names if name.endswith((".a", ".h")))


def _root(layout: Layout, build_folder: Path, named: Sequence[Path]) -> Path:
    for candidate in _possible_roots(layout, build_folder, named):
        if (candidate / layout.header).is_file():
            return candidate
    raise MicrobenchError(
        f"The headers for {build_folder} are missing: there is no {layout.header}",
        "name the checkout as well as the build folder",
    )


def _possible_roots(layout: Layout, build_folder: Path, named: Sequence[Path]) -> Iterator[Path]:
    # A build that says where its sources are outranks the tree that it happens to lie in.
    if home := cmake_setting(build_folder, "CMAKE_HOME_DIRECTORY"):
        yield from home.parents
    for folder in (build_folder, *named):
        yield from (folder, *folder.parents)
    depth = layout.header.count("/")
    for path in (path for folder in named for path in _files(folder)):
        if path.as_posix().endswith(layout.header):
            yield path.parents[depth]
