"""Exact reductions between reading and planning. None changes an answer."""

from dataclasses import dataclass

from microbayes.networks.network import Network, NoisyMax, Table, instantiations
from microbayes.reduce.fold import fold
from microbayes.reduce.noisy import factor_noisy_max
from microbayes.reduce.problem import Problem, pose
from microbayes.reduce.prune import ancestors_first
from microbayes.reduce.scale import scale_down
from microbayes.reduce.states import drop_impossible_states
from microbayes.request.question import Question


@dataclass(frozen=True)
class Saving:
    reduction: str
    unit: str
    before: int
    after: int


@dataclass(frozen=True)
class Reduced:
    """Variables keep the network's numbers. Those that reductions add come after them."""

    sizes: list[int]  # counting only states that can occur
    live: list[list[int]]  # which states those are
    order: list[int]  # parents before children; tables and caches are laid out in this order
    scale: int  # the product of the tables was divided by 2 ** scale
    problems: dict[str, Problem]  # "sum", and if asked for, "mpe" and "map"
    savings: list[Saving]


def reduce(network: Network, question: Question) -> Reduced:
    sizes = list(network.sizes)
    if network.bayesian:
        order = ancestors_first(network, question.listed)
        factors = [network.factors[variable] for variable in order]
    else:
        order, factors = list(range(len(sizes))), list(network.factors)
    savings = [Saving("pruned to the question", "variables", len(sizes), len(order))]

    tables: list[Table] = []
    for factor in factors:
        tables += factor_noisy_max(factor, sizes) if isinstance(factor, NoisyMax) else [factor]
    if network.bayesian:
        order = [table.scope[-1] for table in tables]
    expanded = sum(instantiations(factor.scope, sizes) for factor in factors)
    savings.append(Saving("noisy-MAX kept factored", "table entries", expanded, _entries(tables)))

    tables, live = drop_impossible_states(tables, sizes)
    states = [sum(sizes[variable] for variable in order), sum(len(live[variable]) for variable in order)]
    savings.append(Saving("impossible states dropped", "states", *states))
    sizes = [len(states) for states in live]

    scale = 0
    if not network.bayesian:
        tables, scale = scale_down(tables, order, sizes)

    def folded(*asked: frozenset[int]) -> list[Table]:
        return fold(tables, sizes, question.observed.union(*asked))

    summed = folded(question.queries, frozenset(question.joint))
    savings.append(Saving("constants folded", "tables", len(tables), len(summed)))
    problems = {"sum": pose(summed, sizes, question.soft, queries=question.queries, joint=question.joint)}
    for name, maximised in (("mpe", question.mpe), ("map", question.map)):
        if maximised:
            problems[name] = pose(folded(maximised), sizes, question.soft, maximised=maximised)
    return Reduced(
        sizes, live, order, scale, problems, [saving for saving in savings if saving.after < saving.before]
    )


def _entries(tables: list[Table]) -> int:
    return sum(table.values.size for table in tables)
