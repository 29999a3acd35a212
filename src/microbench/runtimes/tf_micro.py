"""TensorFlow Lite Micro."""

import re
from pathlib import Path

from microbench.image.recipe import Recipe, Source
from microbench.model.graph import Model
from microbench.runtimes.libraries.layout import Layout, LibraryBuild
from microbench.runtimes.libraries.plugin import ADAPTER_SOURCES, LibraryPlugin, missing_kernel

_RESOLVER = "tensorflow/lite/micro/micro_mutable_op_resolver.h"
_THIRD_PARTY_HOMES = ("tensorflow/lite/micro/tools/make/downloads", "third_party")
_THIRD_PARTY = ("flatbuffers/include", "gemmlowp", "ruy", "kissfft", "cmsis_nn", "cmsis_nn/Include")
_NOT_KERNELS = (
    r"micro_(?!tensor_utils)|\w*allocator|\w*planner|flatbuffer_|memory_helpers|schema_utils"
    r"|error_reporter|debug_log"
)


def _flags(build: LibraryBuild) -> tuple[str, ...]:
    """A mismatch in these links without complaint, and then computes nonsense."""
    library = build.library
    defines = {
        "TF_LITE_STATIC_MEMORY": "TfLiteIntArrayCreate" not in library.defined,
        "TF_LITE_STRIP_ERROR_STRINGS": not library.mentions("MicroPrintf"),
        "USE_TFLM_COMPRESSION": library.mentions("IsTensorCompressed"),
        "CMSIS_NN": library.has_cmsis_nn,
    }
    chosen = (f"-D{name}" for name, is_set in defines.items() if is_set)
    return ("-fno-rtti", "-fno-unwind-tables", *chosen)


def _resolver_methods(root: Path) -> dict[tuple[str, bool], str]:
    """The resolver's method for each operator's name and whether it is custom."""
    text = re.sub(r"//.*", "", (root / _RESOLVER).read_text(errors="replace"))
    pieces = re.split(r"TfLiteStatus\s+(Add\w+)\s*\(", text)
    methods: dict[tuple[str, bool], str] = {}
    for method, body in zip(pieces[1::2], pieces[2::2], strict=True):
        call = re.search(r'AddBuiltin\(\s*BuiltinOperator_(\w+)|AddCustom\(\s*"([\w ]+)"', body)
        if call and method not in ("AddBuiltin", "AddCustom"):
            methods.setdefault((call[1] or call[2], call[1] is None), method)
    return methods


def _recipe(build: LibraryBuild, model: Model) -> Recipe:
    methods = _resolver_methods(build.root)
    for operator in model.operators():
        if (operator.op, operator.is_custom) not in methods:
            raise missing_kernel(operator)
    finders = sorted({f"mb_find_{methods[op.op, op.is_custom]}" for op in model.operators()})
    variables = {
        (operator.options.get("container"), operator.options.get("sharedName"))
        for operator in model.operators()
        if operator.op == "VAR_HANDLE"
    }
    table = (
        "typedef _Bool finder(void *kernel);\n"
        + "".join(f"finder {finder};\n" for finder in finders)
        + f"finder *const mb_kernel_finders[] = {{{', '.join(finders) or 0}}};\n"
        f"const unsigned mb_kernel_count = {len(finders)};\n"
        f"const unsigned mb_resource_variable_count = {len(variables)};\n"
        f"unsigned mb_kernels[{max(len(finders), 1)}][MB_TRACE ? 11 : 9];\n"
    )
    every_operator = "".join(
        f'MB_CUSTOM({method}, "{op}")\n'
        if custom
        else f"MB_BUILTIN({method}, BuiltinOperator_{op})\n"
        for (op, custom), method in methods.items()
    )
    third_party = (build.root / home / part for home in _THIRD_PARTY_HOMES for part in _THIRD_PARTY)
    return Recipe(
        model=model.data,
        sources=(
            Source.file(ADAPTER_SOURCES / "tf_micro.cc", has_hooks=True),
            Source("tf_micro_kernels.c", table, has_hooks=True),
        ),
        includes=(build.root, *filter(Path.is_dir, third_party)),
        generated_headers=(Source("tf_micro_operators.h", every_operator),),
        archives=build.archives,
        kernel_pattern=rf"\((?!{_NOT_KERNELS})",
        uses_arena=True,
    )


class TfMicro(LibraryPlugin):
    name = "tf-micro"
    layout = Layout(name, header=_RESOLVER, archives=("libtensorflow-microlite.a",))
    uses_arena = True

    def flags(self, build: LibraryBuild) -> tuple[str, ...]:
        return _flags(build)

    def recipe(self, build: LibraryBuild, model: Model) -> Recipe:
        return _recipe(build, model)


PLUGIN = TfMicro()
