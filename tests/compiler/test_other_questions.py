"""Soft evidence against pyAgrum, the cost of further questions, and counting by inference."""

import itertools
import math
import random

import pytest

import microbayes
import networks
import ubayes
from helpers.agreement import quickly
from helpers.constraint_problems import EXAMPLE_1, random_problem, solutions


@pytest.mark.parametrize("seed", range(4))
def test_soft_evidence_agrees_with_pyagrum(seed):
    gum = pytest.importorskip("pyagrum")
    gum.initRandom(seed + 1)
    theirs, draw = gum.fastBN("a[3]->b[4]->d[2]<-c[3]<-a;d->e[3]<-b;f[2]->c"), random.Random(seed)
    weights = {name: [draw.random() for _ in theirs.variable(name).labels()] for name in "bce"}
    weights["b"][seed] = 0
    engine = gum.LazyPropagation(theirs)
    engine.setEvidence({**weights, "f": 1})
    model = ubayes.load(quickly(theirs, soft=list(weights), cells=[None, 0, 4, 12][seed]).data)
    model.observe("f", "1")
    for name, likelihoods in weights.items():
        model.weigh(name, likelihoods)
    model.run()
    assert model.log_evidence() == pytest.approx(math.log(engine.evidenceProbability()), abs=1e-5)
    for name in theirs.names():
        assert list(model.posterior(name).values()) == pytest.approx(
            engine.posterior(name).tolist(), abs=1e-5
        )


SHAPES = {
    "chain": lambda: networks.temporal_chain(20, 1, 4),
    "temporal": lambda: networks.temporal_chain(6),
    "ladder": lambda: networks.ladder(15, 3),
    "grid": lambda: networks.grid(5, 5),
    "diagnosis": lambda: networks.two_layer(8, 14),
    "one cause": lambda: networks.two_layer(1, 30, 1, 4),
    "circuit": lambda: networks.circuit(6, 20),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_with_ample_memory_other_questions_cost_a_few_times_pr_e(shape):
    network = SHAPES[shape]()
    work = quickly(network, evidence_only=True).work
    assert quickly(network, evidence_only=True, mpe=True).work - work <= 3 * work  # a run gives Pr(e) too
    assert quickly(network).work <= 3.5 * work + sum(factor.values.size for factor in network.factors)


@pytest.mark.parametrize("method", ["best", "paper"])
def test_example_1_of_the_second_paper_gives_one_in_27(method):
    problem = microbayes.from_constraints(*EXAMPLE_1)
    model = ubayes.load(quickly(problem.network, method=method).data)
    model.run()
    assert model.posterior(problem.root)["true"] == pytest.approx(1 / 27, abs=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_the_interpreter_counts_and_finds_solutions(seed):
    domains, constraints = EXAMPLE_1 if seed == 0 else random_problem(seed)
    problem, valid = microbayes.from_constraints(domains, constraints), solutions(domains, constraints)
    image = quickly(problem.network, query=list(domains), observe=[problem.root], map=list(domains))
    model = ubayes.load(image.data)
    model.observe(problem.root, "true")
    model.run()
    assert problem.count(model.log_evidence()) == len(valid)
    for name, value in itertools.chain(*(itertools.product([name], domains[name]) for name in domains)):
        assert model.possible(name, value) == any(each[name] == value for each in valid)
    assert not valid or model.map() in valid
