"""Numbers and names as text."""

from collections.abc import Iterable


def three_digits(value: float) -> str:
    """At least three significant digits from 1 up, and never an exponent."""
    decimals = 2 if value < 9.995 else 1 if value < 99.95 else 0
    return f"{value:,.{decimals}f}"


def short_count(value: float, *, trim: bool = False) -> str:
    """`trim` suits round numbers: 5k, not 5,000."""
    for scale, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= max(scale * 0.9995, 0 if trim else 10_000):
            return (f"{value / scale:g}" if trim else three_digits(value / scale)) + suffix
    return f"{value:,.0f}"


def ratio(value: float, best: float) -> str:
    return f"{three_digits(value / best)}x"


def change(old: int, new: int) -> str:
    """The change in percent. A real one never reads as zero."""
    if old <= 0 or old == new:
        return ""
    percent = 100 * (new - old) / old
    if abs(percent) < 0.005:
        return "<+0.01%" if percent > 0 else ">-0.01%"
    return f"{percent:+,.{2 if abs(percent) < 9.995 else 1}f}%"


def share(part: float, whole: float) -> str:
    if whole <= 0:
        return ""
    if 0.9995 <= part / whole < 1:
        return ">99.9%"
    return "<0.1%" if 0 < part / whole < 0.0005 else f"{part / whole:.1%}"


def listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def sentence(text: str) -> str:
    return text if text.endswith((".", "!", "?")) else f"{text}."
