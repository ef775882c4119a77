"""Where each row goes, and why."""

import functools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import attrs
import numpy as np

from treedsl.data.containers import is_record
from treedsl.data.table import Table, read_like
from treedsl.data.values import EARLIEST, LATEST, TEMPORAL, from_float, is_missing, plain, to_float
from treedsl.errors import TreeDSLError, brief
from treedsl.kernels.arrays import Ints, frozen
from treedsl.kernels.workers import Workers
from treedsl.model.predict import only_answer, read_for
from treedsl.model.splits import Split, Sum
from treedsl.model.tree import Tree, check_tree
from treedsl.views.outcomes import Outcomes
from treedsl.views.outline import Nodes
from treedsl.views.totals import parents
from treedsl.views.words import columns_of, only_subject, value_text, word

_MOST_SHOWN = 10
_Worded: TypeAlias = tuple[Split, int, str, list[str]]  # A step, with the names of its columns.


def leaf_of(tree: Tree, X: Any, *, threads: int | None = None) -> Any:
    """The number of the leaf that each row reaches: its place in the tree's text, from 0."""
    check_tree(tree)
    table = read_for(tree, X)
    with Workers(threads) as workers:
        numbers = tree.leaf_numbers.take(tree.reached(table, workers))
    return numbers.item() if is_record(X) else numbers


def decision_path(tree: Tree, X: Any, *, threads: int | None = None) -> Any:
    """A sequence with the path of each row; or the one path for a single record."""
    check_tree(tree)
    table = read_like(tree.schema, tree.used_columns, X, tree.used_columns)
    with Workers(threads) as workers:
        table = _snapshot(table, tree.used_columns, workers)
        paths = Paths(_Tracer(tree, table, tree.reached(table, workers)), range(table.n_rows))
    return paths[0] if is_record(X) else paths


def _snapshot(table: Table, used: Sequence[int], workers: Workers) -> Table:
    """Paths are worded later, by when the caller may have changed the memory that a table reads."""
    if isinstance(table.columns, np.ndarray):
        source = table.columns.T
        copy = np.empty_like(source)

        def fill(first: int, last: int) -> None:
            copy[first:last] = source[first:last]

        workers.share(fill, table.n_rows, source.size)
        return Table.of_matrix(table.schema, copy)
    columns = list(table.columns)
    for j in used:
        columns[j] = columns[j].copy()
    return attrs.evolve(Table.of_columns(table.schema, table.n_rows, columns), spelt=table.spelt)


class Step(NamedTuple):
    """A split, the branch that a row took there, and its values of the columns tested."""

    split: Split
    branch: int
    condition: str
    values: dict[str, Any]  # None where one is missing.

    def __str__(self) -> str:
        texts = {name: "missing" if v is None else value_text(v) for name, v in self.values.items()}
        subject = only_subject(self.split)
        if isinstance(subject, str):
            return f"{self.condition} (here {texts[subject]})"
        own = ", ".join(f"{word(name)} = {text}" for name, text in texts.items())
        if isinstance(subject, Sum) and None not in self.values.values():
            products = (factor * to_float(self.values[name]) for factor, name in subject.terms)
            own = f"{value_text(functools.reduce(operator.add, products))}, from {own}"
        return f"{self.condition} (here {own})" if own else self.condition


@attrs.frozen(repr=False, eq=False)
class Path:
    """One row's way from the root to its leaf."""

    steps: tuple[Step, ...]
    leaf: int
    outcome: str  # The prediction, in words.
    prediction: Any

    @property
    def branches(self) -> tuple[int, ...]:
        """The path as `td.subtree` and `td.replace` take it."""
        return tuple(step.branch for step in self.steps)

    def __repr__(self) -> str:
        return "\n  ".join([f"leaf {self.leaf}: {self.outcome}", *map(str, self.steps)])


@attrs.frozen(eq=False, slots=False)
class _Tracer:
    """A leaf fixes the whole path, so a row's is traced upward from there, when it is wanted."""

    tree: Tree
    table: Table
    reached: Ints
    _worded: dict[int, _Worded] = attrs.Factory(dict)

    @functools.cached_property
    def _shape(self) -> tuple[Nodes, Ints, Ints]:
        return Nodes(self.tree), parents(self.tree), (self.tree.branches == 0).nonzero()[0]

    @functools.cached_property
    def _outcomes(self) -> Outcomes:
        return Outcomes(self.tree)

    def path(self, row: int) -> Path:
        tree, leaf = self.tree, self.reached[row : row + 1]
        steps = [
            Step(split, branch, condition, {name: self._value(name, row) for name in names})
            for split, branch, condition, names in self._way_to(int(self._shape[2][leaf[0]]))
        ]
        prediction = only_answer(tree.evaluator.answers(leaf, self.table, np.array([row])))
        number = int(tree.leaf_numbers[leaf[0]])
        return Path(tuple(steps), number, self._outcomes.of_value(prediction), prediction)

    def _way_to(self, node: int) -> list[_Worded]:
        nodes, above, _ = self._shape
        way = []
        while node:
            way.append(node)
            node = int(above[node])
        if new := [node for node in way if node not in self._worded]:
            for node, split in zip(new, nodes.splits([above[node] for node in new]), strict=True):
                branch = nodes.children(above[node]).index(node)
                condition = nodes.wording(split).condition(split, branch)
                self._worded[node] = split, branch, condition, columns_of(split)
        return [self._worded[node] for node in reversed(way)]

    def _value(self, name: str, row: int) -> Any:
        table, j = self.table, self.table.schema.places[name]
        if j in table.spelt:
            return None if is_missing(value := table.spelt[j][row]) else plain(value)
        number, kind = float(table.columns[j][row]), table.schema.features[j].kind
        if number != number:
            return None
        beyond_python = kind in TEMPORAL and not EARLIEST <= number <= LATEST
        return number if beyond_python else from_float(number, kind)


@attrs.frozen(repr=False, eq=False)
class Paths(Sequence[Path]):
    """The path of each row, by position."""

    _tracer: _Tracer
    _rows: range

    @property
    def leaves(self) -> Ints:
        """As `td.leaf_of` gives them."""
        rows = np.arange(self._rows.start, self._rows.stop, self._rows.step)
        return frozen(self._tracer.tree.leaf_numbers[self._tracer.reached[rows]])

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Paths(self._tracer, self._rows[index])
        if not isinstance(index, int | np.integer):
            raise TreeDSLError(f"paths are indexed by position or by a slice; got {brief(index)}.")
        return self._tracer.path(self._rows[index])

    def __repr__(self) -> str:
        lines = [f"row {row}, {self._tracer.path(row)}" for row in self._rows[:_MOST_SHOWN]]
        if len(self) > _MOST_SHOWN:
            lines.append(f"... and {len(self) - _MOST_SHOWN:,} more rows")
        return "\n".join(lines) or "<no rows>"
