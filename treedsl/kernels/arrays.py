"""The array types that kernels take. Each is C-contiguous, so that a kernel compiles once."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
Bytes: TypeAlias = NDArray[np.uint8]
Ints: TypeAlias = NDArray[np.int64]
# Row numbers and ranks. They are half the size of Ints, and unsigned, which spares each use as an
# index the test for counting from the end.
Codes: TypeAlias = NDArray[np.uint32]

# Casts for use in kernels, where a type checker's view of NumPy scalars only gets in the way.
unsigned: Any = np.uint64
code: Any = np.uint32
signed: Any = np.int64


class Rebuilt:
    """An attrs class that unpickles through its constructor, so that its converters run."""

    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), attrs.astuple(self, recurse=False)  # type: ignore[arg-type]


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    array.setflags(write=False)
    return array


def owned(array: NDArray[Any]) -> NDArray[Any]:
    """As kernels take it: one from another process may be read-only, or a view of a file."""
    return np.require(array, requirements=["C", "W", "A", "E"])


def filled(shape: int | tuple[int, ...], value: float) -> NDArray[Any]:
    """`np.full`, in a third of its time for the small arrays that each batch needs."""
    array = np.empty(shape, type(value))
    array.fill(value)
    return array


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """`arange(start, start + length)` for each pair, joined."""
    ends = lengths.cumsum()
    return np.asarray(
        np.arange(ends[-1] if len(ends) else 0) + (starts - ends + lengths).repeat(lengths)
    )


def groups(keys: Ints) -> Iterator[tuple[int, Ints]]:
    """Each key that occurs, with its places."""
    order = keys.argsort(kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, starts[1:]), strict=False)
