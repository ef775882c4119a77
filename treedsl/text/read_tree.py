"""Reads a tree's form. Grammar is checked here; whether the parts fit together, by the model."""

from treedsl.data.schema import Classes, Feature, Target
from treedsl.data.values import Kind, kind_of
from treedsl.errors import TreeDSLError
from treedsl.model.leaves import Leaf, infer_target
from treedsl.model.splits import (
    CustomSplit,
    Split,
)
from treedsl.model.tree import PartError, Tree, flatten
from treedsl.model.writer import ColumnError, Writer
from treedsl.text import print_tree
from treedsl.text.atoms import (
    check_end,
    expected,
    read_time,
    value_at,
)
from treedsl.text.read_header import Header, at, read_header
from treedsl.text.read_leaves import LeafReader
from treedsl.text.read_splits import COLUMN, SplitReader, read_custom
from treedsl.text.syntax import MOST_DEPTH, NODES, Fault, Form
from treedsl.text.vocabulary import Vocabulary

_MOST_IMPLIED = 50_000_000


def read_tree(form: Form, vocabulary: Vocabulary) -> Tree:
    header = read_header(form, len(form) - 1)
    return read_root(form, header, Writer(header.features), vocabulary)


def read_root(
    form: Form, header: Header, writer: Writer, vocabulary: Vocabulary, n_trees: int = 1
) -> Tree:
    """The tree whose root is the last item of `form`, and is one of `n_trees` in the text."""
    reader = _Reader(header, vocabulary)
    reader.read_nodes(form)
    with at(form):
        target = header.target or infer_target([p for p in reader.parts if isinstance(p, Leaf)])
        _check_implied(reader.parts, target, _MOST_IMPLIED // n_trees)
    try:
        fields = flatten(reader.parts, writer, target, header.by_position)
    except PartError as error:
        raise _misfit(error.cause, reader.forms[error.index], header) from None
    return Tree.of_fields(*fields)


def _check_implied(parts: list[Split | Leaf], target: Target, most: int) -> None:
    """A bare label stands for a probability of each class, so a short text could fill memory."""
    if isinstance(target, Classes) and len(parts) * target.width > most:
        bare = sum(isinstance(p, Leaf) and not (p.weights or p.probabilities) for p in parts)
        if bare * target.width > most:
            raise TreeDSLError(
                f"{bare:,} leaves without weights, times {target.width:,} classes, is over the "
                f'limit of {most:,}. If the leaves are quantities, add (target "y" number)'
            )


def _misfit(error: TreeDSLError, node: Form, header: Header) -> Fault:
    message = str(error)
    if not isinstance(error, ColumnError):
        if node[0] == "leaf" and header.target is None and len(node) > 2:
            message += ". Without a (target ...) line, the classes are the labels of the leaves"
        return Fault(message, node, 1)
    waiting = [node[1] if node[0] == "if" else node]
    for form in waiting:
        for index, item in enumerate(form):
            if isinstance(item, list):
                waiting.append(item)
            elif item[0] == '"' and value_at(form, index, COLUMN) == error.name:
                if error.undeclared:
                    line = _declaration(Feature(error.name, error.undeclared), form)
                    message += f" To use it, add {line} to (features ...)"
                return Fault(message, form, index)
    return Fault(message, node, 1)


def _declaration(feature: Feature, test: Form) -> str:
    """The header line under which `test` would do. Only times and levels compare with text."""
    if feature.kind is not Kind.CATEGORY or test[0] not in ("<=", ">"):
        return print_tree.feature(feature)
    time = read_time(value_at(test, 2, "a value"))
    return (
        f"(ordered {test[1]} LEAST ... GREATEST)"
        if time is None
        else f"({kind_of(time)} {test[1]})"
    )


class _Reader:
    def __init__(self, header: Header, vocabulary: Vocabulary) -> None:
        self.vocabulary, self.splits = vocabulary, SplitReader(header)
        self.leaves = LeafReader(header, self.splits, vocabulary)
        self.parts: list[Split | Leaf] = []
        self.forms: list[Form] = []

    def read_nodes(self, tree: Form) -> None:
        waiting = [(tree, max(len(tree) - 1, 1), 0)]
        part: Split | Leaf
        while waiting:
            parent, index, depth = waiting.pop()
            form = parent[index] if index < len(parent) else None
            word = form[0] if type(form) is list and form else None
            if form is None or word not in NODES:
                raise expected("a node: (if ...), (case ...) or (leaf ...)", parent, index, NODES)
            if depth > MOST_DEPTH:
                raise Fault(f"this is too deep. A tree can have {MOST_DEPTH:,} levels", form)
            try:
                if word == "leaf":
                    part = self.leaves.constant(form)
                elif word == "if":
                    part = self.splits.test(form, 1, 1)
                    check_end(form, 4, "(if TEST THEN ELSE)")
                    waiting += ((form, 3, depth + 1), (form, 2, depth + 1))
                elif word == "case":
                    part = self.splits.case(form)
                    waiting += ((branch, 1, depth + 1) for branch in reversed(form[2:]))
                elif word == "branch":
                    part = read_custom(form, CustomSplit, self.vocabulary)
                    waiting += ((form, i, depth + 1) for i in range(len(form) - 1, 1, -1))
                    if len(form) - 2 != part.n_branches:
                        raise TreeDSLError(
                            f"this split has {part.n_branches} branches, not {len(form) - 2}"
                        )
                else:
                    part = self.leaves.model(form)
            except TreeDSLError as error:
                raise Fault(str(error), form) from None
            self.parts.append(part)
            self.forms.append(form)
