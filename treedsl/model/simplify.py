"""Makes a tree smaller without changing what it predicts for any row."""

from collections.abc import Hashable
from typing import Any

import attrs

from treedsl.model.edits import pool
from treedsl.model.leaves import Leaf
from treedsl.model.nodes import Node, fold_preorder, preorder
from treedsl.model.regions import Cells, Region
from treedsl.model.splits import Case, Split
from treedsl.model.tree import Tree, check_tree


def simplify(tree: Tree, *, labels_only: bool = False) -> Tree:
    """Drop the branches that no row can reach, and the splits that decide nothing.

    Both `predict` and `predict_proba` stay the same. With `labels_only`, leaves that give the same
    label are pooled even if their probabilities differ.
    """
    check_tree(tree)
    parts = tree.parts()
    cells = Cells(tree.schema.features, (part for part in parts if isinstance(part, Split)))
    merger = _Merger(tree, cells, labels_only)
    while True:
        merged = fold_preorder(parts, merger.leaf, merger.node)
        smaller = _reachable(merged.root, cells)
        if len(smaller) == len(parts):
            return tree.with_parts(smaller)
        parts = smaller


def _reachable(root: Node | Leaf, cells: Cells) -> list[Split | Leaf]:
    parts: list[Split | Leaf] = []
    waiting: list[tuple[Node | Leaf, Region]] = [(root, {})]
    while waiting:
        node, region = waiting.pop()
        if isinstance(node, Leaf):
            parts.append(node)
            continue
        regions = {i: cells.enter(node.split, i, region) for i in range(len(node.children))}
        live = {i: entered for i, entered in regions.items() if entered is not None}
        live = live or {0: {}}  # The region was too large, and in truth no row gets here.
        if len(live) > 1:
            parts.append(_regroup(node.split, [[branch] for branch in live]))
        # One child takes over the region, so that a chain over many columns copies nothing.
        heir = min((i for i in live if isinstance(node.children[i], Node)), default=None)
        for branch in reversed(live):
            child = node.children[branch]
            own = region if branch == heir else dict(region) if isinstance(child, Node) else {}
            own.update(live[branch])
            waiting.append((child, own))
    return parts


def _regroup(split: Split, branches: list[list[int]]) -> Split:
    """A case with a branch for each list of its old ones. Any left out must be unreachable."""
    if not isinstance(split, Case) or len(branches) == split.n_branches:
        return split
    new = {old: number for number, olds in enumerate(branches) for old in olds}
    otherwise = new.get(split.otherwise, 0)
    groups = [[value for old in olds for value in split.groups[old]] for olds in branches]
    return Case(split.feature, groups, otherwise, new.get(split.missing, otherwise))


@attrs.frozen(eq=False)
class _Shape:
    """A subtree. Two with the same `number` have the same splits and the same predictions."""

    number: int
    root: Node | Leaf
    children: tuple["_Shape", ...] = ()


class _Merger:
    def __init__(self, tree: Tree, cells: Cells, labels_only: bool) -> None:
        self.target, self.cells, self.labels_only = tree.target, cells, labels_only
        self.numbers: dict[Hashable, int] = {}

    def _number(self, key: Hashable) -> int:
        return self.numbers.setdefault(key, len(self.numbers))

    def _says(self, leaf: Leaf) -> Hashable:
        if leaf.model is not None:
            return leaf.model
        shares = None if self.labels_only else leaf.shares()
        certain = not shares or (shares.count(0.0) == len(shares) - 1 and 1.0 in shares)
        return leaf.value if certain else (leaf.value, shares)

    def leaf(self, leaf: Leaf) -> _Shape:
        return _Shape(self._number(("leaf", self._says(leaf))), leaf)

    def node(self, split: Split, children: tuple[_Shape, ...]) -> _Shape:
        alike: dict[int, list[int]] = {}
        for branch, child in enumerate(children):
            alike.setdefault(child.number, []).append(branch)
        if len(alike) == 1 or isinstance(split, Case):
            children = tuple(self._pool([children[i] for i in olds]) for olds in alike.values())
            if len(children) == 1:
                return children[0]
            split = _regroup(split, list(alike.values()))
        return self._absorbed(split, children) or self._shape(split, children)

    def _shape(self, split: Split, children: tuple[_Shape, ...]) -> _Shape:
        number = self._number((split, *(child.number for child in children)))
        return _Shape(number, Node(split, (child.root for child in children)), children)

    def _absorbed(self, split: Split, children: tuple[_Shape, ...]) -> _Shape | None:
        """One of two children, if its own split would send the other's rows to their like."""
        for branch in range(2 * (len(children) == 2)):
            spare, kept = children[branch], children[1 - branch]
            for place, twin in enumerate(kept.children):
                if twin.number != spare.number or not isinstance(kept.root, Node):
                    continue
                region, below = self.cells.enter(split, branch, {}), kept.root.split
                others = (i for i in range(len(kept.children)) if i != place)
                if region is None or all(
                    self.cells.enter(below, i, region) is None for i in others
                ):
                    pooled = list(kept.children)
                    pooled[place] = self._pool([twin, spare])
                    return self._shape(below, tuple(pooled))
        return None

    def _pool(self, shapes: list[_Shape]) -> _Shape:
        """Subtrees of one shape as one, whose leaves count the rows of all."""
        if len(shapes) == 1:
            return shapes[0]
        columns = zip(*(preorder(shape.root) for shape in shapes), strict=True)
        parts = [self._pool_leaves(c) if isinstance(c[0], Leaf) else c[0] for c in columns]
        return fold_preorder(parts, self.leaf, self._shape)

    def _pool_leaves(self, leaves: Any) -> Leaf:
        first: Leaf = leaves[0]
        if not any(leaf.weights or leaf.weight for leaf in leaves):
            return first
        pooled = attrs.evolve(pool(leaves, self.target), model=first.model)
        if self._says(pooled) == self._says(first):
            return pooled
        # Rounding has moved the last bit of a share, and predictions matter more than counts.
        return first if self.labels_only else Leaf(first.value, probabilities=first.shares())
