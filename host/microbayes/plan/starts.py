"""Dtrees to start from, and changes to one that are too large for the annealer's local moves."""

import math
from collections.abc import Sequence

from microbayes.dtree.build import el2dt
from microbayes.dtree.orders import Heuristic, MoralGraph
from microbayes.dtree.tree import Dtree, Variables
from microbayes.networks.network import instantiations


def greedy_tree(
    graph: MoralGraph,
    scopes: Sequence[Variables],
    sizes: Sequence[int],
    kept: Variables,
    last: Variables,
    seed: int,
) -> Dtree:
    """EL2DT on one of the three greedy orders, the first time plain and then with noise."""
    order = graph.order(Heuristic(seed % 3), seed, 0.0 if seed % 1000 < 3 else 0.5, last | kept)
    return el2dt(scopes, order, sizes, kept)


def rerooted(tree: Dtree, sizes: Sequence[int], budget: float) -> Dtree:
    """The same edges, and so the same work, under the root at which the fewest caches wait for others.

    On a chain that is an end: with the root in the middle, one half's result waits for the other's.
    """
    cells = [min(instantiations(context, sizes), budget / 3) for context in tree.context]
    leaves, root = len(tree.leaves), tree.root

    def peak(out: float, a: tuple[float, float], b: tuple[float, float]) -> tuple[float, float]:
        return max(min(max(a[0], a[1] + b[0]), max(b[0], b[1] + a[0])), a[1] + b[1] + out), out

    up = [(0.0, 0.0)] * leaves
    for node, (left, right) in zip(tree.internal, tree.joins, strict=True):
        up.append(peak(cells[node], up[left], up[right]))
    left, right = tree.joins[-1]
    down = {left: up[right], right: up[left]}
    for node in reversed(tree.internal[:-1]):
        for child in tree.children(node):
            down[child] = peak(cells[child], down[node], up[tree.sibling(child)])
    path = [min(reversed(range(root)), key=lambda node: peak(0.0, up[node], down[node])[0])]
    while tree.parent[path[-1]] != root:
        path.append(tree.parent[path[-1]])

    number = dict(enumerate(range(leaves)))
    joins: list[tuple[int, int]] = []

    def join(a: int, b: int) -> int:
        joins.append((a, b))
        return leaves + len(joins) - 1

    turned = {*path[1:], root}
    for node, (left, right) in zip(tree.internal, tree.joins, strict=True):
        if node not in turned:
            number[node] = join(number[left], number[right])
    rest = number[tree.sibling(path[-1])]
    for node in reversed(path[:-1]):
        rest = join(rest, number[tree.sibling(node)])
    join(number[path[0]], rest)
    return Dtree(tree.leaves, joins, tree.kept)


def dissected(
    scopes: Sequence[Variables], sizes: Sequence[int], kept: Variables, budget: float, seed: int
) -> tuple[Dtree, dict[int, Variables], list[int]]:
    """Cut the network at a small, central separator, condition on it, and plan each side again until it fits.

    Returns the tree, what is fixed around each node, and the conditioned variables, outermost first.
    """
    joins: list[tuple[int, int]] = []
    fixed_at: dict[int, Variables] = {}
    conditioned: dict[int, None] = dict.fromkeys(sorted(kept))

    def join(left: int, right: int, fixed: Variables) -> int:
        joins.append((left, right))
        fixed_at[len(scopes) + len(joins) - 1] = fixed
        return len(scopes) + len(joins) - 1

    def build(members: list[int], fixed: Variables) -> int:
        if len(members) == 1:
            return members[0]
        free = [scopes[member] - fixed for member in members]
        tree = greedy_tree(MoralGraph(free, sizes), free, sizes, frozenset(), frozenset(), seed)
        cells = [instantiations(context, sizes) for context in tree.context]
        heavy = [0.01] * len(members)  # how many nodes under each are too large
        for node, (left, right) in zip(tree.internal, tree.joins, strict=True):
            heavy.append(heavy[left] + heavy[right] + (cells[node] > max(budget / (2 + seed % 2), 1)))
        if heavy[-1] < 1 + 0.01 * len(members) - 1e-6:
            tree, nodes = rerooted(tree, sizes, budget), list(members)
            for left, right in tree.joins:
                nodes.append(join(nodes[left], nodes[right], fixed))
            return nodes[-1]
        # Each halving multiplies the work by a separator's size, so balance counts for that much.
        power = 1 + math.log2(max(cells))

        def cost(node: int) -> float:
            return math.log(cells[node]) + power * math.log(max(heavy[node], heavy[-1] - heavy[node]))

        cut = min(range(tree.root), key=cost)
        inside = {cut}
        for node in range(cut - 1, -1, -1):
            if tree.parent[node] in inside:
                inside.add(node)
        conditioned.update(dict.fromkeys(sorted(tree.context[cut])))
        sides = [[m for k, m in enumerate(members) if (k in inside) == side] for side in (True, False)]
        left, right = (build(side, fixed | tree.context[cut]) for side in sides)
        return join(left, right, fixed)

    build(list(range(len(scopes))), kept)
    return Dtree(scopes, joins, kept), fixed_at, list(conditioned)
