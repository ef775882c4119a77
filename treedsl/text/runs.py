"""Recorded runs as text, and back."""

from typing import Any

from treedsl.learn.runs import Digest, Run
from treedsl.text.atoms import TEXT, WHOLE, check_end, expected, head, quote, value_at
from treedsl.text.ensembles import model_lines, read_model
from treedsl.text.learners import learner_lines, read_learner
from treedsl.text.print_tree import NOTE
from treedsl.text.read_header import check_format
from treedsl.text.syntax import FORMAT, Form
from treedsl.text.vocabulary import Vocabulary

_PARTS = ("format", "version", "seed", "data", "learner", "tree")
_DIGEST = "a digest in quotes"


def run_lines(run: Run, vocabulary: Vocabulary) -> list[str]:
    data = run.data
    lines = [
        f"(format {FORMAT})",
        f"(version {quote(run.version)})",
        f"(seed {run.seed})",
        "(data",
        f"  (rows {data.rows})",
        f"  (target {quote(data.target)})",
        f"  (weights {quote(data.weights)})",
        *(f"  (column {quote(name)} {quote(digest)})" for name, digest in data.columns),
    ]
    lines[-1] += ")"
    lines += (*learner_lines(run.learner, vocabulary), NOTE, *model_lines(run.model))
    lines[-1] += ")"
    return ["(run", *(f"  {line}" for line in lines)]


def _part(form: Form, index: int, word: str) -> Form:
    if index >= len(form) or head(form[index]) not in (
        word,
        "ensemble" if word == "tree" else word,
    ):
        raise expected(f"({word} ...)", form, index, [word])
    part: Form = form[index]
    return part


def _only(form: Form, what: str, types: tuple[type, ...]) -> Any:
    check_end(form, 2, f"({form[0]} VALUE)")
    return value_at(form, 1, what, types)


def _column(form: Form) -> tuple[str, str]:
    check_end(form, 3, '(column "name" "digest")')
    return value_at(form, 1, "a name in quotes", TEXT), value_at(form, 2, _DIGEST, TEXT)


def read_run(form: Form, vocabulary: Vocabulary) -> Run:
    check_format(form)
    _, version, seed, data, learner, tree = (_part(form, *part) for part in enumerate(_PARTS, 1))
    check_end(form, len(_PARTS) + 1, "(run ... (tree ...))")
    columns = (_part(data, index, "column") for index in range(4, len(data)))
    digest = Digest(
        _only(_part(data, 1, "rows"), "a whole number", WHOLE),
        _only(_part(data, 2, "target"), _DIGEST, TEXT),
        _only(_part(data, 3, "weights"), _DIGEST, TEXT),
        tuple(map(_column, columns)),
    )
    return Run(
        read_learner(learner, vocabulary),
        _only(seed, "a whole number", WHOLE),
        _only(version, "a version in quotes", TEXT),
        digest,
        read_model(tree, vocabulary),
    )
