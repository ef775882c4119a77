"""Results, as the bytes that go to standard output or to a file."""

import enum
import functools
import io
import os
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np

import treedsl as td
from treedsl.cli.problems import Columns, target_names
from treedsl.errors import TreeDSLError
from treedsl.files import replace_file
from treedsl.model.base import Model

PICTURES = (".png", ".svg", ".pdf")
_FORMULA = re.compile(r"(?![-+]?\d+(\.\d+)?\Z)(\s*[-+=@]|[\t\r])")
_CLOSED_PIPE = 141  # What a shell reports of a program that SIGPIPE ended.


class View(enum.StrEnum):
    TEXT = "text"
    RULES = "rules"
    SQL = "sql"
    PYTHON = "python"
    DOT = "dot"


def check_output(output: Path | None, *inputs: str | Path | None) -> None:
    """Called before the work, so that none is lost to a slip in the path."""
    if output is None:
        return
    if output.is_dir() or not output.parent.is_dir():
        raise TreeDSLError(f"-o must name a file in a folder that exists; got {output}.")
    for source in inputs:
        if source and os.path.isfile(source) and output.exists() and output.samefile(source):
            raise TreeDSLError(f"-o would overwrite the input {source}. Choose another name.")


def emit(result: str | bytes, output: Path | None = None) -> None:
    data = result if isinstance(result, bytes) else (result.removesuffix("\n") + "\n").encode()
    try:
        if output:
            replace_file(output, data)
            return
        rest = memoryview(data)
        while rest:  # An unbuffered stream may take only a part.
            rest = rest[sys.stdout.buffer.write(rest) :]
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # For the flush at exit.
        sys.exit(_CLOSED_PIPE)


def _cell(value: Any) -> str:
    if not isinstance(value, str):
        return str(value).lower()
    text = "'" + value if _FORMULA.match(value) else value
    return '"' + text.replace('"', '""') + '"' if re.search(r'[,;"\t\r\n]|^$', text) else text


@functools.lru_cache(maxsize=4096)
def _numbers(row: bytes) -> str:
    """The rows that reach one leaf are alike, and may be a thousand classes long."""
    return ",".join(map(repr, memoryview(row).cast("d")))


def predictions(model: Model, X: Columns, proba: bool) -> str:
    """CSV, in which no label is a formula to a spreadsheet."""
    names, answers = list(target_names(model)), td.predict(model, X)
    if model.classes:
        cells = {label: _cell(label) for label in model.classes}
        columns = [map(cells.__getitem__, answers.tolist())]
        if proba:
            names += (f"P({x if isinstance(x, str) else cells[x]})" for x in model.classes)
            columns.append(map(_numbers, map(np.ndarray.tobytes, td.predict_proba(model, X))))
    else:
        columns = [map(repr, part.tolist()) for part in np.atleast_2d(answers.T)]
    return "\n".join([",".join(map(_cell, names)), *map(",".join, zip(*columns, strict=True)), ""])


def _one_tree(model: Model, what: str) -> td.Tree:
    if not isinstance(model, td.Tree):
        raise TreeDSLError(
            f"{what} shows one tree, and this is an ensemble. Use --as text, sql or python."
        )
    return model


def view(model: Model, form: View, max_depth: int | None, dialect: str | None) -> str:
    match form:
        case View.TEXT:
            return td.dumps(model)
        case View.RULES:
            return str(td.rules(_one_tree(model, "--as rules")))
        case View.SQL:
            return td.to_sql(model, dialect=dialect)
        case View.PYTHON:
            return td.to_python(model)
        case View.DOT:
            return td.to_dot(_one_tree(model, "--as dot"), max_depth=max_depth)


def picture(model: Model, suffix: str, max_depth: int | None) -> bytes:
    os.environ["MPLBACKEND"] = "agg"  # No window is wanted.
    figure: Any = td.plot(_one_tree(model, "a picture"), max_depth=max_depth).figure
    file = io.BytesIO()
    figure.savefig(file, format=suffix[1:], dpi=150)
    return file.getvalue()
