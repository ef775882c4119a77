"""The tree: flat read-only arrays, with nested nodes made on demand."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import attrs
import numpy as np

from treedsl.data.schema import Classes, Feature, Numbers, Schema, Target
from treedsl.data.table import Table
from treedsl.errors import TreeDSLError, brief
from treedsl.kernels import walk
from treedsl.kernels.arrays import Floats, Ints, frozen
from treedsl.kernels.workers import ALONE, Workers
from treedsl.model.base import Model
from treedsl.model.evaluator import Evaluator
from treedsl.model.leaves import Leaf, LeafRows, Leaves, infer_target
from treedsl.model.nodes import Node, check_node, fold_preorder, nest, preorder
from treedsl.model.programs import Programs, gather
from treedsl.model.routing import follow, plan_route
from treedsl.model.splits import Custom, Split
from treedsl.model.writer import Writer

T = TypeVar("T")


@attrs.frozen(init=False, repr=False, slots=False)
class Tree(Model):
    """A decision tree. `td.fit` and `td.loads` make them, and so does this, from nodes.

    Features and target are inferred from the nodes unless given. With `by_position`, the tree takes
    bare arrays, and its features must be x0, x1, ...
    """

    schema: Schema
    target: Target
    # Nodes are numbered level by level. Splits and leaves are each in that order too.
    branches: Ints = attrs.field(converter=frozen, eq=np.ndarray.tobytes)  # [node]; 0 for a leaf
    programs: Programs
    leaves: Leaves

    def __init__(
        self,
        root: Node | Leaf,
        features: Iterable[Feature] | None = None,
        target: Target | None = None,
        *,
        by_position: bool = False,
    ) -> None:
        check_node(root)
        features = None if features is None else tuple(features)
        if not all(isinstance(feature, Feature) for feature in features or ()):
            raise TreeDSLError(f"features must be td.Feature values; got {brief(features)}")
        if not isinstance(target, Classes | Numbers | None):
            raise TreeDSLError(f"target must be td.Classes or td.Numbers; got {brief(target)}")
        parts = flatten(list(preorder(root)), Writer(features), target, by_position)
        self.__attrs_init__(*parts)

    @classmethod
    def of_fields(cls, *parts: Any) -> "Tree":
        """A tree from the values of its fields, which are trusted."""
        tree = cls.__new__(cls)
        tree.__attrs_init__(*parts)
        return tree

    def with_parts(
        self,
        parts: Sequence[Split | Leaf],
        features: Iterable[Feature] | None = None,
        target: Target | None = None,
    ) -> "Tree":
        """A tree with this one's header, and other parts."""
        writer = Writer(self.schema.features if features is None else features)
        return Tree.of_fields(
            *flatten(parts, writer, target or self.target, self.schema.by_position)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Tree.of_fields, attrs.astuple(self, recurse=False)

    def __repr__(self) -> str:
        return f"<Tree for {self.target.name!r}: {self.n_leaves} leaves, depth {self.depth}>"

    def __str__(self) -> str:
        from treedsl.views.summary import summary

        return summary(self)

    def _repr_html_(self) -> str:
        from treedsl.views.notebook import to_html

        return to_html(self)

    @property
    def n_leaves(self) -> int:
        return len(self.leaves.weight)

    @functools.cached_property
    def depth(self) -> int:
        """The most tests on any path."""
        ends = self.branches.cumsum()
        depth = last = 0
        while last < len(ends) - 1:
            depth, last = depth + 1, ends[last]
        return depth

    @functools.cached_property
    def root(self) -> Node | Leaf:
        return nest(self.parts())

    def parts(self) -> list[Split | Leaf]:
        """Each split, followed by its branches in order: the order of the text."""
        splits = iter(self.programs.splits(self.schema.features))
        leaves = iter(self.leaves.each(self.target))
        by_level = [next(splits) if count else next(leaves) for count in self.branches.tolist()]
        return [by_level[node] for node in self.preorder()]

    def preorder(self) -> list[int]:
        """The numbers of the nodes, in the order of the text."""
        branches, last_child = self.branches.tolist(), self.branches.cumsum().tolist()
        nodes, waiting = [], [0]
        while waiting:
            nodes.append(node := waiting.pop())
            if branches[node]:
                waiting += range(last_child[node], last_child[node] - branches[node], -1)
        return nodes

    @functools.cached_property
    def leaf_numbers(self) -> Ints:
        """The number that users know each of `leaves` by: its place in the text, from 0."""
        nodes = np.array(self.preorder())
        return frozen(nodes[self.branches[nodes] == 0].argsort())

    @functools.cached_property
    def used_columns(self) -> list[int]:
        named = {name for model in self.leaves.models if model for name in model.features}
        places = map(self.schema.places.__getitem__, named)
        return sorted({*self.programs.columns(), *self.custom_columns, *places})

    @functools.cached_property
    def custom_columns(self) -> list[int]:
        parts = (*self.programs.customs, *self.leaves.models)
        named = {name for part in parts if isinstance(part, Custom) for name in part.features}
        return sorted(map(self.schema.places.__getitem__, named))

    @functools.cached_property
    def evaluator(self) -> Evaluator:
        return Evaluator(self.leaves, self.target, self.schema)

    @functools.cached_property
    def route(self) -> walk.Route:
        return plan_route(self.programs, self.branches, self.schema)

    def reached(self, table: Table, workers: Workers = ALONE) -> Ints:
        """The leaf of each row."""
        return follow(self.programs, self.route, table, workers)

    def outputs(self, table: Table, workers: Workers) -> Floats:
        return self.evaluator.outputs(self.reached(table, workers), table)

    def choices(self, table: Table, workers: Workers) -> Ints:
        return self.evaluator.choices(self.reached(table, workers), table)

    def answers(self, table: Table, workers: Workers) -> Any:
        return self.evaluator.answers(self.reached(table, workers), table)


def check_tree(tree: object) -> None:
    if not isinstance(tree, Tree):
        fix = " Take one of its `trees`." * isinstance(tree, Model)
        raise TreeDSLError(
            f"expected a tree, as made by td.fit or td.loads; got {brief(tree)}.{fix}"
        )


def fold(tree: Tree, leaf: Callable[[Leaf], T], node: Callable[[Split, tuple[T, ...]], T]) -> T:
    """Reduce a tree from the leaves up, at any depth.

    `leaf` gives the result for a leaf, and `node` for a split and the results of its branches.
    """
    check_tree(tree)
    return fold_preorder(tree.parts(), leaf, node)


class PartError(TreeDSLError):
    """Part number `index` of a tree does not fit the rest, for the reason `cause`."""

    index: int
    cause: TreeDSLError


def flatten(
    parts: Sequence[Split | Leaf], writer: Writer, target: Target | None, by_position: bool
) -> tuple[Schema, Target, Ints, Programs, Leaves]:
    """The fields of a tree, from its parts in preorder.

    Every tree that was not grown comes through here, so no kernel meets one that is unchecked.
    """
    target = target or infer_target([part for part in parts if isinstance(part, Leaf)])
    rows = LeafRows(target)
    branches: list[int] = []
    depths, ends, waiting = [], [0], [0]
    try:
        for index, part in enumerate(parts):  # noqa: B007
            depth = waiting.pop()
            depths.append(depth)
            if isinstance(part, Leaf):
                rows.add(part)
                branches.append(0)
            else:
                part.write(writer)
                ends.append(len(writer.numbers))
                branches.append(part.n_branches)
                waiting += [depth + 1] * branches[-1]
        # Models come last: their steps only serve to check and declare the columns that they use.
        for index, part in enumerate(parts if rows.models else ()):  # noqa: B007
            if isinstance(part, Leaf) and part.model is not None:
                part.model.write(writer)
    except TreeDSLError as cause:
        error = PartError(str(cause))
        error.index, error.cause = index, cause
        raise error from None
    schema, steps = writer.finish(by_position)
    counts, depth_of, offsets = np.array(branches), np.array(depths), np.array(ends) // 3
    spans = np.column_stack([offsets[:-1], offsets[1:]])
    return (
        schema,
        target,
        counts[depth_of.argsort(kind="stable")],
        Programs(
            *gather(steps, spans[depth_of[counts > 0].argsort(kind="stable")], writer.customs)
        ),
        rows.finish().take(depth_of[counts == 0].argsort(kind="stable")),
    )
