"""A tree as a matplotlib picture. Only `drawing` imports matplotlib."""

import importlib.util
import numbers
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from treedsl.errors import TreeDSLError, brief
from treedsl.model.tree import Tree, check_tree
from treedsl.views.cards import Cards, check_depth
from treedsl.views.outline import Nodes, depth_within, outline
from treedsl.views.paths import Path, Paths

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ENDS = 32  # Unless a depth is asked for.
_MOST_BOXES = 1000


def plot(
    tree: Tree, *, path: Any = None, max_depth: int | None = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw a tree on `ax`, or on a new figure of the size that it needs.

    `path`, from `td.decision_path` or as branch numbers, is highlighted. Below `max_depth`, a
    subtree is one box; by default, the tree is cut where it would show more than 32 ends.
    """
    check_tree(tree)
    check_depth(max_depth)
    if importlib.util.find_spec("matplotlib") is None:
        raise ImportError("td.plot needs matplotlib: pip install 'treedsl[plot]'")
    from treedsl.views.drawing import draw

    depth = depth_within(tree, _MOST_ENDS) if max_depth is None else max_depth
    branches = None if path is None else _branches(tree, path)[: max(depth, _MOST_ENDS)]
    places = list(outline(tree, depth, _MOST_ENDS if max_depth is None else None, branches))
    if len(places) > _MOST_BOXES:
        raise TreeDSLError(
            f"that would draw {len(places):,} boxes, and a plot can hold {_MOST_BOXES:,}. "
            "Lower max_depth, plot a td.subtree, or use td.to_dot."
        )
    cards = Cards(tree)
    return draw(cards.of(places), cards.legend, ax)


def _branches(tree: Tree, path: Any) -> list[int]:
    if isinstance(path, str | Paths) or not isinstance(path, Path | Iterable):
        got = "the paths of several rows" if isinstance(path, Paths) else brief(path)
        raise TreeDSLError(
            "path is one row's, as in td.decision_path(tree, X)[0], or lists branch numbers, "
            f"as in (0, 1); got {got}."
        )
    branches, nodes, node = list(path.branches if isinstance(path, Path) else path), Nodes(tree), 0
    for depth, branch in enumerate(branches):
        children = nodes.children(node)
        is_number = isinstance(branch, numbers.Integral) and not isinstance(branch, bool)
        if not (is_number and 0 <= branch < len(children)):
            raise TreeDSLError(
                f"the path is not in this tree: the node at {brief(tuple(branches[:depth]))} "
                f"has no branch {brief(branch)}."
            )
        if isinstance(path, Path) and path.steps[depth].split != nodes.split(node):
            raise TreeDSLError("the path is from another tree. Use td.decision_path on this one.")
        node = children[branch]
    return branches
