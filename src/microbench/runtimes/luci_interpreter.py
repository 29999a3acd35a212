"""luci-interpreter, the runtime of Samsung ONE's onert-micro 0.1 to 1.0."""

from dataclasses import replace

from microbench.image.recipe import BuildError, Recipe, Source
from microbench.image.toolchain import Toolchain
from microbench.model.circle import as_circle
from microbench.model.graph import Model
from microbench.runtimes.libraries.layout import Layout, LibraryBuild
from microbench.runtimes.libraries.plugin import ADAPTER_SOURCES, LibraryPlugin, application_source
from microbench.runtimes.one_kernels import (
    KERNEL_PATTERN,
    flatbuffers_flags,
    pal_folder,
    schema_includes,
    select_kernels,
)

_DISPATCHERS = {
    "MB_CONFIGURE": "KernelConfigureRegistry16configure_kernelE",
    "MB_EXECUTE": "KernelExecuteRegistry14execute_kernelE",
}


def _dispatcher(build: LibraryBuild, name: str) -> str:
    for symbol in build.library.defined:
        if name in symbol:
            return symbol
    raise BuildError(
        "The library's kernel dispatch is not that of luci-interpreter 1.0",
        "register a revision that docs/validation.md lists",
    )


def _likely_trouble(build: LibraryBuild, model: Model) -> str | None:
    tensors = (tensor for operator in model.operators() for tensor in model.outputs_of(operator))
    if not build.library.has_asserts and any(tensor.dtype == "int8" for tensor in tensors):
        return "With asserts off, many of its int8 kernels silently do nothing."
    return None


class LuciInterpreter(LibraryPlugin):
    name = "luci-interpreter"
    layout = Layout(
        name,
        header="onert-micro/luci-interpreter/include/luci_interpreter/Interpreter.h",
        archives=(
            "libluci_interpreter_micro.a",
            "libluci_interpreter_core_micro.a",
            "libluci_interpreter_kernels_micro.a",
            "libluci_interpreter_loader_micro.a",
            "libluci_interpreter_micro_memory_manager.a",
            "libluci_micro_circle_reader.a",
        ),
        symbol="16luci_interpreter11Interpreter9interpret",
        own_symbols=r"luci_interpreter|^arm_",
        source="Interpreter",
        own_cmsis_nn="libluci_interpreter_cmsisnn_pal.a",
    )
    formats = ("tflite", "circle")

    def flags(self, build: LibraryBuild, toolchain: Toolchain) -> tuple[str, ...]:
        # Training support changes the size of the interpreter's classes.
        training = ("-DENABLE_TRAINING",) if build.library.mentions("TrainingOnertMicro") else ()
        return (*training, *flatbuffers_flags(build, toolchain))

    def recipe(self, build: LibraryBuild, model: Model) -> Recipe:
        luci = build.root / "onert-micro/luci-interpreter"
        pal = pal_folder(build, "LUCI_INTERPRETER_PAL_DIR", luci / "pal")
        kernels = select_kernels(build, pal, model)
        dispatchers = {macro: _dispatcher(build, name) for macro, name in _DISPATCHERS.items()}
        inputs = (
            f"const unsigned mb_input_count = {len(model.inputs)};\n"
            f"void *mb_inputs[{max(len(model.inputs), 1)}];\n"
        )
        defines = "".join(f"#define {macro} {symbol}\n" for macro, symbol in dispatchers.items())
        return Recipe(
            model=as_circle(model),
            sources=(
                Source.file(ADAPTER_SOURCES / "luci_interpreter.cc", has_hooks=True),
                Source("luci_inputs.c", inputs),
                kernels.stubs,
            ),
            includes=(
                luci / "include",
                luci / "src",
                luci / "pal/common",
                pal,
                *schema_includes(build),
            ),
            generated_headers=(Source("luci_dispatchers.h", defines),),
            archives=build.archives,
            kernel_pattern=KERNEL_PATTERN,
            wrapped_symbols=tuple(dispatchers.values()),
            likely_trouble=_likely_trouble(build, model),
        )

    def application(self, build: LibraryBuild, model: Model) -> Recipe:
        recipe = self.recipe(build, model)
        code = application_source("luci_interpreter.cc", input_count=len(model.inputs))
        return replace(recipe, sources=(code, recipe.sources[-1]), wrapped_symbols=())


PLUGIN = LuciInterpreter()
