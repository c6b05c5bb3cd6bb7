import math
from itertools import combinations

import pytest

from helpers.constraint_problems import EXAMPLE_1, pairs, random_problem, solutions
from helpers.exact_treewidth import treewidth
from microbayes import reference
from microbayes.constraints.decomposition import nice_decomposition
from microbayes.constraints.network import from_constraints
from microbayes.dtree.orders import min_fill
from microbayes.dtree.treewidth import lower_bound
from microbayes.errors import NetworkError, OptionError


def colouring(edges, colours="rgb"):
    different = [(a, b) for a in colours for b in colours if a != b]
    domains = {f"X{vertex}": list(colours) for edge in edges for vertex in edge}
    return domains, [(f"X{a}", f"X{b}", different) for a, b in edges]


def count(problem, **chosen):
    return problem.count(reference.log_evidence(problem.network, {problem.root: "true", **chosen}))


def checked_width(bags, scopes):
    """The width of a tree decomposition, given as (members, children), after checking that it is one."""
    assert sorted(child for _, children in bags for child in children) == list(range(len(bags) - 1))
    assert all(child < position for position, (_, children) in enumerate(bags) for child in children)
    assert all(any(members.issuperset(scope) for members, _ in bags) for scope in scopes)
    # A vertex's bags are connected if exactly one of them is topmost.
    tops = [v for members, children in bags for child in children for v in bags[child][0] - members]
    tops += bags[-1][0]
    assert len(tops) == len(set(tops))
    return max(len(members) for members, _ in bags) - 1


def proven_width(problem):
    """The paper's decomposition of the whole network: each bag gains its and-node and its children's."""
    first = len(problem.network.variables) - len(problem.decomposition)
    bags = [
        (bag.members | {first + node for node in (position, *bag.children)}, bag.children)
        for position, bag in enumerate(problem.decomposition)
    ]
    return checked_width(bags, [factor.scope for factor in problem.network.factors])


def test_example_1_of_the_paper_has_three_solutions():
    problem = from_constraints(*EXAMPLE_1)
    assert problem.root == "A1"
    assert math.exp(reference.log_evidence(problem.network, {"A1": "true"})) == pytest.approx(1 / 27)
    assert count(problem) == len(solutions(*EXAMPLE_1)) == 3
    assert count(problem, X1="b", X2="a", X3="b", X4="a") == 1
    assert count(problem, X1="c") == 0


def test_satisfiability_and_counts_agree_with_brute_force():
    satisfiable = 0
    for seed in range(100):
        domains, constraints = random_problem(seed)
        problem, valid = from_constraints(domains, constraints, seed), solutions(domains, constraints)
        log_evidence = reference.log_evidence(problem.network, {"A1": "true"})
        assert (log_evidence > -math.inf) == bool(valid)
        assert problem.count(log_evidence) == len(valid)
        assert count(problem, X0="a") == sum(one["X0"] == "a" for one in valid)
        satisfiable += bool(valid)
    assert 20 < satisfiable < 90


def test_the_width_grows_by_at_most_three():
    for seed in range(100):
        domains, constraints = random_problem(seed)
        domains = dict.fromkeys(domains, ("a", "b", "c"))  # equal sizes: the order seeks only the width
        primal = [(first, second) for first, second, _ in constraints]
        assert proven_width(from_constraints(domains, constraints, seed)) <= treewidth(primal) + 3


def test_the_decomposition_is_nice():
    for seed in range(100):
        bags = from_constraints(*random_problem(seed)).decomposition
        for bag in bags:
            match [bags[child].members for child in bag.children]:
                case []:
                    assert len(bag.members) == 1
                case [below]:
                    assert len(bag.members ^ below) == 1
                case both:
                    assert both == [bag.members, bag.members]


def test_a_decomposition_has_the_width_of_its_order():
    star = [(0, leaf) for leaf in range(1, 6)]
    for order, width in [([1, 2, 3, 4, 5, 0], 1), ([1, 2, 0, 3, 4, 5], 3), ([0, 1, 2, 3, 4, 5], 5)]:
        assert (
            checked_width([(b.members, b.children) for b in nice_decomposition(star, order)], star) == width
        )


