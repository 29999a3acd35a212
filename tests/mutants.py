"""baseline's kernels with one realistic bug each, registered as a user's own runtimes."""

import json
import shutil
from dataclasses import dataclass

import numpy as np
from model_builder import RELU, SAME, VALID, ModelBuilder

from microbench.runtimes.baseline import generate
from microbench.support.files import FIRMWARE

KERNELS = FIRMWARE / "baseline"
ADAPTER = "adapter.c"
WEIGHTED = "FULLY_CONNECTED CONV_2D DEPTHWISE_CONV_2D"
WINDOWED = "CONV_2D DEPTHWISE_CONV_2D AVERAGE_POOL_2D MAX_POOL_2D"
BINARY = "ADD SUB MUL"


@dataclass(frozen=True)
class Mutant:
    name: str
    dtype: str
    ops: str
    """The operators that it can spoil."""
    file: str
    old: str
    new: str
    only_leans: bool = False
    """It is never off by more than a step, so a warning is what catches it."""


def _in(file, dtype, ops, **bugs):
    return [Mutant(name, dtype, ops, file, *change) for name, change in bugs.items()]


# fmt: off
KERNEL_MUTANTS = [
    *_in("arithmetic.h", "int8", f"{WEIGHTED} {BINARY} MEAN AVERAGE_POOL_2D MAX_POOL_2D",
        first_scale_for_all=("filters->per_channel ? channel : 0", "0"),
        scale_of_neighbour=("per_channel ? channel : 0", "per_channel ? channel & ~1 : 0"),
        no_bias=("sum += filters->biases[channel];", ""),
        first_bias_for_all=("filters->biases[channel];", "filters->biases[0];"),
        no_output_zero_point=("sum + filters->limits.zero_point", "sum"),
        wraps_at_the_top=("if (value > limits->high) value = limits->high;", ""),
        no_lower_clamp=("value < limits->low) value = limits->low", "value < -128) value = -128"),
        sum_in_16_bits=("sum += filters->biases[channel];",
                        "sum = (int16_t)(sum + filters->biases[channel]);"),
        short_multiplier=("* factor->multiplier + (1 << 30)",
                          "* (factor->multiplier & 0x78000000) + (1 << 30)"),
        floors=("(((value - (value < 0)) >> ~shift) + 1) >> 1", "value >> -shift", True),
        dense_floors=("(30 - factor->shift)) + 1) >> 1", "(30 - factor->shift))) >> 1", True),
        truncates=("(((value - (value < 0)) >> ~shift) + 1) >> 1", "value / (1 << -shift)", True),
    ),
    *_in("arithmetic.h", "float32",
         f"{WEIGHTED} {BINARY} AVERAGE_POOL_2D MAX_POOL_2D RELU6 RELU_N1_TO_1 RELU_0_TO_1",
        relu6_has_no_top=("limits->has_high &&", "limits->has_high && limits->high < 6 &&"),
    ),
    *_in("indexing.h", "int8", f"{WINDOWED} {BINARY} MEAN PAD PADV2 CONCATENATION",
        pads_on_the_wrong_side=("- slide->padding}", "- slide->padding - (slide->taps == 2)}"),
        skips_the_first_pixel=("span.first_pixel < 0", "span.first_pixel < (slide->padding > 0)"),
        skips_the_last_pixel=(">= slide->in)", ">= slide->in - (slide->padding > 0))"),
        first_batch_for_all=("batch * window->y.in +", "0 * batch +"),
        no_row_dilation=("window->y.dilation * window->x.in", "window->x.in"),
        taps_not_skipped=("window->x.taps + across.first_tap", "window->x.taps"),
        one_outer_axis=("i < view->rank;", "i < view->rank && i < 1;"),
    ),
    *_in("dense.c", "int8", "FULLY_CONNECTED CONV_2D",
        pads_with_zero=("layer->input_zero_point);", "0);"),
        stale_padding=("overlap->rows * overlap->columns < taps", "overlap->rows < window->y.taps"),
        tail_channels_miss_a_term=("*value++ * *weights++;",
                                   "(value != in) * *value * *weights++, value++;"),
        unsigned_weights=("value * *w3++", "value * (uint8_t)*w3++"),
        no_column_dilation=("window->x.dilation == 1 ? overlap->columns : 1", "overlap->columns"),
    ),
    *_in("dense.c", "float32", "FULLY_CONNECTED CONV_2D",
        float_bias_scaled=("sum + filters->biases[channel]",
                           "sum + filters->biases[channel] * 1.001f"),
        float_drops_last_term=("i < depth; i++) sum +=", "i < depth - 1; i++) sum +="),
        float_half_precision=("sum1 += in[i] * second[i];",
                              "sum1 += (sum1 + 4096) - 4096 - sum1 + in[i] * second[i];"),
    ),
    *_in("depthwise.c", "int8", "DEPTHWISE_CONV_2D",
        lane_without_zero_point=("(value[3] - zero_point)", "value[3]"),
        interleaved_multiplier=("source = multiplier == 1 ? channel : channel / multiplier",
                                "source = channel % layer->window.channels"),
    ),
    *_in("depthwise.c", "float32", "DEPTHWISE_CONV_2D",
        float_taps_not_skipped=("filters->weights + (overlap.tap + row", "filters->weights + (row"),
    ),
    *_in("pool.c", "int8", "AVERAGE_POOL_2D MAX_POOL_2D",
        averages_the_padding=("count = overlap.rows * overlap.columns",
                              "count = layer->window.x.taps * layer->window.y.taps"),
        maximum_from_zero=("layer->is_max ? INT8_MIN : 0", "0"),
        average_truncates=("(result + (result > 0 ? count : -count) / 2)", "result", True),
    ),
    *_in("pool.c", "float32", "MAX_POOL_2D",
        float_maximum_from_zero=("-FLT_MAX", "FLT_MIN"),
    ),
    *_in("binary.c", "int8", BINARY,
        one_scale_for_both=("&layer->right_factor", "&layer->left_factor"),
        one_zero_point_for_both=("layer->right_zero_point", "layer->left_zero_point"),
        product_in_16_bits=("return a * b;", "return (int8_t)a * b;"),
    ),
    *_in("binary.c", "float32", "SUB", swapped_operands=("*a - *b", "*b - *a")),
    *_in("mean.c", "int8", "MEAN", mean_without_zero_point=("sum = layer->bias", "sum = 0")),
    *_in("mean.c", "float32", "MEAN", mean_of_one_row=("over->terms.rows * over", "over")),
    *_in("softmax.c", "int8", "SOFTMAX",
        one_hot_softmax=("steps > UINT8_MAX ? INT8_MAX : steps + INT8_MIN",
                         "in[i] == largest ? INT8_MAX : INT8_MIN + 0 * steps"),
        coarse_exponential=("fine[steps_below % 16]", "fine[steps_below % 16 & ~1u]"),
    ),
    *_in("softmax.c", "float32", "SOFTMAX",
        no_beta=(" * layer->beta", ""),
        guarded_division=("out[i] /= sum", "out[i] /= sum + 1e-3f"),
    ),
    *_in("unary.c", "float32", "LEAKY_RELU LOGISTIC TANH QUANTIZE DEQUANTIZE",
        fixed_alpha=("in[i] * layer->alpha", "in[i] * 0.2f"),
        logistic_cut_off=("= 1 / (1 + expf(-in[i]))", "= in[i] > 5 ? 1 : 1 / (1 + expf(-in[i]))"),
        tanh_cut_off=("= tanhf(in[i])", "= in[i] > 4 ? 1 : tanhf(in[i])"),
        quantize_wraps=("value > high ? high : value", "value + 0 * high"),
        quantize_truncates=("(halves + (halves < 0 ? -1 : 1)) / 2", "halves / 2", True),
        dequantize_as_signed=("layer->low < 0 ? (int8_t)in[i] : in[i]", "(int8_t)in[i]"),
    ),
    *_in("unary.c", "int8", "LOGISTIC TANH LEAKY_RELU RELU RELU6 RELU_N1_TO_1 RELU_0_TO_1 QUANTIZE",
        table_of_half_size=("table[*in++]", "table[*in++ & ~1]"),
    ),
    *_in("copy.c", "int8", "PAD PADV2 CONCATENATION",
        pad_fills_with_zero=("layer->pattern[i & 3]", "0"),
        pad_off_by_one_step=("layer->pattern[i & 3]", "layer->pattern[i & 3] ^ 1"),
    ),
]

