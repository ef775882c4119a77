"""Follows a printed model by hand, from docs/format.md alone. It shares no code with treedsl."""

import datetime as dt
import json
import math
import re

_TOKENS = re.compile(r';.*|"(?:[^"\\]|\\.)*"|[()]|[^\s()";]+')
_DURATION = re.compile(r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")


def parse(text):
    stack = [[]]
    for token in _TOKENS.findall(text):
        if token == "(":
            stack.append([])
        elif token == ")":
            form = stack.pop()
            stack[-1].append(form)
        elif token[0] != ";":
            stack[-1].append(token)
    return stack[0][0]


def atom(token):
    return float(token) if token in ("inf", "-inf") else json.loads(token)


def constant(token, kind):
    value = atom(token)
    if kind == "time":
        time = dt.datetime.fromisoformat(value)
        return time if time.tzinfo else time.replace(tzinfo=dt.UTC)
    if kind == "clock":
        return dt.time.fromisoformat(value)
    if kind == "duration":
        sign, *parts = _DURATION.fullmatch(value).groups("0")
        days, hours, minutes, seconds = map(float, parts)
        size = dt.timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)
        return -size if sign else size
    return float(value) if kind == "number" else value


class Interpreter:
    def __init__(self, text):
        word, _, features, target, *body = parse(text)
        self.root = body[0] if word == "tree" else [word, *body]
        lines = [line for line in features if isinstance(line, list)]
        self.kinds = {atom(line[1]): line[0] for line in lines}
        self.levels = {atom(line[1]): list(map(atom, line[2:])) for line in lines}
        self.classes = None if target[2] == "number" else list(map(atom, target[2][1:]))
        self.parts = list(map(atom, target[1])) if isinstance(target[1], list) else None

    def predict(self, row):
        if self.classes:
            return self.label(self.root, row)
        numbers = self.numbers(self.root, row, self.parts)
        return numbers if self.parts else numbers[0]

    def probabilities(self, row):
        return self.shares(self.root, row)

    def label(self, node, row):
        if node[0] != "ensemble":
            return atom(self.leaf(node, row)[1])
        scores, _ = self.scores(node, row, self.classes, self.shares)
        return self.classes[scores.index(max(scores))]

    def numbers(self, node, row, parts=None):
        if node[0] != "ensemble":
            value = self.leaf(node, row)[1]
            return list(map(atom, value)) if isinstance(value, list) else [atom(value)]
        scores, votes = self.scores(node, row, parts, lambda *args: self.numbers(*args, parts))
        return scores if node[1][1] == "sum" else [score / votes for score in scores]

    def scores(self, ensemble, row, names, outputs):
        _, (_, combine, *start), *members = ensemble
        scores = list(map(atom, start[1])) if start else [0.0] * len(names or [None])
        votes = 0.0
        for _, *words, node in members:
            options = dict(zip(words[::2], map(atom, words[1::2]), strict=True))
            votes += (vote := options.get(":vote", 1))
            if combine == "sum":
                part = names.index(options[":to"]) if names else 0
                scores[part] += vote * self.numbers(node, row)[0]
            elif combine == "vote":
                scores[names.index(self.label(node, row))] += vote
            else:
                scores = [a + vote * b for a, b in zip(scores, outputs(node, row), strict=True)]
        return scores, votes

    def shares(self, node, row):
        if node[0] == "ensemble":
            scores, total = self.scores(node, row, self.classes, self.shares)
            if node[1][1] == "sum":
                scores = [math.exp(score - max(scores)) for score in scores]
                total = sum(scores)
            return [score / total for score in scores]
        _, label, *rest = self.leaf(node, row)
        if not rest:
            return [float(each == atom(label)) for each in self.classes]
        shares = list(map(atom, rest[1]))
        return [share / sum(shares) for share in shares] if rest[0] == ":weights" else shares

    def leaf(self, node, row):
        while node[0] != "leaf":
            if node[0] == "if":
                node = node[2] if self.passes(node[1], row) else node[3]
            else:
                node = self.branch(atom(node[1]), node[2:], row)
        return node

    def branch(self, name, branches, row):
        taken = {}
        for values, child in branches:
            for token in [values] if isinstance(values, str) else values:
                if token in ("else", "missing"):
                    taken[token] = child
                elif constant(token, self.kinds[name]) == row[name]:
                    return child
        return taken.get("missing", taken["else"]) if row[name] is None else taken["else"]

    def passes(self, test, row):
        match test:
            case ["not", inner]:
                return not self.passes(inner, row)
            case ["and", *tests]:
                return all(self.passes(each, row) for each in tests)
            case ["or", *tests]:
                return any(self.passes(each, row) for each in tests)
            case ["at-least", count, *tests]:
                return sum(self.passes(each, row) for each in tests) >= int(count)
            case ["missing", name]:
                return row[atom(name)] is None
            case ["in", name, *tokens]:
                return row[atom(name)] in [constant(t, self.kinds[atom(name)]) for t in tokens]
            case [sign, ["+", *terms], token]:
                value, bound = 0.0, constant(token, "number")
                for _, factor, name in terms:
                    if row[atom(name)] is None:
                        return False
                    value += atom(factor) * row[atom(name)]
            case [sign, name, token]:
                value, bound = row[atom(name)], constant(token, self.kinds[atom(name)])
                levels = self.levels[atom(name)]
                if value is None or (levels and value not in levels):
                    return False
                if levels:
                    value, bound = levels.index(value), levels.index(bound)
        return value <= bound if sign == "<=" else value > bound
