"""Barren variables: those with no descendant that the question names."""

from collections.abc import Iterable

from microbayes.networks.network import Network


def ancestors_first(network: Network, wanted: Iterable[int]) -> list[int]:
    """The wanted variables and their ancestors, each after its parents. All others sum to one."""
    order: list[int] = []
    seen: set[int] = set()
    stack = [(variable, False) for variable in reversed(list(wanted))]
    while stack:
        variable, ready = stack.pop()
        if ready:
            order.append(variable)
        elif variable not in seen:
            seen.add(variable)
            stack.append((variable, True))
            stack += [(parent, False) for parent in reversed(network.factors[variable].scope[:-1])]
    return order
