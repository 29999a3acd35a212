"""Compile a QEMU plugin for the QEMU at hand, on first use."""

import contextlib
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal

from microbench.board import qemu
from microbench.errors import MicrobenchError
from microbench.support import cache, hosts, processes

PluginName = Literal["profile", "estimate"]

_FOLDER = Path(__file__).parent

# QEMU refuses a plugin whose stated version is outside its own range, and raises the bottom of
# that range when it changes a call. qemu_plugin.h has the calls of these versions.
_API_VERSIONS = range(1, 8)


class NoPluginError(MicrobenchError):
    """The error for a host on which the QEMU plugin cannot be built or loaded."""


def option(plugin: Path, plan: Path | None = None) -> tuple[str, str]:
    """Return the QEMU arguments that load the plugin with a plan."""

    def escaped(path: Path) -> str:
        return str(path).replace(",", ",,")

    return ("-plugin", f"file={escaped(plugin)}" + (f",plan={escaped(plan)}" if plan else ""))


@contextlib.contextmanager
def recording(
    machine: qemu.Qemu, plugin: Path, plan: str, keep: Callable[[str], None]
) -> Iterator[qemu.Qemu]:
    """Yield the machine with the plugin loaded, and pass its counts to `keep` at the end."""
    with tempfile.TemporaryDirectory(prefix="microbench-") as folder:
        plan_file, counts = Path(folder, "plan"), Path(folder, "plan.counts")
        plan_file.write_text(plan)
        yield replace(machine, extra_arguments=option(plugin, plan_file))
        keep(counts.read_text() if counts.exists() else "")


def find_plugin(name: PluginName = "profile") -> Path:
    """Return the path of the compiled plugin, building it if the cache lacks it."""
    program = processes.require(qemu.PROGRAM)
    source = _FOLDER / f"{name}.c"
    texts = [path.read_bytes() for path in (source, *sorted(_FOLDER.glob("*.h")))]
    entry = cache.entry(".so", *texts, program, cache.fingerprint(program))
    with cache.errors_explained():
        cache.folder().mkdir(parents=True, exist_ok=True)
    if os.statvfs(cache.folder()).f_flag & getattr(os, "ST_NOEXEC", 0):
        raise NoPluginError(
            "The cache's disk is mounted noexec, so QEMU cannot load its plugin from there",
            "name a folder on another disk in MICROBENCH_CACHE",
        )
    return cache.file(entry, lambda draft: _build(program, source, draft))


def _build(program: str, source: Path, plugin: Path) -> None:
    compiler = shlex.split(os.environ.get("CC", "")) or [shutil.which("cc") or "gcc"]
    if not shutil.which(compiler[0]):
        raise NoPluginError(
            "Profiles and estimates need a C compiler for the host, to build a small QEMU plugin",
            hosts.host_compiler_hint(),
        )
    flags = ["-O2", "-Wall", "-Wextra", "-shared", "-fPIC", "-fvisibility=hidden"]
    flags += ["-undefined", "dynamic_lookup"] if sys.platform == "darwin" else []
    for version in _API_VERSIONS:
        done = processes.run([*compiler, *flags, f"-DAPI_VERSION={version}", source, "-o", plugin])
        if done.returncode != 0:
            raise NoPluginError(
                f"{compiler[0]} cannot build the QEMU plugin for profiles and estimates",
                "check that the host's C library headers are installed, or set CC",
            )
        # With no plan the plugin says so and stops QEMU, which proves that it was loaded.
        trial = [program, "-machine", "none", "-display", "none", *option(plugin)]
        said = processes.run(trial, 60).stderr
        if "microbench plugin" in said:
            return
        if "API version" not in said:
            raise NoPluginError(
                f"{qemu.qemu_version()} has no plugin support, which profiles and estimates need",
                "use a QEMU configured with --enable-plugins, such as Debian's",
            )
    raise NoPluginError(
        f"{qemu.qemu_version()} has a plugin API newer than version {_API_VERSIONS[-1]}",
        "put an older QEMU first on PATH",
    )
