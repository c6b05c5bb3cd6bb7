"""The paper's way to spend memory: a cache factor for each node, chosen by Theorem 6.

For several marginals each edge of the dtree has a value in both directions. These nodes form a
directed acyclic graph, Allen and Darwiche's dgraph, and Theorem 6 adds up over a node's parents.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from microbayes.dtree.tree import Dtree, Variables
from microbayes.networks.network import instantiations
from microbayes.reduce.problem import Problem
from microbayes.support.jit import jit

_MAX_CACHED_CONTEXT = 1 << 26
_HUGE = 1e150  # counts are clipped here, so that their products stay finite


@dataclass(frozen=True)
class Goal:
    """A sum at the top of the dgraph: left * right over `loops`, as a function of `group`."""

    left: int
    right: int
    loops: Variables
    group: Variables
    choice: bool = False  # the group is one variable, to be instantiated to its best state


class Dgraph:
    """Nodes are numbered as in the dtree, then come the nodes that point down it. Children come first."""

    def __init__(self, problem: Problem, tree: Dtree) -> None:
        self.problem, self.tree = problem, tree
        self.children = [tree.children(node) for node in range(tree.root + 1)]
        self.context = list(tree.context)
        self.goals = [Goal(*tree.joins[-1], tree.cluster[tree.root], problem.kept)]
        self._add_marginals()
        for node in reversed(tree.internal):
            cutset = sorted(tree.cutset[node] & problem.maximised)
            for index, variable in enumerate(cutset):
                left, right = self.children[node]
                self.goals.append(Goal(left, right, frozenset(cutset[index:]), frozenset([variable]), True))
        self.cutset = [
            Variables().union(*(self.context[child] for child in children)) - context
            for children, context in zip(self.children, self.context, strict=True)
        ]
        self.context_size, self.cutset_size = self._sizes(self.context), self._sizes(self.cutset)
        self._joins = np.array([children or (-1, -1) for children in self.children], np.int64)
        self._asked = np.zeros(len(self.children))
        self.goal_work = 0
        for goal in self.goals:
            self._asked[[goal.left, goal.right]] += min(instantiations(goal.loops, problem.sizes), _HUGE)
            self.goal_work += instantiations(goal.loops | goal.group, problem.sizes)

    def _sizes(self, sets: list[Variables]) -> NDArray:
        return np.array([min(instantiations(each, self.problem.sizes), _HUGE) for each in sets], np.float64)

    def _add_marginals(self) -> None:
        tree, problem = self.tree, self.problem
        sites: dict[Variables, int] = {}
        larger = [group for group in problem.groups if len(group) > 1]
        for node in sorted(
            range(tree.root), key=lambda node: instantiations(tree.context[node], problem.sizes)
        ):
            own = problem.leaves[node].own if node < len(problem.leaves) else None
            for variable in (*tree.context[node], *([] if own is None else [own])):
                sites.setdefault(frozenset([variable]), node)
            for group in larger:
                if group <= tree.context[node]:
                    sites.setdefault(group, node)
        left, right = tree.joins[-1]
        outside = {left: right, right: left}
        for group in problem.groups:
            path = [sites[group]]
            while path[-1] not in outside:
                path.append(tree.parent[path[-1]])
            for node in reversed(path[:-1]):
                outside[node] = len(self.children)
                self.children.append((tree.sibling(node), outside[tree.parent[node]]))
                self.context.append(tree.context[node])
            self.goals.append(Goal(path[0], outside[path[0]], tree.context[path[0]], group))

    def _theorem_6(self, entries: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        calls, misses, cost = self._asked.copy(), np.zeros(len(entries)), np.zeros(len(entries))
        _count(self._joins, self.context_size, self.cutset_size, entries, calls, misses, cost)
        return calls, misses, cost

    def average_calls(self, entries: NDArray) -> NDArray:
        """ave(T) of Theorem 6 for each node, where cf(T) is entries[T] / context(T)#."""
        return self._theorem_6(entries)[0]

    def average_work(self, entries: NDArray) -> float:
        return float(self._theorem_6(entries)[1] @ self.cutset_size) + min(self.goal_work, _HUGE)

    def live_caches(self) -> NDArray:
        """Full caching, less the dead caches: those whose entries are never read again."""
        entries = np.where((self._joins[:, 0] >= 0), self.context_size, 0.0)
        return np.where(self.average_calls(entries) > entries, entries, 0.0)

    def allocate(self, cells: float) -> NDArray:
        """Entries for each cache: greedily, to those that save the most work for each cell."""
        allowed = (self._joins[:, 0] >= 0) & (self.context_size <= _MAX_CACHED_CONTEXT)
        entries = self.live_caches()
        if entries.sum() <= cells and allowed[entries > 0].all():
            return entries
        entries = np.zeros(len(entries))
        batch = 1 + len(entries) // 1500
        for _ in range(4 * len(entries)):
            calls, _, cost = self._theorem_6(entries)
            entries[calls <= self.context_size] = 0  # dead, now that more is cached above
            gain = (calls / self.context_size - 1) * cost * (allowed & (entries < self.context_size))
            left = cells - entries.sum()
            if left < 1 or gain.max() <= 0:
                break
            for node in np.argsort(-gain, kind="stable")[:batch] if batch > 1 else [gain.argmax()]:
                more = min(left, self.context_size[node] - entries[node]) * (gain[node] > 0)
                entries[node] += more
                left -= more
        return entries

    def worst_work(self, entries: NDArray) -> int:
        """Theorem 6 gives an average, which is exact if every cache factor is 0 or 1. This is a bound."""
        sizes = self.problem.sizes
        calls, most, least = ([0] * len(entries) for _ in range(3))  # the last two for one instantiation
        for goal in self.goals:
            for node in (goal.left, goal.right):
                each = instantiations(goal.loops - self.context[node], sizes)
                calls[node] += instantiations(goal.loops, sizes)
                most[node] += each
                least[node] += 0 if goal.choice else each
        work = self.goal_work
        for node in reversed(range(len(self.tree.leaves), len(entries))):
            cached, context = int(entries[node]), instantiations(self.context[node], sizes)
            misses = min(
                calls[node] - cached * max(least[node] - 1, 0), cached + (context - cached) * most[node]
            )
            turns = misses * instantiations(self.cutset[node], sizes)
            work += turns
            for child in self.children[node]:
                each = instantiations((self.context[node] | self.cutset[node]) - self.context[child], sizes)
                calls[child] += turns
                most[child] += each * (min(most[node], 1) if cached == context else most[node])
                least[child] += each * (min(least[node], 1) if cached else least[node])
        return work


@jit
def _count(
    joins: NDArray,
    context: NDArray,
    cutset: NDArray,
    entries: NDArray,
    calls: NDArray,
    misses: NDArray,
    cost: NDArray,
) -> None:
    """Theorem 6 from the top down; then, from the bottom up, the work of one miss at each node."""
    for node in range(len(joins) - 1, -1, -1):
        if joins[node, 0] >= 0:
            misses[node] = min(entries[node] + (1 - entries[node] / context[node]) * calls[node], calls[node])
            for child in (joins[node, 0], joins[node, 1]):
                calls[child] = min(calls[child] + cutset[node] * misses[node], _HUGE)
    for node in range(len(joins)):
        if joins[node, 0] >= 0:
            below = 1.0
            for child in (joins[node, 0], joins[node, 1]):
                below += (1 - entries[child] / context[child]) * cost[child]
            cost[node] = min(cutset[node] * below, _HUGE)
