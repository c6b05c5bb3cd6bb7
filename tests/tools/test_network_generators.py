import graphlib
from collections import Counter

import numpy as np
import pytest

import networks
from helpers.enumeration import table_of

GENERATORS = {
    "grid": lambda seed: networks.grid(3, 4, 3, seed),
    "ladder": lambda seed: networks.ladder(5, seed=seed),
    "temporal_chain": lambda seed: networks.temporal_chain(4, seed=seed),
    "two_layer": lambda seed: networks.two_layer(5, 6, seed=seed),
    "noisy_max": lambda seed: networks.two_layer(5, 3, states=3, seed=seed, noisy_max=True),
    "circuit": lambda seed: networks.circuit(3, 9, seed=seed),
    "set_a": networks.set_a,
    "set_b": networks.set_b,
    "random_network": networks.random_network,
    "without_zeros": lambda seed: networks.without_zeros(networks.circuit(3, 9, noise=0), seed),
}


def contents(network):
    return [(factor.scope, table_of(factor).tobytes()) for factor in network.factors]


@pytest.mark.parametrize("name", GENERATORS)
def test_a_seed_gives_one_valid_positive_network(name):
    make = GENERATORS[name]
    network = make(1)
    assert contents(network) == contents(make(1)) != contents(make(2))
    graphlib.TopologicalSorter({f.scope[-1]: f.scope[:-1] for f in network.factors}).prepare()  # no cycle
    for child, factor in enumerate(network.factors):
        table = table_of(factor)
        assert factor.scope[-1] == child and len(set(factor.scope)) == len(factor.scope)
        assert table.shape == tuple(network.sizes[variable] for variable in factor.scope)
        assert table.min() > 0 and np.allclose(table.sum(axis=-1), 1)


def test_exact_gates_are_truth_tables():
    assert all(set(gate.values.flat) == {0, 1} for gate in networks.circuit(3, 9, noise=0).factors[3:])


def test_set_a_has_the_published_shape():
    scopes = [factor.scope for seed in range(20) for factor in networks.set_a(seed).factors]
    counts = Counter(len(scope) - 1 for scope in scopes)
    shares = [counts[parents] / 2000 for parents in range(6)]
    assert shares == pytest.approx([0.2, 0.1, 0.2, 0.25, 0.2, 0.05], abs=0.04)
    assert 20 <= max(scope[-1] - scope[0] for scope in scopes) <= 35


def test_random_networks_cover_the_awkward_cases():
    made = [networks.random_network(seed, zeros=0.2) for seed in range(20)]
    factors = [factor for network in made for factor in network.factors]
    assert any(1 in network.sizes for network in made)
    assert any(max(factor.scope) > factor.scope[-1] for factor in factors)
    assert any(factor.values.min() == 0 for factor in factors)
    tables = [[f.values.tobytes() for f in network.factors if 0 < f.values.min() < 1] for network in made]
    assert any(len(set(own)) < len(own) for own in tables)
    assert {is_connected(network) for network in made} == {True, False}


def is_connected(network):
    reached = {0}
    for _ in network.variables:
        reached.update(*[factor.scope for factor in network.factors if reached & set(factor.scope)])
    return len(reached) == len(network.variables)
