"""The calls that the interpreter counts, against Theorems 2, 4 and 6."""

import math
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest

import networks
import paper_experiments
from microbayes.compiler.driver import compiling
from microbayes.dtree.build import bal_dt
from microbayes.plan.dgraph import Dgraph
from paper_experiments import counted_calls, image_with, problem_dtree


class Case:
    """A dtree of a network with no zeros, so that nothing is skipped."""

    def __init__(self, seed, question=None):
        self.seed, self.rng = seed, np.random.default_rng(seed)
        network = networks.random_network(seed, 4 + seed % 7) if seed % 3 else networks.grid(3, 2 + seed % 2)
        with compiling(network, question or {"evidence_only": True}) as self.compiler:
            self.problem = self.compiler.reduced.problems["sum"]
        tree = problem_dtree(self.problem, seed)
        self.tree = bal_dt(tree) if seed % 2 else tree
        self.graph = Dgraph(self.problem, self.tree)

    def size(self, variables):
        return math.prod(self.problem.sizes[v] for v in variables)

    def entries(self, factors):
        entries = np.rint(factors * self.graph.context_size)
        entries[: len(self.tree.leaves)] = 0
        return entries

    def image(self, entries, seed=0):
        return image_with(self.compiler, self.graph, entries, seed)

    def theorem_6(self, entries):
        tree, ave = self.tree, {self.tree.root: 1}
        for node in reversed(range(tree.root)):
            parent = tree.parent[node]
            context = self.size(tree.context[parent])
            cf = Fraction(int(entries[parent]), context)
            ave[node] = self.size(tree.cutset[parent]) * (cf * context + (1 - cf) * ave[parent])
        return sum(ave.values()) - 1


@pytest.fixture(scope="module", params=range(24))
def case(request):
    return Case(request.param)


def test_theorem_2_without_caches(case):
    expected = sum(case.size(case.tree.acutset(node)) for node in range(case.tree.root))
    image = case.image(case.entries(0))
    assert counted_calls(image, "cpython") == expected == 2 * image.work


def test_theorem_4_with_every_cache(case):
    tree = case.tree
    expected = sum(case.size(tree.cutset[p]) * case.size(tree.context[p]) for p in tree.parent[:-1])
    image = case.image(case.entries(1))
    assert counted_calls(image, "cpython") == expected == 2 * image.work


def test_theorem_6_is_exact_for_discrete_factors(case):
    for _ in range(3):
        entries = case.entries(case.rng.integers(2, size=case.tree.root + 1))
        image = case.image(entries)
        assert counted_calls(image, "cpython") == case.theorem_6(entries) == 2 * image.work
        assert paper_experiments.scattered_calls(case.graph, entries, case.rng) == 2 * image.work


@pytest.mark.parametrize(
    "question", [{"evidence_only": True}, {"method": "paper"}], ids=["sum", "posteriors"]
)
@pytest.mark.parametrize("seed", range(16))
def test_fractional_factors_never_exceed_the_images_work(seed, question):
    case = Case(seed, question)
    for draw in range(3):
        image = case.image(case.entries(case.rng.random(len(case.graph.context))), draw)
        assert 0 < counted_calls(image, "cpython") <= 2 * image.work


def test_theorem_6_is_the_average_for_fractional_factors():
    case = Case(3)
    entries = case.entries(case.rng.uniform(0.2, 0.8, case.tree.root + 1))
    counts = [counted_calls(case.image(entries, draw), "cpython") for draw in range(150)]
    assert 2 * case.graph.average_work(entries) == pytest.approx(case.theorem_6(entries))
    assert len(set(counts)) > 1
    assert np.mean(counts) == pytest.approx(case.theorem_6(entries), rel=0.02)


def test_figure_14_curves_fall_as_caches_grow():
    curves = paper_experiments.curves_of(networks.ladder(12), seed=0)
    unbalanced, balanced = curves["unbalanced"][:, 1], curves["balanced"][:, 1]
    assert all(np.diff(unbalanced) <= 0) and all(np.diff(balanced) <= 0)
    assert balanced[0] < unbalanced[0] and unbalanced[-1] < balanced[-1]


@pytest.mark.slow
def test_the_experiments_run_as_one_command():
    command = [sys.executable, paper_experiments.__file__, "--networks", "10"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "10 networks of each set" in output and "balanced, on the interpreter" in output
