"""Runs the treedsl command in this process."""

import contextlib
import io
import shlex
from typing import NamedTuple

from treedsl.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str


def run(line):
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main(shlex.split(line))
        except SystemExit as stop:
            return Result(stop.code, out.buffer.getvalue().decode(), err.getvalue())
    raise AssertionError("the command did not exit")


def succeeds(line):
    result = run(line)
    assert result.status == 0, result.err
    return result


def refuses(line, *phrases):
    status, out, err = run(line)
    assert (status, out) == (2, ""), err
    assert err.lower().count("error: ") == 1, err
    for phrase in phrases:
        assert phrase in err
