"""What a program must know about the new file's inputs and outputs, where they have changed."""

from collections.abc import Iterator

from microbench.errors import MicrobenchError
from microbench.model.graph import Model, Tensor
from microbench.model.shapes import with_shapes
from microbench.results import warnings
from microbench.results.schema import ResultWarning


def edge_warnings(original: Model, written: Model) -> Iterator[ResultWarning]:
    for side in ("input", "output"):
        pairs = zip(getattr(original, f"{side}s"), getattr(written, f"{side}s"), strict=True)
        for position, (old, new) in enumerate(pairs):
            if (old.dtype, old.quantization) != (new.dtype, new.quantization):
                yield warnings.edge_changed(f"{side} {position}", _encoding(new), _encoding(old))
    if (shapes := _outputs_for_two(original)) and shapes != _outputs_for_two(written):
        yield warnings.batch_fixed()


def _encoding(tensor: Tensor) -> str:
    if not tensor.quantization or tensor.dtype.startswith("float"):
        return tensor.dtype
    scale, zero_point = tensor.quantization.scales[0], tensor.quantization.zero_points[0]
    return f"{tensor.dtype} with scale {scale:.9g} and zero point {zero_point}"


def _outputs_for_two(model: Model) -> list[tuple[int, ...]] | None:
    """Return the outputs' shapes for twice the batch, or None if LiteRT cannot run that."""
    doubled = tuple(
        (str(position), (2 * each.shape[0], *each.shape[1:]))
        for position, each in enumerate(model.inputs)
        if each.has_open_batch
    )
    try:
        return [each.shape for each in with_shapes(model, doubled).outputs] if doubled else None
    except MicrobenchError:
        return None
