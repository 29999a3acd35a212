"""What in a model is known to defeat MCU runtimes, and the converter setting that cures it."""

from collections.abc import Callable
from dataclasses import dataclass

from microbench.model.facts import DETECTOR
from microbench.model.graph import Model, Operator

_TF_MICROS_OWN = ("Signal", "TFLM_", "CIRCULAR_BUFFER", DETECTOR)
# What the converter adds when it does not know the batch size.
_FOR_AN_OPEN_BATCH = ("SHAPE", "SPACE_TO_BATCH_ND")
_ACCELERATORS = {
    "ethos-u": "Vela, for an Ethos-U NPU",
    "Neutron": "NXP's converter, for a Neutron NPU",
    "edgetpu-custom-op": "Google's compiler, for an Edge TPU",
    "vsi-npu": "VeriSilicon's tools, for their NPU",
    "XC_": "XMOS's xformer, for an xcore vector unit",
    "DISPATCH_OP": "LiteRT's compiler, for an NPU",
}
"""The tool that compiled a model, by how the name of the custom operator that it leaves begins."""


@dataclass(frozen=True)
class Trouble:
    """A known problem in a model, with the change that cures it."""

    code: str
    problem: str
    cure: str


def is_hybrid(model: Model, operator: Operator) -> bool:
    """Return whether an operator has float activations and integer weights."""
    first, *rest = model.inputs_of(operator) or (None,)
    has_integer_weights = any(t and t.data and t.quantization and "int" in t.dtype for t in rest)
    return first is not None and first.dtype == "float32" and has_integer_weights


def _has_float16_weights(model: Model, operator: Operator) -> bool:
    return any(tensor.data and tensor.dtype == "float16" for tensor in model.inputs_of(operator))


def _is_flex(model: Model, operator: Operator) -> bool:
    return operator.is_custom and operator.op.startswith("Flex")


def _is_other_custom(model: Model, operator: Operator) -> bool:
    is_tf_micros_own = operator.op.startswith(_TF_MICROS_OWN)
    is_known = is_tf_micros_own or _is_flex(model, operator) or _is_for_npu(model, operator)
    return operator.is_custom and not is_known


def _is_for_npu(model: Model, operator: Operator) -> bool:
    return operator.is_custom and operator.op.startswith(tuple(_ACCELERATORS))


def _is_uint8(model: Model, operator: Operator) -> bool:
    """Return whether an operator has uint8 weights.

    Today's converter uses uint8 only at the edges.
    """
    return any(
        t.data and t.dtype == "uint8" and t.quantization for t in model.inputs_of(operator)
    ) and not operator.op.startswith(_TF_MICROS_OWN)


def _is_per_channel_dense(model: Model, operator: Operator) -> bool:
    """Return whether an operator is a fully quantized dense layer with per-channel weights."""
    weights = model.inputs_of(operator)[1:2]
    is_per_channel = any(t.quantization and len(t.quantization.scales) > 1 for t in weights)
    return operator.op == "FULLY_CONNECTED" and is_per_channel and not is_hybrid(model, operator)


_IN_OPERATORS: dict[str, tuple[Callable[[Model, Operator], bool], str, str]] = {
    "dynamic_range": (
        is_hybrid,
        "Dynamic-range weights (int8 under float activations), which tf-micro cannot run",
        "Set converter.representative_dataset to quantize fully, or drop converter.optimizations.",
    ),
    "float16": (
        _has_float16_weights,
        "Float16 weights, which MCU runtimes cannot expand",
        "Remove tf.float16 from converter.target_spec.supported_types.",
    ),
    "flex": (
        _is_flex,
        "A Flex operator, which needs TensorFlow itself",
        "Remove SELECT_TF_OPS from converter.target_spec.supported_ops, and rewrite that layer.",
    ),
    "custom": (
        _is_other_custom,
        "A custom operator, which runs only where the runtime has that kernel",
        "Add its kernel to tf-micro's `operators` in microbench.toml, or rewrite that layer.",
    ),
    "npu": (
        _is_for_npu,
        "The model was compiled by {compiler}",
        "Give the .tflite from before that step.",
    ),
    "uint8": (
        _is_uint8,
        "The old uint8 quantization, which MCU runtimes have dropped",
        "Convert it to int8, with converter.representative_dataset.",
    ),
    "per_channel_dense": (
        _is_per_channel_dense,
        "Per-channel dense weights, which onert-micro and older tf-micro lack",
        "A recent tf-micro runs them. For the others, convert from Keras with "
        "converter._experimental_disable_per_channel_quantization_for_dense_layers = True.",
    ),
}


def known_trouble(model: Model) -> tuple[Trouble, ...]:
    found = []
    for code, (applies, problem, cure) in _IN_OPERATORS.items():
        operators = [operator for operator in model.operators() if applies(model, operator)]
        if operators:
            others = f" and {len(operators) - 1} more" if len(operators) > 1 else ""
            problem = problem.format(compiler=_compiler_of(operators[0]))
            found.append(Trouble(code, f"{problem}: {operators[0]}{others}.", cure))
    if tensors := [tensor for tensor in model.inputs if tensor.needs_shape]:
        problem = f"Axes other than the batch are left open in {tensors[0].short_name}."
        found.append(Trouble("open_axes", problem, "Give their sizes in --shape."))
    added = [each for each in model.operators() if each.op in _FOR_AN_OPEN_BATCH]
    if added and any(tensor.has_open_batch for tensor in model.inputs):
        problem = f"The batch size was left open, so the converter added {added[0]}."
        found.append(Trouble("dynamic_batch", problem, "Give keras.Input batch_size=1."))
    return tuple(found)


def trouble_behind(model: Model, blamed: Operator | None) -> list[Trouble]:
    """Return the trouble that could explain a failure in that operator, or else anywhere."""
    codes = {"dynamic_batch"}
    for code, (applies, _, _) in _IN_OPERATORS.items():
        # Most runtimes take per-channel weights, so those explain only a failure in their operator.
        if applies(model, blamed) if blamed else code != "per_channel_dense":
            codes.add(code)
    # A refusal of a custom operator already says how to add its kernel.
    return [each for each in known_trouble(model) if each.code in codes - {"custom"}]


def unrunnable_operators(model: Model) -> list[Operator]:
    """Return the operators whose types of weights no MCU interpreter takes."""
    return [
        operator
        for operator in model.operators()
        if is_hybrid(model, operator) or _has_float16_weights(model, operator)
    ]


def is_for_accelerator(model: Model) -> bool:
    return any(_is_for_npu(model, operator) for operator in model.operators())


def _compiler_of(operator: Operator) -> str:
    return next((by for start, by in _ACCELERATORS.items() if operator.op.startswith(start)), "")
