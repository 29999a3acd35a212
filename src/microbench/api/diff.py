"""Compare two results, and fail on a regression."""

import math
from collections.abc import Mapping

from microbench.api.report import ResultSource, as_result
from microbench.errors import MicrobenchError, unknown_name
from microbench.results.diff import Diff, diff_results
from microbench.results.gate import Gate
from microbench.results.metrics import METRICS, metrics_of


def diff(
    old: ResultSource,
    new: ResultSource,
    fail_above: float | Mapping[str, float] | None = None,
    *,
    allow_model_change: bool = False,
) -> Diff:
    """Return the differences between two results, or between the files that hold them.

    `fail_above` is the most that a metric may worsen, in percent: one figure for all, or a mapping
    such as `{"time": 1, "accuracy": 0}`. If it is given, a case that broke, vanished or is not
    comparable fails too, and so does a retrained model, unless `allow_model_change` has it judged
    by its figures. A run of `new` that is over its budget always fails.
    """
    before = as_result(old)
    measured = [metric.key for metric in metrics_of(before.runs)]
    if isinstance(fail_above, int | float):
        fail_above = dict.fromkeys(measured, fail_above)
    gate = dict(fail_above or {})
    for metric, percent in gate.items():
        if metric not in METRICS:
            raise unknown_name("metric", metric, METRICS)
        if not (math.isfinite(percent) and percent >= 0):
            raise MicrobenchError(f"A gate cannot be {percent}%", "give a percentage of 0 or more")
    if gate and not before.runs:
        raise MicrobenchError("The old result holds no runs to gate on", "measure it again")
    if absent := gate.keys() - measured:
        needs = METRICS[min(absent)].needs
        # Labels give either an accuracy or an error, so the result may have the other one.
        instead = next((key for key in measured if METRICS[key].needs == needs == "--labels"), None)
        raise MicrobenchError(
            f"The old result has no {min(absent)} to gate on",
            f"gate on {instead} instead" if instead else f"measure it again with {needs}",
        )
    return diff_results(before, as_result(new), Gate(gate, allow_model_change))
