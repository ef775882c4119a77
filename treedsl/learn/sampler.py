"""Growth on made-up rows: each node is topped up and labelled just before the grower opens it."""

import attrs
import numpy as np

from treedsl.data.table import Table
from treedsl.kernels import steps as ops
from treedsl.kernels.arrays import Floats, Ints
from treedsl.kernels.ranks import UNRANKED
from treedsl.kernels.workers import Workers
from treedsl.learn.fit import task_of
from treedsl.learn.grower import Grower, Opened
from treedsl.learn.oracle import Oracle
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
    answers: Ints  # [row]: for the oracle. The last rows may have none yet.

    def answered(self, new: Ints) -> "Sample":
        """Rows that the budget left without an answer are dropped."""
        answers = np.append(self.answers, new)
        kept = slice(None) if (new >= 0).all() else answers >= 0
        arrays = self.values[kept], self.bases[kept], self.real[kept], answers[kept]
        return Sample(self.region, self.path, self.weight, *arrays)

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
    seed: int
    workers: Workers

    def top_up(self, samples: list[Sample]) -> list[Sample]:
        """One query for all the nodes. Real rows that have no answer yet go first."""
        samples = list(map(self._drawn, samples))
        new = [sample.values[len(sample.answers) :] for sample in samples]
        needed = sum(int((s.real[len(s.answers) :] >= 0).sum()) for s in samples)
        answers = self.oracle.ask(_stacked(new), needed)
        return list(
            map(Sample.answered, samples, np.split(answers, np.cumsum(list(map(len, new)))))
        )

    def _drawn(self, sample: Sample) -> Sample:
        if (count := self.rows - len(sample.bases)) <= 0:
            return sample
        values, bases = sample.region.draw(count, sample.values, sample.bases, self.rng(sample))
        return attrs.evolve(
            sample,
            values=np.concatenate([sample.values, values]),
            bases=np.append(sample.bases, bases),
            real=np.append(sample.real, np.full(len(bases), -1)),
        )

    def rng(self, sample: Sample) -> np.random.Generator:
        return np.random.default_rng([self.seed, len(sample.path), *sample.path])

    def problem(self, samples: list[Sample]) -> Problem:
        values = _stacked([sample.values for sample in samples])
        table = Table.of_matrix(self.oracle.mould.table.schema, values)
        weights = np.concatenate([np.full(len(s.bases), s.weight / len(s.bases)) for s in samples])
        targets = self.oracle.targets(np.concatenate([sample.answers for sample in samples]))
        # Random finders key a node by its span, and spans recur from batch to batch.
        seed = int(self.rng(samples[0]).integers(2**62)) if samples[0].path else self.seed
        return Problem(table, UNRANKED, targets, weights, seed, self.workers)


def _stacked(parts: list[Floats]) -> Floats:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


class SamplingGrower:
    """Hands each batch of nodes, as a table of its own, to the one grower.

    A node's span is then only its name: (number, number + 1).
    """

    cells_ahead = 0  # Opening a node that is never needed would waste queries.

    def __init__(self, plan: Plan, sampler: Sampler, root: Sample) -> None:
        self.plan, self.sampler, self.samples = plan, sampler, {0: root}
        self.root, self.width = np.array([[0, 1]]), root.values.shape[1]
        self.customs: list[CustomSplit] = []
        self._parents = [-1]
        self._exponent, self._root_impurity = 0, np.nan

    def top_up(self, spans: Ints) -> list[Sample]:
        numbers = spans[:, 0].tolist()
        for number in numbers:  # A node whose child is needed will never be a leaf.
            self.samples.pop(self._parents[number], None)
        samples = self.sampler.top_up([self.samples[number] for number in numbers])
        self.samples.update(zip(numbers, samples, strict=True))
        return samples

    def open(self, spans: Ints, depth: Ints) -> Opened | None:
        if depth[0] and len(self.sampler.oracle) >= self.sampler.oracle.budget:
            return None
        samples = self.top_up(spans)
        sizes = np.array([len(sample.bases) for sample in samples])
        task, ends = task_of(self.plan, self.sampler.problem(samples).ranked()), sizes.cumsum()
        task.rows = task.rows[ends.searchsorted(task.rows, "right").argsort(kind="stable")]
        task.customs = self.customs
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
        first, children = len(self._parents), iter(opened.children.tolist())
        for which, program, count in zip(opened.which, *opened.splits[1:], strict=True):
            for branch in range(count):
                rows = np.sort(task.rows[slice(*next(children))]) - (ends - sizes)[which]
                turn = self._turn(opened.splits.steps[slice(*program)], branch)
                self.samples[len(self._parents)] = samples[which].take(rows, turn)
                self._parents.append(int(spans[which, 0]))
        numbers = np.arange(first, len(self._parents))
        return opened._replace(
            nodes=attrs.evolve(
                opened.nodes,
                loss=np.ldexp(opened.nodes.loss, shift),
                margin=np.ldexp(opened.nodes.margin, shift),
            ),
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
