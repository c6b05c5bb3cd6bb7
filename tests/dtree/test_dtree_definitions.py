"""Dtrees against the definitions and theorems of "Recursive Conditioning", computed naively."""

import itertools
import math
import random

import pytest

import networks
from microbayes.dtree.build import bal_dt, el2dt
from microbayes.dtree.orders import min_fill
from microbayes.dtree.tree import Dtree

SEEDS = range(40)


def families_of(seed):
    if seed % 10 == 0:
        network = networks.set_a(seed)
    elif seed % 10 == 1:
        network = networks.ladder(5 + 2 * seed)
    else:
        network = networks.random_network(seed, 1 + seed * 7 % 30, max_parents=1 + seed % 4)
    return [factor.scope for factor in network.factors], network.sizes


def any_dtree(families, draw):
    pending, joins = list(range(len(families))), []
    while len(pending) > 1:
        joins.append(tuple(pending.pop(draw.randrange(len(pending))) for _ in range(2)))
        pending.append(len(families) + len(joins) - 1)
    return Dtree(families, joins)


def dtrees(seed):
    families, sizes = families_of(seed)
    tree = el2dt(families, min_fill(families, sizes, seed), sizes)
    return [tree, bal_dt(tree), any_dtree(families, random.Random(seed))]


def by_definition(tree):
    """Definitions 2, 4 and 6: the cutset, a-cutset, context and cluster of each node."""
    found = {}

    def variables(node):
        children = tree.children(node)
        return variables(children[0]) | variables(children[1]) if children else set(tree.leaves[node])

    def visit(node, acutset):
        children, context = tree.children(node), variables(node) & acutset
        cutset = variables(children[0]) & variables(children[1]) - acutset if children else set()
        found[node] = cutset, acutset, context, cutset | context if children else variables(node)
        for child in children:
            visit(child, acutset | cutset)

    visit(tree.root, set())
    return found


def moral_graph(families):
    near = {v: set() for family in families for v in family}
    for family in families:
        for a, b in itertools.permutations(family, 2):
            near[a].add(b)
    return near


def eliminate(near, vertex):
    others = near.pop(vertex)
    for other in others:
        near[other] |= others
        near[other] -= {other, vertex}
    return len(others)


def order_width(families, order):
    near = moral_graph(families)
    return max(eliminate(near, vertex) for vertex in order)


@pytest.mark.parametrize("seed", SEEDS)
def test_sets_and_widths_are_as_defined(seed):
    for tree in dtrees(seed):
        expected = by_definition(tree)
        assert sorted(expected) == list(range(2 * len(tree.leaves) - 1))  # Definition 1: each table once
        for node, sets in expected.items():
            assert (tree.cutset[node], tree.acutset(node), tree.context[node], tree.cluster[node]) == sets
        cutset, acutset, context, cluster = (max(map(len, x)) for x in zip(*expected.values(), strict=True))
        assert tree.widths() == (cluster - 1, cutset, context, acutset)


@pytest.mark.parametrize("seed", SEEDS)
def test_theorem_7_the_clusters_form_a_jointree(seed):
    for tree in dtrees(seed):
        clusters, separators = tree.jointree()
        assert set(separators) == {(child, node) for node in tree.internal for child in tree.children(node)}
        assert all(any(cluster.issuperset(family) for cluster in clusters) for family in tree.leaves)
        for (child, parent), separator in separators.items():
            assert separator == clusters[child] & clusters[parent]
        for v in set().union(*clusters):  # a part of a tree is connected if it has one edge fewer than nodes
            assert sum(v in c for c in clusters) == 1 + sum(v in s for s in separators.values())


@pytest.mark.parametrize("seed", SEEDS)
def test_theorem_8_a_dtree_is_no_wider_than_its_order(seed):
    families, sizes = families_of(seed)
    for order in (min_fill(families, sizes, seed), random.Random(seed).sample(range(len(sizes)), len(sizes))):
        assert el2dt(families, order, sizes).widths().width <= order_width(families, order)


@pytest.mark.parametrize("seed", SEEDS)
def test_theorem_9_balancing_keeps_its_bounds(seed):
    for tree in dtrees(seed):
        w, balanced = tree.widths().context, bal_dt(tree)
        widths = balanced.widths()
        assert widths.cutset <= w
        assert widths.context <= 2 * w
        # A leaf is as wide as its table whatever the tree, so the bound can only be of the other nodes.
        assert all(len(balanced.cluster[node]) <= 3 * w for node in balanced.internal)
        assert balanced.height() <= 3 * math.log2(len(tree.leaves))


def test_balancing_a_long_chain_makes_it_shallow():
    families = [(0,), *((v - 1, v) for v in range(1, 2000))]
    tree = el2dt(families, range(2000), [2] * 2000)
    assert tree.height() == 1999
    assert bal_dt(tree).height() <= 2 * math.log2(2000)


@pytest.mark.parametrize("seed", SEEDS)
def test_min_fill_always_takes_a_variable_of_least_fill(seed):
    families, sizes = families_of(seed)
    near = moral_graph(families)

    def fill(vertex):
        return sum(b not in near[a] for a, b in itertools.combinations(near[vertex], 2))

    for vertex in min_fill(families, sizes, seed):
        assert fill(vertex) == min(map(fill, near))
        eliminate(near, vertex)
    assert not near
