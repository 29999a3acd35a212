"""microbench.add_runtime, list_runtimes and remove_runtime"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from microbench.api.measuring import as_list
from microbench.board.catalogue import all_boards
from microbench.errors import MicrobenchError, unknown_name
from microbench.image.toolchain import Libc, find_toolchain
from microbench.runtimes.libraries import registry
from microbench.runtimes.libraries.discovery import discover
from microbench.runtimes.libraries.plugin import LibraryPlugin
from microbench.runtimes.plugins import installed
from microbench.runtimes.protocol import BuildListing
from microbench.support import settings
from microbench.support.files import PathLike
from microbench.support.settings import Entry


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
    revision: str | None = None,
) -> RuntimeListing:
    """Register the builds found in folders and archives, once each has compiled and linked."""
    paths = [Path(folder).expanduser().resolve() for folder in as_list(folders)]
    tools = Path(toolchain).expanduser().resolve() if toolchain else None
    plugins = {n: p for n, p in installed().plugins.items() if isinstance(p, LibraryPlugin)}
    if adapter not in plugins:
        raise unknown_name("adapter", adapter, plugins)
    name = name or adapter
    if name in installed().ready or not re.fullmatch(r"\w[\w.+@-]*", name):
        raise MicrobenchError(
            f"'{name}' cannot name a runtime", "use letters, digits and . + @ - in a new name"
        )
    plugin, existing = plugins[adapter], settings.entries("runtimes").get(name)
    if existing and not plugin.claims(existing):
        raise MicrobenchError(f"'{name}' already names another runtime", "choose another --name")
    keys = {key: str(value) for key, value in (("toolchain", tools), ("libc", libc)) if value}
    if existing and not tools and "toolchain" in existing.table:
        tools = existing.path(existing.table["toolchain"])
    chosen = find_toolchain(
        tools, libc or (existing.table if existing else {}).get("libc", "newlib-nano")
    )
    found = discover(plugin.layout, paths, chosen, [each.layout for each in plugins.values()])
    registered = registry.Registered(chosen, tools is not None, tuple(found))
    # The smallest board may be too small, which is no fault of the library's.
    boards = sorted(
        all_boards().values(), key=lambda board: (not board.is_emulated, -board.entry.ram)
    )
    for build in found:
        plugin.prove(build, boards, registered.toolchain_for(plugin.layout, build))
    registry.add(plugin.layout, name, found, revision, keys)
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
