"""Ensembles as text, and back. One header serves all the trees."""

import sys
from typing import Any

import attrs

from treedsl.data.schema import Classes, Schema, Target
from treedsl.data.values import typed
from treedsl.errors import listing
from treedsl.model.base import Model
from treedsl.model.ensemble import COMBINATIONS, MOST_NESTED, SCORE, Ensemble
from treedsl.model.tree import Tree
from treedsl.model.writer import Writer
from treedsl.text.atoms import NUMBER, amount, check_end, expected, head, spell, value_at
from treedsl.text.members import MemberWriter
from treedsl.text.print_tree import header_lines, node_lines
from treedsl.text.read_header import HEADS, Header, at, read_header
from treedsl.text.read_tree import read_root, read_tree
from treedsl.text.syntax import NODES, Fault, Form
from treedsl.text.vocabulary import Vocabulary

_COMBINE = "(combine mean), (combine vote) or (combine sum :start (NUMBER ...))"
_MEMBER = "(member :vote NUMBER NODE)"


def model_lines(model: Model) -> list[str]:
    word = "tree" if isinstance(model, Tree) else "ensemble"
    lines = [f"({word}", *header_lines(model), *_body(model, 1)]
    lines[-1] += ")"
    return lines


def _body(model: Any, depth: int) -> list[str]:
    if isinstance(model, Tree):
        return node_lines(model, depth)
    indent = "  " * depth
    lines = [indent + combination(model)]
    for number, tree in enumerate(model.trees):
        nested = isinstance(tree, Ensemble)
        lines += (indent + member(model, number), *[f"{indent}  (ensemble"] * nested)
        lines += _body(tree, depth + 1 + nested)
        lines[-1] += ")" * (1 + nested)
    return lines


def _part_names(target: Target) -> tuple[Any, ...]:
    if isinstance(target, Classes):
        return target.labels
    return target.name if isinstance(target.name, tuple) else ()


def combination(model: Ensemble) -> str:
    start = f" :start ({' '.join(map(amount, model.start))})" * (model.combine == "sum")
    return f"(combine {model.combine}{start})"


def member(model: Ensemble, number: int) -> str:
    names = _part_names(model.target) if model.combine == "sum" else ()
    part = f" :to {spell(names[model.parts[number]])}" if names else ""
    return f"(member :vote {amount(model.votes[number])}{part}"


def read_model(form: Form, vocabulary: Vocabulary) -> Model:
    if form[0] == "tree":
        return read_tree(form, vocabulary)
    end = next((i for i in range(1, len(form)) if head(form[i]) not in HEADS), len(form))
    header = read_header(form, end)
    if header.features is None or header.target is None:
        raise expected("the (features ...) and the (target ...) of the ensemble", form, end, HEADS)
    with at(form):
        schema, _ = Writer(header.features).finish(header.by_position)
    return _read_body(form, end, header, schema, vocabulary, 1)


def _read_body(
    form: Form, first: int, header: Header, schema: Schema, vocabulary: Vocabulary, nesting: int
) -> Model:
    if nesting > MOST_NESTED:
        raise Fault(f"ensembles can be nested at most {MOST_NESTED} deep", form)
    assert header.target is not None
    combine, start = _read_combination(form, first, header)
    sums = combine == "sum"
    own = attrs.evolve(header, target=SCORE, class_places=[]) if sums else header
    names = _part_names(header.target) if sums else ()
    places = {typed(name): place for place, name in enumerate(names)}
    trees, votes, parts = [], [], []
    for index in range(first + 1, max(len(form), first + 2)):
        if index == len(form) or head(entry := form[index]) != "member":
            raise expected(_MEMBER, form, index, ["member"])
        vote, part = _read_options(entry, names, places, sums)
        if head(entry[-1]) == "ensemble":
            trees.append(_read_body(entry[-1], 1, own, schema, vocabulary, nesting + 1))
        else:
            trees.append(read_root(entry, own, MemberWriter(schema), vocabulary, len(form)))
        votes.append(vote)
        parts.append(part)
    with at(form):
        return Ensemble(trees, votes, combine, header.target, start, parts)


def _read_combination(form: Form, index: int, header: Header) -> tuple[str, list[float] | None]:
    if index == len(form) or head(line := form[index]) != "combine":
        raise expected(_COMBINE, form, index, ["combine"])
    if len(line) < 2 or line[1] not in COMBINATIONS:
        raise expected(" or ".join(COMBINATIONS), line, 1, COMBINATIONS)
    if line[1] == "vote" and not isinstance(header.target, Classes):
        raise expected("mean or sum, since only classes can be voted for", line, 1)
    starts = line[1] == "sum" and line[2:3] == [":start"]
    check_end(line, 2 + 2 * starts, _COMBINE)
    if not starts:
        return line[1], None
    width = header.target.width if header.target else 0
    if len(line) < 4 or not isinstance(line[3], list) or len(line[3]) != width:
        raise expected(f"a list of {width} numbers", line, 3)
    places = header.class_places or range(width)
    return line[1], [_finite_at(line[3], place) for place in places]


def _finite_at(form: Form, index: int, positive: bool = False) -> float:
    what = "a finite number" + " above 0" * positive
    value = value_at(form, index, what, NUMBER)
    if abs(value) > sys.float_info.max or (positive and value <= 0):
        raise expected(what, form, index)
    return float(value)


def _read_options(
    entry: Form, names: tuple[Any, ...], places: dict[Any, int], sums: bool
) -> tuple[float, int]:
    keywords, found = [":vote", *[":to"] * bool(names)], {}
    for index in range(1, len(entry) - 1, 2):
        if head(entry[index]) in (*NODES, "ensemble"):
            message = "a member holds one node, last. Look for a misplaced bracket before this"
            raise Fault(message, entry, index + 1)
        if entry[index] not in keywords or entry[index] in found:
            raise expected(
                f"{' or '.join(keywords)}, once, and then one node", entry, index, keywords
            )
        found[entry[index]] = index + 1
    if len(entry) % 2:
        raise expected("a node", entry, len(entry))
    vote = _finite_at(entry, found[":vote"], positive=not sums) if ":vote" in found else 1.0
    if not names:
        return vote, 0
    what = f":to and one of {listing(names)}"
    if ":to" not in found or (name := typed(value_at(entry, found[":to"], what))) not in places:
        raise expected(what, entry, found.get(":to", 1))
    return vote, places[name]
