"""A small in-place sort for kernels. Numba's own allocates, and takes seconds to compile."""

from treedsl.kernels.arrays import Floats, Ints, unsigned


def sort_by(keys: Floats, order: Ints, count: int) -> None:
    """Fill `order[:count]` with the positions of `keys[:count]`, least first; ties keep order."""
    for i in range(count):
        order[i] = i
    gap = count
    while gap > 1:  # Shell's method.
        gap = max(gap * 5 // 11, 1) if gap > 12 else 1
        for i in range(gap, count):
            moving = order[i]
            key = keys[unsigned(moving)]
            j = i
            while j >= gap:
                other = order[unsigned(j - gap)]
                if keys[unsigned(other)] < key or (keys[unsigned(other)] == key and other < moving):
                    break
                order[unsigned(j)] = other
                j -= gap
            order[unsigned(j)] = moving
