"""The operators that the operator matrix found to be wrong on IREE, and why."""

from microbench.plugin import Model, Operator

_WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV")


def likely_trouble(model: Model) -> str | None:
    """Return a sentence for each kind of known fault that the model is open to."""
    by_kind: dict[str, str] = {}
    for operator in model.main.operators:
        if fault := _fault_of(model, operator):
            by_kind.setdefault(fault, fault.format(operator))
    return " ".join(["The cause may be a known fault.", *by_kind.values()]) if by_kind else None


def _fault_of(model: Model, operator: Operator) -> str | None:
    """Return the sentence on the operator's known fault, with {} in place of the operator."""
    op, options = operator.op, operator.options
    source, result = (
        next((each.dtype for each in ends), "")
        for ends in (model.inputs_of(operator), model.outputs_of(operator))
    )
    if op == "CAST" and "float" in source and "int" in result:
        return "Arm's converter makes {} round to nearest, where LiteRT truncates."
    if op == "QUANTIZE" and "float" in source:
        return "Arm's converter leaves the clamp out of {}, so values beyond its range wrap around."
    if op == "SOFTMAX" and source == "int16":
        return "Arm's converter leaves a clamp out of {}, so scores far below the best wrap around."
    if op.endswith("POOL_2D") and options.get("fusedActivationFunction"):
        return "Arm's converter drops the fused activation of {}."
    if op == "GELU" and not options.get("approximate"):
        return "Arm's converter gives {} the tanh approximation."
    if op == "TANH" and source == "int16":
        return "Arm's converter turns {} into a table, which is coarse for a wide range of inputs."
    if op == "FLOOR_MOD":
        return "Arm's converter leaves the last multiplication by the divisor out of {}."
    if op == "ROUND":
        return "Arm's converter makes {} round halves up, where LiteRT rounds them to even."
    is_from_corner = not (options.get("alignCorners") or options.get("halfPixelCenters"))
    if op == "RESIZE_NEAREST_NEIGHBOR" and is_from_corner:
        return "Arm's converter makes {} round positions to nearest, where LiteRT rounds them down."
    if op in _WEIGHTED and result == "int16":
        return "IREE loses the sign of a negative bias in {}."
    return None
