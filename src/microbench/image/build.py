"""Link the harness, a board and a runtime's recipe into a cached image."""

import functools
import hashlib
import re
import subprocess
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path

import msgspec

from microbench.board.catalogue import Board
from microbench.board.cores import FloatAbi
from microbench.board.entries import HANDLER_STACK
from microbench.errors import DoesNotFitError
from microbench.image.compiler import Compiled, compile_source, first_error, run_build_tool
from microbench.image.linkmap import Footprint, read_footprint
from microbench.image.recipe import BuildError, Recipe, Source
from microbench.image.sections import NamedRam, named_ram, runtime_sections
from microbench.image.toolchain import Toolchain
from microbench.model import facts
from microbench.model.graph import Model
from microbench.support import cache, hosts
from microbench.support.files import FIRMWARE, digest

HARNESS = FIRMWARE / "harness"
PORTABLE_HARNESS = ("arena.c", "commands.c", "events.c", "step.c", "stopwatch.c", "wire.c")
"""The files that also run inside a user's own project."""

_HOOKED = ("commands.c", "step.c")

WARNINGS_AS_ERRORS = ("-Wall", "-Wextra", "-Werror")
_SECTIONS = ("-ffunction-sections", "-fdata-sections")
# These keep the compiler from calling memset, memcpy or a switch helper on the harness's behalf.
_NO_LIBRARY_CALLS = ("-ffreestanding", "-fno-tree-loop-distribute-patterns", "-fno-jump-tables")


@dataclass(frozen=True)
class Target:
    """How one runtime's images are built for one board."""

    board: Board
    toolchain: Toolchain
    float_abi: FloatAbi
    adapter: str
    adapter_flags: tuple[str, ...]

    @property
    def flags(self) -> tuple[str, ...]:
        return (*self.board.core.flags(self.float_abi), *_SECTIONS)


@dataclass(frozen=True)
class Image:
    """A linked firmware image in the cache, with its sizes."""

    path: Path
    checksum: str
    """A digest of all that was linked."""
    model_checksum: int
    footprint: Footprint = field(repr=False)
    log: str = field(repr=False)
    """The commands that made it, and all that they printed."""

    @property
    def link_map(self) -> Path:
        return self.path.with_suffix(".map")

    @property
    def image_id(self) -> int:
        return int(self.checksum[:8], 16)


class _Linked(msgspec.Struct):
    checksum: str
    footprint: Footprint
    log: str


def build_image(target: Target, recipe: Recipe, model: Model, traced: bool) -> Image:
    """Return the image for a model, compiling and linking whatever the cache lacks.

    A traced image has the hooks that time and capture each operator. Raises BuildError or
    DoesNotFitError.
    """
    compiled = [*_harness(target, recipe, model, traced), *adapter_objects(target, recipe, traced)]
    wrapped = ("_malloc_r", *recipe.wrapped_symbols) if traced else ()
    script = cache.content(".ld", linker_script(target.board, NamedRam()).encode())
    options = [
        *(*target.flags, *target.toolchain.libc_flags),
        *("-nostartfiles", "-Wl,--gc-sections,--strip-debug,--nmagic,--no-enum-size-warning"),
        # If a library holds both LTO code and machine code, the machine code is linked, so that the
        # map can say where each byte came from.
        *(() if any("-flto" in f for f in target.adapter_flags) else ("-fno-use-linker-plugin",)),
        *(f"-Wl,--wrap={symbol}" for symbol in wrapped),
        *(each.path.name for each in compiled),
        *map(str, recipe.objects),
        *("-Wl,--start-group", *map(str, recipe.archives), "-Wl,--end-group"),
        *recipe.link_flags,
        *(["-lstdc++"] if any(source.is_cpp for source in recipe.sources) else []),
        "-lm",
    ]
    given = (*recipe.objects, *recipe.archives)
    parts = (recipe.kernel_pattern, recipe.model_sections)
    key = (target.toolchain.identity, options, script.name, parts, [*map(cache.fingerprint, given)])
    record = cache.entry(".image", cache.code_beside(__file__), *key)
    elf, link_map = record.with_suffix(".elf"), record.with_suffix(".map")

    def is_cached() -> bool:
        return all(map(cache.is_sound, (record, elf, link_map)))

    if not is_cached():
        with cache.lock(record), cache.workspace() as drafts:
            if not is_cached():
                # The id depends on contents alone, so the same image has the same id in any cache.
                contents = map(file_digest, (script, *(each.path for each in compiled), *given))
                tools = (target.toolchain.version, target.toolchain.libc, recipe.link_flags)
                linked = _link(target, recipe, options, digest(*tools, *contents), drafts)
                (drafts / "image.image").write_bytes(msgspec.json.encode(linked))
                for path in (elf, link_map, record):
                    cache.store(drafts / f"image{path.suffix}", path)
    linked = msgspec.json.decode(record.read_bytes(), type=_Linked)
    log = "".join(each.log for each in compiled) + linked.log
    return Image(elf, linked.checksum, zlib.crc32(recipe.model), linked.footprint, log)


