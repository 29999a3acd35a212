"""What LiteRT's reference kernels give for a whole file, for a model that the device cannot run."""

from collections.abc import Sequence

import numpy as np

from microbench.check.workload import host_timeout
from microbench.model.graph import Model, Tensors
from microbench.model.reference_interpreter import reference_interpreter
from microbench.optimizing.bench import CannotRunError
from microbench.support import host_worker

_BATCH = 64


def litert_tensors(
    model: Model, data: bytes, samples: Sequence[Tensors], wanted: Sequence[int]
) -> list[Tensors]:
    """Return the wanted tensors for each sample. `data` is the file that LiteRT is given."""
    results: list[Tensors] = []
    for start in range(0, len(samples), _BATCH):
        batch = samples[start : start + _BATCH]
        try:
            timeout = host_timeout(model, len(batch))
            results += host_worker.call(_run, data, batch, wanted, timeout=timeout)
        except host_worker.HostRunError as error:
            raise CannotRunError(f"LiteRT cannot run {model.name} ({error})") from None
    return results


def _run(data: bytes, samples: Sequence[Tensors], wanted: Sequence[int]) -> list[Tensors]:
    interpreter = reference_interpreter(data)
    interpreter.allocate_tensors()
    results = []
    for sample in samples:
        for details, array in zip(interpreter.get_input_details(), sample, strict=True):
            interpreter.set_tensor(details["index"], array)
        interpreter.invoke()
        results.append(tuple(np.asarray(interpreter.get_tensor(index)) for index in wanted))
    return results
