"""tf-micro's own verdict on a model, from its makers' host wheel."""

import importlib.util
import re
import textwrap
from dataclasses import dataclass
from typing import Any

from microbench.model.graph import Model
from microbench.support import host_worker, processes

_ARENA_SIZE = 256 << 20


@dataclass(frozen=True)
class HostVerdict:
    runs: bool
    reason: str | None
    activation_bytes: int | None


def has_wheel() -> bool:
    return importlib.util.find_spec("tflite_micro") is not None


def wheel_interpreter(data: bytes, arena_size: int = _ARENA_SIZE) -> Any:
    """Return the wheel's interpreter. A damaged model can crash it, so call this in a worker."""
    from tflite_micro.python.tflite_micro import runtime

    return runtime.Interpreter.from_bytes(data, arena_size=arena_size)


def _set_up_and_run(data: bytes) -> None:
    """Run the model once in the wheel, which prints its arena's split or its refusal."""
    interpreter = wheel_interpreter(data)
    interpreter.print_allocations()
    interpreter.invoke()


@processes.again_if_lost
def ask_tf_micro(model: Model) -> HostVerdict | None:
    """Return the wheel's verdict on a model, or None if it is no .tflite or there is no wheel."""
    if model.format != "tflite" or not has_wheel():
        return None
    try:
        with host_worker.lease() as worker:
            worker.call(_set_up_and_run, model.data, timeout=60)
            printed = worker.printed()
    except host_worker.HostRunError as error:
        said = [line.strip().rstrip(".") for line in error.printed.splitlines()]
        said = [line for line in said if line and not line.startswith("[Recording")]
        return HostVerdict(False, textwrap.shorten("; ".join(said[:2]), 300) or str(error), None)
    head = re.search(r"Arena allocation head (\d+) bytes", printed)
    return HostVerdict(True, None, int(head[1]) if head else None)
