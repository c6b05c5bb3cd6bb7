"""The dtree (Definition 1) and the sets of variables at its nodes (Definitions 2 to 6)."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

Variables = frozenset[int]


class Widths(NamedTuple):
    width: int
    cutset: int
    context: int
    acutset: int


class Jointree(NamedTuple):
    clusters: list[Variables]
    separators: dict[tuple[int, int], Variables]  # by (child, parent)


@dataclass(frozen=True)
class Dtree:
    """Nodes are numbered leaves first, every child before its parent, so the root is last.

    Variables in `kept` are never summed out: the root has them as its context.
    """

    leaves: Sequence[Collection[int]]  # the variables of each table
    joins: Sequence[tuple[int, int]]  # the children of node len(leaves) + i
    kept: Variables = frozenset()

    @property
    def root(self) -> int:
        return len(self.leaves) + len(self.joins) - 1

    @property
    def internal(self) -> range:
        return range(len(self.leaves), self.root + 1)

    def children(self, node: int) -> tuple[int, ...]:
        return self.joins[node - len(self.leaves)] if node >= len(self.leaves) else ()

    @cached_property
    def parent(self) -> list[int]:
        """-1 at the root."""
        parent = [-1] * (self.root + 1)
        for node, (left, right) in zip(self.internal, self.joins, strict=True):
            parent[left] = parent[right] = node
        return parent

    def sibling(self, node: int) -> int:
        left, right = self.children(self.parent[node])
        return right if node == left else left

    @cached_property
    def context(self) -> list[Variables]:
        """By Lemma 2, the variables that occur both under a node and elsewhere."""
        total = Counter(variable for leaf in self.leaves for variable in leaf)
        total.update(self.kept)
        below = [{variable: 1 for variable in leaf if total[variable] > 1} for leaf in self.leaves]
        for left, right in self.joins:
            counts = dict(below[left])
            for variable, count in below[right].items():
                counts[variable] = counts.get(variable, 0) + count
                if counts[variable] == total[variable]:
                    del counts[variable]
            below.append(counts)
        return [frozenset(counts) for counts in below]

    @cached_property
    def cluster(self) -> list[Variables]:
        joined = [self.context[left] | self.context[right] for left, right in self.joins]
        return [frozenset(leaf) for leaf in self.leaves] + joined

    @cached_property
    def cutset(self) -> list[Variables]:
        cuts = [self.cluster[node] - self.context[node] for node in self.internal]
        return [Variables()] * len(self.leaves) + cuts

    def acutset(self, node: int) -> Variables:
        found = set(self.kept)
        while (node := self.parent[node]) >= 0:
            found |= self.cutset[node]
        return frozenset(found)

    def height(self) -> int:
        heights = [0] * len(self.leaves)
        for left, right in self.joins:
            heights.append(1 + max(heights[left], heights[right]))
        return heights[-1]

    def widths(self) -> Widths:
        above = [0] * (self.root + 1)  # cutsets along a path are disjoint, by Lemma 1(d)
        for node in reversed(range(self.root)):
            above[node] = above[self.parent[node]] + len(self.cutset[self.parent[node]])
        largest = [max(map(len, sets)) for sets in (self.cluster, self.cutset, self.context)]
        return Widths(largest[0] - 1, largest[1], largest[2], max(above))

    def jointree(self) -> Jointree:
        """Theorem 7: the clusters form a jointree, whose separators are the contexts."""
        return Jointree(
            self.cluster, {(node, self.parent[node]): self.context[node] for node in range(self.root)}
        )
