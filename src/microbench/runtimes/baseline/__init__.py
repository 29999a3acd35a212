"""The built-in runtime: straight-line C generated from a model, with a static memory plan."""

from microbench.runtimes.baseline.program import GeneratedCode, generate

__all__ = ["GeneratedCode", "generate"]
