"""Many plain trees joined into one set of arrays, to be walked in one compiled call."""

from collections.abc import Iterable, Sequence

import numpy as np

from treedsl.data.schema import Schema
from treedsl.data.table import Table
from treedsl.data.values import Kind
from treedsl.kernels import steps as ops
from treedsl.kernels import walk
from treedsl.kernels.arrays import Floats, Ints
from treedsl.kernels.grove import Payouts, add_trees
from treedsl.kernels.workers import Workers
from treedsl.model.programs import Programs, gather
from treedsl.model.routing import plan_route
from treedsl.model.tree import Tree
from treedsl.model.writer import level_steps

_MOST_SWEPT = 128  # Nodes. In a larger tree, following each row is quicker than trying every test.
_SMALL_TILE = 512  # Rows.
_TILE_CELLS = 1 << 19


class Grove:
    """`payouts` has, for each tree, its first part and what each leaf adds from there on."""

    def __init__(
        self, trees: Sequence[Tree], schema: Schema, payouts: Iterable[tuple[int, Floats]]
    ) -> None:
        steps = np.concatenate([_steps_in(schema, tree) for tree in trees])
        lengths = np.concatenate([[0], *(np.diff(tree.programs.offsets) for tree in trees)])
        whole = Programs(steps, lengths.cumsum())
        self.route = route = plan_route(whole, np.concatenate([t.branches for t in trees]), schema)
        self.columns = np.array(whole.columns(), np.int64)
        self.roots = np.cumsum([0, *(len(tree.branches) for tree in trees)])
        slow = (route.children > 0) & (route.elses == np.arange(len(route.elses)))
        self.small = (np.diff(self.roots) <= _MOST_SWEPT) & ~np.logical_or.reduceat(
            slow, self.roots[:-1]
        )
        # Only the splits that the quick walk cannot take still need their programs.
        splits = route.numbers[slow]
        self.programs = Programs(*gather(steps, whole.offsets[np.add.outer(splits, [0, 1])]))
        route.numbers[slow] = np.arange(len(splits))
        self.payouts = _joined(payouts)

    def add_to(self, scores: Floats, table: Table, workers: Workers, start: int) -> None:
        """`scores` are those of the rows from `start` on."""
        most = (
            _SMALL_TILE
            if self.small.all()
            else max(_TILE_CELLS // (len(self.columns) + 1), _SMALL_TILE)
        )
        steps, offsets = self.programs.steps, self.programs.offsets

        def add(first: int, last: int) -> None:
            leaves = np.empty(max(min(most, last - first), 1), np.int64)
            tile = np.empty((len(self.columns) + 1, len(leaves) + 8))
            layout = np.full((len(table.layout) + 1, 2), (tile.ctypes.data, tile.itemsize))
            layout[self.columns, 0] += np.arange(len(self.columns)) * tile.strides[0]
            add_trees(
                *(steps, offsets, self.route, self.roots, self.small, self.payouts),
                *(table.layout, self.columns, start + first, tile, layout),
                *(*walk.scratch(len(steps)), leaves, scores[first:last]),
            )

        workers.share(add, len(scores), len(scores) * len(self.small))


def _steps_in(schema: Schema, tree: Tree) -> Floats:
    """A tree's steps, with its levels numbered as `schema` has them."""
    if Kind.CATEGORY not in schema.kinds:
        return tree.programs.steps
    steps = tree.programs.steps.copy()
    for column, at in level_steps(schema, steps):
        codes = schema.features[column].codes
        recode = np.array([codes[level] for level in tree.schema.features[column].levels])
        steps[at, ops.NUMBER] = recode[steps[at, ops.NUMBER].astype(np.int64)]
    return steps


def _joined(payouts: Iterable[tuple[int, Floats]]) -> Payouts:
    counts: list[Ints] = [np.zeros(1, np.int64)]
    parts, amounts = [], []
    for first, paid in payouts:
        kept = paid != 0
        kept[:, 0] |= ~kept.any(axis=1)
        counts.append(kept.sum(axis=1))
        parts.append((kept.nonzero()[1] + first).astype(np.uint32))
        amounts.append(paid[kept])
    starts = np.concatenate(counts).cumsum().astype(np.uint32)
    starts = starts[:0].copy() if starts[-1] == len(starts) - 1 else starts
    return Payouts(starts, np.concatenate(parts), np.concatenate(amounts))
