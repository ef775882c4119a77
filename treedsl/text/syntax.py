"""From text to nested lists of tokens, and from a fault in those back to a place in the text.

Tokens carry no positions, which keeps reading quick. Only an error pays for finding one.
"""

import itertools
import re
from collections.abc import Iterator
from typing import Any, TypeAlias

import attrs

from treedsl.errors import ParseError

FORMAT = 1
MOST_TEXT = 1 << 30
MOST_DEPTH = 100_000
NODES = ("leaf", "if", "case", "linear", "logistic", "model", "branch")
# A case takes two brackets a level, and a test or a header a few more.
_MOST_BRACKETS = 2 * MOST_DEPTH + 200
_CHUNK = 1 << 18
_SHOWN = 100  # Characters of a line, in an error.

_SPELLING = r'[()]|[^\s()";]++|"[^"\\\r\n]*+(?:\\[^\r\n]?[^"\\\r\n]*+)*+"?|;[^\r\n]*+'
_TOKEN = re.compile(_SPELLING)
_TOKEN_AND_SPACE = re.compile(rf"({_SPELLING})\s*+")  # Skips indentation faster than a search.

Form: TypeAlias = list[Any]  # Of tokens, as they are spelt, and other forms.


class Fault(Exception):
    """Item `index` of `form` is wrong; one past the end means its closing bracket."""

    def __init__(self, message: str, form: Form, index: int | None = None) -> None:
        super().__init__(message)
        self.form, self.index = form, index


def _chunks(text: str) -> Iterator[list[str]]:
    """Tokens, a few at a time, so that text past a limit is refused before it fills memory."""
    start, size = 0, _CHUNK
    while start + size < len(text):
        tokens = _TOKEN_AND_SPACE.findall(text, start, start + size)
        if len(tokens) == 1 and text.startswith(tokens[0], start) and len(tokens[0]) == size:
            size *= 2
            continue
        end = start + size
        # The last token may have been cut short.
        start = end - len(tokens.pop()) if tokens and text.endswith(tokens[-1], 0, end) else end
        size = _CHUNK
        yield tokens
    yield _TOKEN_AND_SPACE.findall(text, start)


def parse(text: str, source: str) -> Form:
    """The top-level items of the text."""
    top: Form = []
    current = top
    outer: list[Form] = []
    for token in itertools.chain.from_iterable(_chunks(text)):
        if token == "(":
            outer.append(current)
            current.append(current := [])
            if len(outer) > _MOST_BRACKETS:
                message = f"this is nested too deeply. A tree can have {MOST_DEPTH:,} levels."
                raise explain(Fault(message, current), top, text, source)
        elif token == ")":
            if not outer:
                message = "this bracket closes nothing. Remove it, or look for one too many before."
                raise explain(Fault(message, top, len(top)), top, text, source)
            current = outer.pop()
        elif token[0] != ";":
            current.append(token)
    if outer:
        raise _unclosed(text, source, len(outer))
    return top


def _tokens(text: str) -> Iterator[re.Match[str]]:
    return (match for match in _TOKEN.finditer(text) if match[0][0] != ";")


@attrs.define
class _Open:
    """A form whose closing bracket has not come yet."""

    offset: int
    indent: int  # Of its line.
    word: str = ""
    room: int = 0  # For how many more nodes.


_ROOM = {"tree": 1, "member": 1, "if": 2}


def _unclosed(text: str, source: str, count: int) -> ParseError:
    """Later brackets close the wrong forms, so the one that lacks its own has to be guessed.

    It is the first to hold a node that it has no room for, or a line indented no more than its own.
    """
    opened: list[_Open] = []
    indent = end = 0
    suspect = None
    for match in _tokens(text):
        token, gap = match[0], text[end : match.start()]
        if token[0] == '"' and not is_closed_string(token):
            return located(UNCLOSED_STRING, text, source, *match.span())
        if "\n" in gap or not end:
            indent = len(gap.rpartition("\n")[2].expandtabs())
            if token == "(" and opened and 0 < indent <= opened[-1].indent < 64:
                suspect = suspect or opened[-1]
        if opened and not opened[-1].word:
            opened[-1].word = token
            opened[-1].room += _ROOM.get(token, 0)
            if token in NODES and len(opened) > 1:
                opened[-2].room -= 1
                suspect = suspect or (opened[-2] if opened[-2].room < 0 else None)
        if token == "(":
            is_branch = bool(opened) and opened[-1].word == "case"
            opened.append(_Open(match.start(), indent, room=is_branch))
        elif token == ")":
            opened.pop()
        end = match.end()
    start = (suspect or opened[-1]).offset
    missing = "a closing bracket is" if count == 1 else f"{count} closing brackets are"
    return located(
        f"this bracket is never closed: {missing} missing.", text, source, start, start + 1
    )


UNCLOSED_STRING = 'this string is never closed. End it with " on the same line.'


def is_closed_string(token: str) -> bool:
    body = token[1:-1]
    return len(token) > 1 and token[-1] == '"' and (len(body) - len(body.rstrip("\\"))) % 2 == 0


def explain(fault: Fault, top: Form, text: str, source: str) -> ParseError:
    number = _count_tokens(top, fault.form, fault.index)
    found = list(itertools.islice(_tokens(text), number, number + 2))
    start, end = found[0].span() if found else (len(text.rstrip()),) * 2
    if len(found) == 2 and found[0][0] == "(" and found[1].start() == end and found[1][0] != "(":
        end = found[1].end()
    return located(str(fault), text, source, start, end)


def _count_tokens(top: Form, form: Form, index: int | None) -> int:
    """How many tokens come before the fault."""
    count = 0
    walking = [(top, 0)]
    while walking:
        current, at = walking.pop()
        if current is form and at == (index or 0):
            return count - (index is None and form is not top)
        count += 1
        if at < len(current):
            walking.append((current, at + 1))
            if isinstance(current[at], list):
                walking.append((current[at], 0))
    return 0


def located(message: str, text: str, source: str, start: int, end: int) -> ParseError:
    first = text.rfind("\n", 0, start) + 1
    line, column = text.count("\n", 0, start) + 1, start - first + 1
    left = max(first, start - _SHOWN // 2) if column > _SHOWN - 20 else first
    shown = re.split(r"[\r\n]", text[start : left + _SHOWN])[0]
    excerpt = "".join(c if c.isprintable() else " " for c in text[left:start] + shown)
    carets = " " * (start - left) + "^" * max(min(end - start, len(shown)), 1)
    ending = "" if message.endswith((".", "?", ")")) else "."
    return ParseError(
        f"{source}, line {line}, column {column}\n{excerpt}\n{carets}\n{message}{ending}",
        line,
        column,
    )
