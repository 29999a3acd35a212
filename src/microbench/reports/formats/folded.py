"""A profile as folded stacks, which flamegraph.pl, inferno and speedscope read."""

from collections import Counter

from microbench.errors import MicrobenchError
from microbench.reports.comparison import comparisons
from microbench.reports.content.profile import rooted_stacks
from microbench.results.schema import Result
from microbench.support.text import printable


def render(result: Result) -> str:
    profiles = [
        (comparison.title, label, run)
        for comparison in comparisons(result)
        for label, run in comparison.labelled
        if run.stacks
    ]
    if not profiles:
        raise MicrobenchError(
            "The result holds no profile to write as folded stacks",
            "make one with `microbench profile`",
        )
    several_tables = len({title for title, _, _ in profiles}) > 1
    counts: Counter[str] = Counter()
    for title, label, run in profiles:
        # Frames above the operator keep the profiles of several runs apart.
        roots = [title] if several_tables else []
        if len(profiles) > 1 or run.status != "ok":
            roots.append(label if run.status == "ok" else f"{label} ({run.status})")
        for operator, stack in rooted_stacks(run):
            frames = (*roots, operator, *stack.frames)
            counts[";".join(printable(frame).replace(";", ",") for frame in frames)] += stack.self
    return "".join(f"{path} {count}\n" for path, count in counts.items())
