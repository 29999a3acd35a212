"""microbench.inspect"""

from dataclasses import dataclass

from microbench.files import PathLike
from microbench.model import facts
from microbench.model.graph import Tensor
from microbench.model.host_tf_micro import HostVerdict, ask_tf_micro
from microbench.model.load import load_model
from microbench.model.trouble import Trouble, known_trouble


@dataclass(frozen=True)
class TensorFacts:
    name: str
    dtype: str
    shape: tuple[int, ...]
    scale: float | None
    zero_point: int | None


@dataclass(frozen=True)
class OperatorFacts:
    subgraph: int
    index: int
    op: str
    inputs: tuple[str, ...]
    """Types and shapes, such as int8[1,49,10,1]."""
    outputs: tuple[str, ...]
    macs: int | None
    live_bytes: int


@dataclass(frozen=True)
class Inspection:
    name: str
    sha256: str
    format: str
    size: int
    inputs: tuple[TensorFacts, ...]
    outputs: tuple[TensorFacts, ...]
    operators: tuple[OperatorFacts, ...]
    macs: int
    activation_bytes: int
    """The least memory for activations, when no operator works in place."""
    trouble: tuple[Trouble, ...]
    tf_micro_on_host: HostVerdict | None


def inspect(model: PathLike | bytes) -> Inspection:
    """What can be known of a model without a compiler or a board."""
    loaded = load_model(model)
    live = facts.live_by_operator(loaded)
    return Inspection(
        name=loaded.name,
        sha256=loaded.sha256,
        format=loaded.format,
        size=len(loaded.data),
        inputs=tuple(map(_tensor_facts, loaded.inputs)),
        outputs=tuple(map(_tensor_facts, loaded.outputs)),
        operators=tuple(
            OperatorFacts(
                operator.subgraph,
                operator.index,
                operator.op,
                tuple(map(str, loaded.inputs_of(operator))),
                tuple(map(str, loaded.outputs_of(operator))),
                facts.macs(loaded, operator),
                live[operator.subgraph, operator.index],
            )
            for operator in loaded.operators()
        ),
        macs=facts.total_macs(loaded),
        activation_bytes=max(live.values(), default=0),
        trouble=known_trouble(loaded),
        tf_micro_on_host=ask_tf_micro(loaded),
    )


def _tensor_facts(tensor: Tensor) -> TensorFacts:
    found = tensor.quantization
    scale, zero_point = (found.scales[0], found.zero_points[0]) if found else (None, None)
    return TensorFacts(tensor.name, tensor.dtype, tensor.shape, scale, zero_point)
