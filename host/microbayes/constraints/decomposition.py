"""Nice tree decompositions, built from an elimination order."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Bag:
    """A node of a nice tree decomposition. `children` are positions in the list that holds it.

    A leaf has one member. A node with one child inserts or forgets one member. A join has two
    children, with the same members as itself.
    """

    members: frozenset[int]
    children: tuple[int, ...] = ()


def nice_decomposition(scopes: Iterable[Sequence[int]], order: Sequence[int]) -> list[Bag]:
    """A decomposition with the width of `order`, of the graph in which each scope is a clique.

    `order` holds every vertex of the scopes. Children come before their parents, and the root is last.
    """
    position = {vertex: step for step, vertex in enumerate(order)}
    clusters = {vertex: {vertex} for vertex in order}
    for scope in filter(len, scopes):
        clusters[min(scope, key=position.__getitem__)].update(scope)
    bags: list[Bag] = []

    def add(members: Iterable[int], *children: int) -> int:
        bags.append(Bag(frozenset(members), children))
        return len(bags) - 1

    def grow(node: int, members: Iterable[int]) -> int:
        for vertex in sorted(set(members) - bags[node].members):
            node = add(bags[node].members | {vertex}, node)
        return node

    def join(nodes: list[int]) -> int:
        left, *others = nodes
        for right in others:
            members = bags[left].members | bags[right].members
            left = add(members, grow(left, members), grow(right, members))
        return left

    waiting: dict[int, list[int]] = {vertex: [] for vertex in order}  # subtrees, by their next to forget
    parts = []
    for vertex in order:
        node = grow(join(waiting[vertex]) if waiting[vertex] else add({vertex}), clusters[vertex])
        rest = bags[node].members - {vertex}
        node = add(rest, node)
        if rest:
            waiting[min(rest, key=position.__getitem__)].append(node)
        else:
            parts.append(node)
    if parts:
        join(parts)
    return bags
