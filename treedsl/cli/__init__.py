"""The `treedsl` command. Importing this module needs nothing from the `cli` extra."""

import atexit
import gc
import importlib.util
import sys
from collections.abc import Sequence


def main(arguments: Sequence[str] | None = None) -> None:
    if not all(map(importlib.util.find_spec, ("duckdb", "typer"))):
        print("The treedsl command needs an extra: pip install 'treedsl[cli]'", file=sys.stderr)
        sys.exit(2)
    if arguments is None:  # The process is ours. Numba's many objects make collecting slow.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    from treedsl.cli.commands import app
    from treedsl.cli.messages import reporting

    with reporting():
        app(arguments, prog_name="treedsl")