def file_digest(path: Path) -> str:
    """Return a file's SHA-256. It is memoized, as a suite links the same archives very often."""
    return _digest_of(path, cache.fingerprint(path))


@functools.lru_cache(maxsize=256)
def _digest_of(path: Path, state: object) -> str:
    """Return the digest. `state` is only part of the cache's key, so a changed file is reread."""
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _link(
    target: Target, recipe: Recipe, options: list[str], checksum: str, folder: Path
) -> _Linked:
    """Link image.elf and image.map in the folder, and return the image's sizes."""
    elf, link_map = folder / "image.elf", folder / "image.map"
    outputs = [
        f"-o{elf}",
        "-Xlinker",
        f"-Map={link_map}",
        f"-Wl,--defsym=mb_image_id=0x{checksum[:8]}",
    ]

    def run_linker(named: NamedRam, *more: str) -> tuple[subprocess.CompletedProcess[str], str]:
        script = cache.content(".ld", linker_script(target.board, named).encode())
        return run_build_tool(
            [str(target.toolchain.gcc), "-T", script.name, *options, *outputs, *more]
        )

    # Only a link shows which named sections are kept, and which of them start as zeros.
    done, log = run_linker(NamedRam())
    # Named sections of zeros take flash in this first link, and may be what overflows it.
    if "overflowed" in done.stderr:
        run_linker(NamedRam(), "-Wl,--noinhibit-exec")
    sections = runtime_sections(elf) if elf.exists() else []
    if (named := named_ram(sections)) != NamedRam():
        done, log = run_linker(named)
        sections = runtime_sections(elf) if elf.exists() else []
    if done.returncode != 0:
        raise _link_error(done.stderr, log, target.board, recipe)
    return _Linked(
        checksum, read_footprint(link_map.read_text(errors="replace"), sections, recipe), log
    )


def linker_script(board: Board, named: NamedRam) -> str:
    entry = board.entry
    vectors, stacks = entry.vectors_origin, entry.stack_apart
    regions = {
        "FLASH (rx)": (entry.flash_origin, entry.flash),
        "RAM (rw)": (entry.ram_origin, entry.ram),
        "VECTORS (rx)": None if vectors is None else (vectors, 0x400),
        "STACKS (rw)": stacks,
    }
    lines = [
        "MEMORY {",
        *(f"  {n} : ORIGIN = {at[0]:#x}, LENGTH = {at[1]:#x}" for n, at in regions.items() if at),
        "}",
        'REGION_ALIAS("VECTORS", FLASH);' if vectors is None else "",
        'REGION_ALIAS("STACKS", RAM);' if stacks is None else "",
        f"STACK_SIZE = {entry.stack:#x};",
        f"HANDLER_STACK_SIZE = {HANDLER_STACK:#x};",
    ]
    return "\n".join([*lines, named.placed_in((HARNESS / "image.ld").read_text())])


