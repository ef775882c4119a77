"""Picks each node's best offer."""

import numpy as np

from treedsl.kernels.arrays import Codes, Floats, Ints, signed
from treedsl.kernels.jit import Kernel


@Kernel
def pick(merits: Floats, margins: Floats, turns: Codes, offers: Ints) -> None:
    """Of the offers within a margin of the greatest merit, the one whose turn is least.

    `merits` and `turns` are [offer, node]. Without turns, the first offer wins a tie.
    """
    for node in range(len(offers)):
        greatest = -np.inf
        for offer in range(len(merits)):
            greatest = merits[offer, node] if merits[offer, node] > greatest else greatest
        enough, least = greatest - margins[node], 1 << 62
        for offer in range(len(merits)):
            key = (signed(turns[offer, node]) << 30 if len(turns) else 0) | offer
            least = min(least, key if merits[offer, node] >= enough else least)
        offers[node] = least & ((1 << 30) - 1)
