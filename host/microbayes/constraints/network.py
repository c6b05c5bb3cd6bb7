"""Check and count the solutions of a binary constraint problem by inference in a network.

The construction is from Kwisthout, Bodlaender and van der Gaag, "The Necessity of Bounded Treewidth
for Efficient Inference in Bayesian Networks" (ECAI 2010). See docs/guides/constraints.md.
"""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Context, Decimal

import numpy as np

from microbayes.constraints.decomposition import Bag, nice_decomposition
from microbayes.dtree.orders import min_fill
from microbayes.errors import NetworkError, OptionError, unknown
from microbayes.networks.network import (
    MAX_STATES,
    MAX_TABLE_ENTRIES,
    MAX_VARIABLES,
    Floats,
    Network,
    Table,
    Variable,
)

# Two variables, and the pairs of their values that are allowed.
Constraint = tuple[str, str, Iterable[tuple[str, str]]]

_TRUTH = ("true", "false")

# The interpreter's log of Pr(e) is within the first of these, plus the second for each variable.
_LOG_ERROR = 1e-5
_LOG_ERROR_PER_VARIABLE = 1e-6


@dataclass(frozen=True, eq=False)
class ConstraintNetwork:
    """A network whose variable `root` is "true" exactly when every constraint holds."""

    network: Network  # the problem's variables, then the relation nodes, then the and-nodes
    root: str
    assignments: int  # of the problem's variables, valid or not
    decomposition: tuple[Bag, ...]  # of the network without its and-nodes, which have one bag each

    def count(self, log_evidence: float) -> int:
        """The number of solutions, from the natural log of Pr(`root` = true).

        With evidence on the problem's variables too, it is the number of solutions that agree with it.
        """
        if not log_evidence <= self._log_error:
            raise OptionError(f"{log_evidence} is not the log of a probability")
        context = Context(prec=20)  # a count can be far beyond a float's range
        share = context.exp(Decimal(log_evidence))
        return min(round(context.multiply(share, self.assignments)), self.assignments)

    @property
    def exact_up_to(self) -> int:
        """The largest count that the interpreter's rounding cannot change."""
        return math.floor(0.5 / math.expm1(self._log_error))

    @property
    def _log_error(self) -> float:
        return _LOG_ERROR + _LOG_ERROR_PER_VARIABLE * len(self.network.variables)


def from_constraints(
    domains: Mapping[str, Sequence[str]], constraints: Iterable[Constraint], seed: int = 0
) -> ConstraintNetwork:
    """Build the network of a problem. `domains` gives each variable's values.

    Its treewidth is at most 3 more than the width of the min-fill order, chosen with `seed`, of the
    graph that has an edge for each constraint.
    """
    if not domains:
        raise NetworkError("a constraint problem needs at least one variable")
    variables = [_variable(name, values) for name, values in domains.items()]
    sizes = [len(variable.states) for variable in variables]
    factors = [Table((index,), np.full(size, 1 / size)) for index, size in enumerate(sizes)]
    indices = {name: index for index, name in enumerate(domains)}
    prefix = _free_prefix(domains)

    relations: dict[int, tuple[int, ...]] = {}
    for number, constraint in enumerate(constraints, 1):
        try:
            parents, holds = _relation(constraint, variables, indices)
        except (NetworkError, OptionError) as error:
            raise NetworkError(f"constraint {number}: {error}") from None
        relations[len(variables)] = parents
        factors.append(_truth_table((*parents, len(variables)), holds))
        variables.append(Variable(f"{prefix}R{number}", _TRUTH))

    scopes = [(index,) for index in indices.values()] + list(relations.values())
    bags = _with_relations(nice_decomposition(scopes, min_fill(scopes, sizes, seed)), relations)
    first_and = len(variables)
    if first_and + len(bags) > MAX_VARIABLES:
        raise NetworkError(
            f"the problem needs {first_and + len(bags):,} network variables; the limit is {MAX_VARIABLES:,}"
        )
    for position, bag in enumerate(bags):
        inputs = [first_and + child for child in bag.children] + [v for v in bag.members if v in relations]
        holds = np.zeros((2,) * len(inputs))
        holds[(0,) * len(inputs)] = 1
        factors.append(_truth_table((*inputs, first_and + position), holds))
        variables.append(Variable(f"{prefix}A{len(bags) - position}", _TRUTH))
    network = Network(tuple(variables), tuple(factors))
    return ConstraintNetwork(network, variables[-1].name, math.prod(sizes), tuple(bags))