@pytest.mark.parametrize("length", [10, 40, 160])
def test_one_flat_and_blows_the_width_up(length):
    problem = from_constraints(*colouring([(vertex, vertex + 1) for vertex in range(length)]))
    scopes = [factor.scope for factor in problem.network.factors]
    before_ands = len(scopes) - len(problem.decomposition)
    flat_and = range(length + 1, before_ands + 1)  # every relation node, and one new node
    assert lower_bound([*scopes[:before_ands], flat_and]) >= length
    assert proven_width(problem) <= 4


def test_min_fill_finds_a_narrow_order_of_the_result_unaided():
    rungs = [(vertex, vertex + step) for vertex in range(60) for step in (1, 2)]  # treewidth 2
    network = from_constraints(*colouring(rungs)).network
    scopes = [factor.scope for factor in network.factors]
    bags = nice_decomposition(scopes, min_fill(scopes, network.sizes))
    assert max(len(bag.members) for bag in bags) - 1 <= 5


def test_colourings_match_their_formulas():
    ring = [(vertex, (vertex + 1) % 25) for vertex in range(25)]
    assert count(from_constraints(*colouring(ring))) == 2**25 - 2
    assert count(from_constraints(*colouring(list(combinations(range(4), 2))))) == 0


def test_a_count_can_exceed_the_range_of_a_float():
    problem = from_constraints(*colouring([(vertex, vertex + 1) for vertex in range(400)], "01234567"))
    assert count(problem) / (8 * 7**400) == pytest.approx(1, rel=1e-8)


def test_counts_up_to_the_stated_limit_survive_the_interpreters_error():
    problem = from_constraints(*colouring([(vertex, vertex + 1) for vertex in range(12)]))
    error = 1e-5 + 1e-6 * len(problem.network.variables)
    for true_count, survives in [(problem.exact_up_to, True), (problem.exact_up_to + 2, False)]:
        exact = math.log(true_count / problem.assignments)
        assert ({problem.count(exact - error), problem.count(exact + error)} == {true_count}) == survives


def test_the_problem_may_use_the_names_of_our_nodes():
    problem = from_constraints({"R1": ["a", "b"], "A1": ["a", "b"]}, [("R1", "A1", pairs("ab ba bb"))])
    names = [variable.name for variable in problem.network.variables]
    assert len(set(names)) == len(names)
    assert (problem.root, count(problem), count(problem, A1="b")) == ("_A1", 3, 2)


@pytest.mark.parametrize(
    ("domains", "constraint", "message"),
    [
        ({}, None, "at least one variable"),
        ({"X": []}, None, "'X' has 0 values"),
        ({"X": ["a", "a"]}, None, "'X' has the value 'a' twice"),
        ({"X": [1, 2]}, None, "'X': its values must be a list of strings"),
        ({"X": "ab"}, None, "'X': its values must be a list of strings"),
        ({"Pump": ["a"]}, ("Pump", "pump", []), "constraint 1: no variable 'pump'; did you mean 'Pump'"),
        ({"X": ["a"]}, ("X", "X", [("a", "z")]), "constraint 1: no X value 'z'"),
        ({"X": ["1"]}, ("X", "X", [("1", 1)]), "constraint 1: the value 1 of 'X' is not a string"),
        ({"X": ["a"]}, ("X", "X", ["aa"]), "constraint 1: 'aa' is not a pair"),
        ({"X": ["a"]}, ("X", "X"), "constraint 1: expected"),
    ],
)
def test_bad_problems_are_named(domains, constraint, message):
    with pytest.raises(NetworkError, match=message):
        from_constraints(domains, [constraint] if constraint else [])


@pytest.mark.parametrize("value", [1 / 27, math.nan])
def test_a_count_needs_a_logarithm(value):
    with pytest.raises(OptionError, match="not the log of a probability"):
        from_constraints(*EXAMPLE_1).count(value)
