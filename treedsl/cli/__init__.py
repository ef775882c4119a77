"""The `treedsl` command. Importing this module needs nothing from the `cli` extra."""

import importlib.util
import sys
from collections.abc import Sequence


def main(arguments: Sequence[str] | None = None) -> None:
    if not all(map(importlib.util.find_spec, ("duckdb", "typer"))):
        print("The treedsl command needs an extra: pip install 'treedsl[cli]'", file=sys.stderr)
        sys.exit(2)
    from treedsl.cli.commands import app
    from treedsl.cli.messages import reporting

    with reporting():
        app(arguments, prog_name="treedsl")
