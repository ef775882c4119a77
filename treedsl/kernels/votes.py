"""Beam search for an m-of-n test over a node's candidate tests (Craven and Shavlik, 1996).

Literal 2t is test t, and 2t + 1 its negation. A rule is a row: m, n, then its n literals,
ascending.
"""

from typing import NamedTuple

import numpy as np

from treedsl.kernels.arrays import Bytes, Codes, Floats, Ints, unsigned
from treedsl.kernels.scan import TIE, Batch, Settings, add_row, allows, weigh_sides, width_of

_M, _N, _LITERALS = range(3)
_SURE, _TIPPED, _SIDE = range(2, 5)  # Rows of the scratch sums, after the two for weighing.


class Scratch(NamedTuple):
    votes: Codes  # [row]: how many of a rule's literals hold
    swing: Codes  # [row]: the rows that one more literal decides
    sums: Floats  # [5, sum]
    rules: Ints  # [2, beam + 1, part]: this round's and the next's
    gains: Floats  # [2, beam + 1]


def scratch(n_rows: int, width: int, beam: int, most: int) -> Scratch:
    votes, swing = np.empty((2, n_rows + 1), np.uint32)
    rules = np.zeros((2, beam + 1, _LITERALS + most), np.int64)
    return Scratch(votes, swing, np.empty((5, width)), rules, np.empty((2, beam + 1)))


def search(
    batch: Batch,
    settings: Settings,
    work: Scratch,
    fails: Bytes,
    offsets: Ints,
    seeds: Floats,
    growth: float,
    rules: Ints,
    gains: Floats,
) -> None:
    """Fill `rules` and `gains` for each node.

    `fails[t, offsets[node] + i]` is 1 if the node's i-th row fails its t-th test, and `seeds[t,
    node]` is that test's gain, or -inf if it has no such test. Each literal must add `growth` to
    the gain.
    """
    beam, most = work.gains.shape[1] - 1, work.rules.shape[2] - _LITERALS
    for node in range(len(batch.spans)):
        own = fails[:, offsets[node] : offsets[node + 1]]
        margin, best = TIE * abs(batch.loss[node]), rules[node]
        gains[node], best[_N] = -np.inf, 0
        for place in range(beam):
            work.gains[1, place] = -np.inf
        for test in range(len(seeds)):
            rule = work.rules[1, beam]
            rule[_M], rule[_N], rule[_LITERALS] = 1, 1, 2 * test
            _offer(work, seeds[test, node], margin)
        for size in range(1, most + 1):
            if work.gains[1, 0] > gains[node] + margin:
                gains[node] = work.gains[1, 0]
                _copy(best, work.rules[1, 0])
            if size == most or work.gains[1, 0] == -np.inf:
                break
            for place in range(beam):
                _copy(work.rules[0, place], work.rules[1, place])
                work.gains[0, place], work.gains[1, place] = work.gains[1, place], -np.inf
            for place in range(beam):
                if work.gains[0, place] > -np.inf:
                    _extend(batch, settings, work, node, own, seeds[:, node], place, growth)
        gains[node] = _trim(batch, settings, work, node, own, best, gains[node], growth)


def _copy(target: Ints, rule: Ints) -> None:
    for part in range(_LITERALS + rule[_N]):
        target[part] = rule[part]


def _offer(work: Scratch, gain: float, margin: float) -> None:
    """Put the rule in the next round's spare place into its beam, if it is new and good enough."""
    rules, gains = work.rules[1], work.gains[1]
    spare = len(gains) - 1
    place = spare
    while place and gain > gains[place - 1] + margin:
        place -= 1
    for other in range(spare if place < spare else 0):
        same = gains[other] > -np.inf
        for part in range(_LITERALS + rules[spare, _N]):
            same &= rules[other, part] == rules[spare, part]
        if same:
            return
    for later in range(spare - 1, place, -1):
        _copy(rules[later], rules[later - 1])
        gains[later] = gains[later - 1]
    _copy(rules[place], rules[spare])
    gains[place] = gain


