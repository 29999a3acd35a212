"""Warn where two builds differ in a way that can decide a comparison."""

from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter

from microbench.results import warnings as catalogue
from microbench.results.schema import ResultWarning, Run, RuntimeInfo

# The field of RuntimeInfo, what to call it, and why it matters.
_PROPERTIES = (
    ("build.asserts", "asserts", "Asserts can slow a runtime enough to reverse the winner"),
    ("build.kernels", "kernels", "Optimised kernels can be many times faster"),
    ("build.core", "core", "A build for a lesser core leaves instructions unused"),
    ("build.float_abi", "float ABI", "Soft float is many times slower than an FPU"),
    ("build.compiler", "compiler", "Compilers differ in speed and size"),
    ("build.optimisation", "optimisation goal", "It trades time against flash"),
    ("libc", "C library", "Its allocator and routines count in time, RAM and flash"),
)


def build_properties(run: Run) -> dict[str, str]:
    """Those that can decide a comparison, as far as the library shows them."""
    values = {label: attrgetter(field)(run.runtime) for field, label, _ in _PROPERTIES}
    words = {True: "on", False: "off"}
    return {label: words.get(value, value) for label, value in values.items() if value is not None}


def has_other_inputs(run: Run, table: Sequence[Run]) -> bool:
    """Time and accuracy depend on the data, so only runs with the table's first data are ranked."""
    return any(
        digest_of(run) not in (None, next(filter(None, map(digest_of, table)), None))
        for digest_of in (attrgetter("check.inputs_sha256"), attrgetter("check.labels_sha256"))
    )


def audit(runs: Sequence[Run]) -> list[ResultWarning]:
    """One warning for each property that differs among the runtimes ranked on a board."""
    tables: dict[tuple[str, str], list[Run]] = defaultdict(list)
    for run in runs:
        tables[run.model.sha256, run.board.name].append(run)
    warnings = []
    for table in tables.values():
        timed = [run for run in table if run.time.inference is not None]
        warnings += build_differences([run for run in timed if not run.runtime.is_yardstick])
        if others := [run for run in timed if has_other_inputs(run, table)]:
            names = dict.fromkeys(run.runtime.name + " (stored)" * run.stored for run in others)
            warnings.append(_under_table(catalogue.other_inputs(names), others[0]))
    return warnings


def _under_table(warning: ResultWarning, run: Run) -> ResultWarning:
    return catalogue.about_model(warning, run.model, run.board.name)


def _has_own_back_end(runtime: RuntimeInfo) -> bool:
    compiler = runtime.build.compiler or ""
    return runtime.kind == "compiler" and not compiler.startswith(("GCC", "Clang"))


def build_differences(runs: list[Run]) -> list[ResultWarning]:
    warnings = []
    builds = [(run.runtime, build_properties(run)) for run in runs]
    for _, label, why in _PROPERTIES:
        names_by_value: dict[str, dict[str, None]] = defaultdict(dict)
        for runtime, properties in builds:
            # A model compiler with its own back end is what is compared, so nobody can match it.
            is_its_own = label == "compiler" and _has_own_back_end(runtime)
            if label in properties and not is_its_own:
                names_by_value[properties[label]][runtime.name] = None
        if len(names_by_value) > 1:
            sides = "; ".join(f"{', '.join(n)}: {value}" for value, n in names_by_value.items())
            warnings.append(_under_table(catalogue.unequal_builds(label, sides, why), runs[0]))
    return warnings
