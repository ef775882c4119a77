"""A model as the source of a Python module."""

import ast
import functools
import inspect
from collections.abc import Iterator, Sequence
from typing import Any

from treedsl.data.schema import Classes, Feature
from treedsl.data.values import CODED, TEMPORAL, Kind, Value, kind_of, to_float
from treedsl.model.base import Model
from treedsl.model.ensemble import Ensemble
from treedsl.model.tree import Tree
from treedsl.views import python_runtime
from treedsl.views.export import Chain, Outline, Speller

_MOST_ADDED = 100  # Python's compiler recurses on a + b + c.
_DOCSTRING = '''"""A model exported by treedsl. It needs only the standard library.

Each public function takes one record: a mapping from the names in COLUMNS to values. None, NaN and
NaT are missing, and a comparison with a missing value is false. Each tree below gives the number of
its leaf, its label (None for a regressor), and its probabilities or numbers.
"""'''


def to_python(model: Model) -> str:
    """The source of a module with `predict`, `leaf` and, for a classifier, `predict_proba`.

    Each takes one record. The module imports only the standard library.
    """
    return _Module(model).source()


class _Module(Speller[str]):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.model = model
        self.functions: list[str] = []
        self.needed: set[str] = set()
        self.times_named: list[str] = []

    def use(self, name: str) -> str:
        self.needed.add(name)
        return name

    def source(self) -> str:
        model, target = self.model, self.model.target
        name = "ensemble" if isinstance(model, Ensemble) else "tree"
        self.define(name, model)
        width = f", {len(model.features)}" * model.schema.by_position
        said = f"{name}({self.use('read')}(record, COLUMNS{width}))"
        if isinstance(target, Classes):
            constants = [f"CLASSES = {target.labels!r}"]
            public = {
                "predict": ("The label.", "[1]"),
                "predict_proba": ("The probability of each of CLASSES.", "[2]"),
            }
        elif target.is_vector:
            constants = [f"PARTS = {target.name!r}"]
            public = {"predict": ("A number for each of PARTS.", "[2]")}
        else:
            constants, public = [], {"predict": ("The number.", "[2][0]")}
        which = "each tree's leaf" if isinstance(model, Ensemble) else "the leaf"
        public["leaf"] = (f"The number of {which}: its place in the model's text, from 0.", "[0]")
        columns = (f"    {n!r}: {self.use(_reader(f))}," for n, f in self.features.items())
        table = "\n".join(["COLUMNS = {", *columns, "}"])
        imports, helpers = _carried(self.needed)
        sections = [
            "\n\n".join([_DOCSTRING, "\n".join(imports), *constants]),
            *(
                f'def {function}(record):\n    """{doc}"""\n    return {said}{index}'
                for function, (doc, index) in public.items()
            ),
            *self.functions,
            *helpers,
            table,
        ]
        return "\n\n\n".join(sections) + "\n"

    def define(self, name: str, model: Model) -> None:
        if isinstance(model, Tree):
            body = self.statements(self.leaves(model), "    ")
            self.functions.append("\n".join([f"def {name}(x):", *body]))
            return
        assert isinstance(model, Ensemble)
        sums, stem = model.combine == "sum", name.replace("ensemble", "tree")
        names = [f"{stem}_{number}" for number in range(len(model.trees))]
        arguments = ["x", "CLASSES" if model.classes else "None", *[repr(model.start)] * sums]
        arguments += (
            f"({vote!r}, {member}{f', {part}' * sums})"
            for vote, member, part in zip(model.votes, names, model.parts, strict=True)
        )
        lines = "".join(f"        {argument},\n" for argument in arguments)
        combine = self.use(f"{model.combine}_of")
        self.functions.append(f"def {name}(x):\n    return {combine}(\n{lines}    )")
        for member, tree in zip(names, model.trees, strict=True):
            self.define(member, tree)

    def leaves(self, tree: Tree) -> Any:
        outline, numbers, classes = Outline(tree), tree.leaf_numbers.tolist(), tree.classes

        def said(leaf: int) -> str:
            model = outline.models[leaf]
            if model is None:
                label = classes[outline.choices[leaf]] if classes else None
                return f"{numbers[leaf]}, {label!r}, {tuple(outline.outputs[leaf])!r}"
            formulas = ", ".join(map(self.formula, model.formulas))
            self.times_named.clear()
            if classes:
                return f"{self.use('logistic')}({numbers[leaf]}, CLASSES, {formulas})"
            return f"{numbers[leaf]}, None, ({formulas}{',' * (len(model.formulas) == 1)})"

        return outline.chained(said)

    def statements(self, body: Any, indent: str) -> Iterator[str]:
        if isinstance(body, Chain):
            for test, expected, then in reversed(body.arms_from_last):
                condition = self.test(test, expected)
                note = f"  # {', '.join(self.times_named)}" if self.times_named else ""
                self.times_named.clear()
                yield f"{indent}if {condition}:{note}"
                yield from self.statements(then, indent + "    ")
            body = body.otherwise
        yield f"{indent}return {body}"

    def literal(self, value: Value) -> str:
        if type(value) not in (float, str, int, bool) and kind_of(value) in TEMPORAL:
            self.times_named.append(str(value))
            value = to_float(value)
        return self.number(value) if isinstance(value, float) else repr(value)

    def number(self, value: float) -> str:
        return repr(value).replace("inf", self.use("math") + ".inf")

    def value(self, feature: Feature) -> str:
        return f"x[{feature.name!r}]"

    def missing(self, feature: Feature) -> str:
        return f"{self.use('missing')}({self.value(feature)})"

    def member(self, feature: Feature, values: Sequence[Value]) -> str:
        listed = ", ".join(map(self.literal, values))
        if len(values) == 1:
            return f"{self.value(feature)} == {listed}"
        return f"{self.value(feature)} in {{{listed}}}" if values else "False"

    def compare(self, value: str, above: bool, bound: Value) -> str:
        return f"{value} {'>' if above else '<='} {self.literal(bound)}"

    def negation(self, test: str) -> str:
        return f"not {test}"

    def joined(self, word: str, tests: Sequence[str]) -> str:
        return f"({f' {word} '.join(tests)})"

    def at_least(self, count: int, tests: Sequence[str]) -> str:
        return f"{self.use('at_least')}({count}, {', '.join(tests)})"

    def indicator(self, test: str) -> str:
        return f"({test})"

    def filled(self, value: str, fill: float) -> str:
        return f"{self.use('filled')}({value}, {fill!r})"

    def times(self, coefficient: float, value: str) -> str:
        return f"{coefficient!r} * {value}"

    def total(self, terms: Sequence[str]) -> str:
        if len(terms) > _MOST_ADDED:
            return f"{self.use('add')}({', '.join(terms)})"
        return " + ".join(terms)


