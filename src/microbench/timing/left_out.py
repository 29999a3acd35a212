"""Test the ranges on figures that did not shape them, by leaving one publisher out at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

from microbench.timing.track_record import (
    SiliconCheck,
    count_publishers,
    factors_from,
    mean_by_publisher,
    mean_error,
)


@dataclass(frozen=True)
class LeftOutErrors:
    """The errors for int8 or for float models. Each publisher counts once in a mean or share."""

    kind: str
    """The kind of model: "int8" or "float"."""
    figures: int
    publishers: int
    mean_error: float
    worst_error: float
    held: int
    """How many figures lie in the range that the other publishers' figures give."""
    share_held: float


def left_out_errors(checks: Sequence[SiliconCheck]) -> list[LeftOutErrors]:
    """Return a summary for int8 models and one for float models, if each has figures."""
    is_held = {check: _is_held_by_the_others(check, checks) for check in checks}
    return [
        LeftOutErrors(
            kind=kind,
            figures=len(alike),
            publishers=count_publishers(alike),
            mean_error=mean_error(alike),
            worst_error=max(abs(each.error) for each in alike),
            held=sum(is_held[each] for each in alike),
            share_held=mean_by_publisher(alike, is_held.__getitem__),
        )
        for kind, is_float in (("int8", False), ("float", True))
        if (alike := [each for each in checks if each.is_float == is_float])
    ]


def _is_held_by_the_others(check: SiliconCheck, checks: Sequence[SiliconCheck]) -> bool:
    others = [each for each in checks if each.publisher != check.publisher]
    low, high = factors_from(others, check.family, check.is_float)
    return low <= check.ratio <= high
