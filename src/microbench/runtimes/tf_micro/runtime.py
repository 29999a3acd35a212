"""Link tf-micro's adapter against a user's library."""

import functools
from pathlib import Path

from microbench.errors import MicrobenchError
from microbench.image.recipe import Recipe, Source
from microbench.image.toolchain import Toolchain
from microbench.model.facts import missing_kernels
from microbench.model.graph import Model
from microbench.model.trouble import is_for_accelerator
from microbench.results.schema import ResultWarning
from microbench.results.warnings import second_core
from microbench.runtimes.libraries.layout import Layout, LibraryBuild
from microbench.runtimes.libraries.plugin import ADAPTER_SOURCES, LibraryPlugin
from microbench.runtimes.tf_micro import resolver
from microbench.runtimes.tf_micro.application import application_sources
from microbench.runtimes.tf_micro.own_operators import OwnOperator, own_operators, sources_of
from microbench.runtimes.tf_micro.prebuilt import PREBUILT
from microbench.runtimes.tf_micro.resolver import ResolverCall

_THIRD_PARTY_HOMES = (
    "tensorflow/lite/micro/tools/make/downloads",
    "third_party",
    "third_party_static",
)
_THIRD_PARTY = ("flatbuffers/include", "gemmlowp", "ruy", "kissfft", "cmsis_nn", "cmsis_nn/Include")
_NEEDED_HEADERS = ("flatbuffers/flatbuffers.h", "fixedpoint/fixedpoint.h")
_NOT_KERNELS = (
    r"micro_(?!tensor_utils)|\w*allocator|\w*planner|flatbuffer_|memory_helpers|schema_utils"
    r"|error_reporter|debug_log"
)
_HOOK_WORDS = 2  # The traced image keeps each kernel's own prepare and invoke.


class TfMicro(LibraryPlugin):
    name = "tf-micro"
    layout = Layout(
        name,
        header=resolver.HEADER,
        archives=("libtensorflow-microlite.a",),
        symbol="6tflite16MicroInterpreter15AllocateTensors",
        own_symbols=r"tflite|tflm|TfLite|^arm_|kiss_fft",
        source="micro_interpreter",
    )
    uses_arena = True
    takes_own_operators = True
    prebuilt = PREBUILT
    log_symbols = r"^_Z11MicroPrintf"

    def flags(self, build: LibraryBuild, toolchain: Toolchain) -> tuple[str, ...]:
        """Return the library's own defines. With others, an image links but computes nonsense."""
        library = build.library
        shown = {
            "TF_LITE_STATIC_MEMORY": resolver.has_static_memory(build),
            "TF_LITE_STRIP_ERROR_STRINGS": not library.mentions("MicroPrintf"),
            "USE_TFLM_COMPRESSION": library.mentions("IsTensorCompressed"),
        }
        stated = {flag[2:].partition("=")[0] for flag in build.defines}
        for name in stated & {name for name, is_set in shown.items() if not is_set}:
            # Older releases keep MicroPrintf even with this define.
            if name != "TF_LITE_STRIP_ERROR_STRINGS":
                raise MicrobenchError(
                    f"compile_commands.json defines {name}, but {build.folder} lacks it",
                    "build it again, so that the two agree",
                )
        shown |= {
            "CMSIS_NN": library.has_cmsis_nn,
            # Arduino's and the Pico's copies test this where upstream tests CMSIS_NN.
            "ARDUINO": "ARDUINO" in _header(build, "micro/compatibility.h"),
        }
        chosen = (f"-D{name}" for name, is_set in shown.items() if is_set and name not in stated)
        return ("-fno-rtti", "-fno-unwind-tables", *chosen)

    def notes(self, name: str, build: LibraryBuild) -> tuple[ResultWarning, ...]:
        return (second_core(name),) if _uses_second_core(build) else ()

    def recipe(self, build: LibraryBuild, model: Model) -> Recipe:
        offered = resolver.every_call(build)
        calls, own = _kernels(build, offered, model)
        finders = sorted([call.finder for call in calls] + [each.finder for each in own])
        words = _kernel_words(build)
        table = (
            "typedef _Bool finder(void *kernel);\n"
            + "".join(f"finder {finder};\n" for finder in finders)
            + f"finder *const mb_kernel_finders[] = {{{', '.join(finders) or 0}}};\n"
            f"const unsigned mb_kernel_count = {len(finders)};\n"
            f"const unsigned mb_resource_variable_count = {_variable_count(model)};\n"
            f"unsigned mb_kernels[{max(len(finders), 1)}][{words} + MB_TRACE * {_HOOK_WORDS}];\n"
        )
        one_core = [Source.file(ADAPTER_SOURCES / "one_core.c")] if _uses_second_core(build) else []
        has_callback = "RegisterDebugLogCallback" in build.library.defined
        facts = (
            f"#define MB_KERNEL_WORDS ({words} + MB_TRACE * {_HOOK_WORDS})\n"
            f"#define MB_HAS_LOG_CALLBACK {has_callback:d}\n"
            f"#define MB_LOG_IS_FORMATTED {'va_list' in _header(build, 'micro/debug_log.h'):d}\n"
            f"#define MB_ALLOCATE_ARGUMENTS {_allocate_arguments(build)}\n"
        )
        return Recipe(
            model=model.data,
            sources=(
                Source.file(ADAPTER_SOURCES / "tf_micro.cc", has_hooks=True),
                Source("tf_micro_kernels.c", table, has_hooks=True),
                *sources_of(own),
                *one_core,
            ),
            includes=_includes(build.root, build.includes),
            generated_headers=(
                Source("tf_micro_library.h", facts),
                Source("tf_micro_operators.h", "".join(map(_finder_definition, offered))),
            ),
            archives=build.archives,
            kernel_pattern=rf"\((?!{_NOT_KERNELS})",
            uses_arena=True,
        )

    def application(self, build: LibraryBuild, model: Model) -> Recipe:
        calls, own = _kernels(build, resolver.every_call(build), model)
        sources = application_sources(
            build, calls, own, _variable_count(model), _allocate_arguments(build)
        )
        includes = _includes(build.root, build.includes)
        return Recipe(model.data, sources, includes, archives=build.archives)


