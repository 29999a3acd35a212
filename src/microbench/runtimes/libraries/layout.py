"""How a runtime's builds lie on disk, and one build as it was found."""

from dataclasses import dataclass
from pathlib import Path

from microbench.runtimes.libraries.archives import Library


@dataclass(frozen=True)
class Layout:
    name: str
    header: str
    """A file that marks the checkout's root, relative to it."""
    archives: tuple[str, ...]
    """The libraries of one build. The first marks where a build is."""


@dataclass(frozen=True)
class LibraryBuild:
    """One build of a third-party runtime."""

    root: Path
    """The checkout, which holds the headers."""
    folder: Path
    """The folder that holds this build's archives and no other build's."""
    archives: tuple[Path, ...]
    library: Library
    revision: str | None
