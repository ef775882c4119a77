"""A tidy layout: subtrees are pushed together until their outlines meet at some level."""

from collections.abc import Sequence

import numpy as np

from treedsl.kernels.arrays import Floats


def centres(parents: Sequence[int], widths: Sequence[float], gap: float) -> list[float]:
    """Where each box goes across the page. Boxes are in preorder, and the root's parent is -1."""
    children: list[list[int]] = [[] for _ in parents]
    for node in range(1, len(parents)):
        children[parents[node]].append(node)
    places = [0.0] * len(parents)  # At first, each is measured from its parent.
    outlines: dict[int, Floats] = {}  # [level, 2]: how far a subtree reaches, left and right.
    for node in reversed(range(len(parents))):
        below = np.empty((0, 2))
        for child in children[node]:
            own = outlines.pop(child)
            shared = min(len(below), len(own))
            if shared:
                places[child] = float((below[:shared, 1] - own[:shared, 0]).max()) + gap
            own = own + places[child]
            both = np.column_stack([below[:shared, 0], own[:shared, 1]])
            below = np.vstack([both, below[shared:], own[shared:]])
        middle = places[children[node][-1]] / 2 if children[node] else 0.0
        for child in children[node]:
            places[child] -= middle
        outlines[node] = np.vstack([[-widths[node] / 2, widths[node] / 2], below - middle])
    for node in range(1, len(parents)):
        places[node] += places[parents[node]]
    return places
