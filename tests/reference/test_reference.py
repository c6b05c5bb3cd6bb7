import json
import math
from dataclasses import replace

import numpy as np
import pytest

import microbayes
import networks
from helpers import enumeration
from microbayes import reference
from microbayes.errors import BudgetError, OptionError
from microbayes.networks.network import Network, NoisyMax, Table


def bayesian(seed):
    return networks.random_network(seed, variables=1 + seed % 9, zeros=0.3 * (seed % 2))


def markov(seed):
    rng = np.random.default_rng(seed)
    network = networks.random_network(seed, zeros=0.2)
    # Dropping factors leaves some variables in none.
    factors = [Table(f.scope, f.values * rng.uniform(0.1, 9, f.values.shape)) for f in network.factors[3:]]
    return Network(network.variables, (*factors, Table((), np.array(2.5))), bayesian=False)


def noisy(seed):
    rng = np.random.default_rng(seed)
    network = networks.random_network(seed, variables=6, zeros=0.2)
    factors = list(network.factors)
    for child in range(0, 6, 2):
        scope, flat = factors[child].scope, np.ones(network.sizes[child])
        links = tuple(rng.dirichlet(flat, network.sizes[parent]) for parent in scope[:-1])
        ranking = tuple(rng.permutation(len(flat)).tolist())
        factors[child] = NoisyMax(scope, links, rng.dirichlet(flat), ranking)
    return replace(network, factors=tuple(factors))


@pytest.mark.parametrize("make", [bayesian, markov, noisy])
def test_every_question_agrees_with_enumeration(make):
    impossible = 0
    for seed in range(80):
        network, rng = make(seed), np.random.default_rng(seed)
        evidence = enumeration.random_evidence(network, seed, share=(0, 0.3, 0.5, 1)[seed % 4])
        soft = {v: rng.uniform(0, 3, size) for v, size in enumerate(network.sizes) if rng.random() < 0.2}
        group = rng.permutation(len(network.variables))[:3].tolist()
        given = evidence, soft
        for question, asked in [("log_evidence", ()), ("log_mpe", ()), ("log_map", (group,))]:
            expected = getattr(enumeration, question)(network, *asked, *given)
            assert getattr(reference, question)(network, *asked, *given) == pytest.approx(expected, abs=1e-11)
        if enumeration.log_evidence(network, *given) == -math.inf:
            impossible += 1
            with pytest.raises(OptionError, match="impossible"):
                reference.posteriors(network, *given)
            with pytest.raises(OptionError, match="impossible"):
                reference.joint(network, group, *given)
            continue
        found = [*reference.posteriors(network, *given), reference.joint(network, group, *given)]
        wanted = [*enumeration.posteriors(network, *given), enumeration.joint(network, group, *given)]
        for ours, theirs in zip(found, wanted, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-10, strict=True)
    assert 0 < impossible < 40


def test_evidence_of_1e_minus_600_does_not_underflow():
    # Half the sensors make one state 1e-600 times less likely, and the rest do that to the other.
    network = networks.from_parents([()] + [(0,)] * 400)
    rows = np.array([[1e-3, 1 - 1e-3], [1.0, 0.0]])
    sensors = [Table((0, child), rows if child <= 200 else rows[::-1]) for child in range(1, 401)]
    network = replace(network, factors=(Table((0,), np.array([0.25, 0.75])), *sensors))
    evidence = dict.fromkeys(range(1, 401), 0)
    assert reference.log_evidence(network, evidence) == pytest.approx(-600 * math.log(10), abs=1e-9)
    assert reference.posteriors(network, evidence)[0] == pytest.approx([0.25, 0.75], abs=1e-10)


def test_noisy_or_of_40_parents_matches_its_closed_form():
    network = networks.two_layer(faults=40, sensors=1, parents=40, noisy_max=True)
    node = network.factors[40]
    # For each fault and state: the chance of being in it and leaving the sensor off.
    quiet = np.array([network.factors[fault].values * node.links[fault][:, 0] for fault in range(40)])
    off = node.leak[0] * quiet.sum(axis=1).prod()
    assert reference.log_evidence(network, {"y0": "s0"}) == pytest.approx(math.log(off))
    best = node.leak[0] * quiet.max(axis=1).prod()
    assert reference.log_mpe(network, {"y0": "s0"}) == pytest.approx(math.log(best))
    on = (network.factors[7].values - off * quiet[7] / quiet[7].sum()) / (1 - off)
    assert reference.posteriors(network, {"y0": "s1"})[7] == pytest.approx(on, abs=1e-12)
    with pytest.raises(BudgetError, match="needs a table"):
        reference.log_mpe(network, {"y0": "s1"})


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"evidence": {"r0c9": 0}}, "no variable 'r0c9'; did you mean"),
        ({"evidence": {-1: 0}}, "no variable -1"),
        ({"evidence": {"r0c1": "on"}}, "no r0c1 state 'on'"),
        ({"evidence": {"r0c1": 2}}, "no r0c1 state 2"),
        ({"likelihoods": {"r0c1": [1, 2, 3]}}, "likelihood of 'r0c1' must be 2"),
        ({"likelihoods": {"r0c1": [1, -1]}}, "none negative"),
        ({"group": ["r0c1", 1]}, "'r0c1' is in the group twice"),
    ],
)
def test_bad_questions_are_named(given, message):
    with pytest.raises(OptionError, match=message):
        reference.joint(networks.grid(2, 2), **{"group": [0], **given})


@pytest.mark.parametrize(
    "name", "asia cancer earthquake survey sachs child alarm insurance hailfinder hepar2 win95pts".split()
)
def test_published_networks_give_the_recorded_answers(shared, name):
    network = microbayes.read(shared / "networks" / f"{name}.bif.gz")
    for case in json.loads((shared / "reference" / "answers" / f"{name}.json").read_text()):
        evidence = case["evidence"]
        assert reference.log_evidence(network, evidence) == pytest.approx(case["log_evidence"], abs=1e-7)
        assert reference.log_mpe(network, evidence) == pytest.approx(case["log_mpe"], abs=1e-7)
        found = {
            variable.name: dict(zip(variable.states, posterior, strict=True))
            for variable, posterior in zip(
                network.variables, reference.posteriors(network, evidence), strict=True
            )
        }
        for variable, expected in case["posteriors"].items():
            assert found[variable] == pytest.approx(expected, abs=1e-6)
