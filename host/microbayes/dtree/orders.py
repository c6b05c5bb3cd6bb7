"""Greedy elimination orders of the moral graph."""

import enum
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from microbayes.support.jit import helper, jit

# A variable with more neighbours is ranked by their number: counting its fill would take too long.
_MAX_COUNTED_DEGREE = 64


class Heuristic(enum.IntEnum):
    FILL = 0
    WEIGHTED_FILL = 1
    WEIGHT = 2


class MoralGraph:
    """The graph that joins the variables of each scope, from which orders are drawn."""

    def __init__(self, scopes: Sequence[Collection[int]], sizes: Sequence[int]) -> None:
        self.variables = sorted({variable for scope in scopes for variable in scope})
        local = {variable: index for index, variable in enumerate(self.variables)}
        neighbours: list[set[int]] = [set() for _ in self.variables]
        for scope in scopes:
            members = [local[variable] for variable in scope]
            for member in members:
                neighbours[member].update(members)
        rows = [sorted(row - {index}) for index, row in enumerate(neighbours)]
        self._degree = np.array([len(row) for row in rows], np.int64)
        self._edges = np.array([other for row in rows for other in row], np.int64)
        self._sizes = np.array([sizes[variable] for variable in self.variables], np.float64)

    def order(
        self,
        heuristic: Heuristic = Heuristic.FILL,
        seed: int = 0,
        noise: float = 0.0,
        last: Collection[int] = (),
    ) -> list[int]:
        """Eliminate the cheapest variable again and again. Ties fall at random; `last` wait for the rest."""
        random = np.random.default_rng(seed).random(len(self.variables))
        late = np.array([variable in last for variable in self.variables], np.bool_)
        found = _eliminate(self._degree.copy(), self._edges, self._sizes, int(heuristic), random, noise, late)
        return [self.variables[index] for index in found.tolist()]


def min_fill(scopes: Sequence[Collection[int]], sizes: Sequence[int], seed: int = 0) -> list[int]:
    """The paper's order: always eliminate the variable that adds the fewest edges."""
    return MoralGraph(scopes, sizes).order(seed=seed)


@helper
def _cost(
    v: int, start: NDArray, degree: NDArray, pool: NDArray, sizes: NDArray, heuristic: int, mark: NDArray
) -> float:
    if degree[v] > _MAX_COUNTED_DEGREE:
        return 1e12 + degree[v]
    first, end = start[v], start[v] + degree[v]
    cost = 0.0
    if heuristic == Heuristic.WEIGHT:
        for k in range(first, end):
            cost += np.log2(sizes[pool[k]])
        return cost + np.log2(sizes[v])
    power = 1.0 if heuristic == Heuristic.WEIGHTED_FILL else 0.0
    total = hubs = 0.0
    for k in range(first, end):
        weight = 1.0 + power * (sizes[pool[k]] - 1.0)
        cost += total * weight
        total += weight
        mark[pool[k]] = weight
    for k in range(first, end):
        a = pool[k]
        if degree[a] > 16 * _MAX_COUNTED_DEGREE:  # too long to scan: take hubs to be joined to each other
            cost -= hubs * mark[a]
            hubs += mark[a]
            continue
        for other in range(start[a], start[a] + degree[a]):
            b = pool[other]
            if b > a or degree[b] > 16 * _MAX_COUNTED_DEGREE:
                cost -= mark[a] * mark[b]
    for k in range(first, end):
        mark[pool[k]] = 0.0
    return cost


@helper
def _rank(v: int, score: float, scores: NDArray, winner: NDArray) -> None:
    """Replay the tournament above `v`, so that winner[1] is again the cheapest variable."""
    scores[v] = score
    slot = (v + len(scores)) // 2
    while slot:
        a, b = winner[2 * slot], winner[2 * slot + 1]
        winner[slot] = a if scores[a] <= scores[b] else b
        slot //= 2


@jit
def _eliminate(
    degree: NDArray,
    edges: NDArray,
    sizes: NDArray,
    heuristic: int,
    random: NDArray,
    noise: float,
    late: NDArray,
) -> NDArray:
    n = len(degree)
    start, room, order = np.zeros(n, np.int64), np.zeros(n, np.int64), np.zeros(n, np.int64)
    seen, shared, stale = np.zeros(n, np.int64), np.zeros(n, np.int64), np.zeros(n, np.int64)
    winner, pool = np.zeros(2 * n, np.int64), np.zeros(2 * len(edges) + 16, np.int64)
    scores, mark = np.zeros(n, np.float64), np.zeros(n, np.float64)
    used = stamp = 0
    for k in range(len(edges)):
        pool[k] = edges[k]
    for v in range(n):
        start[v], room[v], stale[v], winner[n + v] = used, degree[v], v, v
        used += degree[v]
    count = n
    for step in range(n):
        for k in range(count):
            v = stale[k]
            shared[v] = 0
            cost = _cost(v, start, degree, pool, sizes, heuristic, mark)
            score = (cost + 1.0) * (1.0 + (noise + 1e-9) * random[v])
            _rank(v, score * 1e20 if late[v] else score, scores, winner)
        v = order[step] = winner[1]
        _rank(v, np.inf, scores, winner)
        count = 0
        for k in range(degree[v]):
            a = stale[count] = pool[start[v] + k]
            shared[a] = 2
            count += 1
        for k in range(degree[v]):
            a = pool[start[v] + k]
            if degree[a] + degree[v] > room[a]:
                room[a] = 2 * (degree[a] + degree[v])
                if used + room[a] > len(pool):
                    larger = np.zeros(2 * (used + room[a]), np.int64)
                    for slot in range(used):
                        larger[slot] = pool[slot]
                    pool = larger
                for slot in range(degree[a]):
                    pool[used + slot] = pool[start[a] + slot]
                start[a] = used
                used += room[a]
            stamp += 1
            seen[a] = stamp
            end = start[a]
            for slot in range(start[a], start[a] + degree[a]):
                if pool[slot] != v:
                    pool[end] = pool[slot]
                    seen[pool[end]] = stamp
                    end += 1
            kept = end
            for slot in range(start[v], start[v] + degree[v]):
                if seen[pool[slot]] != stamp:
                    pool[end] = pool[slot]
                    end += 1
            degree[a] = end - start[a]
            # A new edge lowers the fill of whatever touches both its ends.
            if end > kept and heuristic != Heuristic.WEIGHT:
                for slot in range(start[a], kept):
                    b = pool[slot]
                    if shared[b] == -step - 1:
                        shared[b] = 2
                        stale[count] = b
                        count += 1
                    elif shared[b] != 2:
                        shared[b] = -step - 1
    return order
