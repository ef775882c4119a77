"""C4.5's pruning: by an upper confidence bound on each leaf's errors, with subtree raising."""

import math
from typing import NamedTuple

from treedsl.kernels.arrays import Codes, Flags, Floats, Ints, signed
from treedsl.kernels.jit import Kernel
from treedsl.kernels.steps import branch, partition

_LEEWAY = 0.1 + 1e-6  # A simpler tree is taken unless it is expected to make this many more errors.


class Shape(NamedTuple):
    """Each array has an entry for each node. Raising a subtree gives a node its child's entries."""

    branches: Ints
    first: Ints
    programs: Ints
    spans: Ints
    counts: Floats  # [node, class]
    errors: Floats  # Those expected of its subtree.


class Rows(NamedTuple):
    steps: Floats
    layout: Ints
    order: Codes
    labels: Codes
    weights: Floats
    spare: Codes
    stack: Flags


def expected_errors(counts: Floats, confidence: float, z: float) -> float:
    total = most = 0.0
    for k in range(len(counts)):
        total, most = total + counts[k], max(most, counts[k])
    errors = total - most
    if errors >= 1.0:
        return _normal_bound(total, errors, z)
    # The binomial bound is exact for no errors; between that and one error, interpolate.
    none: float = total * (1.0 - confidence ** (1.0 / total))
    return none + errors * (_normal_bound(total, 1.0, z) - none)


def _normal_bound(total: float, errors: float, z: float) -> float:
    if errors + 0.5 >= total:
        return max(total, errors)
    rate = (errors + 0.5) / total
    root = math.sqrt(rate * (1.0 - rate) / total + z * z / (4.0 * total * total))
    return total * (rate + z * z / (2.0 * total) + z * root) / (1.0 + z * z / total)


@Kernel
def prune(
    shape: Shape,
    rows: Rows,
    raising: bool,
    confidence: float,
    z: float,
    waiting: Ints,
    touched: Ints,
    extra: Floats,
) -> None:
    """Prune from the leaves up. `waiting` holds nodes to enter, and complements of ones to leave.

    Without `raising`, `shape.counts` must be filled in, and `rows` is not used.
    """
    waiting[0], top = 0, 1
    while top:
        top -= 1
        node = waiting[top] if waiting[top] >= 0 else ~waiting[top]
        children = range(shape.first[node], shape.first[node] + shape.branches[node])
        if waiting[top] >= 0:
            if raising:
                _enter(shape, rows, node)
            waiting[top], top = ~node, top + 1
            for child in children:
                waiting[top], top = child, top + 1
            continue
        as_leaf = expected_errors(shape.counts[node], confidence, z)
        as_tree, largest, most = 0.0, 0, 0.0
        for child in children:
            as_tree += shape.errors[child]
            weight = 0.0
            for k in range(shape.counts.shape[1]):
                weight += shape.counts[child, k]
            if weight >= most - 1e-6:
                largest, most = child, weight
        as_raised = math.inf
        if raising and largest and shape.branches[largest]:
            as_raised = _raised(shape, rows, node, largest, confidence, z, touched, extra)
        if shape.branches[node] == 0 or as_leaf <= min(as_tree, as_raised) + _LEEWAY:
            shape.branches[node], shape.errors[node] = 0, as_leaf
        elif as_raised <= as_tree + _LEEWAY:
            shape.branches[node], shape.first[node] = shape.branches[largest], shape.first[largest]
            for end in range(2):
                shape.programs[node, end] = shape.programs[largest, end]
            waiting[top], top = node, top + 1
        else:
            shape.errors[node] = as_tree


def _enter(shape: Shape, rows: Rows, node: int) -> None:
    """Count a node's rows, and deal them to its children."""
    for k in range(shape.counts.shape[1]):
        shape.counts[node, k] = 0.0
    for row in rows.order[shape.spans[node, 0] : shape.spans[node, 1]]:
        shape.counts[node, rows.labels[row]] += rows.weights[row]
    own = slice(node, node + (shape.branches[node] > 0))
    partition(
        rows.steps,
        shape.programs[own],
        shape.branches[own],
        rows.layout,
        shape.spans[own],
        rows.order,
        rows.spare,
        rows.stack,
        shape.spans[shape.first[node] :],
    )


def _raised(
    shape: Shape,
    rows: Rows,
    node: int,
    largest: int,
    confidence: float,
    z: float,
    touched: Ints,
    extra: Floats,
) -> float:
    """The errors expected of the largest child, were it given its siblings' rows too."""
    errors: float = shape.errors[largest]
    width, count = shape.counts.shape[1], 0
    for sibling in range(shape.first[node], shape.first[node] + shape.branches[node]):
        start = shape.spans[sibling, 0]
        for row in rows.order[start : start if sibling == largest else shape.spans[sibling, 1]]:
            leaf = largest
            while shape.branches[leaf]:
                at, end = shape.programs[leaf, 0], shape.programs[leaf, 1]
                leaf = shape.first[leaf] + branch(
                    rows.steps, at, end, rows.layout, signed(row), rows.stack
                )
            if extra[leaf, width] == 0.0:  # The last column marks the leaves in `touched`.
                touched[count], count, extra[leaf, width] = leaf, count + 1, 1.0
                for k in range(width):
                    extra[leaf, k] = shape.counts[leaf, k]
            extra[leaf, rows.labels[row]] += rows.weights[row]
    for leaf in touched[:count]:
        errors += expected_errors(extra[leaf, :width], confidence, z) - shape.errors[leaf]
        extra[leaf, width] = 0.0
    return errors
