"""The built-in runtime: straight-line C generated from a model, with a static memory plan."""

from microbench.runtimes.baseline.program import Program, generate

__all__ = ["Program", "generate"]
