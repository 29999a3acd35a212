"""What IREE contributes to an image, and to a scaffold."""

from microbench.iree.compiler import compile_model
from microbench.iree.known_faults import likely_trouble
from microbench.iree.machine_code import as_assembly
from microbench.iree.operators import schedule
from microbench.iree.source import calls_source
from microbench.plugin import Model, Recipe, Source


def make_recipe(model: Model, cpu: str, is_application: bool) -> Recipe:
    program = compile_model(model, cpu)
    hooks = None if is_application else schedule(model, program)
    kernels = f"/* The machine code that IREE compiled for this model, for -mcpu={cpu}. */\n"
    kernels += as_assembly(program.object_file, program.kernels)
    return Recipe(
        model=program.constants,
        sources=(
            Source("iree_calls.c", calls_source(program, hooks), has_hooks=True),
            Source("iree_kernels.S", kernels, holds_kernels=True),
        ),
        model_sections=(".rodata.__constant_*",),  # small weights lie beside their kernels
        fusions=hooks.fusions if hooks else (),
        likely_trouble=likely_trouble(model),
    )
