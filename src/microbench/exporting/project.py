"""The files of an exported folder. It is flat, so that any build system can take it whole."""

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path

from microbench.errors import MicrobenchError
from microbench.image.build import HARNESS, PORTABLE_HARNESS, Target, model_facts_source
from microbench.image.compiler import CPP_ONLY
from microbench.image.recipe import Recipe, Source
from microbench.model import facts
from microbench.model.graph import Model
from microbench.support.files import FIRMWARE, write_atomically
from microbench.support.outputs import check_writable

MARK = "Written by `microbench export`, which replaces this file."
"""The text in each exported file's first line, by which a later export knows it may replace it."""

_CONFIG = """\
#ifndef MICROBENCH_CONFIG_H
#define MICROBENCH_CONFIG_H

/* 0 leaves out the operator figures, and with them the need for any --wrap linker option. */
#ifndef MB_TRACE
#define MB_TRACE 1
#endif
#ifndef MB_ARENA_SIZE
#define MB_ARENA_SIZE {arena}
#endif
{defines}
#endif
"""

_CMAKE = """\
#
#   add_subdirectory(THIS_FOLDER)
#   target_link_libraries(YOUR_TARGET PRIVATE {name})
cmake_minimum_required(VERSION 3.19...3.25)

# The sources are compiled as part of your target, with its flags. The runtime is your project's:
# set these two before add_subdirectory, or they name the build that was registered.
if(NOT DEFINED MICROBENCH_RUNTIME_INCLUDES)
  set(MICROBENCH_RUNTIME_INCLUDES{includes})
endif()
if(NOT DEFINED MICROBENCH_RUNTIME_LIBRARIES)
  set(MICROBENCH_RUNTIME_LIBRARIES{libraries})
endif()

set(sources{sources})
list(TRANSFORM sources PREPEND "${{CMAKE_CURRENT_LIST_DIR}}/")
add_library({name} INTERFACE)
target_sources({name} INTERFACE ${{sources}})
target_include_directories({name} INTERFACE "${{CMAKE_CURRENT_LIST_DIR}}")
target_include_directories({name} SYSTEM INTERFACE ${{MICROBENCH_RUNTIME_INCLUDES}})
# Any of your own files that includes the runtime's headers needs these too.
target_compile_options({name} INTERFACE{shared_options})
target_link_options({name} INTERFACE{link_options})
target_link_libraries({name} INTERFACE ${{MICROBENCH_RUNTIME_LIBRARIES}} m)

# These options must not reach your own files, or they would lose their asserts and exceptions.
# CMake keeps a file's options for each directory, and your target may be in any of them.
function({name}_set_options directory)
  get_target_property(sources {name} INTERFACE_SOURCES)
  set_property(SOURCE ${{sources}} DIRECTORY "${{directory}}"
    APPEND PROPERTY COMPILE_OPTIONS{own_options})
  get_directory_property(children DIRECTORY "${{directory}}" SUBDIRECTORIES)
  foreach(child IN LISTS children)
    {name}_set_options("${{child}}")
  endforeach()
endfunction()
cmake_language(DEFER DIRECTORY "${{CMAKE_SOURCE_DIR}}"
    CALL {name}_set_options "${{CMAKE_SOURCE_DIR}}")
"""
_NEEDS_CPP = """\
target_compile_features({name} INTERFACE cxx_std_17)
if(NOT CMAKE_CXX_COMPILER_LOADED)
  message(FATAL_ERROR "This adapter is C++: add CXX to the languages of your project()")
endif()
"""
# A subdirectory cannot enable a language for its parent's target.
_NEEDS_ASSEMBLER = """\
if(NOT CMAKE_ASM_COMPILER_LOADED)
  message(FATAL_ERROR "Some sources are assembly: add ASM to the languages of your project()")
endif()
"""


