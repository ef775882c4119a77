"""The differences between two trees, or two ensembles."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from treedsl.data.schema import Feature, Schema
from treedsl.errors import TreeDSLError
from treedsl.kernels.workers import ALONE
from treedsl.model.base import Model, check_model
from treedsl.model.ensemble import Ensemble
from treedsl.model.leaves import Leaf
from treedsl.model.nodes import Node
from treedsl.model.predict import read_for
from treedsl.model.regions import MISSING, Cells, atoms, members
from treedsl.model.splits import Case, CustomSplit, Split
from treedsl.model.tree import Tree
from treedsl.text import print_tree
from treedsl.text.atoms import quote
from treedsl.text.ensembles import combination, member

_MOST_PRINTED = 50
_LONGEST_PATH = 24


@attrs.frozen(eq=False)
class _Trail:
    """A path as a link to its parent's, so that many deep ones take little room."""

    parent: "_Trail | None" = None
    branch: int = 0

    def path(self) -> tuple[int, ...]:
        trail, branches = self, []
        while trail.parent is not None:
            branches.append(trail.branch)
            trail = trail.parent
        return tuple(reversed(branches))


@attrs.frozen(repr=False)
class Change:
    """`before` and `after` are text, or None where a tree has nothing to match the other."""

    before: str | None
    after: str | None
    note: str = ""
    _trail: _Trail | None = attrs.field(default=None, eq=lambda trail: trail and trail.path())

    @property
    def path(self) -> tuple[int, ...] | None:
        """Where it is in the first tree; None for the header."""
        return self._trail.path() if self._trail else None

    def __repr__(self) -> str:
        path = self.path
        place = "header" if path is None else f"at {path}" if path else "at the root"
        if path and len(path) > _LONGEST_PATH:
            place = f"at {str(path[:8])[:-1]}, ..., {str(path[-8:])[1:]}, depth {len(path)}"
        sides = (("-", self.before), ("+", self.after), (" ", self.note))
        return "\n".join([f"{place}:", *(f"  {sign} {text}" for sign, text in sides if text)])


@attrs.frozen(repr=False)
class Diff:
    """A sequence of changes, which is empty, and so false, for equal trees."""

    changes: tuple[Change, ...]
    share_changed: float | None = None  # Of the rows given, those whose prediction differs.

    def __len__(self) -> int:
        return len(self.changes)

    def __iter__(self) -> Iterator[Change]:
        return iter(self.changes)

    def __getitem__(self, index: int) -> Change:
        return self.changes[index]

    def __repr__(self) -> str:
        return str(self) or "<no differences>"

    def __str__(self) -> str:
        lines = list(map(repr, self.changes[:_MOST_PRINTED]))
        if len(self) > _MOST_PRINTED:
            lines.append(f"... and {len(self) - _MOST_PRINTED:,} more changes")
        if self.changes and self.share_changed is not None:
            lines.append(f"The prediction changes for {100 * self.share_changed:.3g}% of the rows.")
        return "\n".join(lines)


def diff(a: Model, b: Model, X: Any = None) -> Diff:
    """How `b` differs from `a`, by path. Given `X`, also the share of rows that change.

    In an ensemble, a path starts with the number of a tree.
    """
    check_model(a)
    check_model(b)
    changes = () if a == b else (*_header_changes(a, b), *_changes(a, b, _Trail()))
    return Diff(changes, None if X is None else _share_changed(a, b, X))


def _changes(a: Model, b: Model, trail: _Trail) -> Iterator[Change]:
    if isinstance(a, Tree) and isinstance(b, Tree):
        yield from _node_changes(a, b, trail)
    elif isinstance(a, Ensemble) and isinstance(b, Ensemble):
        if combination(a) != combination(b):
            yield Change(combination(a), combination(b), "", trail)
        for i in range(max(len(a.trees), len(b.trees))):
            old, new = (f"{member(e, i)} ...)" if i < len(e.trees) else None for e in (a, b))
            if old != new:
                yield Change(old, new, "", _Trail(trail, i))
            if old and new and a.trees[i] != b.trees[i]:
                yield from _changes(a.trees[i], b.trees[i], _Trail(trail, i))
    else:
        yield Change(repr(a), repr(b), "", trail)


def _share_changed(a: Model, b: Model, X: Any) -> float:
    before, after = (model.answers(read_for(model, X), ALONE) for model in (a, b))
    if len(before) == 0:
        raise TreeDSLError("X has no rows to compare the trees on.")
    if before.shape != after.shape or (before.dtype == bool) != (after.dtype == bool):
        return 1.0
    return float(np.mean((before != after).reshape(len(before), -1).any(axis=1)))


