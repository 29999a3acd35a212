"""microbench.add_runtime, list_runtimes and remove_runtime"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from microbench import settings
from microbench.api.measuring import as_list
from microbench.board.catalogue import all_boards
from microbench.errors import MicrobenchError, unknown_name
from microbench.files import PathLike
from microbench.image.toolchain import Libc
from microbench.runtimes.libraries import registry
from microbench.runtimes.libraries.plugin import LibraryPlugin
from microbench.runtimes.plugins import installed
from microbench.runtimes.protocol import BuildListing
from microbench.settings import Entry


@dataclass(frozen=True)
class RuntimeListing:
    name: str
    adapter: str
    file: Path
    builds: tuple[BuildListing, ...]
    problem: str | None = None


def add_runtime(
    adapter: str,
    folders: PathLike | Iterable[PathLike],
    name: str | None = None,
    *,
    toolchain: PathLike | None = None,
    libc: Libc | None = None,
) -> RuntimeListing:
    """Register the builds of a runtime that lie under the folders."""
    paths = [Path(folder).expanduser().resolve() for folder in as_list(folders)]
    tools = Path(toolchain).expanduser().resolve() if toolchain else None
    layouts = {
        n: each.layout for n, each in installed().plugins.items() if isinstance(each, LibraryPlugin)
    }
    if adapter not in layouts:
        raise unknown_name("adapter", adapter, layouts)
    name = name or adapter
    if name in installed().ready or not re.fullmatch(r"\w[\w.+@-]*", name):
        raise MicrobenchError(
            f"'{name}' cannot name a runtime", "use letters, digits and . + @ - in a new name"
        )
    registry.add(layouts[adapter], paths, name, tools, libc, list(layouts.values()))
    return _listing(settings.entries("runtimes")[name])


def list_runtimes() -> list[RuntimeListing]:
    """The registered runtimes. One that cannot be used says why, and has no builds."""
    return [_listing(entry) for entry in settings.entries("runtimes").values()]


def remove_runtime(name: str) -> Path:
    """Forget a runtime, leaving its files alone. Returns the settings file that held it."""
    registered = settings.entries("runtimes")
    if name in installed().ready and name not in registered:
        raise MicrobenchError(f"{name} is built in", "leave it out with --runtime instead")
    if not registered:
        raise MicrobenchError("No runtime is registered", "see `microbench runtime add --help`")
    if name not in registered:
        raise unknown_name("registered runtime", name, registered)
    with settings.editing(registered[name].file) as document:
        del document["runtimes"][name]
    return registered[name].file


def ready_runtimes() -> list[str]:
    """The names that work with nothing registered: microbench's own, and those of plug-ins."""
    return list(installed().ready)


def _listing(entry: Entry) -> RuntimeListing:
    adapter = str(entry.table.get("adapter", "?"))
    try:
        builds = installed().for_entry(entry).builds(entry, list(all_boards().values()))
    except MicrobenchError as error:
        return RuntimeListing(entry.name, adapter, entry.file, (), str(error))
    return RuntimeListing(entry.name, adapter, entry.file, builds)