def ample_arena(model: Model) -> int:
    """Return a generous arena size, with room for a planner's gaps and each operator's own data."""
    activations = max(facts.live_by_operator(model).values(), default=0)
    return (activations * 3 // 2 // 1024 + 4 + len(list(model.operators()))) * 1024


def project_files(target: Target, recipe: Recipe, model: Model, arena: int) -> dict[str, str]:
    """Return the text of each file of an exported project, by its name."""
    ours = [FIRMWARE / "include", HARNESS, FIRMWARE / "export"]
    ours += [folder for folder in recipe.includes if folder.is_relative_to(FIRMWARE)]
    headers = [Source.file(path) for folder in ours for path in sorted(folder.glob("*.h"))]
    harness = [HARNESS / name for name in (*PORTABLE_HARNESS, "trace.c")]
    sources = [
        *map(Source.file, (*harness, FIRMWARE / "export" / "platform.c")),
        Source("model.c", _model_source(target.adapter, recipe, model)),
        *recipe.sources,
    ]
    code = {header.name: source_text(header) for header in (*headers, *recipe.generated_headers)}
    code["microbench_config.h"] = _config(target, arena if recipe.uses_arena else 0)
    names: list[str] = []
    for source in sources:
        name = "mb_" + re.sub(r"[^\w.-]", "_", source.name)
        names.append(name if name not in code else f"mb_{len(names)}{name[2:]}")
        text = source_text(source)
        if source.content == HARNESS / "trace.c":
            text = f"#if MB_TRACE\n{text}#endif\n"
        if source.is_assembly:  # only a capital suffix gets the preprocessor
            names[-1] = names[-1][:-1] + "S"
        code[names[-1]] = f'#include "microbench_config.h"\n{text}'
    files = {name: f"/* {MARK} */\n{text}" for name, text in code.items()}
    return files | {
        "CMakeLists.txt": f"# {MARK}\n{cmake_library('microbench', target, recipe, names)}"
    }


def source_text(source: Source) -> str:
    content = source.content
    return content if isinstance(content, str) else content.read_text(errors="surrogateescape")


def _model_source(adapter: str, recipe: Recipe, model: Model) -> str:
    data = recipe.model or b"\0"
    rows = (",".join(map(str, data[at : at + 24])) for at in range(0, len(data), 24))
    return (
        model_facts_source(adapter, model, len(recipe.model))
        + "__attribute__((aligned(16))) const uint8_t mb_model[] = {\n"
        + ",\n".join(rows)
        + "};\n"
    )


def _is_switch(flag: str) -> bool:
    return re.fullmatch(r"-D\w+", flag) is not None


def _config(target: Target, arena: int) -> str:
    names = [flag[2:] for flag in target.adapter_flags if _is_switch(flag)]
    defines = "".join(f"#ifndef {name}\n#define {name} 1\n#endif\n" for name in names)
    heading = "\n/* These must match the way that the runtime was compiled. */\n"
    return _CONFIG.format(arena=arena, defines=heading + defines if defines else "")


def cmake_library(
    name: str, target: Target, recipe: Recipe, sources: list[str], passes_defines: bool = False
) -> str:
    """Return a CMakeLists.txt that adds these sources to the user's target.

    The runtime's -D switches are in it only with `passes_defines`. Otherwise a header must hold
    them.
    """
    # A user's adapter may include headers that lie beside it.
    beside = [s.content.parent for s in recipe.sources if isinstance(s.content, Path)]
    includes = dict.fromkeys(
        folder for folder in (*recipe.includes, *beside) if not folder.is_relative_to(FIRMWARE)
    )
    group = ("-Wl,--start-group", *recipe.archives, "-Wl,--end-group") if recipe.archives else ()
    # Optimisation and warnings are the project's choice.
    flags = [f for f in target.adapter_flags if not f.startswith(("-O", "-W"))]
    flags = [f for f in flags if passes_defines or not _is_switch(f)]
    flags += [f for source in recipe.sources for f in source.flags if f.startswith("-I")]
    shared = [f for f in flags if f.startswith(("-D", "-I")) and f != "-DNDEBUG"]
    own = [
        f"$<$<COMPILE_LANGUAGE:CXX>:{f}>" if f in CPP_ONLY else f for f in flags if f not in shared
    ]
    wraps = [f"-Wl,--wrap={symbol}" for symbol in recipe.wrapped_symbols]
    text = _CMAKE.format(
        name=name,
        includes=_arguments(includes),
        libraries=_arguments((*recipe.objects, *group)),
        sources=_arguments(sources),
        shared_options=_arguments(["-ffunction-sections", "-fdata-sections", *shared]),
        own_options=_arguments(own),
        link_options=_arguments(["-Wl,--gc-sections", *wraps, *recipe.link_flags]),
    )
    if any(source.is_assembly for source in recipe.sources):
        text += _NEEDS_ASSEMBLER
    if any(source.is_cpp for source in recipe.sources):
        text += _NEEDS_CPP.format(name=name)
    return text


def write_folder(folder: Path, files: dict[str, str], mark: str) -> None:
    """Write the files into a folder, and remove those that an earlier call wrote and this does not.

    Only a file with `mark` in its first line is ever replaced or removed.
    """
    check_writable(folder / "CMakeLists.txt")
    earlier = {path.name for path in folder.glob("*") if _bears(path, mark)}
    for name in files.keys() - earlier:
        if (folder / name).exists():
            raise MicrobenchError(
                f"{folder / name} exists, and is not from an export or a scaffold",
                "choose a new folder",
            )
    for name, text in files.items():
        write_atomically(folder / name, text.encode(errors="surrogateescape"))
    # Stale files must go, since some build systems compile all that they find.
    for name in earlier - files.keys():
        (folder / name).unlink()


def _bears(path: Path, mark: str) -> bool:
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return mark.encode() in file.readline(200)
    return False


def _arguments(values: Iterable[object]) -> str:
    texts = list(map(str, values))
    for text in texts:
        if ";" in text:
            raise MicrobenchError(f"CMake would split {text} at its ';'", "rename it")
    escaped = (re.sub(r'([\\"]|\$(?!<))', r"\\\1", text) for text in texts)
    return "".join(f'\n    "{text}"' for text in escaped)
