"""The words that text may use for strategies, stages and recipes."""

from collections.abc import Iterable, Mapping
from typing import Any

from treedsl.errors import TreeDSLError, brief
from treedsl.expressions import Expression
from treedsl.text.atoms import read_atom

_GRAMMAR = frozenset({"learner", "or", "and", "list", "none"})
_OWN = "user/"  # Sets apart a user's strategy whose name is taken.


def word_for(name: str) -> str:
    return name.replace("_", "-")


def _name_of(thing: Any) -> str:
    if isinstance(thing, type) and issubclass(thing, Expression):
        return thing.public_name()
    name = getattr(thing, "__name__", "")
    if not callable(thing) or not name.isidentifier():
        raise TreeDSLError(
            f"{brief(thing)} has no name to go by in text. Use a class, or a function made by def."
        )
    return str(name)


class Vocabulary:
    """Reading looks words up here and nowhere else, so it never imports or evaluates anything."""

    def __init__(self, built_in: Mapping[str, Any], using: Iterable[Any] = ()) -> None:
        self.built_in = {word_for(name): thing for name, thing in built_in.items()}
        self.words = dict(self.built_in)
        if not isinstance(using, Iterable) or isinstance(using, str):
            raise TreeDSLError(f"using= takes a list, as in using=[mine]; got {brief(using)}.")
        self.using = list(using)
        for given in self.using:
            thing = type(given) if isinstance(given, Expression) else given
            word = self.word(thing)
            if self.words.setdefault(word, thing) is not thing:
                raise TreeDSLError(f"using= has two different things named {word}. Rename one.")
            self.words[_OWN + word.removeprefix(_OWN)] = thing

    def word(self, thing: Any) -> str:
        word = word_for(_name_of(thing))
        taken = self.built_in.get(word, thing) is not thing
        return _OWN + word if taken or word in _GRAMMAR or read_atom(word) is not None else word
