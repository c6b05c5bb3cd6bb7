"""The network value that every reader returns and the compiler takes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

MAX_VARIABLES = 100_000
MAX_STATES = 4095
MAX_TABLE_ENTRIES = 1 << 24


@dataclass(frozen=True)
class Variable:
    name: str
    states: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Table:
    """One axis of `values` for each variable of `scope`. In a CPT the child is last."""

    scope: tuple[int, ...]
    values: Floats


@dataclass(frozen=True, eq=False)
class NoisyMax:
    """A CPT whose child, last in `scope`, takes the strongest effect of independent causes.

    `links[i][s]` is the distribution of the effect of parent i in its state s, and `leak` is that
    of all other causes. Both are over the child's states; `ranking` lists those, strongest first.
    """

    scope: tuple[int, ...]
    links: tuple[Floats, ...]
    leak: Floats
    ranking: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Network:
    """If `bayesian`, `factors[i]` is the CPT of variable i. Otherwise the factors are tables of weights."""

    variables: tuple[Variable, ...]
    factors: tuple[Table | NoisyMax, ...]
    bayesian: bool = True
    targets: tuple[str, ...] = ()  # marked in the file as faults
    sensors: tuple[str, ...] = ()  # marked in the file as observations
    notes: tuple[str, ...] = ()  # what the reader corrected

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(len(variable.states) for variable in self.variables)
