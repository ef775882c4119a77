"""What goes to standard error, and the exit status."""

import re
import shlex
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from treedsl.errors import TreeDSLError

DIFFERENT, MISTAKE = 1, 2

# The library's advice is in Python. This is the same advice for the shell.
_ADVICE = {
    "td.cart(by=td.variance())": "--learner '(cart :by variance)'",
    "such as td.gini()": "such as gini, as in --learner cart",
    "td.cart() >> ..., or with td.split(td.thresholds(), by=td.gini())": "--learner 'cart ...'",
    "td.thresholds() to the finder, as in td.multiway() | td.thresholds()": (
        "thresholds to the finder, as in (split (or multiway thresholds))"
    ),
    "td.multiway(numbers=True) or td.id3(numbers=True)": "(id3 :numbers true)",
    "drop them from X": "leave them out with --drop",
    "pass the labels as text or a categorical": "name the target with --text too",
    " If it is your own, supply it with using=[...]": "",
    "pass them as weights=": "name their column with --weights",
    "Lower max_depth, plot a td.subtree, or use td.to_dot": "Lower --max-depth, or use --as dot",
    "td.plot needs": "a picture needs",
    'dialect="sqlite"': "--dialect sqlite",
    'dialect="duckdb"': "--dialect duckdb",
}
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def for_the_shell(message: str) -> str:
    for python, shell in _ADVICE.items():
        message = message.replace(python, shell)
    return message


def option(flag: str, value: object) -> str:
    """An option as it must be typed."""
    return f"{flag} {shlex.quote(str(value))}"


def note(message: str) -> None:
    # A message may quote a file, which must not get to drive the terminal.
    print(_CONTROLS.sub("\ufffd", message), file=sys.stderr)


@contextmanager
def reporting() -> Iterator[None]:
    """Turn a warning into one line, and a mistake into one message and an exit."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
        try:
            yield
            return
        except (TreeDSLError, ImportError, duckdb.Error) as error:
            message = for_the_shell(str(error))
        except OSError as error:
            message = f"{error.filename or 'the output'}: {error.strerror or error}."
        except MemoryError:
            message = "there is not enough memory. Use fewer rows or columns."
    note(f"error: {message}")
    sys.exit(MISTAKE)
