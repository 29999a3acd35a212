"""Whether a count of right answers is more than guessing would give, and in what class order."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

_ODDS = 10  # a score counts as real if luck would give it less than once in this many tries
# On a scale from guessing (0) to perfect (1), a score counts as near chance up to _NEAR_CHANCE. If
# there are so few samples that luck could have given it, it does so up to _UNPROVEN.
_NEAR_CHANCE, _UNPROVEN = 1 / 10, 1 / 3
# To be clearly better, a score must gain at least this many samples, and this share of them.
_LEAST_GAIN = (3, 0.1)


@dataclass(frozen=True)
class Score:
    """The labels of some samples, and the classes that a model answered for them."""

    labels: Sequence[int]
    answers: Sequence[int | None]
    class_count: int

    @property
    def right(self) -> int:
        return sum(label == answer for label, answer in zip(self.labels, self.answers, strict=True))

    @property
    def chance(self) -> float:
        """The share that these answers would get right if they were shuffled."""
        labels, answers = Counter(self.labels), Counter(self.answers)
        if len(labels) == 1:  # shuffling would change nothing
            return 1 / self.class_count
        matches = sum(count * answers[label] for label, count in labels.items())
        return max(matches / len(self.labels) ** 2, 1 / self.class_count)

    def beats_luck(self, log_of_tries: float = 0) -> bool:
        """Return whether guessing would be unlikely to score this well, by the Chernoff bound.

        If this score is the best of several tries, `log_of_tries` is the log of their number.
        """
        share, chance = self.right / len(self.labels), self.chance
        if share <= chance:
            return False
        pairs = ((share, chance), (1 - share, 1 - chance))
        surprise = sum(seen * math.log(seen / expected) for seen, expected in pairs if seen)
        return len(self.labels) * surprise >= math.log(_ODDS) + log_of_tries

    @property
    def is_near_chance(self) -> bool:
        """Whether the score is about what guessing would give.

        It is False if there are too few samples for even a perfect model to stand out.
        """
        if self.chance ** len(self.labels) * _ODDS > 1:
            return False
        progress = (self.right / len(self.labels) - self.chance) / (1 - self.chance)
        return progress <= (_NEAR_CHANCE if self.beats_luck() else _UNPROVEN)

    def is_far_above(self, other: "Score") -> bool:
        """Return whether this gets clearly more right, and mends a third of the other's errors."""
        count, (samples, share) = len(self.labels), _LEAST_GAIN
        return self.right - other.right >= max(samples, share * count, (count - other.right) / 3)

    def in_order(self, order: Sequence[int]) -> "Score":
        """Return the score that results if the model's outputs stand for the classes in `order`."""
        answers = [None if answer is None else order[answer] for answer in self.answers]
        return Score(self.labels, answers, self.class_count)


def may_be_far_from_best(right: int, labels: Counter[int]) -> bool:
    """Return whether so few are right that the score may be near chance, or clearly beaten."""
    return right <= max((1 - _LEAST_GAIN[1]) * labels.total(), *labels.values())


def better_order(score: Score, names: Sequence[str]) -> Sequence[int] | None:
    """Return an order of the classes that scores far better, and not by luck, or else None.

    The usual ways to sort names are tried first, and then an order fitted to the answers.
    """
    usual = set(_usual_orders(names)) - {tuple(range(len(names)))}
    tries = [(order, math.log(len(usual))) for order in sorted(usual)]
    found = None
    for order, log_of_tries in (*tries, (_fitted_order(score), math.lgamma(len(names) + 1))):
        tried = score.in_order(order)
        best = score if found is None else score.in_order(found)
        if tried.is_far_above(best) and tried.beats_luck(log_of_tries):
            found = order
    return found


def _usual_orders(names: Sequence[str]) -> Iterator[tuple[int, ...]]:
    """Yield the usual orders of names: as text (10 before 2), caseless, by number, and reversed."""
    by_number = [re.sub(r"\d+", lambda digits: digits[0].zfill(20), name) for name in names]
    for keys in (names, [name.casefold() for name in names], by_number):
        yield tuple(sorted(range(len(names)), key=keys.__getitem__))
    yield tuple(reversed(range(len(names))))


def _fitted_order(score: Score) -> list[int]:
    """Return, for each output, the label that it most often goes with. No label is used twice."""
    by_output: dict[int, int] = {}
    commonest = Counter(zip(score.answers, score.labels, strict=True)).most_common()
    unchanged = ((index, index) for index in range(score.class_count))
    free = dict.fromkeys(range(score.class_count))
    for output, label in (*(pair for pair, _ in commonest), *unchanged):
        if output is not None and output not in by_output and label in free:
            by_output[output] = label
            del free[label]
    rest = iter(free)
    return [by_output[at] if at in by_output else next(rest) for at in range(score.class_count)]
