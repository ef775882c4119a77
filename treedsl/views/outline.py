"""The part of a tree that a view has room for. Only the nodes in it are ever decoded."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from treedsl.model.leaves import Leaf
from treedsl.model.programs import Programs, gather
from treedsl.model.splits import Split
from treedsl.model.tree import Tree
from treedsl.views.totals import level_edges, totals
from treedsl.views.words import Wording, columns_of


class Nodes:
    """Some of a tree's nodes, by their numbers."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self._splits_before = (tree.branches > 0).cumsum() - (tree.branches > 0)
        self._last_child = tree.branches.cumsum()

    def children(self, node: int) -> range:
        last = int(self._last_child[node])
        return range(last + 1 - int(self.tree.branches[node]), last + 1)

    def split(self, node: int) -> Split:
        return self.splits([node])[0]

    def leaf(self, node: int) -> Leaf:
        return self.leaves([node])[0]

    def splits(self, nodes: list[int]) -> list[Split]:
        programs, numbers = self.tree.programs, self._splits_before[nodes]
        spans = programs.offsets[numbers[:, None] + (0, 1)]
        chosen = Programs(*gather(programs.steps, spans, programs.customs))
        return chosen.splits(self.tree.schema.features)

    def leaves(self, nodes: list[int]) -> list[Leaf]:
        numbers = np.array(nodes, np.int64) - self._splits_before[nodes]
        return self.tree.leaves.take(numbers).each(self.tree.target)

    def wording(self, split: Split) -> Wording:
        schema = self.tree.schema
        return Wording([schema.features[schema.places[n]] for n in columns_of(split)], [split])


class Place(NamedTuple):
    """A node; or some neighbouring branches of one split, for which there is no room."""

    nodes: range
    parent: int  # Its position in the outline; -1 for the root.
    branch: int
    depth: int
    leaves: range  # The numbers of those below it.
    is_open: bool  # Whether its branches follow.
    on_path: bool

    @property
    def is_leaf(self) -> bool:
        return not self.is_open and len(self.leaves) == 1

    @property
    def is_cut(self) -> bool:
        return not self.is_open and len(self.leaves) > 1


def depth_within(tree: Tree, most_ends: int) -> int:
    """How many levels can be shown with so many ends, be those leaves or cuts. At least one."""
    ends = 1 + (tree.branches - 1).clip(0).cumsum()
    return max(1, int((ends[np.array(level_edges(tree)[1:]) - 1] <= most_ends).sum()))


def outline(
    tree: Tree, depth: int, most_branches: int | None = None, path: Sequence[int] | None = None
) -> Iterator[Place]:
    """The nodes down to `depth`, and along `path`, in the order of the text."""
    nodes, sizes = Nodes(tree), totals(tree, np.ones(tree.n_leaves, np.int64))
    ends = np.append(0, sizes.cumsum())
    waiting, first_leaf = [(range(1), -1, 0, 0, path is not None)], 0
    for position in itertools.count():
        if not waiting:
            return
        own, parent, branch, level, on_path = waiting.pop()
        children = nodes.children(own[0]) if len(own) == 1 else range(0)
        onward = path[level] if path and on_path and level < len(path) else None
        is_open = bool(children) and (level < depth or onward is not None)
        leaves = range(first_leaf, first_leaf + int(ends[own.stop] - ends[own.start]))
        yield Place(own, parent, branch, level, leaves, is_open, on_path)
        if not is_open:
            first_leaf = leaves.stop
            continue
        edges = {*range(len(children) + 1)[: most_branches or None], len(children)}
        edges |= set() if onward is None else {onward, onward + 1}
        waiting += (
            (children[first:last], position, first, level + 1, first == onward)
            for last, first in itertools.pairwise(sorted(edges, reverse=True))
        )
