"""Nested nodes: the view of a tree for `match` statements and for building one by hand."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import attrs

from treedsl.errors import TreeDSLError, brief
from treedsl.model.leaves import Leaf
from treedsl.model.splits import Split

T = TypeVar("T")


def _as_children(children: Iterable[Any]) -> tuple[Any, ...]:
    if not isinstance(children, Iterable):
        raise TreeDSLError(f"a node takes a list of children; got {brief(children)}")
    return tuple(children)


@attrs.frozen(eq=False, repr=False)
class Node:
    """A split, and a child for each of its branches.

    What attrs would generate recurses, so comparing, printing and pickling use the flat form.
    """

    split: Split
    children: tuple["Node | Leaf", ...] = attrs.field(converter=_as_children)

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.split, Split):
            raise TreeDSLError(f"a node needs a split; got {brief(self.split)}")
        if len(self.children) != self.split.n_branches:
            raise TreeDSLError(
                f"{brief(self.split)} has {self.split.n_branches} branches, "
                f"but got {len(self.children)} children"
            )
        for child in self.children:
            check_node(child)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and list(preorder(self)) == list(preorder(other))

    def __hash__(self) -> int:
        return hash(tuple(preorder(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        return nest, (list(preorder(self)),)

    def __repr__(self) -> str:
        pieces: list[str] = []
        waiting: list[Any] = [self]
        while waiting:
            item = waiting.pop()
            if isinstance(item, Node):
                pieces.append(f"Node({item.split!r}, (")
                waiting.append("))")
                for child in reversed(item.children):
                    waiting += (child, ", ")
                waiting.pop()
            else:
                pieces.append(item if isinstance(item, str) else repr(item))
        return "".join(pieces)


def check_node(node: object) -> None:
    if not isinstance(node, Node | Leaf):
        raise TreeDSLError(f"expected a td.Node or a td.Leaf; got {brief(node)}")


def preorder(root: Node | Leaf) -> Iterator[Split | Leaf]:
    """Each split, followed by its branches in order."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if isinstance(node, Node):
            yield node.split
            waiting += reversed(node.children)
        else:
            yield node


def fold_preorder(
    parts: Sequence[Split | Leaf],
    leaf: Callable[[Leaf], T],
    node: Callable[[Split, tuple[T, ...]], T],
) -> T:
    results: list[T] = []
    for part in reversed(parts):
        if isinstance(part, Split):
            results.append(node(part, tuple(results.pop() for _ in range(part.n_branches))))
        else:
            results.append(leaf(part))
    return results[0]


def nest(parts: Iterable[Split | Leaf]) -> Node | Leaf:
    def same(leaf: Leaf) -> Node | Leaf:
        return leaf

    root: Node | Leaf = fold_preorder(list(parts), same, Node)
    return root