def model_facts_source(adapter: str, model: Model, model_size: int) -> str:
    """Return the C source that defines the per-model constants which harness.h declares."""
    operators = model.main.operators
    further = accumulate((len(each.outputs[1:]) for each in operators), initial=len(operators))
    sizes = [model.main.tensors[t].size if t >= 0 else 0 for t in facts.output_slots(model)]

    def array(values: Iterable[int]) -> str:
        return f"{{{', '.join(map(str, values))}}}"

    return (
        "#include <stdint.h>\n"
        f"const char mb_adapter_name[] = {array([*adapter.encode(), 0])};\n"
        f"const uint32_t mb_model_size = {model_size};\n"
        f"const uint32_t mb_operator_count = {len(operators)};\n"
        f"const uint32_t mb_further_slots[] = {array(further)};\n"
        f"const uint32_t mb_slot_sizes[] = {array([*sizes, 0])};\n"
        f"uint32_t mb_slot_checksums[{len(sizes) + 1}];\n"
    )


def _harness(target: Target, recipe: Recipe, model: Model, traced: bool) -> list[Compiled]:
    board = target.board
    clock = "clock_instructions.c" if board.is_emulated else "clock_cycles.c"
    names = [*PORTABLE_HARNESS, "startup.c", "syscalls.c", clock]
    names += ["trace.c", "heap_trace.c"] if traced else []
    blob = cache.content(".model", recipe.model)
    model_source = model_facts_source(target.adapter, model, len(recipe.model)) + (
        '__asm__(".pushsection .model,\\"a\\"; .balign 16; .global mb_model\\n"\n'
        f'        "mb_model: .incbin \\"{blob.name}\\"; .popsection");\n'
    )
    flags = [*target.flags, "-Os", *_NO_LIBRARY_CALLS, f"-I{FIRMWARE / 'include'}", f"-I{HARNESS}"]
    flags += [f"-DMB_{name.upper()}={value:#x}u" for name, value in board.entry.defines.items()]

    def compiled(source: Source) -> Compiled:
        is_ours = isinstance(source.content, str) or source.content.is_relative_to(FIRMWARE)
        warnings = WARNINGS_AS_ERRORS if is_ours else ()
        extra = [f"-DMB_TRACE={traced and source.has_hooks:d}", *warnings]
        return compile_source(target.toolchain, source, [*flags, *extra], "harness")

    sources = [Source.file(HARNESS / name, has_hooks=name in _HOOKED) for name in names]
    sources += [*map(Source.file, board.sources), Source("model.c", model_source)]
    return [compiled(source) for source in sources]


def adapter_objects(target: Target, recipe: Recipe, traced: bool) -> list[Compiled]:
    """Compile the recipe's sources, and return their objects."""
    flags = [*target.flags, *target.adapter_flags, f"-I{FIRMWARE / 'include'}"]
    # The runtime's headers are included as system headers, so our warnings do not apply to them.
    flags += [f"-isystem{folder}" for folder in recipe.includes]
    flags += [f"-I{_header_folder(header)}" for header in recipe.generated_headers]
    return [
        compile_source(
            target.toolchain,
            source,
            [*flags, *source.flags, f"-DMB_TRACE={traced and source.has_hooks:d}"],
            "kernels" if source.holds_kernels else "adapter",
        )
        for source in recipe.sources
    ]


def _header_folder(header: Source) -> Path:
    path = cache.entry(".named", header) / header.name
    return cache.file(path, lambda draft: draft.write_text(str(header.content))).parent


def _link_error(stderr: str, log: str, board: Board, recipe: Recipe) -> Exception:
    if overflow := re.search(r"region `(FLASH|RAM)' overflowed by (\d+)", stderr):
        memory, size = (
            ("RAM", board.entry.ram) if overflow[1] == "RAM" else ("flash", board.entry.flash)
        )
        return DoesNotFitError(
            f"The image, with a model of {len(recipe.model):,} bytes, is {int(overflow[2]):,} "
            f"bytes too large for the {size:,} bytes of {memory} on {board.name}"
        )
    is_incomplete = "cannot find -l" in stderr
    return BuildError(
        f"The image did not link ({first_error(stderr)})",
        hosts.newlib_hint() if is_incomplete else "check that the library matches its headers",
        log,
    )
