"""Growth on made-up rows: each node is topped up and labelled just before the grower opens it."""

import attrs
import numpy as np

from treedsl.data.table import Table
from treedsl.errors import TreeDSLError
from treedsl.kernels import steps as ops
from treedsl.kernels.arrays import Floats, Ints
from treedsl.kernels.ranks import UNRANKED
from treedsl.kernels.workers import Workers
from treedsl.learn.fit import task_of
from treedsl.learn.grower import Grower, Opened
from treedsl.learn.predictors import Oracle
from treedsl.learn.progress import Progress
from treedsl.learn.regions import Region, Turn
from treedsl.model.splits import CustomSplit
from treedsl.strategies.learner import Plan
from treedsl.strategies.problem import Problem


@attrs.frozen(eq=False)
class Sample:
    """A node's rows. They share its weight equally, so adding more leaves its reach as it was."""

    region: Region
    path: tuple[int, ...]
    weight: float
    values: Floats  # [row, feature]
    bases: Ints  # [row]: the real row that it was made from
    real: Ints  # [row]: its own number if it is real, and else -1
    answers: Ints  # [row]: for the oracle

    def take(self, rows: Ints, turn: Turn) -> "Sample":
        real = self.real[rows]
        return Sample(
            self.region.narrowed(turn, real[real >= 0]),
            (*self.path, turn.branch),
            self.weight * len(rows) / len(self.bases),
            self.values[rows],
            self.bases[rows],
            real,
            self.answers[rows],
        )


@attrs.frozen(eq=False)
class Sampler:
    oracle: Oracle
    rows: int
    budget: float
    seed: int
    workers: Workers
    progress: Progress

    def top_up(self, samples: list[Sample]) -> list[Sample]:
        """One query for all the nodes. Real rows that have no answer yet go first."""
        topped = []
        for sample in samples:
            count = max(self.rows - len(sample.bases), 0)
            rng = np.random.default_rng([self.seed, len(sample.path), *sample.path])
            values, bases = sample.region.draw(count, sample.values, sample.bases, rng)
            unknown = np.full(len(bases), -1)
            parts = zip(
                attrs.astuple(sample, recurse=False)[3:],
                (values, bases, unknown, unknown),
                strict=True,
            )
            topped.append(
                Sample(sample.region, sample.path, sample.weight, *map(np.concatenate, parts))
            )
        new = [sample.answers < 0 for sample in topped]
        asked = np.concatenate([s.values[own] for s, own in zip(topped, new, strict=True)])
        answers = self.oracle.ask(asked, self.budget - len(self.oracle))
        self.progress.reach(len(self.oracle))
        for sample, own, given in zip(
            topped, new, np.split(answers, np.cumsum([own.sum() for own in new])), strict=False
        ):
            sample.answers[own] = given
        return list(map(self._answered, topped))

    def _answered(self, sample: Sample) -> Sample:
        kept = sample.answers >= 0
        if kept.all():
            return sample
        if (sample.real[~kept] >= 0).any():
            raise TreeDSLError(
                f"X has more different rows than the budget of {self.budget:,} queries. "
                "Raise it, or give a sample of X."
            )
        arrays = (array[kept] for array in attrs.astuple(sample, recurse=False)[3:])
        return Sample(sample.region, sample.path, sample.weight, *arrays)

    def problem(self, samples: list[Sample]) -> Problem:
        values = np.concatenate([sample.values.T for sample in samples], axis=1).T
        table = Table.of_matrix(self.oracle.mould.table.schema, values)
        weights = np.concatenate([np.full(len(s.bases), s.weight / len(s.bases)) for s in samples])
        targets = self.oracle.targets(np.concatenate([sample.answers for sample in samples]))
        return Problem(table, UNRANKED, targets, weights, self.seed, self.workers)


class SamplingGrower:
    """Hands each batch of nodes, as a table of its own, to the one grower.

    A node's span is then only its name: (number, number + 1).
    """

    cells_ahead = 0  # Opening a node that is never needed would waste queries.

    def __init__(self, plan: Plan, sampler: Sampler, root: Sample) -> None:
        self.plan, self.sampler, self.samples = plan, sampler, {0: root}
        self.root, self.width = np.array([[0, 1]]), root.values.shape[1]
        self.customs: list[CustomSplit] = []
        self._exponent, self._root_impurity = 0, np.nan

    def top_up(self, spans: Ints) -> list[Sample]:
        numbers = spans[:, 0].tolist()
        samples = self.sampler.top_up([self.samples[number] for number in numbers])
        self.samples.update(zip(numbers, samples, strict=True))
        return samples

    def open(self, spans: Ints, depth: Ints) -> Opened | None:
        if depth[0] and len(self.sampler.oracle) >= self.sampler.budget:
            return None
        samples = self.top_up(spans)
        sizes = np.array([len(sample.bases) for sample in samples])
        task, ends = task_of(self.plan, self.sampler.problem(samples).ranked()), sizes.cumsum()
        task.rows = task.rows[ends.searchsorted(task.rows, "right").argsort(kind="stable")]
        task.customs = self.customs
        if len(task.rows) < ends[-1]:
            raise TreeDSLError("a class weight of 0 cannot be used while sampling at each node.")
        # Each batch scales its targets in its own way, but their losses are compared.
        shift = task.tally.loss_exponent - self._exponent if depth[0] else 0
        task.root_impurity = np.ldexp(self._root_impurity, -shift)
        search = self.plan.finder.prepare(task, task.columns) if task.columns else None
        opened = search and Grower(self.plan, task, search).open(
            np.column_stack([ends - sizes, ends]), depth
        )
        if not depth[0]:
            self._exponent, self._root_impurity = task.tally.loss_exponent, task.root_impurity
        if not opened:
            return None
        task.tally.loss_exponent = self._exponent
        first, children = len(self.samples), iter(opened.children.tolist())
        for which, program, count in zip(opened.which, *opened.splits[1:], strict=True):
            for branch in range(count):
                rows = np.sort(task.rows[slice(*next(children))]) - (ends - sizes)[which]
                turn = self._turn(opened.splits.steps[slice(*program)], branch)
                self.samples[len(self.samples)] = samples[which].take(rows, turn)
        numbers = np.arange(first, len(self.samples))
        return opened._replace(
            nodes=attrs.evolve(opened.nodes, loss=np.ldexp(opened.nodes.loss, shift)),
            gain=np.ldexp(opened.gain, shift),
            children=np.column_stack([numbers, numbers + 1]),
        )

    def _turn(self, steps: Floats, branch: int) -> Turn:
        custom, places = None, self.sampler.oracle.mould.table.schema.places
        columns = steps[steps[:, ops.OP] <= ops.TERM, ops.ARG].astype(int).tolist()
        if steps[0, ops.OP] == ops.CUSTOM:
            custom = self.customs[int(steps[0, ops.ARG])]
            columns = [places[name] for name in custom.features]
        return Turn(steps, custom, frozenset(columns), branch)
