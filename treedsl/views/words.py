"""Tests in plain words, for paths, rules and pictures alike.

The wording is exact: no bound is rounded, and a condition holds for a missing value only where it
says so.
"""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from treedsl.data.schema import Feature
from treedsl.data.values import Kind, Value
from treedsl.model.regions import MISSING, Cells, Runs, Subject, atoms
from treedsl.model.splits import And, AtLeast, Case, CustomSplit, Not, Or, Split, Sum
from treedsl.text.atoms import amount, quote, spell

ALWAYS, NEVER = "always", "never"
_RESERVED = {ALWAYS, NEVER, "missing", "unknown", "other", "true", "false", "inf", "nan"}
_RESERVED |= {"and", "or", "not", "in", "is"}


@functools.lru_cache(maxsize=4096)
def word(text: str) -> str:
    """A name or a label, in quotes unless it is one word that cannot be taken for anything else."""
    is_plain = text.isidentifier() and text.isprintable() and text not in _RESERVED
    return text if is_plain else quote(text)


def value_text(value: Value) -> str:
    if isinstance(value, str):
        return word(value)
    return amount(value) if type(value) is float else spell(value).strip('"')


def sum_text(terms: Iterable[str]) -> str:
    first, *rest = terms
    return " ".join([first, *(f"- {term[1:]}" if term[0] == "-" else f"+ {term}" for term in rest)])


def subject_text(subject: Subject) -> str:
    if isinstance(subject, str):
        return word(subject)
    return sum_text(f"{amount(factor)} * {word(name)}" for factor, name in subject.terms)


def only_subject(split: Split) -> Subject | None:
    """The one column, or sum, that a split looks at, if there is just one."""
    subjects = {atom.feature for atom in atoms(split)}
    return subjects.pop() if len(subjects) == 1 else None


def columns_of(split: Split) -> list[str]:
    if isinstance(split, CustomSplit):
        return list(dict.fromkeys(split.features))
    subjects = (atom.feature for atom in atoms(split))
    named = ([name for _, name in s.terms] if isinstance(s, Sum) else [s] for s in subjects)
    return list(dict.fromkeys(itertools.chain.from_iterable(named)))


def conjuncts(split: Split, branch: int) -> Iterator[tuple[Split, int]]:
    """Splits and their branches, all of which a row takes exactly if it takes this one."""
    if isinstance(split, Not):
        yield from conjuncts(split.test, 1 - branch)
    elif isinstance(split, And | Or | AtLeast) and _needed(split, branch) == len(split.tests):
        for test in split.tests:
            yield from conjuncts(test, branch)
    else:
        yield split, branch


def _needed(split: And | Or | AtLeast, branch: int) -> int:
    """How many of its tests must take `branch` for the whole to take it."""
    size = len(split.tests)
    true = split.count if isinstance(split, AtLeast) else size if isinstance(split, And) else 1
    return size + 1 - true if branch else true


def _one_of(values: Sequence[Value], negated: bool = False) -> str:
    if len(values) == 1:
        return f"{'!' * negated}= {value_text(values[0])}"
    return f"{'not ' * negated}in {{{', '.join(map(value_text, values))}}}"


def _spans(runs: Runs) -> Iterator[tuple[int, int]]:
    return zip(runs[::2], runs[1::2], strict=True)


