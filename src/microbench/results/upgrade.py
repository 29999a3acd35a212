"""Fill in the fields that an earlier release did not store, from the sentences that it did.

This is the only code that reads one of microbench's own sentences.
"""

import re
from collections.abc import Container

from msgspec.structs import replace

from microbench.results.schema import InputSource, Result, ResultWarning, Run

_INPUT = re.compile(r"Input: ([\d,]+) samples? from (.*?): ")
_RANGE = re.compile(r"values from (\S+ to [^\s,;]+)")


def upgraded(result: Result) -> Result:
    runtimes = {run.runtime.name for run in result.runs}
    warnings = tuple(_with_runtime(warning, runtimes) for warning in result.warnings)
    return replace(result, runs=tuple(map(_with_source, result.runs)), warnings=warnings)


def _with_runtime(warning: ResultWarning, runtimes: Container[str]) -> ResultWarning:
    """Return the warning with its runtime, which was only the first word of one about a build."""
    first_word = warning.message.partition(" ")[0]
    if warning.runtime or warning.facts or first_word not in runtimes:
        return warning
    return replace(warning, runtime=first_word)


def _with_source(run: Run) -> Run:
    """Return the run with the source of its inputs, which only a sentence on the data gave."""
    check = run.check
    stated = _INPUT.match(check.data[0]) if check.data and not check.source else None
    if stated is None:
        return run
    source = InputSource(
        name=stated[2],
        samples=int(stated[1].replace(",", "")),
        ranges=tuple(dict.fromkeys(_RANGE.findall(check.data[0]))),
    )
    return replace(run, check=replace(check, source=source))
