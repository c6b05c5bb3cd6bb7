"""Networks from arrays."""

import copy
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from microbayes.formats.draft import Draft, Family
from microbayes.networks.network import Network

Causes = Mapping[str, Mapping[str, float]]


class Builder:
    """Collects nodes, in any order. `network()` checks them and returns the Network."""

    def __init__(self) -> None:
        self._nodes: list[tuple[str, Sequence[str], Callable[[Draft], None]]] = []

    def table(self, name: str, states: Sequence[str], values: ArrayLike, parents: Sequence[str] = ()) -> Self:
        """Adds a node. `values` has an axis for each parent, in order, and a last one for its states."""
        family = Family(name, [parents] if isinstance(parents, str) else list(parents))
        values = copy.deepcopy(values)  # the caller may fill the same array for the next node
        self._nodes.append((name, states, lambda draft: draft.add(family, values)))
        return self

    def noisy_or(
        self, name: str, causes: Causes, leak: float = 0.0, *, absent: str = "no", present: str = "yes"
    ) -> Self:
        """Adds a node with the states (absent, present).

        `causes[parent][state]` is the chance that this state alone makes it present, and `leak` is the
        chance that something else does.
        """
        family, causes = Family(name, list(causes)), copy.deepcopy(causes)
        self._nodes.append((name, (absent, present), lambda draft: _add_or(draft, family, causes, leak)))
        return self

    def noisy_max(
        self, name: str, states: Sequence[str], links: Mapping[str, ArrayLike], leak: ArrayLike | None = None
    ) -> Self:
        """Adds a node whose `states` run from no effect to the strongest.

        Row s of `links[parent]` is the distribution of that parent's effect in its state s, and `leak` is
        that of all other causes (by default they have no effect).
        """
        links, leak = copy.deepcopy((links, leak))

        def add(draft: Draft) -> None:
            size = len(states)
            rest = np.eye(1, size)[0] if leak is None else leak
            draft.add_noisy_max(Family(name, list(links)), links.values(), rest, reversed(range(size)))

        self._nodes.append((name, states, add))
        return self

    def network(self) -> Network:
        draft = Draft()
        for name, states, _ in self._nodes:
            draft.declare(name, states)
        for _, _, add in self._nodes:
            add(draft)
        return draft.network()


def _add_or(draft: Draft, family: Family, causes: Causes, leak: float) -> None:
    def row(chance: object) -> list[float]:
        if not isinstance(chance, Real) or not 0 <= float(chance) <= 1:
            raise family.error(f"{chance!r} is not a probability")
        return [1 - float(chance), float(chance)]

    links = []
    for parent in draft.members(family)[:-1]:
        chances = causes[parent.name]
        if not isinstance(chances, Mapping):
            example = {parent.name: {parent.states[-1]: chances}}
            raise family.error(f"say which state of {parent.name!r} is the cause, as in {example}")
        for state in chances:
            if state not in parent.states:
                raise family.error(f"its parent {parent.name!r} has no state {state!r}")
        links.append([row(chances.get(state, 0)) for state in parent.states])
    draft.add_noisy_max(family, links, row(leak), (1, 0))