def _header_changes(a: Model, b: Model) -> Iterator[Change]:
    if a.schema.by_position != b.schema.by_position:
        matched = (
            f"columns matched by {'position' if t.schema.by_position else 'name'}" for t in (a, b)
        )
        yield Change(next(matched), next(matched))
    old, new = ({f.name: print_tree.feature(f) for f in t.schema.features} for t in (a, b))
    for name in sorted(old | new):
        if old.get(name) != new.get(name):
            yield Change(old.get(name), new.get(name))
    if a.target != b.target:
        yield Change(print_tree.target(a.target), print_tree.target(b.target))


def _node_changes(a: Tree, b: Tree, root: _Trail) -> Iterator[Change]:
    features = _shared_features(a.schema, b.schema)
    waiting: list[tuple[Any, Any, _Trail]] = [(a.root, b.root, root)]
    while waiting:
        old, new, trail = waiting.pop()
        if not (isinstance(old, Node) and isinstance(new, Node)):
            if old != new:
                yield Change(_summary(old), _summary(new), "", trail)
            continue
        pairs = dict(enumerate(range(min(len(old.children), len(new.children)))))
        if old.split != new.split:
            pairs, note = _align(old.split, new.split, features) or (pairs, "")
            yield Change(_split(old.split), _split(new.split), note, trail)
        for branch in sorted(set(range(len(new.children))) - set(pairs.values())):
            yield Change(
                None, _summary(new.children[branch]), f"a new branch, number {branch}", trail
            )
        waiting += (
            (child, new.children[pairs[i]] if i in pairs else None, _Trail(trail, i))
            for i, child in reversed(list(enumerate(old.children)))
        )


def _shared_features(a: Schema, b: Schema) -> dict[str, Feature]:
    """Those that mean the same in both trees."""

    def meaning(feature: Feature) -> Any:
        return print_tree.feature(feature), [isinstance(x, str) for x in feature.levels[:1]]

    others = {feature.name: meaning(feature) for feature in b.features}
    return {f.name: f for f in a.features if others.get(f.name) == meaning(f)}


def _align(
    old: Split, new: Split, features: dict[str, Feature]
) -> tuple[dict[int, int], str] | None:
    """For two splits of one column: which branches take the same values, and a note on that."""
    subjects = {atom.feature for split in (old, new) for atom in atoms(split)}
    name = subjects.pop() if subjects else None
    if subjects or name not in features or any(isinstance(s, CustomSplit) for s in (old, new)):
        return None
    cells = Cells([features[name]], (old, new))
    before, after = (
        [members((cells.enter(split, i, {}) or {}).get(name, [])) for i in range(split.n_branches)]
        for split in (old, new)
    )

    def shared(pair: tuple[int, int]) -> int:
        return len(before[pair[0]] & after[pair[1]] - {MISSING})

    if len(before) == len(after) == 2:
        swapped = shared((0, 1)) + shared((1, 0)) > shared((0, 0)) + shared((1, 1))
        pairs = {0: int(swapped), 1: 1 - swapped}
    else:
        pairs = _match(before, after)
    notes = ["the branches change places"] * (pairs == {0: 1, 1: 0})
    went, goes = ([MISSING in c for c in side].index(True) for side in (before, after))
    if pairs.get(went) != goes:
        notes.append(f"missing values of {quote(name)} change sides")
    return pairs, "; ".join(notes)


def _match(before: list[set[int]], after: list[set[int]]) -> dict[int, int]:
    """Pair old branches with new ones that share cells, the most alike first."""
    owner = {cell: branch for branch, cells in enumerate(after) for cell in cells}
    shared = Counter((old, owner[cell]) for old, cells in enumerate(before) for cell in cells)
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for old, new in sorted(
        shared, key=lambda pair: -shared[pair] / (len(before[pair[0]]) + len(after[pair[1]]))
    ):
        if old not in pairs and new not in taken:
            pairs[old] = new
            taken.add(new)
    return pairs


def _split(split: Split) -> str:
    if isinstance(split, CustomSplit):
        return f"(branch {print_tree.custom(split)} ...)"
    if isinstance(split, Case):
        return f"(case {quote(split.feature)} {' '.join(print_tree.case_branches(split))})"
    return f"(if {print_tree.test(split)} ...)"


def _summary(node: Node | Leaf | None) -> str | None:
    if node is None:
        return None
    return print_tree.leaf(node) if isinstance(node, Leaf) else _split(node.split)
