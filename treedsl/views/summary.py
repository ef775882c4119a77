"""What `print` shows of a model: its text, or for a huge one the top of its text."""

from treedsl.model.base import Model
from treedsl.model.ensemble import Ensemble
from treedsl.model.leaves import Leaf, placeholder
from treedsl.model.splits import Split
from treedsl.model.tree import Tree
from treedsl.text import print_tree
from treedsl.text.ensembles import combination, member, model_lines
from treedsl.views.cards import clipped
from treedsl.views.outline import Nodes, depth_within, outline

_MOST_LINES = 1000  # Of a text that is shown whole.
_LONGEST_LINE = 2000
_ENDS, _FEATURES, _MEMBERS = 32, 30, 3  # What is shown of a longer one.


def summary(model: Model) -> str:
    if len(model.features) + _n_nodes(model) <= _MOST_LINES:
        lines = model_lines(model)
        if max(map(len, lines)) <= _LONGEST_LINE:
            return "\n".join([print_tree.NOTE, *lines])
    version, opening, *features, target = print_tree.header_lines(model)
    if len(features) > _FEATURES:
        features[_FEATURES:] = [f"    ... {len(features) - _FEATURES:,} more)"]
    if isinstance(model, Tree):
        word, body = "tree", _top(model, _ENDS, 1)
    else:
        assert isinstance(model, Ensemble)
        word, body = "ensemble", _first_members(model)
    lines = [print_tree.NOTE, f"({word}", version, opening, *features, target, *body]
    note = f"; Cut short: {repr(model)[1:-1]}. td.dumps gives the whole text."
    return "\n".join(clipped(line, _LONGEST_LINE) for line in lines) + f")\n{note}"


def _n_nodes(model: Model) -> int:
    if isinstance(model, Tree):
        return len(model.branches)
    assert isinstance(model, Ensemble)
    return sum(1 + _n_nodes(tree) for tree in model.trees)


def _top(tree: Tree, ends: int, indent: int) -> list[str]:
    """The printer is given a tree with a stand-in leaf at each cut, whose text is then replaced."""
    nodes, stand_in = Nodes(tree), Leaf(placeholder(tree.target))
    places = list(outline(tree, depth_within(tree, ends)))
    parts: list[Split | Leaf] = [
        nodes.split(p.nodes[0]) if p.is_open else stand_in if p.is_cut else nodes.leaf(p.nodes[0])
        for p in places
    ]
    lines = print_tree.node_lines(tree.with_parts(parts), indent)
    for i, place in enumerate(places):
        if place.is_cut:
            before, _, after = lines[i].rpartition(print_tree.leaf(stand_in))
            lines[i] = f"{before}(... {len(place.leaves):,} leaves){after}"
    if len(lines) > 2 * ends:  # The root alone has that many branches.
        lines[ends:] = [f"{'  ' * indent}  ... {len(lines) - ends:,} more branches)"]
    return lines


def _first_members(model: Ensemble) -> list[str]:
    lines = [f"  {combination(model)}"]
    for number, tree in enumerate(model.trees[:_MEMBERS]):
        lines.append(f"  {member(model, number)}")
        lines += _top(tree, _ENDS // 4, 2) if isinstance(tree, Tree) else [f"    (... {tree!r})"]
        lines[-1] += ")"
    more = len(model.trees) - _MEMBERS
    return lines + [f"  ... {more:,} more members"] * (more > 0)
