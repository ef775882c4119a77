"""Finds the leaf that each row of a table reaches."""

from typing import Any

import numpy as np

from treedsl.data.schema import Schema
from treedsl.data.table import Rows, Table
from treedsl.data.values import CODED, Kind
from treedsl.errors import TreeDSLError, brief
from treedsl.kernels import walk
from treedsl.kernels.arrays import Ints, groups
from treedsl.kernels.steps import ARG
from treedsl.kernels.workers import ALONE, Workers
from treedsl.model.programs import Programs
from treedsl.model.splits import CustomSplit

_FROM_THE_ROOT = np.empty(0, np.int64)
_CELLS_A_WALK = 4  # It takes about as long as searching that many.


def plan_route(programs: Programs, branches: Ints, schema: Schema) -> walk.Route:
    """`branches` may be those of several trees, one after another."""
    n_levels = [
        len(f.levels) if f.kind in CODED else 2 if f.kind is Kind.BOOLEAN else -1
        for f in schema.features
    ]
    return walk.plan(programs.steps, programs.offsets, branches, np.array(n_levels, np.int64))


def follow(
    programs: Programs,
    route: walk.Route,
    table: Table,
    workers: Workers = ALONE,
    starts: Ints = _FROM_THE_ROOT,
) -> Ints:
    """The leaf of each row. The walk hands back the rows that meet a user's own split."""
    steps, offsets = programs.steps, programs.offsets
    leaves = np.empty(table.n_rows, np.int64)

    def send(first: int, last: int) -> None:
        scratch = walk.scratch(len(steps))
        own = starts[first:last], *scratch, leaves[first:last]
        walk.walk(steps, offsets, route, table.layout, 0, first, *own)

    while True:
        workers.share(send, table.n_rows, table.n_rows * _CELLS_A_WALK)
        if not programs.customs or not (leaves < 0).any():
            return leaves
        starts = (route.children == 0).nonzero()[0][leaves.clip(0)]
        stopped = (leaves < 0).nonzero()[0]
        for node, members in groups(~leaves[stopped]):
            rows = stopped[members]
            split = programs.customs[int(steps[offsets[route.numbers[node]], ARG])]
            starts[rows] = route.children[node] + run_custom(split, table, rows)


def run_custom(split: CustomSplit, table: Table, rows: Any) -> Ints:
    taken = np.asarray(split.branch(Rows(table, rows, split.features)))
    if taken.shape != rows.shape or taken.dtype.kind not in "biu":
        raise TreeDSLError(
            f"{split!r} must return {len(rows)} whole numbers, one a row; got {brief(taken)}."
        )
    if not 0 <= taken.min() <= taken.max() < split.n_branches:
        raise TreeDSLError(
            f"{split!r} has branches 0 to {split.n_branches - 1}, but returned numbers from "
            f"{taken.min()} to {taken.max()}."
        )
    return taken.astype(np.int64)
