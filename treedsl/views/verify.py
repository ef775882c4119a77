"""Repeats a recorded run, and says what differs."""

from collections.abc import Iterator
from typing import Any

import attrs

from treedsl.errors import TreeDSLError, brief, listing
from treedsl.learn.runs import Digest, Run, record
from treedsl.views.diff import Diff, diff


@attrs.frozen(repr=False)
class Verdict:
    """True if both the data and the model are as recorded."""

    data: tuple[str, ...]  # How the data differs.
    model: Diff
    versions: tuple[str, str]  # Of treedsl: then and now.

    def __bool__(self) -> bool:
        return not self.data and not self.model

    def __repr__(self) -> str:
        lines = [
            f"The data differs: {'; '.join(self.data)}." if self.data else "The data is the same."
        ]
        lines.append(
            f"The model differs:\n{self.model}" if self.model else "The model is the same."
        )
        if self.versions[0] != self.versions[1]:
            lines.append("The run was made by treedsl {}; this is {}.".format(*self.versions))
        return "\n".join(lines)


def verify(run: Run, X: Any, y: Any, *, weights: Any = None, threads: int | None = None) -> Verdict:
    """Fit the run's learner again, with its seed, and compare the data and the model."""
    if not isinstance(run, Run):
        raise TreeDSLError(f"verify takes a run, as made by td.record; got {brief(run)}.")
    again = record(run.learner, X, y, weights=weights, seed=run.seed, threads=threads)
    data = tuple(_differences(run.data, again.data, weights is None))
    return Verdict(data, diff(run.model, again.model), (run.version, again.version))


def _differences(then: Digest, now: Digest, unweighted: bool) -> Iterator[str]:
    old, new = dict(then.columns), dict(now.columns)
    if absent := sorted(old.keys() - new.keys()):
        yield f"it lacks the columns {listing(absent)}"
    if added := sorted(new.keys() - old.keys()):
        yield f"it has the new columns {listing(added)}"
    if then.rows != now.rows:
        yield f"it has {now.rows:,} rows, not {then.rows:,}"
        return
    if changed := [name for name in old if new.get(name, old[name]) != old[name]]:
        yield f"the values in {listing(changed, 30)} have changed"
    if then.target != now.target:
        yield "the target has changed"
    if then.weights != now.weights:
        yield (
            "the run had weights: pass them as weights="
            if unweighted
            else "the weights have changed"
        )
