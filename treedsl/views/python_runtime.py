"""The functions that exported modules carry with them. Each takes the source of those it needs."""

import datetime
import decimal
import math
import numbers
from typing import Any

Said = tuple[Any, Any, tuple[float, ...]]


def read(record: Any, columns: dict[str, Any], width: int | None = None) -> dict[str, Any]:
    """The values that the model uses. With a `width`, the record may be a row of that length."""
    if not hasattr(record, "keys"):
        if width is None:
            raise TypeError("the record must map the columns' names to values")
        if len(record) != width:
            raise ValueError(f"the row has {len(record)} values, but the model takes {width}")
        record = {f"x{place}": value for place, value in enumerate(record)}
    given = {str(name): value for name, value in dict(record).items()}
    if absent := [name for name in columns if name not in given]:
        raise KeyError(f"the record lacks the columns {absent}. Give None for a missing value")
    values = {}
    for name, convert in columns.items():
        value = given[name]
        gap = value is None or type(value).__name__ == "NAType" or value != value
        try:
            values[name] = math.nan if gap else convert(value)
        except TypeError as expected:
            raise TypeError(f"column {name!r} takes {expected}; got {value!r}") from None
    return values


def missing(value: Any) -> bool:
    """`read` makes every missing value NaN, for which <=, > and `in` are false."""
    return bool(value != value)


def number(value: Any) -> float:
    if not (isinstance(value, numbers.Real | decimal.Decimal) or value in (False, True)):
        raise TypeError("numbers")
    return float(value)


def boolean(value: Any) -> bool:
    if value not in (False, True):
        raise TypeError("booleans")
    return bool(value)


def text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError("text")
    return value


def code(value: Any) -> float:
    """A number that names a category. Whole ones stay exact."""
    return int(value) if isinstance(value, numbers.Integral) else number(value)


def anything(value: Any) -> Any:
    return value


def duration(value: Any) -> float:
    """In microseconds."""
    if type(value).__name__ == "timedelta64":
        return float(value.astype("timedelta64[us]").astype("int64"))
    if not isinstance(value, datetime.timedelta):
        raise TypeError("durations")
    return float((value.days * 86_400 + value.seconds) * 1_000_000 + value.microseconds)


def time(value: Any) -> float:
    """In microseconds from 1970. A time without a zone is UTC, and a date is its midnight."""
    if type(value).__name__ == "datetime64":
        return float(value.astype("datetime64[us]").astype("int64"))
    if not isinstance(value, datetime.date):
        raise TypeError("dates")
    if not isinstance(value, datetime.datetime):
        value = datetime.datetime.combine(value, datetime.time())
    zone = datetime.UTC if value.tzinfo else None
    return duration(value - datetime.datetime(1970, 1, 1, tzinfo=zone))


def clock(value: Any) -> float:
    """In microseconds from midnight, UTC."""
    if not isinstance(value, datetime.time):
        raise TypeError("times of day")
    return time(datetime.datetime.combine(datetime.date(1970, 1, 1), value)) % 86_400e6


def at_least(count: int, *tests: bool) -> bool:
    return sum(tests) >= count


def filled(value: float, fill: float) -> float:
    return value if math.isfinite(value) else fill


def add(*terms: float) -> float:
    """From left to right. The built-in sum rounds differently."""
    total = 0.0
    for term in terms:
        total += term
    return total


def greatest(scores: Any) -> int:
    """The place of the greatest score, the first on a tie. NaN, from an overflow, beats all."""
    return max(range(len(scores)), key=lambda k: (math.isnan(scores[k]), scores[k]))


def softmax(scores: Any) -> tuple[float, ...]:
    scores = [-math.inf if math.isnan(score) else score for score in scores]
    top = max(scores)
    shares = [1.0 if score == top else math.exp(score - top) for score in scores]
    total = add(*shares)
    return tuple(share / total for share in shares)


def logistic(leaf: int, classes: Any, *scores: float) -> Said:
    shares = softmax(scores)
    return leaf, classes[greatest(shares)], shares


def mean_of(x: Any, classes: Any, *members: Any) -> Said:
    """Each member is a vote and a tree."""
    leaves, _, outputs = zip(*(tree(x) for _, tree in members), strict=True)
    votes = [vote for vote, _ in members]
    parts = zip(*outputs, strict=True)
    scores = [add(*(v * said for v, said in zip(votes, part, strict=True))) for part in parts]
    return divided(leaves, classes, scores, add(*votes))


def vote_of(x: Any, classes: Any, *members: Any) -> Said:
    """Each member is a vote and a tree."""
    leaves, labels, _ = zip(*(tree(x) for _, tree in members), strict=True)
    votes, scores = [vote for vote, _ in members], dict.fromkeys(classes, 0.0)
    for vote, label in zip(votes, labels, strict=True):
        scores[label] += vote
    return divided(leaves, classes, list(scores.values()), add(*votes))


def divided(leaves: Any, classes: Any, scores: list[float], votes: float) -> Said:
    outputs = tuple(score / votes for score in scores)
    return leaves, classes[greatest(outputs)] if classes else None, outputs


def sum_of(x: Any, classes: Any, start: Any, *members: Any) -> Said:
    """Each member is a vote, a tree, and the score that it adds to."""
    leaves, scores = [], list(start)
    for vote, tree, part in members:
        leaf, _, (said,) = tree(x)
        leaves.append(leaf)
        scores[part] += vote * said
    if classes:
        return tuple(leaves), classes[greatest(scores)], softmax(scores)
    return tuple(leaves), None, tuple(scores)
