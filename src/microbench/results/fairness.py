"""Warn where two builds differ in a way that can decide a comparison."""

from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter

from microbench.results import warnings
from microbench.results.grouping import grouped
from microbench.results.pairing import is_retimed
from microbench.results.ranking import on_other_inputs, side_by_side
from microbench.results.schema import ResultWarning, Run, RuntimeInfo

# Each property has its name, its field of RuntimeInfo and why it matters. The most important comes
# first.
_PROPERTIES = {
    "kernels": ("build.kernels", "Optimised kernels can be many times faster"),
    "float ABI": ("build.float_abi", "Soft float is many times slower than an FPU"),
    "asserts": ("build.asserts", "Asserts can slow a runtime enough to reverse the winner"),
    "core": ("build.core", "A build for a lesser core leaves instructions unused"),
    "optimisation goal": ("build.optimisation", "It trades time against flash"),
    "log strings": ("build.logs", "They take enough flash to decide a small model"),
    "compiler": ("build.compiler", "Compilers differ in speed and size"),
    "C library": ("libc", "Its allocator and routines count in time, RAM and flash"),
}


def build_properties(run: Run) -> dict[str, str]:
    """Return the build's properties that can decide a comparison, as far as they are known."""
    values = {label: attrgetter(field)(run.runtime) for label, (field, _) in _PROPERTIES.items()}
    words = {True: "on", False: "off"}
    return {label: words.get(value, value) for label, value in values.items() if value is not None}


def audit(runs: Sequence[Run]) -> Iterator[ResultWarning]:
    """Yield a warning for each way in which the runs of one model on one board are not alike."""
    for table in side_by_side(runs):
        raised = build_differences(run for run in table if run.has_figures)
        if others := [run for run in on_other_inputs(table) if run.has_figures]:
            names = (run.runtime.name + (" (stored)" if run.stored else "") for run in others)
            raised.append(warnings.other_inputs(dict.fromkeys(names)))
        if is_retimed(*table):
            raised.append(warnings.other_timing_model())
        yield from (warnings.about_model(w, table[0].model, table[0].board.name) for w in raised)


def build_differences(runs: Iterable[Run]) -> list[ResultWarning]:
    """Return a warning for each property that differs, the one likely to matter most first."""
    real = [run for run in runs if not run.runtime.is_yardstick]
    stated = grouped(
        (label, (value, run.runtime.name))
        for run in real
        for label, value in build_properties(run).items()
        if not (label == "compiler" and _has_own_back_end(run.runtime))
    )
    # CMSIS-NN hardly matters to a float model, nor an FPU to an integer one, so that one goes last.
    kinds = set(map(_arithmetic, real))
    idle = "kernels" if kinds == {"float"} else "float ABI" if kinds == {"integer"} else None
    found = []
    for label in sorted(_PROPERTIES, key=lambda label: label == idle):
        if len(sides := grouped(dict.fromkeys(stated.get(label, ())))) > 1:
            text = "; ".join(f"{', '.join(names)}: {value}" for value, names in sides.items())
            found.append(warnings.unequal_builds(label, text, _PROPERTIES[label][1]))
    return found


def _arithmetic(run: Run) -> str | None:
    """Return "float" or "integer" for how the model computes, or None if the run does not say."""
    if not run.model.inputs:
        return None
    quantizes = any("QUANTIZE" in operator.op for operator in run.operators)
    return "float" if run.model.inputs[0].startswith("float") and not quantizes else "integer"


def _has_own_back_end(runtime: RuntimeInfo) -> bool:
    """Return whether the runtime generates machine code itself, as IREE does.

    No other build could then be made with the same compiler.
    """
    compiler = runtime.build.compiler or ""
    return runtime.kind == "compiler" and not compiler.startswith(("GCC", "Clang"))
