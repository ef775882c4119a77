"""Reads the lines that come before a tree's root."""

from collections.abc import Iterator
from contextlib import contextmanager

import attrs

from treedsl.data.schema import Classes, Feature, Numbers, Target, position_names
from treedsl.data.values import Kind
from treedsl.errors import TreeDSLError
from treedsl.text.atoms import TEXT, WHOLE, check_end, expected, head, value_at
from treedsl.text.syntax import FORMAT, NODES, Fault, Form

HEADS = ("format", "features", "target")
_KINDS = [kind.value for kind in Kind]
_NAME = "a name in quotes"


@attrs.define
class Header:
    features: list[Feature] | None = None
    kinds: dict[str, Kind] = attrs.Factory(dict)  # As declared, or else as the tests imply.
    by_position: bool = False
    target: Target | None = None
    # Where each class, in sorted order, stands in the text's lists; empty if that is their order.
    class_places: list[int] = attrs.Factory(list)


@contextmanager
def at(form: Form, index: int | None = None) -> Iterator[None]:
    """Place any error from the model's own checks."""
    try:
        yield
    except TreeDSLError as error:
        raise Fault(str(error), form, index) from None


def check_format(form: Form) -> None:
    """Look at the version before anything else, since a newer one may differ in any other way."""
    for item in form:
        if head(item) == "format":
            version = value_at(item, 1, "a format version, such as 1", WHOLE)
            if version > FORMAT:
                message = (
                    f"this text is in format {version}, but this treedsl reads up to {FORMAT}."
                )
                raise Fault(f"{message} Upgrade treedsl to open it", item, 1)
            if version < 1:
                raise expected("a format version, such as 1", item, 1)
            check_end(item, 2, "(format 1)")


def read_header(tree: Form, end: int) -> Header:
    check_format(tree)
    header, seen = Header(), set()
    for index in range(1, end):
        form, word = tree[index], head(tree[index])
        if word in NODES:
            message = "this comes after the tree's root. Look for a closing bracket too many before"
            raise Fault(f"{message} it", tree, index + 1)
        if word not in HEADS:
            raise expected("(format ...), (features ...) or (target ...)", tree, index, HEADS)
        if word in seen:
            raise Fault(f"there can be only one ({word} ...)", form)
        seen.add(word)
        if word == "features":
            _read_features(form, header)
        elif word == "target":
            _read_target(form, header)
    return header


def _read_features(form: Form, header: Header) -> None:
    header.by_position = form[1:2] == [":by"]
    if header.by_position and form[2:3] != ["position"]:
        raise expected("the word position", form, 2)
    features: dict[str, Feature] = {}
    for index in range(3 if header.by_position else 1, len(form)):
        line = form[index]
        if head(line) not in _KINDS:
            raise expected(
                f'a column such as (number "age"): {", ".join(_KINDS)}', form, index, _KINDS
            )
        name = value_at(line, 1, _NAME, TEXT)
        if name in features:
            raise Fault("this column is listed twice", line, 1)
        if line[0] != Kind.ORDERED:
            check_end(line, 2, f'({line[0]} "name"). Only an ordered column lists levels')
        count = max(len(line), 3 * (line[0] == Kind.ORDERED))
        what = "the levels, least first"
        levels = [value_at(line, i, what, (str, int, float)) for i in range(2, count)]
        with at(line):
            features[name] = Feature(name, line[0], levels)
    if header.by_position and tuple(features) != position_names(len(features)):
        raise Fault('columns matched by position must be "x0", "x1", ... in that order', form)
    header.features = list(features.values())
    header.kinds = {name: feature.kind for name, feature in features.items()}


def _read_target(form: Form, header: Header) -> None:
    usage = '(target "name" (classes "a" "b")) or (target "name" number)'
    check_end(form, 3, usage)
    if form[2:] == ["number"]:
        names = form[1]
        with at(form, 1):
            header.target = Numbers(
                [value_at(names, i, _NAME, TEXT) for i in range(len(names) or 1)]
                if isinstance(names, list)
                else value_at(form, 1, _NAME, TEXT)
            )
        return
    name = value_at(form, 1, _NAME, TEXT)
    if len(form) < 3 or head(form[2]) != "classes":
        raise expected(f"the kind of target, as in {usage}", form, 2, ("classes", "number"))
    labels = [value_at(form[2], i, "a label") for i in range(1, max(len(form[2]), 2))]
    with at(form, 2):
        header.target = Classes(name, labels)
    if labels != sorted(labels):
        header.class_places = sorted(range(len(labels)), key=labels.__getitem__)