def _count(
    batch: Batch, work: Scratch, node: int, fails: Bytes, rule: Ints, skip: int, needed: int
) -> tuple[int, int]:
    """Sum the rows with `needed` votes, not counting literal `skip`; list those one vote short."""
    size, votes = fails.shape[1], work.votes
    for i in range(size):
        votes[i] = 0
    for part in range(_LITERALS, _LITERALS + rule[_N]):
        failed, negated = fails[rule[part] >> 1], rule[part] & 1
        for i in range(size if part != skip else 0):
            votes[i] += failed[i] == negated
    for k in range(width_of(work.sums[0])):
        work.sums[_SURE, k] = 0.0
    sure = swing = 0
    for i in range(size):
        if votes[i] >= needed:
            add_row(work.sums[_SURE], batch, unsigned(batch.spans[node, 0] + i))
            sure += 1
        work.swing[unsigned(swing)] = i
        swing += votes[i] == needed - 1
    return sure, swing


def _gain(
    batch: Batch, settings: Settings, work: Scratch, node: int, side: Floats, rows: int
) -> float:
    passed, failed, lesser = weigh_sides(side, batch.sums[node], work.sums, settings)
    allowed = allows(batch, node, side, work.sums[0], rows, lesser, 0)
    return float(batch.loss[node] - passed - failed) if allowed else -np.inf


def _extend(
    batch: Batch,
    settings: Settings,
    work: Scratch,
    node: int,
    fails: Bytes,
    seeds: Floats,
    place: int,
    growth: float,
) -> None:
    """Offer each rule made by adding a literal, with m kept or raised by one."""
    rule, margin = work.rules[0, place], TIE * abs(batch.loss[node])
    least = work.gains[0, place] + abs(work.gains[0, place]) * growth + margin
    start, side, tipped = batch.spans[node, 0], work.sums[_SIDE], work.sums[_TIPPED]
    for needed in range(rule[_M], rule[_M] + 2):
        sure, swing = _count(batch, work, node, fails, rule, -1, needed)
        for literal in range(2 * len(seeds)):
            unused = seeds[literal >> 1] > -np.inf
            for part in range(_LITERALS, _LITERALS + rule[_N]):
                unused &= rule[part] >> 1 != literal >> 1
            if not unused:
                continue
            failed, negated, rows = fails[literal >> 1], literal & 1, 0
            for i in range(swing):
                work.votes[unsigned(rows)] = start + work.swing[i]
                rows += failed[work.swing[i]] == negated
            for k in range(width_of(side)):
                tipped[k] = 0.0
            for i in range(rows):
                add_row(tipped, batch, work.votes[i])
            for k in range(width_of(side)):
                side[k] = work.sums[_SURE, k] + tipped[k]
            gain = _gain(batch, settings, work, node, side, sure + rows)
            if gain > least:
                longer = work.rules[1, work.gains.shape[1] - 1]
                _copy(longer, rule)
                at = _LITERALS + rule[_N]
                while at > _LITERALS and longer[at - 1] > literal:
                    longer[at], at = longer[at - 1], at - 1
                longer[_M], longer[_N], longer[at] = needed, rule[_N] + 1, literal
                _offer(work, gain, margin)


def _trim(
    batch: Batch,
    settings: Settings,
    work: Scratch,
    node: int,
    fails: Bytes,
    rule: Ints,
    gain: float,
    growth: float,
) -> float:
    """Drop each literal that does not earn its place, now that the others are there."""
    part = _LITERALS
    while rule[_N] > 1 and part < _LITERALS + rule[_N]:
        best, best_needed = -np.inf, 0
        for needed in range(max(rule[_M] - 1, 1), min(rule[_M], rule[_N] - 1) + 1):
            rows, _ = _count(batch, work, node, fails, rule, part, needed)
            shorter = _gain(batch, settings, work, node, work.sums[_SURE], rows)
            if shorter > best:
                best, best_needed = shorter, needed
        if best > -np.inf and gain <= best + abs(best) * growth + TIE * abs(batch.loss[node]):
            for later in range(part + 1, _LITERALS + rule[_N]):
                rule[later - 1] = rule[later]
            rule[_M], rule[_N], gain, part = best_needed, rule[_N] - 1, best, _LITERALS
        else:
            part += 1
    return gain
