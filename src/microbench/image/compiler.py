"""Compile one source to a cached object, which is rebuilt when any header that it read changes."""

import functools
import os
import re
import shlex
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from microbench.image.recipe import BuildError, Source
from microbench.image.toolchain import Toolchain
from microbench.support import cache, hosts, processes
from microbench.support.files import encodable
from microbench.support.scratch import NO_ROOM

CPP_20 = "-std=gnu++20"
CPP_ONLY = ("-fno-rtti", "-fno-exceptions", "-fno-threadsafe-statics", CPP_20)


@dataclass(frozen=True)
class Compiled:
    path: Path
    log: str
    """The command, and all that it printed."""


class _Record(msgspec.Struct):
    files_read: list[str]
    log: str


def compile_source(
    toolchain: Toolchain, source: Source, flags: Sequence[str], tag: str
) -> Compiled:
    """Return the source's object, from the cache if it is up to date.

    The object's name ends in `.{tag}.o`. By that, the linker script and the reader of the link map
    tell the harness, the adapter and the kernels apart.
    """
    path = source.content
    if isinstance(path, str):
        path = cache.content(Path(source.name).suffix, path.encode())
    if source.is_cpp:
        flags = ["-x", "c++", "-std=gnu++17", *flags]
    else:
        # Plain assembly is preprocessed too, or the compiler would not list the files it read.
        language = ("-x", "assembler-with-cpp") if source.is_assembly else ("-x", "c", "-std=gnu11")
        flags = [*language, *(flag for flag in flags if flag not in CPP_ONLY)]
    command = [str(toolchain.gcc), *toolchain.libc_flags, *flags, "-c", str(path)]
    listing = cache.entry(".files", toolchain.identity, command)

    def object_for(record: _Record) -> Path:
        return cache.entry(f".{tag}.o", listing.name, [*map(cache.fingerprint, record.files_read)])

    def cached() -> Compiled | None:
        if not cache.is_sound(listing):
            return None
        record = _read_record(listing, cache.fingerprint(listing))
        made = object_for(record)
        return Compiled(made, record.log) if cache.is_sound(made) else None

    if found := cached():
        return found
    with cache.lock(listing), cache.workspace() as drafts:
        if found := cached():
            return found
        started = time.time_ns()
        record = _compile(command, source.name, drafts)
        if any(Path(file).stat().st_ctime_ns > started for file in record.files_read):
            record = _compile(command, source.name, drafts)
        made = cache.store(drafts / "object.o", object_for(record))
        (drafts / "record").write_bytes(msgspec.json.encode(record))
        cache.store(drafts / "record", listing)
        return Compiled(made, record.log)


@functools.lru_cache(maxsize=256)
def _read_record(path: Path, state: object) -> _Record:
    """Return the record. `state` is only part of the cache's key, so a changed file is reread."""
    return msgspec.json.decode(path.read_bytes(), type=_Record)


def _compile(command: list[str], name: str, folder: Path) -> _Record:
    outputs = ["-pipe", f"-o{folder}/object.o", "-MD", "-MT", "object", f"-MF{folder}/rule"]
    done, log = run_build_tool([*command, *outputs])
    if done.returncode != 0:
        problem = f"{name} did not compile ({first_error(done.stderr)})"
        raise BuildError(problem, _hint(done.stderr), log)
    rule = os.fsdecode((folder / "rule").read_bytes()).replace("\\\n", " ")
    words = re.findall(r"(?:\\[ #]|\S)+", rule)[1:]
    return _Record([re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in words], log)


def run_build_tool(command: Sequence[str]) -> tuple[subprocess.CompletedProcess[str], str]:
    """Run the compiler or the linker, and return the finished process and its text for the log.

    It runs in the cache's folder, where the model's bytes and the objects are.
    """
    try:
        # Its temporary files go there too, so that a lack of room has one folder to name.
        environment = os.environ | {"LC_ALL": "C", "TMPDIR": str(cache.folder())}
        done = processes.run(command, cwd=cache.folder(), env=environment)
    except processes.ToolTimeoutError as error:
        raise BuildError(error.message, error.hint, shlex.join(command)) from None
    for number in NO_ROOM:
        if done.returncode != 0 and os.strerror(number) in done.stderr:
            raise OSError(number, os.strerror(number))  # a full disk is no fault of the runtime's
    log = f"$ {shlex.join(command)}\n{done.stdout}{done.stderr}"
    return done, encodable(log)


def first_error(stderr: str) -> str:
    """Return the line of a compiler's or linker's output that best says what went wrong."""
    lines = stderr.splitlines() or ["no message"]
    telling = r"error:|Error:|undefined reference|multiple definition|cannot find"
    return next((line for line in lines if re.search(telling, line)), lines[0]).strip()


def _hint(stderr: str) -> str:
    if re.search(r"nano\.specs|(stdint\.h|malloc\.h|new|cstdlib): No such file", stderr):
        return hosts.newlib_hint()
    if "No such file" in stderr:
        return "check that the runtime's headers are complete"
    return "check the adapter, and that this GCC can compile the runtime's headers"
