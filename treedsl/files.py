"""Models, learners and runs to text and files, and back."""

import functools
import inspect
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from treedsl import recipes
from treedsl.errors import ParseError, TreeDSLError, brief
from treedsl.learn.grafting import graft
from treedsl.learn.optimal import optimal
from treedsl.learn.refining import refine
from treedsl.strategies.learner import STAGES
from treedsl.strategies.strategy import Combination, Strategy
from treedsl.text import documents
from treedsl.text.syntax import MOST_TEXT
from treedsl.text.vocabulary import Vocabulary


def _strategies(base: type[Strategy]) -> Iterator[type[Strategy]]:
    for cls in base.__subclasses__():
        if cls.__module__.startswith("treedsl.") and not issubclass(cls, Combination):
            yield from _strategies(cls)
            if "__attrs_attrs__" in vars(cls):
                yield cls


@functools.cache
def _built_in() -> dict[str, Any]:
    functions = [f for f in vars(recipes).values() if inspect.isfunction(f)]
    named: list[Any] = [
        *STAGES,
        optimal,
        refine,
        graft,
        *(f for f in functions if f.__module__ == recipes.__name__),
    ]
    return {s.public_name(): s for s in _strategies(Strategy)} | {f.__name__: f for f in named}


def dumps(value: Any) -> str:
    """The text of a model, a learner or a run. `loads` gives back an equal value."""
    return documents.write(value, Vocabulary(_built_in()))


def loads(text: str, *, using: Iterable[Any] = ()) -> Any:
    """Read a model, a learner or a run. `using` supplies your own strategies that it names."""
    if not isinstance(text, str):
        raise TreeDSLError(f"loads takes text; got {brief(text)}. For a file, use td.load.")
    return documents.read(text, "<text>", Vocabulary(_built_in(), using))


def _as_path(path: Any, usage: str) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TreeDSLError(f"expected a path, as in {usage}; got {brief(path)}.")
    return Path(path)


def dump(value: Any, path: str | os.PathLike[str]) -> None:
    """Write `dumps(value)` as UTF-8. An existing file is replaced whole, or not at all."""
    target = _as_path(path, "td.dump(tree, 'tree.sexp')")
    data = dumps(value).encode()
    documents.check_size(len(data), "the text")
    replace_file(target, data)


def replace_file(path: Path, data: bytes) -> None:
    target = path.resolve()
    if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
        path.write_bytes(data)
        return
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def load(path: str | os.PathLike[str], *, using: Iterable[Any] = ()) -> Any:
    """As `loads`, from a UTF-8 file."""
    source = _as_path(path, "td.load('tree.sexp')")
    size = source.stat().st_size
    documents.check_size(size, str(source))
    try:
        with source.open(encoding="utf-8") as file:
            text = file.read(size or MOST_TEXT + 1)  # A pipe has no size.
    except UnicodeDecodeError:
        raise ParseError(f"{source} is not UTF-8 text. Save it again as UTF-8.") from None
    return documents.read(text, str(source), Vocabulary(_built_in(), using))
