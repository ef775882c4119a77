"""Strategies from plain Python functions that look at one node. No compiler is involved."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from treedsl.data.schema import Classes, Feature
from treedsl.data.table import Rows
from treedsl.errors import TreeDSLError, brief, listing
from treedsl.kernels import steps as ops
from treedsl.kernels.arrays import Flags, Floats, Ints
from treedsl.kernels.draws import node_keys
from treedsl.model.formulas import CustomLeaf, Linear, Logistic
from treedsl.model.leaves import Leaves
from treedsl.model.splits import CustomSplit, Split
from treedsl.model.writer import Writer
from treedsl.strategies.decorators import FromFunction, plain_field, strategy_from
from treedsl.strategies.finders import Ask, Candidates, Finder, Search
from treedsl.strategies.frontier import Frontier, Splits, Task, places_in
from treedsl.strategies.judging import judge, survey_by_judging
from treedsl.strategies.leaves import LeafModel
from treedsl.strategies.orders import Order
from treedsl.strategies.sapling import Sapling
from treedsl.strategies.stops import Stop


@attrs.frozen(eq=False, slots=False)
class NodeView:
    """The training rows at one node, in the order of `X`. Its arrays are copies."""

    _task: Task = attrs.field(repr=False)
    _key: int = attrs.field(repr=False)
    rows: Ints  # Their numbers in the whole table.
    depth: int
    gain: float | None = None  # For a priority: how much the node's split lowers the loss.
    _names: list[str] | None = attrs.field(default=None, repr=False)

    @functools.cached_property
    def X(self) -> Mapping[str, NDArray[Any]]:
        """Each column by name: floats with NaN, NumPy times, or objects with None for missing."""
        return Rows(self._task.problem.table, self.rows, self._names)

    @functools.cached_property
    def y(self) -> NDArray[Any]:
        target, truth = self._task.tally.target, self._task.tally.truth[self.rows]
        if isinstance(target, Classes):
            return np.asarray(target.array[truth])
        return truth if target.is_vector else truth[:, 0]

    @functools.cached_property
    def weights(self) -> Floats:
        return self._task.weights[self.rows]

    @property
    def classes(self) -> tuple[Any, ...] | None:
        """All the labels, in the order of probabilities. None when regressing."""
        return getattr(self._task.tally.target, "labels", None)

    @functools.cached_property
    def rng(self) -> np.random.Generator:
        """Seeded by the fit's seed and the node."""
        return np.random.default_rng(self._key % 2**64)


def _views(task: Task, spans: Ints, depths: Ints) -> Iterator[NodeView]:
    keys = np.empty(len(spans), np.int64)
    node_keys(task.problem.seed, spans, depths, keys)
    for (start, end), depth, key in zip(
        spans.tolist(), depths.tolist(), keys.tolist(), strict=True
    ):
        yield NodeView(task, key, np.sort(task.rows[start:end]).astype(np.int64), depth)


class _OnNode(FromFunction):
    __slots__ = ()

    def _call(self, node: NodeView, wanted: str, fits: Callable[[Any], bool]) -> Any:
        result = self._function(node, *self._settings())
        result = list(result) if isinstance(result, Iterator) else result
        if not fits(result):
            raise TreeDSLError(f"{self!r} must return {wanted}; got {brief(result)}.")
        return result


class _Stop(_OnNode, Stop):
    __slots__ = ()

    def stops(self, nodes: Frontier) -> Flags:
        views = _views(nodes.task, nodes.spans, nodes.depth)
        return np.array(
            [
                self._call(v, "True or False", lambda x: isinstance(x, bool | np.bool_))
                for v in views
            ]
        )


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.integer | np.floating) and bool(np.isfinite(value))


class _Priority(_OnNode, Order):
    __slots__ = ()

    def priorities(self, nodes: Frontier, gain: Floats) -> Floats:
        gains = np.ldexp(gain, nodes.task.tally.loss_exponent).tolist()
        pairs = zip(_views(nodes.task, nodes.spans, nodes.depth), gains, strict=True)
        views = (attrs.evolve(view, gain=own) for view, own in pairs)
        return np.array([self._call(view, "a finite number", _is_number) for view in views], float)


class _LeafModel(_OnNode, LeafModel):
    __slots__ = ()

    def fit(self, task: Task, sapling: Sapling, nodes: Ints) -> Leaves:
        wanted = "a td.CustomLeaf, a td.Linear, a td.Logistic, or None for a constant"
        kinds = CustomLeaf | Linear | Logistic | None
        views = _views(task, sapling.spans[nodes], sapling.depths()[nodes])
        models = tuple(self._call(v, wanted, lambda x: isinstance(x, kinds)) for v in views)
        writer = Writer.of_schema(task.problem.table.schema)
        for model in filter(None, models):
            model.check(task.tally.target)
            model.write(writer)
        counts = task.tally.leaves(task.rows, sapling.spans[nodes])
        return attrs.evolve(counts, models=models if any(models) else ())