PLUGIN = TfMicro()


def _kernels(
    build: LibraryBuild, offered: list[ResolverCall], model: Model
) -> tuple[list[ResolverCall], list[OwnOperator]]:
    """Return the calls and the user's operators that the model needs, or raise UnsupportedError."""
    own = own_operators(build.own_operators, {op.op for op in model.operators() if op.is_custom})
    own_keys = {(each.name, True) for each in own}
    calls = resolver.calls_for([call for call in offered if call.key not in own_keys], model)
    missing = [op for op in model.operators() if resolver.key_of(op) not in calls.keys() | own_keys]
    if missing:
        addable = (op.op for op in missing if op.is_custom and not op.op.startswith("Flex"))
        name = None if is_for_accelerator(model) else next(addable, None)
        hint = f'to add your own, put `operators."{name}" = "kernel.cc"` in the runtime\'s settings'
        raise missing_kernels(missing, hint if name else "")
    return list(calls.values()), own


def _finder_definition(call: ResolverCall) -> str:
    (op, is_custom), typed, declaration = call.key, "", ""
    if call.symbol:
        # It is declared by its symbol, since a header may hide it behind a define that we do not
        # know.
        pointer = "*" if call.method.takes == "*" else ""
        declaration = f'Registration {pointer}{call.finder}_typed() asm("{call.symbol}");\n'
        typed = f"{call.finder}_typed()"
    macro, name = ("MB_CUSTOM", f'"{op}"') if is_custom else ("MB_BUILTIN", f"BuiltinOperator_{op}")
    return f"{declaration}{macro}({call.finder}, {call.method.name}({typed}), {name})\n"


def _variable_count(model: Model) -> int:
    handles = (each.options for each in model.operators() if each.op == "VAR_HANDLE")
    return len({(options.get("container"), options.get("sharedName")) for options in handles})


def _header(build: LibraryBuild, name: str) -> str:
    path = build.root / "tensorflow/lite" / name
    return path.read_text(errors="replace") if path.is_file() else ""


def _kernel_words(build: LibraryBuild) -> int:
    """Return the size of a registration and its parser, in words.

    Until mid-2023 a registration was a TfLiteRegistration, which is larger.
    """
    if "TfLiteRegistration" not in _header(build, "micro/micro_op_resolver.h"):
        return 9
    return 16 if "async_kernel" in _header(build, "core/c/common.h") else 10


def _allocate_arguments(build: LibraryBuild) -> str:
    """Return what AllocateTensors takes. Edge Impulse's asks whether to prepare every operator."""
    return "true" if "AllocateTensors(bool" in _header(build, "micro/micro_interpreter.h") else ""


def _uses_second_core(build: LibraryBuild) -> bool:
    return "multicore_launch_core1" in build.library.undefined


@functools.lru_cache(maxsize=16)
def _includes(root: Path, stated: tuple[Path, ...]) -> tuple[Path, ...]:
    usual = (root / home / part for home in _THIRD_PARTY_HOMES for part in _THIRD_PARTY)
    folders = [root, *stated, *filter(Path.is_dir, usual)]
    if root.name == "edge-impulse-sdk":  # Its headers include one another by way of that folder.
        folders.append(root.parent)
    for header in _NEEDED_HEADERS:  # A vendor may keep them anywhere near the others.
        if not any((folder / header).is_file() for folder in folders):
            near = [*sorted(root.rglob(header)), *sorted(root.parent.glob(f"*/*/*/{header}"))]
            near += [*sorted(root.parent.glob(f"*/*/{header}")), *root.parent.glob(f"*/{header}")]
            folders += [path.parents[1] for path in near[:1]]
    return tuple(dict.fromkeys(folders))