# Each is the body of mb_invoke around `infer()`, the right inference. `n` counts the calls.
INFERENCE_MUTANTS = {
    "constant": "memset(out, -100, OUT);",
    "ignores_its_input": "memset(in, 0, IN); infer();",
    "reads_509_elements": "for (int i = 509; i < IN; i++) in[i] = in[i - 509]; infer();",
    "frozen": "infer(); if (n == 1) memcpy(kept, out, OUT); memcpy(out, kept, OUT);",
    "previous_output": "infer(); memcpy(spare, out, OUT); if (n > 1) memcpy(out, kept, OUT); "
                       "memcpy(kept, spare, OUT);",
    "wrong_from_the_third": "if (n >= 3) memmove(in, in + IN / 2, IN / 2); infer();",
    "skips_work_when_timed": "if (MB_TRACE || n == 1) { infer(); memcpy(kept, out, OUT); } "
                             "memcpy(out, kept, OUT);",
}
# fmt: on

_AROUND_INFERENCE = """
#include <string.h>
enum {{ IN = {inputs}, OUT = {outputs} }};
static int n;
static int8_t kept[OUT], spare[OUT];
mb_status mb_invoke(void) {{
  int8_t *in = mb_input(0), *out = (int8_t *)mb_output(0);
  n++;
  {body}
  return MB_OK;
}}
"""


