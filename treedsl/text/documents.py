"""Whole texts: each holds one tree, ensemble, learner or run."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from treedsl.errors import ParseError, TreeDSLError, brief
from treedsl.learn.runs import Run
from treedsl.model.base import Model
from treedsl.strategies.learner import Learner, Wrapper
from treedsl.text.atoms import expected, head
from treedsl.text.ensembles import model_lines, read_model
from treedsl.text.learners import learner_lines, read_learner
from treedsl.text.print_tree import NOTE
from treedsl.text.runs import read_run, run_lines
from treedsl.text.syntax import MOST_TEXT, Fault, explain, parse
from treedsl.text.vocabulary import Vocabulary

_HEADS = ("tree", "ensemble", "learner", "run")


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A large tree makes millions of objects and no cycles; looking for some doubles the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def check_size(size: int, source: str) -> None:
    if size > MOST_TEXT:
        raise ParseError(f"{source} is larger than the limit for text, 1 GiB.")


@_collector_paused()
def write(value: Any, vocabulary: Vocabulary) -> str:
    match value:
        case Model():
            return "\n".join([NOTE, *model_lines(value), ""])
        case Learner() | Wrapper():
            return "\n".join([*learner_lines(value, vocabulary), ""])
        case Run():
            return "\n".join([*run_lines(value, vocabulary), ""])
    raise TreeDSLError(f"only a model, a learner or a run has a text form; got {brief(value)}.")


@_collector_paused()
def read(text: str, source: str, vocabulary: Vocabulary) -> Any:
    check_size(len(text), source)
    text = text.removeprefix("\ufeff")
    top = parse(text, source)
    try:
        word = head(top[0]) if top else None
        if word not in _HEADS:
            raise expected("(tree ...), (ensemble ...), (learner ...) or (run ...)", top, 0, _HEADS)
        if len(top) > 1:
            message = f"this comes after the end of the {word}. Look for a closing bracket too many"
            raise Fault(f"{message} before it", top, 1)
        if word in ("tree", "ensemble"):
            return read_model(top[0], vocabulary)
        return (read_learner if word == "learner" else read_run)(top[0], vocabulary)
    except Fault as fault:
        raise explain(fault, top, text, source) from None