def _variable(name: str, values: Sequence[str]) -> Variable:
    if not isinstance(name, str) or not name:
        raise NetworkError(f"variable {name!r}: its name must be a string, and not empty")
    if isinstance(values, str) or not all(isinstance(value, str) and value for value in values):
        raise NetworkError(f"variable {name!r}: its values must be a list of strings, none empty")
    if not 1 <= len(values) <= MAX_STATES:
        raise NetworkError(f"variable {name!r} has {len(values)} values; it needs 1 to {MAX_STATES}")
    if len(set(values)) < len(values):
        repeated = next(value for at, value in enumerate(values) if value in values[:at])
        raise NetworkError(f"variable {name!r} has the value {repeated!r} twice")
    return Variable(name, tuple(values))


def _free_prefix(names: Iterable[str]) -> str:
    """Enough underscores to keep our "R1" and "A1" apart from the problem's own names."""
    taken = [len(match[1]) for name in names if (match := re.fullmatch(r"(_*)[AR][0-9]+", name))]
    return "_" * (max(taken, default=-1) + 1)


def _relation(
    constraint: Constraint, variables: Sequence[Variable], indices: Mapping[str, int]
) -> tuple[tuple[int, ...], Floats]:
    """A relation node's parents, and a table over them with 1 where the constraint holds."""
    if len(constraint) != 3:
        raise NetworkError("expected (variable, variable, allowed pairs)")
    first, second, allowed = constraint
    for name in (first, second):
        if name not in indices:
            raise unknown("variable", str(name), indices)
    rows, columns = (
        {value: at for at, value in enumerate(variables[indices[name]].states)} for name in (first, second)
    )
    if 2 * len(rows) * len(columns) > MAX_TABLE_ENTRIES:
        raise NetworkError(f"a table over {first!r} and {second!r} has over {MAX_TABLE_ENTRIES:,} entries")
    holds = np.zeros((len(rows), len(columns)))
    for pair in allowed:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise NetworkError(f"{pair!r} is not a pair of values")
        for name, value, known in ((first, pair[0], rows), (second, pair[1], columns)):
            if not isinstance(value, str):
                raise NetworkError(f"the value {value!r} of {name!r} is not a string")
            if value not in known:
                raise unknown(f"{name} value", value, known)
        holds[rows[pair[0]], columns[pair[1]]] = 1
    if first == second:
        return (indices[first],), holds.diagonal()
    return (indices[first], indices[second]), holds


def _truth_table(scope: tuple[int, ...], holds: Floats) -> Table:
    return Table(scope, np.stack([holds, 1 - holds], axis=-1))


def _with_relations(bags: Sequence[Bag], relations: Mapping[int, tuple[int, ...]]) -> list[Bag]:
    """Insert each relation node above the first bag that holds its parents, and forget it at once.

    The width grows by at most 3 in all: a join gains three and-nodes, and any other bag gains at most
    two and-nodes and one relation node.
    """
    unplaced: dict[int, dict[int, tuple[int, ...]]] = {}
    for relation, parents in relations.items():
        for parent in parents:
            unplaced.setdefault(parent, {})[relation] = parents
    result: list[Bag] = []
    moved: list[int] = []
    for bag in bags:
        result.append(Bag(bag.members, tuple(moved[child] for child in bag.children)))
        for inserted in bag.members.difference(*(bags[child].members for child in bag.children)):
            for relation, parents in list(unplaced.get(inserted, {}).items()):
                if bag.members.issuperset(parents):
                    result.append(Bag(bag.members | {relation}, (len(result) - 1,)))
                    result.append(Bag(bag.members, (len(result) - 1,)))
                    for parent in parents:
                        del unplaced[parent][relation]
        moved.append(len(result) - 1)
    return result
