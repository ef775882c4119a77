"""Decides which nodes the grower opens together, and which of their splits the tree keeps."""

import collections
import heapq
import itertools

import attrs
import numpy as np

from treedsl.kernels.scan import TIE
from treedsl.learn.grower import NO_SPLITS, Opener
from treedsl.strategies.finders import join
from treedsl.strategies.frontier import Splits
from treedsl.strategies.sapling import Sapling
from treedsl.strategies.stops import Size

_MOST_CANDIDATES = 1 << 20  # In one batch, which bounds its memory.


def grow(grower: Opener) -> Sapling:
    return (_in_order if grower.plan.stop.is_global else _by_level)(grower)


def _by_level(grower: Opener) -> Sapling:
    """Without a global stop every split is kept, so the order cannot matter."""
    most = max(_MOST_CANDIDATES // grower.width, 1)
    waiting = collections.deque([(grower.root, 0)])
    branches, splits, every = [], [NO_SPLITS], []
    while waiting:
        spans, depth = waiting.popleft()
        while waiting and waiting[0][1] == depth and len(spans) < most:
            spans = np.concatenate([spans, waiting.popleft()[0]])
        if len(spans) > most:
            waiting.appendleft((spans[most:], depth))
            spans = spans[:most]
        counts = np.zeros(len(spans), np.int64)
        if opened := grower.open(spans, counts + depth):
            counts[opened.which] = opened.splits.branches
            splits.append(opened.splits)
            waiting.append((opened.children, depth + 1))
        branches.append(counts)
        every.append(spans)
    return Sapling(np.concatenate(branches), join(splits), np.concatenate(every))


@attrs.define(eq=False)
class _Node:
    span: list[int]
    depth: int
    split: int = -1  # Its number among all the splits found, if it has one.
    priority: float = 0.0
    children: list["_Node"] = attrs.Factory(list)
    children_opened: bool = False
    kept: bool = False


class _Queue:
    """Nodes that have a split, greatest priority first. Priorities within rounding error tie."""

    def __init__(self) -> None:
        self._heap: list[float] = []
        self._tied: dict[float, collections.deque[tuple[int, _Node]]] = {}
        self._arrivals = itertools.count()

    def __bool__(self) -> bool:
        return bool(self._heap)

    def push(self, node: _Node) -> None:
        key = -node.priority
        if key not in self._tied:
            heapq.heappush(self._heap, key)
            self._tied[key] = collections.deque()
        self._tied[key].append((next(self._arrivals), node))

    def pop(self) -> _Node:
        keys = [heapq.heappop(self._heap)]
        while self._heap and self._heap[0] <= keys[0] + TIE * abs(keys[0]):
            keys.append(heapq.heappop(self._heap))
        oldest = min(keys, key=lambda key: self._tied[key][0][0])
        _, node = self._tied[oldest].popleft()
        for key in keys:
            if self._tied[key]:
                heapq.heappush(self._heap, key)
            else:
                del self._tied[key]
        return node


def _in_order(grower: Opener) -> Sapling:
    """Keep splits in the order of the queue, while they fit. Search a little ahead of need."""
    stop, width = grower.plan.stop, grower.width
    found = [NO_SPLITS]
    numbers = itertools.count()

    def open_nodes(nodes: list[_Node]) -> None:
        spans, depth = np.array([n.span for n in nodes]), np.array([n.depth for n in nodes])
        if opened := grower.open(spans, depth):
            found.append(opened.splits)
            priorities = grower.plan.order.priorities(opened.nodes, opened.gain).tolist()
            children = iter(opened.children.tolist())
            counts = opened.splits.branches.tolist()
            for place, priority, count in zip(opened.which, priorities, counts, strict=True):
                node = nodes[place]
                node.split, node.priority = next(numbers), priority
                node.children = [_Node(next(children), node.depth + 1) for _ in range(count)]

    root = _Node(grower.root[0].tolist(), 0)
    queue, ahead = _Queue(), _Queue()
    size, arrived = Size(1, 1), [root]
    open_nodes(arrived)
    while True:
        for node in arrived:
            if node.children:
                queue.push(node)
                ahead.push(node)
        if not queue:
            break
        node, arrived = queue.pop(), []
        grown = Size(size.leaves + len(node.children) - 1, size.nodes + len(node.children))
        if not stop.fits(grown):
            node.children_opened = True
            continue
        size, node.kept, arrived = grown, True, node.children
        if not stop.fits(Size(size.leaves + 1, size.nodes + 2)):
            break
        batch: list[_Node] = []
        cells = 0
        # A guess at what comes next is seldom wasted while it is a small part of what is left.
        while not node.children_opened or (
            batch
            and cells < grower.cells_ahead
            and ahead
            and stop.fits(Size(size.leaves + 3 * len(batch) // 2, size.nodes + 3 * len(batch)))
        ):
            parent = ahead.pop() if batch else node
            if not parent.children_opened:
                parent.children_opened = True
                batch += parent.children
                cells += (parent.span[1] - parent.span[0]) * width
        if batch:
            open_nodes(batch)
    return _kept(root, join(found))


def _kept(root: _Node, found: Splits) -> Sapling:
    nodes = [root]
    for node in nodes:
        nodes += node.children if node.kept else ()
    kept = np.array([node.split for node in nodes if node.kept], np.int64)
    return Sapling(
        np.array([len(node.children) * node.kept for node in nodes]),
        Splits(found.steps, found.programs[kept], found.branches[kept]),
        np.array([node.span for node in nodes]),
    )