def _listed(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


def _are_splits(value: Any) -> bool:
    return all(isinstance(split, Split | None) for split in _listed(value))


class _Finder(_OnNode, Finder):
    __slots__ = ()
    one_column = False

    def accepts(self, feature: Feature) -> bool:
        return True

    def prepare(self, task: Task, columns: list[int]) -> Search:
        return functools.partial(self._search, np.array(columns))

    def _search(self, columns: Ints, nodes: Frontier, ask: Ask) -> Candidates:
        task, looked = nodes.task, ask.of(columns, nodes)
        writer, names = Writer.of_schema(task.table.schema), task.table.schema.names
        writer.customs = task.customs
        found: dict[tuple[int, int], tuple[int, int, int]] = {}
        for node, view in enumerate(_views(task, nodes.spans, nodes.depth)):
            if visible := [names[j] for j in columns[looked[:, node]]]:
                view = attrs.evolve(view, names=visible)
                given = self._call(view, "a split, some splits or None", _are_splits)
                for offer, split in enumerate(x for x in _listed(given) if x is not None):
                    start = len(writer.numbers) // 3
                    self._write(split, writer, names, visible)
                    if split.n_branches <= len(view.rows):  # The scans have room for no more.
                        found[offer, node] = (start, len(writer.numbers) // 3, split.n_branches)
        _keep_levels(task, writer)
        table = np.zeros(
            (1 + max((offer for offer, _ in found), default=0), len(nodes), 3), np.int64
        )
        for place, entry in found.items():
            table[place] = entry
        steps, gains = writer.steps(), np.full(table.shape[:2], -np.inf)

        def splits(offers: Any, chosen: Ints) -> Splits:
            return Splits(steps, table[offers, chosen, :2], table[offers, chosen, 2])

        for offer in range(len(table)):
            if len(which := table[offer, :, 2].nonzero()[0]):
                some, proposed = nodes.take(which), splits(offer, which)
                gain = judge(some, proposed)[0]
                gains[offer, which] = np.where(_fills_branches(some, proposed), gain, -np.inf)
        several = np.full(len(table), len(names))
        return Candidates(several, gains, splits, lambda: survey_by_judging(nodes, gains, splits))

    def _write(
        self, split: Split, writer: Writer, names: Sequence[str], visible: list[str]
    ) -> None:
        start = len(writer.numbers)
        split.write(writer)
        if len(visible) < len(names):
            steps = zip(writer.numbers[start::3], writer.numbers[start + 1 :: 3], strict=True)
            used = [names[int(column)] for op, column in steps if op <= ops.TERM]
            for name in split.features if isinstance(split, CustomSplit) else used:
                if name not in visible:
                    raise TreeDSLError(
                        f"{self!r} proposed a split on {name!r}, but at this node it may use only "
                        f"{listing(visible)}. Look for the columns in node.X."
                    )


def _keep_levels(task: Task, writer: Writer) -> None:
    """A test can only be stored if it names levels that the table has."""
    for feature in task.table.schema.features:
        for value in list(writer.columns[feature.name].codes)[len(feature.levels) :]:
            raise TreeDSLError(
                f"a proposed split names {value!r}, which {feature.name!r} never holds."
            )


def _fills_branches(nodes: Frontier, splits: Splits) -> Flags:
    """Whether every branch gets a row, as the last routing had it."""
    firsts = splits.branches.cumsum() - splits.branches
    taken = nodes.task.spare[1, places_in(nodes.spans)] + firsts.repeat(nodes.n_rows)
    counts = np.bincount(taken, minlength=splits.branches.sum())
    return np.minimum.reduceat(counts, firsts) > 0


def finder(function: Callable[..., Any]) -> Any:
    """Make a finder's constructor from `function(node, *settings)`.

    It returns a split, several, or None. The learner's criterion and constraints then judge them;
    one that leaves a branch empty is passed over.
    """
    return strategy_from(function, _Finder, ("node",), plain_field)


def stop_rule(function: Callable[..., Any]) -> Any:
    """Make a local stop rule's constructor from `function(node, *settings)`. True makes a leaf."""
    return strategy_from(function, _Stop, ("node",), plain_field)


def priority(function: Callable[..., Any]) -> Any:
    """Make an order's constructor from `function(node, *settings)`. The greatest goes first."""
    return strategy_from(function, _Priority, ("node",), plain_field)


def leaf_model(function: Callable[..., Any]) -> Any:
    """Make a leaf model's constructor from `function(node, *settings)`, which returns the model."""
    return strategy_from(function, _LeafModel, ("node",), plain_field)
