"""Link the harness, a board and a runtime's recipe into a cached image."""

import re
import subprocess
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path

import msgspec

from microbench import cache, processes
from microbench.board.catalogue import Board
from microbench.board.cores import FloatAbi
from microbench.errors import DoesNotFitError
from microbench.files import FIRMWARE, digest
from microbench.image.compiler import compile_source, first_error
from microbench.image.linkmap import Layout, read_layout
from microbench.image.recipe import BuildError, Recipe, Source
from microbench.image.sections import NamedRam, named_ram, runtime_sections
from microbench.image.toolchain import Toolchain
from microbench.model import facts
from microbench.model.graph import Model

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
    path: Path
    checksum: str
    """Of all that was linked."""
    model_checksum: int
    layout: Layout = field(repr=False)

    @property
    def image_id(self) -> int:
        return int(self.checksum[:8], 16)


def build_image(target: Target, recipe: Recipe, model: Model, traced: bool) -> Image:
    objects = [*_harness(target, recipe, model, traced), *adapter_objects(target, recipe, traced)]
    wrapped = ("_malloc_r", *recipe.wrapped_symbols) if traced else ()
    script = cache.content(".ld", linker_script(target.board, NamedRam()).encode())
    command = [
        *(str(target.toolchain.gcc), *target.flags, *target.toolchain.libc_flags),
        *("-nostartfiles", "-Wl,--gc-sections,--strip-debug,--nmagic"),
        *(f"-Wl,--wrap={symbol}" for symbol in wrapped),
        *(path.name for path in objects),
        *("-Wl,--start-group", *map(str, recipe.archives), "-Wl,--end-group"),
        *(["-lstdc++"] if any(source.is_cpp for source in recipe.sources) else []),
        "-lm",
    ]
    archives = [cache.fingerprint(archive) for archive in recipe.archives]
    record = cache.entry(".image", target.toolchain.identity, command, script.name, archives)
    elf = record.with_suffix(".elf")

    def link(draft: Path) -> None:
        # From contents alone, so that the same image has the same id in any cache.
        contents = (path.read_bytes() for path in (script, *objects, *recipe.archives))
        checksum = digest(target.toolchain.version, target.toolchain.libc, *contents)
        linked, link_map = draft.with_suffix(".elf"), draft.with_suffix(".map")
        outputs = [f"-o{linked}", "-Xlinker", f"-Map={link_map}"]
        identify = f"-Wl,--defsym=mb_image_id=0x{checksum[:8]}"

        def run_linker(named: NamedRam, *options: str) -> subprocess.CompletedProcess[str]:
            placing = cache.content(".ld", linker_script(target.board, named).encode())
            words = [*command, "-T", placing.name, identify, *outputs, *options]
            return processes.run(words, cwd=cache.folder())

        # Only a link shows which named sections are kept, and which of them start as zeros.
        done = run_linker(NamedRam())
        if done.returncode != 0:  # those zeros may be what overflows the flash
            run_linker(NamedRam(), "-Wl,--noinhibit-exec")
        if linked.exists() and (named := named_ram(linked)) != NamedRam():
            done = run_linker(named)
        if done.returncode != 0:
            raise _link_error(done.stderr, target.board, recipe)
        layout = read_layout(
            link_map.read_text(errors="replace"), runtime_sections(linked), recipe.kernel_pattern
        )
        draft.write_bytes(msgspec.json.encode((checksum, layout)))
        draft.with_suffix(".elf").replace(elf)

    if record.exists() and not elf.exists():
        record.unlink(missing_ok=True)
    stored = cache.file(record, link).read_bytes()
    checksum, layout = msgspec.json.decode(stored, type=tuple[str, Layout])
    return Image(elf, checksum, zlib.crc32(recipe.model), layout)


def linker_script(board: Board, named: NamedRam) -> str:
    entry = board.entry
    vectors = entry.vectors_origin
    lines = [
        "MEMORY {",
        f"  FLASH (rx) : ORIGIN = {entry.flash_origin:#x}, LENGTH = {entry.flash:#x}",
        f"  RAM (rw) : ORIGIN = {entry.ram_origin:#x}, LENGTH = {entry.ram:#x}",
        "" if vectors is None else f"  VECTORS (rx) : ORIGIN = {vectors:#x}, LENGTH = 0x400",
        "}",
        'REGION_ALIAS("VECTORS", FLASH);' if vectors is None else "",
        f"STACK_SIZE = {entry.stack:#x};",
    ]
    return "\n".join([*lines, named.placed_in((HARNESS / "image.ld").read_text())])


def model_facts_source(adapter: str, model: Model, model_size: int) -> str:
    """The constants that harness.h declares as generated."""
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


def _harness(target: Target, recipe: Recipe, model: Model, traced: bool) -> list[Path]:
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

    def compiled(source: Source) -> Path:
        is_ours = isinstance(source.content, str) or source.content.is_relative_to(FIRMWARE)
        extra = [f"-DMB_TRACE={traced and source.has_hooks:d}", *(WARNINGS_AS_ERRORS * is_ours)]
        return compile_source(target.toolchain, source, [*flags, *extra], "harness")

    sources = [Source.file(HARNESS / name, has_hooks=name in _HOOKED) for name in names]
    sources += [*map(Source.file, board.sources), Source("model.c", model_source)]
    return [compiled(source) for source in sources]


def adapter_objects(target: Target, recipe: Recipe, traced: bool) -> list[Path]:
    flags = [*target.flags, *target.adapter_flags, f"-I{FIRMWARE / 'include'}"]
    # As system headers, the runtime's own are spared our warnings.
    flags += [f"-isystem{folder}" for folder in recipe.includes]
    flags += [f"-I{_header_folder(header)}" for header in recipe.generated_headers]
    return [
        compile_source(
            target.toolchain,
            source,
            [*flags, f"-DMB_TRACE={traced and source.has_hooks:d}"],
            "kernels" if source.holds_kernels else "adapter",
        )
        for source in recipe.sources
    ]


def _header_folder(header: Source) -> Path:
    def make(folder: Path) -> None:
        folder.mkdir()
        (folder / header.name).write_text(str(header.content))

    return cache.file(cache.entry(".include", header), make)


def _link_error(stderr: str, board: Board, recipe: Recipe) -> Exception:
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
        processes.INSTALL_HINT if is_incomplete else "check that the library matches its headers",
    )
