"""Reductions change no answer, and say what they saved."""

import random
import re
from dataclasses import replace

import numpy as np
import pytest

import microbayes
import networks
import ubayes
from helpers import enumeration
from helpers.agreement import answer, assert_agrees, quickly
from microbayes.networks.network import Network, NoisyMax, Table


def saved(image, reduction):
    """The figures before and after, from the compiler's note."""
    [note] = [note for note in image.notes if note.startswith(reduction)]
    return [int(figure.replace(",", "")) for figure in re.findall(r"\d[\d,]*", note)]


def ask_anything(network, seed, **options):
    """A random question at a random budget, with random evidence."""
    draw, everyone = random.Random(seed), range(len(network.variables))

    def some(most):
        return draw.sample(everyone, draw.randint(0, min(most, len(everyone))))

    observe, soft = some(len(everyone)), some(2)
    options = {"query": some(3), "map": some(2), "joint": some(2), "mpe": seed % 4 == 0} | options
    method, cells = draw.choice([("best", None), ("best", 12), ("paper", None), ("paper", 12)])
    image = quickly(network, observe=observe, soft=soft, method=method, cells=cells, **options)
    for share in (0, 0.3, 0.6, 1):
        evidence = {v: draw.randrange(network.sizes[v]) for v in observe if draw.random() < share}
        likelihoods = {v: draw.choices([0, 0.2, 1, 7], k=network.sizes[v]) for v in soft if v not in evidence}
        assert_agrees(image, network, evidence, likelihoods if share else {})


def noisy_network(seed):
    """Two noisy-MAX nodes, one a cause of the other, with any ranking and some links that are certain."""
    rng = np.random.default_rng(seed)
    sizes = [*rng.choice([1, 2, 2, 3], 6).tolist(), *rng.choice([2, 3, 4], 2).tolist(), 2]
    network = networks.from_parents([[], [0], [], [], [1], [], [], [], [7]], sizes, rng)

    def rows(count, size):
        found = rng.random((count, size)) * (rng.random((count, size)) < 0.7)
        certain = (rng.random(count) < 0.3) | ~found.any(axis=1)
        found[certain] = np.eye(size)[rng.integers(size, size=count)][certain]
        return found / found.sum(axis=1, keepdims=True)

    factors = list(network.factors)
    for child in (6, 7):
        parents, size = rng.permutation(child)[: rng.choice([0, 1, 3, 5, 6, 6])].tolist(), sizes[child]
        links = tuple(rows(sizes[parent], size) for parent in parents)
        factors[child] = NoisyMax((*parents, child), links, rows(1, size)[0], tuple(rng.permutation(size)))
    return replace(network, factors=tuple(factors))


@pytest.mark.parametrize("seed", range(28))
def test_noisy_max_gives_the_answers_of_its_full_table(seed):
    ask_anything(noisy_network(seed), seed)


def test_a_factored_noisy_or_agrees_with_enumeration():
    network = networks.two_layer(7, 1, 7, noisy_max=True)
    image = quickly(network, mpe=True)
    assert saved(image, "noisy-MAX kept factored") == [256 + 14, 52 + 14]
    model = answer(image.model(), network, {7: 1})
    assert model.log_mpe() == pytest.approx(enumeration.log_mpe(network, {7: 1}), abs=1e-5)
    for v, expected in enumerate(enumeration.posteriors(network, {7: 1})):
        assert list(model.posterior(v).values()) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("states", [2, 3])
def test_size_and_work_grow_linearly_with_noisy_parents(states):
    images = {}
    for parents in (10, 40):
        network = networks.two_layer(parents, 1, parents, states, noisy_max=True)
        images[parents] = image = quickly(network, map=[0, 5, parents - 1])
        for state in range(states):
            assert_agrees(image, network, {parents: state, 3: 1})
    assert images[40].work <= 5 * images[10].work
    assert images[40].image_bytes <= 5 * images[10].image_bytes


@pytest.mark.parametrize("seed", range(28))
def test_pruning_and_folding_change_no_answer(seed):
    network = networks.random_network(seed, 16, 3, 2, zeros=[0, 0.4][seed % 2])
    ask_anything(replace(network, bayesian=seed % 7 > 0), seed, mpe=seed % 9 == 0)


def test_what_the_question_does_not_need_is_left_out():
    chain = networks.from_parents([[], *([v] for v in range(59))], 3)
    image = quickly(chain, query=["v10"], observe=["v29"])
    assert saved(image, "pruned to the question") == [60, 30]
    assert saved(image, "constants folded") == [30, 2]
    assert image.work < 20
    assert image.image_bytes < quickly(chain).image_bytes / 10
    assert_agrees(image, chain, {29: 2})
    assert quickly(chain).notes == ()


@pytest.mark.parametrize("load", [ubayes.load, microbayes.load], ids=["ubayes", "host"])
def test_what_was_not_compiled_in_is_a_clear_error(load):
    model = load(quickly(networks.ladder(3), query=["r0c0"], observe=["r1c1"]).data)
    with pytest.raises(ValueError, match="'r0c0' was not compiled with --observe"):
        model.observe("r0c0", "s0")
    for name in ("r0c1", "r2c1"):  # one is folded, and the other pruned
        with pytest.raises(ValueError, match=f"no variable.* '{name}'"):
            model.observe(name, "s0")
    model.run()
    with pytest.raises(ValueError, match="not compiled with --query"):
        model.posterior("r1c1")


def with_impossible_states():
    """v0 is never s1, and so v1 is never s0, and so v2 is always s1."""
    tables = [
        Table((0,), np.array([0.3, 0, 0.7])),
        Table((0, 1), np.array([[0, 0.4, 0.6], [1, 0, 0], [0, 0.9, 0.1]])),
        Table((1, 2), np.array([[1.0, 0], [0, 1], [0, 1]])),
        Table((1, 2, 3), np.array([[[0.5, 0.5]] * 2, [[0.1, 0.9], [0.2, 0.8]], [[0.6, 0.4], [0.7, 0.3]]])),
    ]
    return Network(networks.from_parents([()] * 4, [3, 3, 2, 2]).variables, tuple(tables))


@pytest.mark.parametrize("method", ["best", "paper"])
def test_an_impossible_state_keeps_its_name(method):
    network = with_impossible_states()
    image = quickly(network, method=method, mpe=True, map=[0, 2], joint=[2, 1], soft=[0, 2])
    assert saved(image, "impossible states dropped") == [10, 7]
    for v, state in ((0, 1), (1, 0), (2, 0)):
        model = assert_agrees(image, network, {3: 0})
        assert model.posterior(v)[f"s{state}"] == model.ppm(v, state) == 0
        assert not model.possible(v, state)
        assert not assert_agrees(image, network, {v: state}).possible()
    assert not assert_agrees(image, network, {}, {0: [0, 5, 0]}).possible()
    assert not assert_agrees(image, network, {}, {2: [1, 0]}).possible()
    assert_agrees(image, network, {2: 1}, {0: [1e-9, 1e300, 2e-9]})
    assert_agrees(image, network, {}, {2: [1, 0.25]})


def test_taking_back_an_impossible_state_makes_the_evidence_possible_again():
    model = ubayes.load(quickly(with_impossible_states(), soft=[0]).data)
    for mend in (lambda: model.observe(0, 2), lambda: model.withdraw(0), lambda: model.weigh(0, [1, 1, 1])):
        model.observe(0, 1)
        model.observe(0, 1)
        model.run()
        assert not model.possible()
        mend()
        model.run()
        assert model.possible()
