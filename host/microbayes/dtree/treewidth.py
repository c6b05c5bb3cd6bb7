"""A proven lower bound on treewidth."""

import heapq
from collections.abc import Iterable, Sequence

# Comparing every neighbour would take cubic time on a dense graph. Any choice keeps the bound valid.
_CANDIDATES = 16


def lower_bound(scopes: Iterable[Sequence[int]]) -> int:
    """No elimination order has a smaller width on the graph in which each scope is a clique.

    This is minor-min-width. A graph's treewidth is at least its least degree, and contracting an edge
    never raises the treewidth. So a vertex of least degree is contracted again and again, and the
    greatest such degree is the bound. A graph with no edges gets 0.
    """
    near: dict[int, set[int]] = {}
    bound = 0
    for scope in scopes:
        clique = set(scope)
        bound = max(bound, len(clique) - 1)
        for vertex in clique:
            near.setdefault(vertex, set()).update(clique)
    for vertex, others in near.items():
        others.remove(vertex)

    queue = sorted((len(others), vertex) for vertex, others in near.items())
    while len(near) > bound + 1:  # a smaller graph has no degree above the bound
        degree, vertex = heapq.heappop(queue)
        if vertex not in near or len(near[vertex]) != degree:
            continue
        bound = max(bound, degree)
        if degree == 0:
            del near[vertex]
            continue
        for changed in _contract(near, vertex):
            heapq.heappush(queue, (len(near[changed]), changed))
    return bound


def _contract(near: dict[int, set[int]], vertex: int) -> set[int]:
    """Merge `vertex` into the neighbour that loses the fewest edges ("least-c").

    Returns the vertices whose degree may have changed.
    """
    others = near.pop(vertex)
    candidates = heapq.nsmallest(_CANDIDATES, others, key=lambda other: (len(near[other]), other))
    target = min(candidates, key=lambda other: len(near[other] & others))
    changed = (near[target] & others) | {target}
    for other in others:
        near[other].remove(vertex)
    for other in others - changed:
        near[other].add(target)
        near[target].add(other)
    return changed