def _reader(feature: Feature) -> str:
    if feature.kind in CODED and feature.levels:
        return "text" if isinstance(feature.levels[0], str) else "code"
    return "anything" if feature.kind in CODED or feature.kind is Kind.ANY else feature.kind.value


@functools.cache
def _runtime() -> dict[str, tuple[str, set[str]]]:
    """For each name that the runtime defines or imports, its source and the names that it uses."""
    lines, found = inspect.getsource(python_runtime).splitlines(), {}
    for node in ast.parse("\n".join(lines)).body[1:]:
        inside = list(ast.walk(node))
        names = [part.id for part in inside if isinstance(part, ast.Name)]
        defined = [part.name for part in inside if isinstance(part, ast.FunctionDef | ast.alias)]
        source = "\n".join(lines[node.lineno - 1 : node.end_lineno])
        found[(defined or names)[0]] = source, set(names)
    return found


def _carried(names: set[str]) -> tuple[list[str], list[str]]:
    """The imports and the definitions that `names` need."""
    runtime, wanted = _runtime(), set[str]()
    while new := (names & runtime.keys()) - wanted:
        wanted |= new
        names = {name for each in new for name in runtime[each][1]}
    sources = [source for name, (source, _) in runtime.items() if name in wanted]
    count = sum(source.startswith(("import ", "from ")) for source in sources)
    return sources[:count], sources[count:]
