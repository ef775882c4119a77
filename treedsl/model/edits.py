"""Edits by path. A path lists the branch taken at each split from the root: 0 is the first."""

import numbers
from collections.abc import Iterable, Sequence
from typing import Any

import attrs
import numpy as np

from treedsl.data.schema import Classes, Feature, Target
from treedsl.data.values import Kind, kind_of
from treedsl.errors import TreeDSLError, brief, listing
from treedsl.model.leaves import Leaf
from treedsl.model.nodes import Node, preorder
from treedsl.model.splits import Split
from treedsl.model.tree import Tree, check_tree

Path = Sequence[int]


def _locate(tree: Tree, path: Any) -> tuple[list[Split | Leaf], slice]:
    """The tree's parts in preorder, and the stretch of them that is the subtree at `path`."""
    check_tree(tree)
    if isinstance(path, str) or not isinstance(path, Iterable):
        raise TreeDSLError(f"a path lists branch numbers, as in (0, 1) or (); got {brief(path)}.")
    parts, start, taken = tree.parts(), 0, list(path)
    for depth, branch in enumerate(taken):
        part = parts[start]
        count = 0 if isinstance(part, Leaf) else part.n_branches
        is_number = isinstance(branch, numbers.Integral) and not isinstance(branch, bool)
        if not (is_number and 0 <= branch < count):
            has = f"has branches 0 to {count - 1}" if count else "is a leaf"
            raise TreeDSLError(
                f"the path cannot go on to branch {brief(branch)}: the node at "
                f"{brief(tuple(taken[:depth]))} {has}."
            )
        start = _skip(parts, start + 1, int(branch))
    return parts, slice(start, _skip(parts, start, 1))


def _skip(parts: list[Split | Leaf], start: int, subtrees: int) -> int:
    while subtrees:
        part = parts[start]
        subtrees += -1 if isinstance(part, Leaf) else part.n_branches - 1
        start += 1
    return start


def subtree(tree: Tree, path: Path) -> Tree:
    """The tree that starts at `path`, with the same features and target."""
    parts, stretch = _locate(tree, path)
    return tree.with_parts(parts[stretch])


def replace(tree: Tree, path: Path, new: Tree | Node | Leaf) -> Tree:
    """Put `new` in place of the subtree at `path`.

    A whole tree brings along any features and classes that `tree` lacks. Counts elsewhere may now
    be stale: see `td.refit`.
    """
    parts, stretch = _locate(tree, path)
    if isinstance(new, Node | Leaf):
        parts[stretch] = preorder(new)
        return tree.with_parts(parts)
    if not isinstance(new, Tree):
        raise TreeDSLError(f"replace takes a tree, a td.Node or a td.Leaf; got {brief(new)}.")
    target = _joint_target(tree.target, new.target)
    parts = _widen(parts, tree.target, target)
    parts[stretch] = _widen(new.parts(), new.target, target)
    return tree.with_parts(parts, _joint_features(tree, new), target)


def _joint_target(own: Target, other: Target) -> Target:
    if isinstance(own, Classes) and isinstance(other, Classes):
        return joint_classes(own, other)
    # Hand-written whole numbers are read as labels, and either kind of leaf can hold them.
    return own


def joint_classes(own: Classes, other: Classes) -> Classes:
    if kind_of(own.labels[0]) is not kind_of(other.labels[0]):
        raise TreeDSLError(
            f"the labels {listing(other.labels, 3)} are not of the type of the tree's classes, "
            f"{listing(own.labels, 3)}."
        )
    return Classes(own.name, {*own.labels, *other.labels})


def _widen(parts: list[Split | Leaf], old: Target, new: Target) -> list[Split | Leaf]:
    if not (isinstance(old, Classes) and isinstance(new, Classes)) or old.labels == new.labels:
        return parts

    if any(isinstance(part, Leaf) and part.model for part in parts):
        raise TreeDSLError(
            "a tree with model leaves cannot gain classes. Use td.refit on both first."
        )

    def spread(shares: Any) -> Any:
        by_label = dict(zip(old.labels, shares or (), strict=False))
        return shares and [by_label.get(label, 0.0) for label in new.labels]

    return [
        attrs.evolve(p, weights=spread(p.weights), probabilities=spread(p.probabilities))
        if isinstance(p, Leaf)
        else p
        for p in parts
    ]


def _joint_features(tree: Tree, new: Tree) -> list[Feature]:
    features = {feature.name: feature for feature in tree.schema.features}
    for feature in map(new.schema.features.__getitem__, new.used_columns):
        own = features.get(feature.name)
        if own is None and tree.schema.by_position:
            raise TreeDSLError(f"a tree of bare arrays cannot gain the column {feature.name!r}.")
        if own is None or own.kind is Kind.ANY:
            features[feature.name] = feature
        elif own.kind is feature.kind is Kind.ORDERED and own.levels != feature.levels:
            raise TreeDSLError(f"the two trees give {feature.name!r} different levels.")
    return list(features.values())


def collapse(tree: Tree, path: Path) -> Tree:
    """Make the subtree at `path` one leaf, pooling the training rows that its leaves count."""
    parts, stretch = _locate(tree, path)
    parts[stretch] = [pool([p for p in parts[stretch] if isinstance(p, Leaf)], tree.target)]
    return tree.with_parts(parts)


def pool(leaves: Sequence[Leaf], target: Target) -> Leaf:
    """One constant leaf for the rows of several. Those without weights count for nothing."""
    counted = [leaf for leaf in leaves if leaf.weights or leaf.weight]
    if not counted:
        if len({(leaf.value, leaf.probabilities, leaf.model) for leaf in leaves}) > 1:
            raise TreeDSLError(
                "these leaves differ and have no weights, so there is no telling what one leaf "
                "should say. Use td.refit first, or td.replace with the leaf that you want."
            )
        return leaves[0]
    if len(counted) == 1:
        return attrs.evolve(counted[0], model=None) if len(leaves) > 1 else counted[0]
    if isinstance(target, Classes):
        weights = np.sum([leaf.weights or () for leaf in counted], axis=0)
        return Leaf(
            target.labels[weights.argmax()], weights.tolist(), smoothing=counted[0].smoothing
        )
    weights = np.array([leaf.weight for leaf in counted])
    means, shares = np.array([leaf.value for leaf in counted]), weights / weights.sum()
    mean = means[0] + shares @ (means - means[0])
    spread = None
    if all(leaf.spread is not None for leaf in counted):
        distances = np.hypot(np.array([leaf.spread for leaf in counted]), means - mean)
        spread = np.hypot.reduce((distances.T * np.sqrt(shares)).T).tolist()
    return Leaf(mean.tolist(), weight=weights.sum(), spread=spread)
