"""A whole runtime as a plug-in. It compiles float dense layers to straight-line C on the host."""

from microbench.plugin import (
    Board,
    Entry,
    Model,
    Operator,
    Plugin,
    Recipe,
    Runtime,
    Source,
    Tensor,
    UnsupportedError,
)

NO_ACTIVATION, RELU = 0, 1

ADAPTER = """\
#include "microbench_adapter.h"
{arrays}
mb_status mb_setup(uint8_t *arena, size_t size) {{ return MB_OK; }}
void *mb_input(unsigned index) {{ return tensor{input}; }}
const void *mb_output(unsigned index) {{ return tensor{output}; }}
mb_status mb_invoke(void) {{
{layers}
  return MB_OK;
}}
"""


class Unrolled(Plugin):
    name = "unrolled"
    kind = "compiler"
    formats = ("tflite", "circle")
    ready_names = ("unrolled",)

    def runtime(self, name: str, board: Board, entry: Entry | None) -> Runtime:
        return self.from_sources(name, board, recipe, version="1.0")


def recipe(model: Model) -> Recipe:
    graph = model.main
    if len(graph.inputs) != 1 or len(graph.outputs) != 1:
        raise UnsupportedError("unrolled takes a model with one input and one output")
    layers = "\n".join(layer(model, operator) for operator in graph.operators)
    arrays = (
        f"static float tensor{index}[{tensor.elements}];"
        if tensor.data is None
        else f"const float constant{index}[] = {{{literals(tensor)}}};"
        for index, tensor in enumerate(graph.tensors)
        if tensor.dtype == "float32"
    )
    source = ADAPTER.format(
        arrays="\n".join(arrays), input=graph.inputs[0], output=graph.outputs[0], layers=layers
    )
    return Recipe(
        model=b"",  # the file itself is not needed on the device
        sources=(Source("unrolled.c", source, has_hooks=True),),
        model_sections=(".rodata.constant*",),
    )


def layer(model: Model, operator: Operator) -> str:
    source, weights, *_ = operands = model.inputs_of(operator)
    activation = operator.options.get("fusedActivationFunction", NO_ACTIVATION)
    if (
        operator.op != "FULLY_CONNECTED"
        or any(tensor.dtype != "float32" for tensor in operands)
        or [tensor.data is None for tensor in operands] != [True, False, False]
        or source.elements != weights.shape[1]
        or activation not in (NO_ACTIVATION, RELU)
    ):
        raise UnsupportedError(f"unrolled has no kernel for {operator}")
    (x, w, b), (y,), (rows, columns) = operator.inputs, operator.outputs, weights.shape
    terms = "".join(f" + row[{i}] * tensor{x}[{i}]" for i in range(columns))
    return f"""\
  mb_operator_begin(0, {operator.index});
  for (int i = 0; i < {rows}; i++) {{
    const float *row = constant{w} + i * {columns};
    const float sum = constant{b}[i]{terms};
    tensor{y}[i] = {"sum < 0 ? 0 : sum" if activation == RELU else "sum"};
  }}
  mb_operator_end(tensor{y});"""


def literals(tensor: Tensor) -> str:
    return ", ".join(float(value).hex() for value in tensor.array(tensor.data).flat)


PLUGIN = Unrolled()
