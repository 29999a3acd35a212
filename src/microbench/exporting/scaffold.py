"""The files of a scaffold: a model, ready to call from the user's own firmware."""

import math
import re
import textwrap
from collections.abc import Iterable

import numpy as np

from microbench.errors import MicrobenchError
from microbench.exporting.project import cmake_library, source_text
from microbench.image.build import Target
from microbench.image.recipe import Recipe
from microbench.model.graph import Array, Model, Tensor, Tensors
from microbench.results.schema import Run
from microbench.support.templates import render_scaffold

MARK = "Written by `microbench scaffold`. Delete this line to keep it from being replaced."

_C_TYPES = {"float32": "float", "float64": "double", "bool": "bool"}
_FLOAT_SLACK = 1e-4  # the self-test's tolerance, as a share of the output's largest value


def scaffold_files(
    target: Target, recipe: Recipe, model: Model, run: Run, inputs: Tensors, outputs: Tensors
) -> dict[str, str]:
    """Return the text of each file of a scaffold, by its name.

    `run` is the model's measurement. `inputs` and `outputs` are those of its first inference, and
    become the self-test.
    """
    tensors = [
        _described(role, index, tensor, values)
        for role, pairs in (
            ("input", zip(model.inputs, inputs, strict=True)),
            ("output", zip(model.outputs, outputs, strict=True)),
        )
        for index, (tensor, values) in enumerate(pairs)
    ]
    header = render_scaffold(
        "model.h",
        tensors=tensors,
        model_name=_in_comment(model.name),
        runtime=_in_comment(run.runtime.name),
        board=_in_comment(run.board.name) + (", emulated," if target.board.is_emulated else ""),
        time=f"{run.time.inference:,} {run.time.unit}",
        ram=f"{run.memory.ram_total:,}",
        flash=f"{run.memory.flash_total:,}",
        arena=run.memory.arena_minimum,
        build=_in_comment(f"{run.runtime.adapter} {run.runtime.version or ''}".strip()),
        kernels=run.runtime.build.kernels,
        core=run.runtime.build.core,
        core_flags=target.board.core.flags_with_fpu(target.float_abi),
        may_call_debug_log=run.runtime.adapter == "tf-micro" and run.runtime.build.logs,
        defines=[_in_comment(flag) for flag in target.adapter_flags if flag.startswith("-D")],
    )
    sources = {source.name: source_text(source) for source in recipe.sources} | {
        "model_data.c": render_scaffold(
            "model_data.c", data=_rows(f"0x{b:02x}" for b in recipe.model)
        ),
        "model_self_test.c": render_scaffold("model_self_test.c", tensors=tensors),
    }
    files = {
        name: f"/* {MARK} */\n{text}" for name, text in (sources | {"model.h": header}).items()
    }
    cmake = cmake_library("model", target, recipe, list(sources), passes_defines=True)
    return files | {"CMakeLists.txt": f"# {MARK}\n{cmake}"}


def _described(role: str, index: int, tensor: Tensor, values: Array) -> dict[str, object]:
    if "int" not in tensor.dtype and tensor.dtype not in _C_TYPES:
        raise MicrobenchError(f"C has no type for the {role} {tensor}", "convert it to float32")
    quantization, is_float = tensor.quantization, values.dtype.kind == "f"
    largest = float(np.abs(values[np.isfinite(values)]).max(initial=0)) if is_float else 0
    return {
        "name": f"{role}{index}",
        "index": index,
        "is_input": role == "input",
        "description": _in_comment(f"{role.capitalize()} {index}, {tensor.short_name}: {tensor}"),
        "c_type": _C_TYPES.get(tensor.dtype, f"{tensor.dtype}_t"),
        "shape": ", ".join(map(str, tensor.shape)),
        "count": tensor.elements,
        "scale": _literal(np.float32(quantization.scales[0])) if quantization else None,
        "zero_point": quantization.zero_points[0] if quantization else None,
        "literals": _rows(map(_literal, values.flat)),
        "slack": f"{1e-6 + _FLOAT_SLACK * largest:.1e}f" if is_float else None,
    }


def _literal(value: np.generic) -> str:
    if value.dtype.kind != "f":
        return str(int(value.item()))
    if not math.isfinite(number := float(value.item())):
        return "NAN" if math.isnan(number) else "INFINITY" if number > 0 else "-INFINITY"
    return str(value) + ("f" if value.dtype == np.float32 else "")


def _rows(literals: Iterable[str]) -> str:
    indent = " " * 4
    text = " ".join(f"{each}," for each in literals)
    return textwrap.fill(
        text, 100, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )


def _in_comment(text: str) -> str:
    """Return text that is safe inside a C comment, since names come from models and settings."""
    return re.sub(r"[^\w .,:=+@\[\]-]", "_", text)
