"""Facts about columns at a node that some choosers need, beyond each one's best gain."""

import math

from treedsl.kernels.arrays import Codes, Flags, Floats, Ints, code, signed, unsigned
from treedsl.kernels.jit import Kernel, cell
from treedsl.kernels.levels import Levels, clear, tabulate
from treedsl.kernels.scan import INDEXED, TWO_WAY, Batch, weight_of

_LARGEST_SCALED = 2.0**16  # Room above 1, so that a column is seldom scaled twice in a node.


@Kernel
def survey_cuts(
    batch: Batch,
    weights: Floats,
    columns: Ints,
    cuts: Ints,
    gains: Floats,
    seen: Flags,
    keys: Codes,
    spare: Floats,
    balances: Floats,
    tried: Floats,
) -> None:
    """For each cut found: the entropy of its sides' weights, and how many cuts were allowed."""
    heft = spare[0]
    for node in range(len(batch.spans)):
        rows = batch.rows[batch.spans[node, 0] : batch.spans[node, 1]]
        total = 0.0
        for i in range(len(rows)):
            heft[i] = weights[rows[i]]
            total += heft[i]
        for j in range(len(columns)):
            if not gains[j, node] > 0.0:
                continue
            ranks, missing = batch.codes[columns[j]], batch.distinct[columns[j]]
            cut, top = abs(cuts[j, node]), missing - (cuts[j, node] < 0)
            for i in range(len(rows)):
                keys[0, i] = ranks[rows[i]]
            high = 0.0
            for i in range(len(rows)):
                high += heft[i] * ((keys[0, i] >= cut) & (keys[0, i] <= top))
            share = min(high, total - high) / total
            balances[j, node] = -share * math.log2(share) - (1 - share) * math.log2(1 - share)
            need = batch.least[TWO_WAY, node]
            first = _edge(keys, spare, len(rows), need, code(0))
            last = code(~_edge(keys, spare, len(rows), need, code(0xFFFFFFFF)))
            count = 0
            for i in range(len(rows)):
                key = keys[0, i]
                count += (not seen[key]) & (first < key) & (key <= last)
                seen[key] = True
            for i in range(len(rows)):
                seen[keys[0, i]] = False
            tried[j, node] = max(count, 1)


def _edge(keys: Codes, spare: Floats, size: int, need: float, flip: int) -> int:
    """The least key, after flipping its bits, with at least `need` weight at or below it."""
    least, heft = keys[1], spare[1]  # The fewest least keys that weigh enough, in order.
    count, held, bound = 0, 0.0, 1 << 32
    for i in range(size):
        key = code(keys[0, i] ^ flip)
        if key < bound:
            j = count
            while j and least[unsigned(j - 1)] > key:
                least[j], heft[j] = least[j - 1], heft[j - 1]
                j -= 1
            least[j], heft[j] = key, spare[0, i]
            count, held = count + 1, held + spare[0, i]
            while count > 1 and held - heft[count - 1] >= need:
                count, held = count - 1, held - heft[count - 1]
            bound = least[count - 1] if held >= need else bound
    return int(least[count - 1])


def numeric_association(
    batch: Batch, layout: Ints, columns: Ints, work: Floats, statistics: Floats, freedom: Floats
) -> None:
    """Test each column of numbers for independence of the target, on the rows where it is finite.

    The statistic is (n - 1) times the share of variance explained, the quadratic form of Strasser
    and Weber's permutation test. It is χ² with `freedom` degrees of freedom.
    """
    width = batch.sums.shape[1]
    for node in range(len(batch.spans)):
        # For each column: an origin, Σw·x², Σx times each amount, the amounts left out, a scale.
        for j in range(len(columns)):
            work[j, 0], work[j, -1] = math.nan, 2.0**1023
            for k in range(1, work.shape[1] - 1):
                work[j, k] = 0.0
        for place in range(batch.spans[node, 0], batch.spans[node, 1]):
            row, amounts = signed(batch.rows[place]), batch.amounts[place]
            slot = 2 + (signed(batch.slots[place]) if INDEXED else 0)
            for j in range(len(columns)):
                x = cell(layout, columns[j], row)
                at, factor = slot + width, 1.0
                if x - x == 0.0:
                    if abs(x * work[j, -1]) > _LARGEST_SCALED:
                        _rescale(work[j], width, x)
                    x *= work[j, -1]
                    if work[j, 0] != work[j, 0]:
                        work[j, 0] = x
                    at, factor = slot, x - work[j, 0]
                    work[j, 1] += amounts[0] * factor * factor
                for k in range(1 if INDEXED else 3):
                    work[j, unsigned(at + k)] += factor * amounts[k]
        for j in range(len(columns)):
            products, totals = work[j, 2 : 2 + width], work[j, 2 + width : -1]
            for k in range(width):
                totals[k] = batch.sums[node, k] - totals[k]
            weight = weight_of(totals)
            mean = weight_of(products) / weight
            spread = work[j, 1] - weight * mean * mean
            explained, df = 0.0, -1 if INDEXED else 1
            for k in range(width if INDEXED else 0):
                if totals[k] > 0.0:
                    excess = products[k] - mean * totals[k]
                    explained += excess * (excess / totals[k])
                    df += 1
            if not INDEXED:
                excess = products[2] - mean * totals[2]
                explained = excess * (excess / _squares(totals))
            statistics[j, node] = (weight - 1) * (explained / spread)
            freedom[j, node] = df if spread > 0.0 else 0


def _rescale(sums: Floats, width: int, x: float) -> None:
    """Change to the power of two that brings `x` below 1, which keeps squares in range exactly.

    Each node has its own scale, since one for the whole column would lose it to a single outlier.
    """
    scale = math.ldexp(1.0, -math.frexp(x)[1])
    ratio, sums[-1] = scale / sums[-1], scale
    sums[1] *= ratio
    for k in range(2 + width):
        sums[k] *= ratio


def _squares(moments: Floats) -> float:
    return float(moments[1] - moments[2] * (moments[2] / moments[0]))


def level_association(
    batch: Batch, levels: Levels, columns: Ints, totals: Floats, statistics: Floats, freedom: Floats
) -> None:
    """As `numeric_association`, for columns of unordered levels."""
    for j in range(len(columns)):
        for node in range(len(batch.spans)):
            count = tabulate(batch, levels, columns[j], node)
            present = count - (levels.present[count - 1] == batch.distinct[columns[j]])
            for k in range(len(totals)):
                totals[k] = 0.0
                for level in range(present):
                    totals[k] += levels.sums[levels.present[level], k]
            whole = weight_of(totals)
            explained, df = 0.0, -1 if INDEXED else 1
            for k in range(0 if INDEXED else 2, len(totals)):
                if totals[k] > 0.0 or not INDEXED:
                    df += INDEXED
                    for level in range(present):
                        sums = levels.sums[levels.present[level]]
                        excess = sums[k] / weight_of(sums) - totals[k] / whole
                        scale = totals[k] if INDEXED else _squares(totals)
                        explained += weight_of(sums) * excess * excess / scale
            statistics[j, node] = (whole - 1) * explained
            freedom[j, node] = df * (present - 1) if present else 0
            clear(levels, count)
