"""The errors that treedsl raises, and the phrases that they share."""

import difflib
import reprlib
from collections.abc import Iterable


class TreeDSLError(ValueError):
    """Something handed to treedsl cannot be used. The message names the cause and the fix."""


class ParseError(TreeDSLError):
    """Text cannot be read. `line` and `column` count from 1."""

    def __init__(self, message: str, line: int = 1, column: int = 1) -> None:
        super().__init__(message)
        self.line = line
        self.column = column


class Unproven(UserWarning):
    """`optimal` ran out of budget, so its tree may not be the best."""


_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 70


def brief(value: object) -> str:
    """A repr short enough for a message."""
    return _brief.repr(value)


def listing(values: Iterable[object], most: int = 8) -> str:
    shown = list(values)
    more = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(map(brief, shown[:most])) + more


def closest(word: str, known: Iterable[str]) -> str | None:
    """The known word that `word` is most likely a misspelling of."""
    folded = {name.casefold(): name for name in known}
    matches = difflib.get_close_matches(word[:100].casefold(), folded, n=1)
    return folded[matches[0]] if matches else None


def suggestion(word: str, known: Iterable[str]) -> str:
    match = closest(word, known)
    return "" if match is None else f" Did you mean {match!r}?"
