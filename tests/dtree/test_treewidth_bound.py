import random
from itertools import combinations

import pytest

import networks
from helpers.exact_treewidth import treewidth
from microbayes.dtree.treewidth import lower_bound


def grid_edges(side):
    right = [(cell, cell + 1) for cell in range(side * side) if (cell + 1) % side]
    return right + [(cell, cell + side) for cell in range(side * side - side)]


@pytest.mark.parametrize(
    ("scopes", "width"),
    [
        ([], 0),
        ([(), (4,), (7, 7)], 0),
        ([(0, leaf) for leaf in range(1, 6)], 1),
        ([(vertex, (vertex + 1) % 7) for vertex in range(7)], 2),
        ([(0, 1), (5, 6, 7, 8), (9,)], 3),
        (grid_edges(3), 3),
        (list(combinations(range(6), 2)), 5),
    ],
)
def test_known_graphs(scopes, width):
    assert lower_bound(iter(scopes)) == treewidth(scopes) == width


def test_the_bound_never_exceeds_the_treewidth_and_mostly_meets_it():
    gaps = []
    for seed in range(150):
        rng = random.Random(seed)
        vertices = range(rng.randint(4, 9))
        scopes = [rng.sample(vertices, rng.choice([2, 2, 2, 3])) for _ in range(rng.randint(1, 22))]
        gaps.append(treewidth(scopes) - lower_bound(scopes))
    assert min(gaps) == 0 and max(gaps) <= 1
    assert gaps.count(0) >= 135


def test_contraction_finds_a_clique_behind_long_edges():
    paths = enumerate(combinations(range(30), 2), 30)
    assert lower_bound([(end, middle) for middle, ends in paths for end in ends]) == 29


def test_a_large_graph_of_known_width():
    rng = random.Random(0)
    cliques = [tuple(range(25))]
    for vertex in range(25, 1000):  # a 24-tree, given edge by edge
        cliques.append((*rng.sample(rng.choice(cliques), 24), vertex))
    assert lower_bound({edge for clique in cliques for edge in combinations(clique, 2)}) == 24


def test_20000_variables():
    assert lower_bound(factor.scope for factor in networks.ladder(10_000).factors) == 2
    assert 4 <= lower_bound(grid_edges(142)) <= 5  # every minor of a planar graph has a degree below 6