class Wording(Cells):
    """Puts into words the branches of some splits, and any set of the cells that they make."""

    def __init__(self, features: Sequence[Feature], splits: Iterable[Split]) -> None:
        super().__init__(features, splits)
        self._kinds: dict[Subject, Kind] = {feature.name: feature.kind for feature in features}
        self._constant = {
            subject: {cell: value for value, cell in cells.items()}
            for subject, cells in self._cell.items()
        }

    def condition(self, split: Split, branch: int) -> str:
        """What is true of the rows that take `branch`."""
        if (subject := only_subject(split)) is not None:
            return self.among(subject, self._taking(split, branch, subject), subject_text(subject))
        if isinstance(split, Not):
            return self.condition(split.test, 1 - branch)
        if not isinstance(split, And | Or | AtLeast):
            return f"{split!r} takes branch {branch}"
        needed = _needed(split, branch)
        if isinstance(split, AtLeast) and 1 < needed < len(split.tests):
            tests = "; ".join(self.condition(test, 0) for test in split.tests)
            return f"{'fewer than' if branch else 'at least'} {split.count} of ({tests})"
        parts = (self.condition(test, branch) for test in split.tests)
        enclosed = (f"({part})" if " or " in part or " and " in part else part for part in parts)
        return (" or " if needed == 1 else " and ").join(enclosed)

    def question(self, split: Split) -> tuple[str, list[str]]:
        """For a picture: what stands at a split, and on each of its branches."""
        branches = range(split.n_branches)
        if isinstance(split, CustomSplit):
            return repr(split), [f"branch {branch}" for branch in branches]
        if (subject := only_subject(split)) is None:
            return self.condition(split, 0), ["yes", "no"]
        answers = [self.among(subject, self._taking(split, b, subject), "") for b in branches]
        if isinstance(split, Case) and self._kinds[subject] is not Kind.BOOLEAN:
            # The other branches are in view, so their values need not be listed.
            own = split.groups[split.otherwise]
            words = [_one_of(own)] if own else []
            words += ["other", "missing"] if split.missing == split.otherwise else ["other"]
            answers[split.otherwise] = " or ".join(words)
        return subject_text(subject), answers

    def _taking(self, split: Split, branch: int, subject: Subject) -> Runs:
        entered = self.enter(split, branch, {})
        return entered[subject] if entered else []

    def among(self, subject: Subject, runs: Runs, name: str) -> str:
        """That the subject, called `name` unless that is empty, lies in one of the `runs`."""
        if not runs:
            return NEVER
        missing, lead = runs[0] == MISSING, f"{name} " * bool(name)
        present = sorted({0, 1}.symmetric_difference(runs)) if missing else runs
        absent = sorted({1, self._comparable[subject].stop}.symmetric_difference(present))
        if not absent:
            return ALWAYS if missing else f"{lead and lead + 'is '}not missing"
        unknown = False
        if values := self._listed(subject, present):
            options = [lead + _one_of(values)]
        elif values := self._listed(subject, absent):
            options = [lead + _one_of(values, negated=True)]
        else:
            unknown = self._kinds.get(subject) is Kind.ORDERED and present[:1] == [1]
            known = sorted({1, 2}.symmetric_difference(present)) if unknown else present
            options = [self._between(subject, *span, name) for span in _spans(known)]
        text = " or ".join(options + ["unknown"] * unknown + ["missing"] * missing)
        return f"{name} is {text}" if name and not options else text

    def _listed(self, subject: Subject, runs: Runs) -> list[Value] | None:
        """The constants that make up `runs`, if those are better listed than bounded."""
        constant, values = self._constant[subject], []
        for start, stop in _spans(runs):
            for cell in range(start, stop):
                if cell not in constant or (
                    cell > start and self._kinds.get(subject) is Kind.ORDERED
                ):
                    return None
                values.append(constant[cell])
        return values

    def _between(self, subject: Subject, start: int, stop: int, name: str) -> str:
        constant: dict[int, Any] = self._constant[subject]
        span, lead = self._comparable[subject], f"{name} " * bool(name)
        if stop == start + 1 and start in constant:
            return lead + _one_of([constant[start]])
        upper = ""
        if stop < span.stop or start == span.start:
            closed = stop - 1 in constant
            upper = f"<{'=' * closed} {value_text(constant[stop - closed])}"
        if start == span.start:
            return lead + upper
        strict = start - 1 in constant
        equal, low = "=" * (not strict), value_text(constant[start - strict])
        if name and upper:
            return f"{low} <{equal} {name} {upper}"
        return f"{lead}>{equal} {low}{upper and ' and '}{upper}"
