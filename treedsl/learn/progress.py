"""A progress bar that appears only on long work, and only on a terminal or in a notebook."""

import math
import sys
import time
from typing import Any, Self

_PATIENCE = 2.0  # Seconds.


class Progress:
    def __init__(
        self, description: str, unit: str, total: int | None = None, *, shown: bool = True
    ) -> None:
        self._options = {"desc": description, "unit": unit, "total": total}
        self._start = time.monotonic() if shown else math.inf
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def reach(self, count: int) -> None:
        if self._bar is not None:
            self._bar.update(count - self._bar.n)
        elif time.monotonic() - self._start > _PATIENCE and _is_watched():
            from tqdm.auto import tqdm

            self._bar = tqdm(initial=count, leave=False, **self._options)


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
