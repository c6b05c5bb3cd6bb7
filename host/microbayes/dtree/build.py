"""EL2DT and BAL-DT (Figures 15 and 18)."""

import heapq
import math
from collections.abc import Collection, Sequence

from microbayes.dtree.tree import Dtree, Variables


def el2dt(
    leaves: Sequence[Collection[int]],
    order: Sequence[int],
    sizes: Sequence[int],
    kept: Variables = frozenset(),
) -> Dtree:
    """Turn an elimination order of width w into a dtree of width at most w (Theorem 8)."""
    order = [variable for variable in order if variable not in kept]
    position = {variable: index for index, variable in enumerate(order)}
    buckets: list[list[int]] = [[] for _ in range(len(order) + 1)]
    pending = [frozenset(leaf) for leaf in leaves]  # each tree's variables that are still to be eliminated
    joins: list[tuple[int, int]] = []

    def file(node: int) -> None:
        buckets[min((position.get(v, len(order)) for v in pending[node]), default=len(order))].append(node)

    def size(node: int) -> int:
        return math.prod(sizes[variable] for variable in pending[node])

    for leaf in range(len(leaves)):
        file(leaf)
    for index, bucket in enumerate(buckets):
        # COMPOSE may join in any order. Smallest first keeps contexts small and the tree shallow.
        heap = sorted((size(node), node) for node in bucket)
        while len(heap) > 1:
            (_, left), (_, right) = heapq.heappop(heap), heapq.heappop(heap)
            joins.append((left, right))
            pending.append(pending[left] | pending[right])
            heapq.heappush(heap, (size(len(pending) - 1), len(pending) - 1))
        if heap and index < len(order):
            pending[heap[0][1]] -= {order[index]}
            file(heap[0][1])
    return Dtree(leaves, joins, kept)


def bal_dt(tree: Dtree) -> Dtree:
    """Balance a dtree by rake and compress, within the bounds of Theorem 9."""
    joins: list[tuple[int, int]] = []
    label: dict[int, int | None] = {
        node: None if tree.children(node) else node for node in range(tree.root + 1)
    }
    children = {node: list(tree.children(node)) for node in label}

    def absorb(node: int, into: int) -> None:
        absorbed, own = label.pop(node), label[into]
        if absorbed is not None and own is not None:
            joins.append((absorbed, own))
            label[into] = len(tree.leaves) + len(joins) - 1
        elif own is None:
            label[into] = absorbed
        del children[node]

    def is_link(node: int) -> bool:
        return len(children[node]) == 1 and bool(children[children[node][0]])

    root = tree.root
    while children[root]:
        raked = [(node, child) for node in children for child in children[node] if not children[child]]
        for node, leaf in raked:
            children[node].remove(leaf)
            absorb(leaf, node)
        top = [root]
        stack = [(top, 0)]
        while stack:
            siblings, slot = stack.pop()
            node = siblings[slot]
            if is_link(node) and is_link(below := children[node][0]):
                absorb(node, below)
                node = siblings[slot] = below
            stack.extend((children[node], index) for index in range(len(children[node])))
        root = top[0]
    return Dtree(tree.leaves, joins, tree.kept)
