"""An ensemble as it stood after each round."""

from collections.abc import Iterator
from numbers import Real
from typing import Any

from treedsl.data.containers import is_record
from treedsl.errors import TreeDSLError, brief
from treedsl.kernels.workers import ALONE
from treedsl.model.base import as_answers
from treedsl.model.ensemble import Ensemble
from treedsl.model.predict import check_classifies, only_answer, read_for


def _check_ensemble(model: object) -> None:
    if not isinstance(model, Ensemble):
        raise TreeDSLError(f"expected an ensemble; got {brief(model)}.")


def first(model: Ensemble, rounds: int) -> Ensemble:
    """The ensemble of the first trees. A round is one tree, or in boosting one for each class."""
    _check_ensemble(model)
    is_number = isinstance(rounds, Real) and not isinstance(rounds, bool)
    if not is_number or rounds not in range(1, model.n_rounds + 1):
        raise TreeDSLError(
            f"rounds must be a whole number from 1 to {model.n_rounds}; got {brief(rounds)}."
        )
    kept = slice(model.round_ends[int(rounds) - 1])
    trees, votes, parts = model.trees[kept], model.votes[kept], model.parts[kept]
    return Ensemble(trees, votes, model.combine, model.target, model.start, parts)


def staged_predict(model: Ensemble, X: Any, *, proba: bool = False) -> Iterator[Any]:
    """What `predict`, or `predict_proba`, gives after each round, for the work of one call."""
    _check_ensemble(model)
    if proba:
        check_classifies(model)
    table, ends = read_for(model, X), set(model.round_ends)

    def stages() -> Iterator[Any]:
        running = zip(model.running_scores(table, ALONE), model.running_votes, strict=True)
        for count, (scores, votes) in enumerate(running, 1):
            if count in ends:
                decides = model.classes and not proba
                said = (model.choices_from if decides else model.outputs_from)(scores, votes)
                said = said if proba else as_answers(model.target, said)
                yield only_answer(said) if is_record(X) else said

    return stages()
