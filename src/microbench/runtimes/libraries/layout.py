"""How a runtime's builds are recognised, and one build as it was found."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from microbench.image.toolchain import Toolchain
from microbench.runtimes.libraries.archives import Library, demangled_symbols


@dataclass(frozen=True)
class Layout:
    """The files and symbols by which a runtime's builds are recognised."""

    name: str
    header: str
    """A file that marks the root of its headers, relative to that root."""
    archives: tuple[str, ...]
    """The libraries that the runtime's build system makes. The first holds `symbol`."""
    symbol: str
    """A part of a mangled C++ name that only this runtime defines."""
    own_symbols: str
    """A pattern for the runtime's own symbols, as opposed to those of libc or the board."""
    source: str
    """The stem of the file that defines `symbol`, to look up in compile_commands.json."""
    optional_archives: tuple[str, ...] = ()
    """The libraries that are made only with some build options. They are linked if present."""
    own_cmsis_nn: str | None = None
    """The library into which the runtime's build compiles CMSIS-NN, with the runtime's flags."""


@dataclass(frozen=True)
class LibraryBuild:
    """One build of a third-party runtime."""

    root: Path
    """The root folder of the build's headers."""
    folder: Path
    """The path that tells this build from others: its folder, or else its main archive."""
    parts: tuple[Path, ...]
    """The build's archives and folders of objects, as the user has them."""
    archives: tuple[Path, ...]
    """The `parts`, with each folder of objects packed as an archive."""
    library: Library
    toolchain: Toolchain
    """The toolchain that inspected the build."""
    revision: str | None
    defines: tuple[str, ...] = ()
    """The build's -D flags, from compile_commands.json. `includes` comes from there too."""
    includes: tuple[Path, ...] = ()
    own_operators: dict[str, Path] = field(default_factory=dict)
    """The user's source for each custom operator, by its name in a model."""
    python: Path | None = None
    """The Python that the user named for the runtime's host tools."""

    def symbols(self) -> Mapping[str, int]:
        """Return the size of each symbol that it defines, by its demangled name."""
        return demangled_symbols(self.toolchain, self.archives)
