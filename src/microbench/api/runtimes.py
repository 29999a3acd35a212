"""Register, list and remove builds of runtimes."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from microbench.api.measuring import as_list
from microbench.board.catalogue import all_boards
from microbench.errors import MicrobenchError, unknown_name
from microbench.image.toolchain import Libc
from microbench.runtimes.libraries.download import DownloadProgress
from microbench.runtimes.plugins import installed, library_plugins
from microbench.runtimes.protocol import BuildListing
from microbench.runtimes.registration import (
    delete_unused_download,
    one_at_a_time,
    register_folders,
    register_prebuilt,
)
from microbench.support import settings
from microbench.support.files import PathLike
from microbench.support.settings import Entry


@dataclass(frozen=True)
class RuntimeListing:
    """A registered runtime, with its settings file and its builds, or why it cannot be used."""

    name: str
    adapter: str
    file: Path
    builds: tuple[BuildListing, ...]
    problem: str | None = None


def add_runtime(
    adapter: str,
    folders: PathLike | Iterable[PathLike] = (),
    name: str | None = None,
    *,
    prebuilt: str | None = None,
    toolchain: PathLike | None = None,
    libc: Libc | None = None,
    revision: str | None = None,
    python: PathLike | None = None,
    progress: DownloadProgress | None = None,
) -> RuntimeListing:
    """Register the builds found in folders and archives, after checking that they link.

    If `prebuilt` names a maker, that maker's library is downloaded and registered instead. Nothing
    else in microbench downloads anything. `python` is an interpreter, or a virtual environment,
    that has ExecuTorch's exporter.
    """
    paths = [Path(folder).expanduser().resolve() for folder in as_list(folders)]
    plugins = library_plugins()
    if adapter not in plugins:
        raise unknown_name("adapter", adapter, plugins)
    tools = Path(toolchain).expanduser().resolve() if toolchain else None
    if python and not plugins[adapter].takes_python:
        raise MicrobenchError(f"{adapter} needs no Python of its own", "leave out --python")
    given = {"toolchain": tools, "libc": libc, "python": python and _interpreter(python)}
    keys = {key: str(value) for key, value in given.items() if value}
    if prebuilt is not None and (paths or revision):
        raise MicrobenchError(
            "--prebuilt brings its own files and revision", "leave out the paths and --revision"
        )
    with one_at_a_time():
        if prebuilt is None:
            name = register_folders(plugins[adapter], paths, name, revision, keys)
        else:
            name = register_prebuilt(plugins[adapter], prebuilt, name, keys, progress)
    return _listing(settings.entries("runtimes")[name])


def _interpreter(python: PathLike) -> Path:
    """Return the program that a command, a path or a virtual environment's folder stands for."""
    path = Path(python).expanduser()
    program = path / "bin/python" if path.is_dir() else Path(shutil.which(path) or path)
    # A venv's python is a link, and resolving that link would leave the venv.
    return program.parent.resolve() / program.name


def list_runtimes() -> list[RuntimeListing]:
    """Return the registered runtimes. One that cannot be used has a `problem`, and no builds."""
    return [_listing(entry) for entry in settings.entries("runtimes").values()]


def remove_runtime(name: str) -> Path:
    """Forget a runtime, and return the settings file that held it.

    A library that microbench downloaded is deleted, unless another name uses it. Your own stay.
    """
    registered = settings.entries("runtimes")
    if name in installed().ready and name not in registered:
        raise MicrobenchError(f"{name} is built in", "leave it out with --runtime instead")
    if not registered:
        raise MicrobenchError("No runtime is registered", "see `microbench runtime add --help`")
    if name not in registered:
        raise unknown_name("registered runtime", name, registered)
    with one_at_a_time():
        with settings.editing(registered[name].file) as document:
            del document["runtimes"][name]
        delete_unused_download(registered[name])
    return registered[name].file


def ready_runtimes() -> list[str]:
    """Return the runtimes that need no registering: microbench's own, and those of plug-ins."""
    return list(installed().ready)


def settings_files() -> str:
    """Return the paths of the settings files in use, or say where the first one will go."""
    present = [str(file) for file in settings.files() if file.exists()]
    return ", ".join(present) or f"none yet; they will go in {settings.file_to_write()}"


def _listing(entry: Entry) -> RuntimeListing:
    adapter = str(entry.table.get("adapter", "?"))
    try:
        builds = installed().for_entry(entry).builds(entry, list(all_boards().values()))
    except MicrobenchError as error:
        return RuntimeListing(entry.name, adapter, entry.file, (), str(error))
    return RuntimeListing(entry.name, adapter, entry.file, builds)
