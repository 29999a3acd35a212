"""LiteRT as the reference: its plainest kernels, with every tensor kept for reading."""

from typing import Any


def reference_interpreter(data: bytes) -> Any:
    """Return an interpreter of the file. Call it in the host worker, since LiteRT can crash."""
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    return Interpreter(
        model_content=data,
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
        experimental_preserve_all_tensors=True,
    )
