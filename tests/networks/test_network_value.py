"""A Network is valid however it is made."""

import dataclasses
import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from helpers.format_samples import CPTS, PARENTS, STATES, assert_is_sample
from microbayes import Builder, Network, NetworkError
from microbayes.networks.network import NoisyMax, Table, Variable

A, B = Variable("A", ("a", "b")), Variable("B", ("c", "d"))
HALVES = np.array([0.5, 0.5])
PRIOR = Table((0,), HALVES)


def test_the_builder_gives_the_network_that_files_give():
    builder = Builder()
    for name, states in STATES.items():
        builder.table(name, states, CPTS[name], PARENTS[name])
    assert_is_sample(builder.network())


def test_a_network_cannot_be_changed_through_its_arrays():
    values = np.array([0.25, 0.75])
    builder = Builder().table("A", A.states, values)
    direct = Network([A], [Table((0,), values)])
    values[0] = -1
    for network in (direct, builder.network()):
        assert network.factors[0].values.tolist() == [0.25, 0.75]
        with pytest.raises(ValueError, match="read-only"):
            network.factors[0].values[0] = -1


def test_copying_a_network_changes_nothing():
    network = Network([A], [Table((0,), np.array([0.333, 0.66]))])
    again = dataclasses.replace(network, targets=("A",))
    assert again.factors[0].values.tobytes() == network.factors[0].values.tobytes()
    assert again.notes == network.notes != ()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Variable("", ("a",)), "not a name"),
        (lambda: Variable("A", "ab"), "list of names"),
        (lambda: Variable("A", (0, 1)), "not a name for a state"),
        (lambda: Variable("A", ()), "0 states"),
        (lambda: Variable("\ud800", ("a",)), "not a name"),
        (lambda: Network([], []), "0 variables"),
        (lambda: Network([A, A], [PRIOR, PRIOR]), "duplicate name"),
        (lambda: Network([A, B], [PRIOR]), "2 CPTs"),
        (lambda: Network([A, B], [PRIOR, PRIOR]), "come last"),
        (lambda: Network([A], [HALVES]), "must be a Table"),
        (lambda: Network([A], [PRIOR], targets=["Z"]), "'Z' is marked"),
        (lambda: Network([A], [Table((-1, 0), np.eye(2))]), "unknown variable"),
        (lambda: Network([A], [Table((0, 0), np.eye(2))], bayesian=False), "duplicate 'A'"),
        (lambda: Network([A], [Table((0,), -HALVES)], bayesian=False), "negative"),
        (lambda: Network([A], [NoisyMax((0,), (), HALVES, (0, 0))]), "ranking"),
        (lambda: Network([A, B], [PRIOR, NoisyMax((0, 1), (), HALVES, (0, 1))]), "links"),
        (lambda: Builder().table("A", A.states, [[1], [0, 1]]).network(), "rectangular"),
        (lambda: Builder().table("A", A.states, [1j, 1]).network(), "real numbers"),
        (lambda: Builder().table("A", A.states, np.eye(2)).network(), r"shape \(2, 2\)"),
        (lambda: Builder().table("A", A.states, np.eye(2), ["Z"]).network(), "unknown parent 'Z'"),
        (lambda: with_a().noisy_or("B", {"A": 0.9}).network(), "which state"),
        (lambda: with_a().noisy_or("B", {"A": {"z": 0.9}}).network(), "no state 'z'"),
        (lambda: with_a().noisy_or("B", {"A": {"a": 1.01}}).network(), "not a probability"),
        (lambda: with_a().noisy_max("B", B.states, {"A": np.ones((2, 2))}).network(), "sums to 2"),
    ],
)
def test_an_invalid_network_cannot_be_made(make, cause):
    with pytest.raises(NetworkError, match=cause):
        make()


def with_a():
    return Builder().table("A", A.states, HALVES)


def test_a_long_chain_needs_no_recursion():
    count = 3000
    variables = [Variable(str(i), ("a",)) for i in range(count)]
    factors = [Table(((i + 1) % count, i), np.ones((1, 1))) for i in range(count)]
    with pytest.raises(NetworkError, match="cycle"):
        Network(variables, factors)


@pytest.mark.parametrize("ranking", list(itertools.permutations(range(3))))
def test_noisy_max_expands_to_the_strongest_effect(ranking):
    rng = np.random.default_rng(1)
    links, leak = (rng.dirichlet([1] * 3, 2), rng.dirichlet([1] * 3, 4)), rng.dirichlet([1] * 3)
    expected = np.zeros((2, 4, 3))
    for a, b, *effects in itertools.product(range(2), range(4), *[range(3)] * 3):
        chance = math.prod(row[e] for row, e in zip((links[0][a], links[1][b], leak), effects, strict=True))
        expected[a, b, min(effects, key=ranking.index)] += chance
    assert_allclose(NoisyMax((0, 1, 2), links, leak, ranking).table().values, expected)


def test_noisy_or_keeps_tiny_chances_and_exact_zeros():
    table = with_a().noisy_or("B", {"A": {"a": 1e-30}}).network().factors[1].table()
    assert table.values.tolist() == [[1, 1e-30], [1, 0]]


def test_built_noisy_max_states_run_from_weakest_to_strongest():
    links = {"A": [[1, 0, 0], [0, 0.5, 0.5]]}
    network = with_a().noisy_max("B", ["none", "some", "much"], links, leak=[0.8, 0, 0.2]).network()
    assert_allclose(network.factors[1].table().values, [[0.8, 0, 0.2], [0, 0.4, 0.6]])


@pytest.mark.parametrize("count", [25, 400])
def test_a_wide_noisy_or_stays_factored(count):
    builder = Builder().noisy_or("Alarm", {f"c{i}": {"a": 0.5} for i in range(count)}, leak=0.01)
    for i in range(count):
        builder.table(f"c{i}", A.states, HALVES)
    gate = builder.network().factors[0]
    assert gate.scope == (*range(1, count + 1), 0)
    with pytest.raises(NetworkError, match="limit"):
        gate.table()