class Laboratory:
    """Writes runtimes for one model into a folder, and the settings that name them."""

    def __init__(self, model, folder, shows_tensors=True):
        self._model, self._folder, self._tables = model, folder, []
        self._program = generate(model)
        constants = ",".join(map(str, self._program.constants or b"\0"))
        self.source = self._program.source.replace(
            '#include "microbench_adapter.h"',
            '#include "microbench_adapter.h"\n#define mb_model constants\n'
            f"static const _Alignas(16) uint8_t constants[] = {{{constants}}};",
        )
        if not shows_tensors:
            self.source = self.source.replace("mb_operator_end(", "mb_operator_end(1 ? NULL : ")
        (folder / ADAPTER).write_text(self.source)

    def add_around(self, name, body):
        source = self.source.replace("mb_status mb_invoke(", "static mb_status infer(")
        sizes = {"inputs": self._model.inputs[0].size, "outputs": self._model.outputs[0].size}
        (self._folder / f"{name}.c").write_text(
            source + _AROUND_INFERENCE.format(body=body, **sizes)
        )
        self._register(name, f"{name}.c", self._program.kernels)

    def add(self, mutant):
        """Returns the kernels' files, of which only those that the bug reaches are copies."""
        folder = shutil.copytree(KERNELS, self._folder / mutant.name)
        text = (folder / mutant.file).read_text()
        assert text.count(mutant.old) == 1, f"{mutant.name} no longer fits {mutant.file}"
        (folder / mutant.file).write_text(text.replace(mutant.old, mutant.new))
        kernels = [
            folder / path.name if mutant.file in path.name + path.read_text() else path
            for path in self._program.kernels
        ]
        self._register(mutant.name, ADAPTER, kernels)
        return kernels

    def _register(self, name, adapter, kernels):
        keys = {"adapter": adapter, "sources": [*map(str, kernels)], "includes": [str(KERNELS)]}
        lines = (f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
        self._tables.append(f"[runtimes.{name}]\n{''.join(lines)}")
        (self._folder / "microbench.toml").write_text("\n".join(self._tables))


def image_classifier():
    """An int8 CNN that averages its image, so it gives nearly one answer to all noise."""
    random, builder = np.random.default_rng(1), ModelBuilder()

    def weighted(op, source, shape, output, gain, **options):
        scale = gain / np.sqrt(np.prod(shape[1:])) / 127
        bias_scale = scale * builder.graph.tensors[source].quantization.scale[0]
        weights = builder.constant(random.uniform(-127, 127, shape), "int8", scale=scale)
        biases = builder.constant(np.zeros(shape[0]), "int32", scale=bias_scale)
        return builder.operator(op, [source, weights, biases], output, **options)

    image = builder.input((1, 32, 32, 1), "int8", scale=1 / 128)
    features = builder.tensor((1, 16, 16, 8), "int8", 0.02, -128)
    window = {"strideH": 2, "strideW": 2, "padding": SAME, "fusedActivationFunction": RELU}
    weighted("CONV_2D", image, (8, 3, 3, 1), features, 3, **window)
    pooled = builder.tensor((1, 1, 1, 8), "int8", 0.02, -128)
    whole = {"filterHeight": 16, "filterWidth": 16, "strideH": 1, "strideW": 1, "padding": VALID}
    builder.operator("AVERAGE_POOL_2D", [features], pooled, **whole)
    logits = builder.tensor((1, 4), "int8", 0.05)
    weighted("FULLY_CONNECTED", pooled, (4, 8), logits, 4, fusedActivationFunction=0)
    odds = builder.tensor((1, 4), "int8", 1 / 256, -128)
    return builder.build([builder.operator("SOFTMAX", [logits], odds, beta=1.0)])
