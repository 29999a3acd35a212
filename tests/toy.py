"""The model that toy_runtime.c runs, and settings that register it."""

import json
from pathlib import Path

from model_builder import ModelBuilder

ADAPTER = Path(__file__).with_name("toy_runtime.c")
MODEL = "toy.tflite"


def toy_model():
    builder = ModelBuilder()
    source = builder.input((1, 4))
    total = builder.operator("ADD", [source, source], builder.tensor((1, 4)))
    return builder.build([builder.operator("TANH", [total], builder.tensor((1, 4)))])


def register(config, **runtimes):
    """Each keyword names a runtime and gives its defines. Returns the options that select them."""
    (config.parent / MODEL).write_bytes(toy_model())
    tables = []
    for name, defines in runtimes.items():
        defines = defines.split() if isinstance(defines, str) else defines
        has_arena = any(define.startswith(("ARENA", "SCRATCH", "PLANNED")) for define in defines)
        tables.append(
            f"[runtimes.{name}]\nadapter = {json.dumps(str(ADAPTER))}\n"
            f"flags = {json.dumps([f'-D{define}' for define in defines])}\n"
            f"arena = {json.dumps(has_arena)}\n"
        )
    config.write_text("\n".join(tables))
    return [word for name in runtimes for word in ("--runtime", name)]


def by_name(result):
    return {run["runtime"]["name"]: run for run in result["runs"]}


def warned(result, code):
    """The messages with this code, by runtime."""
    return {each["runtime"]: each["message"] for each in result["warnings"] if each["code"] == code}


def codes(result):
    return {warning["code"] for warning in result["warnings"]}
