"""Whether any case can reach a CPT row that holds no numbers, as learning from counts leaves some.

Only zeros matter here, so each table is reduced to where it is positive.
"""

import graphlib
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Flags = NDArray[np.bool_]

# Past these, a row is taken to be reachable.
_MAX_ENTRIES = 1 << 22
_MAX_AXES = 30
_MAX_WORK = 1 << 30
_TABLE_WORK = 1 << 12  # what handling a table costs, however small it is


class Allowed(NamedTuple):
    """The states of `scope` that a table allows together."""

    scope: tuple[int, ...]
    flags: Flags


class Reached(NamedTuple):
    variable: int
    row: int
    certain: bool


class _TooHard(Exception):
    pass


def first_reached(
    sizes: Sequence[int], tables: Mapping[int, Allowed], empty: Mapping[int, Flags]
) -> Reached | None:
    """A row of `empty` whose parents' states have a probability above zero, or may have.

    `tables` has each variable's CPT, child last. A variable that has none may take any state.
    """
    search = _Search(sizes, tables)
    for variable, rows in empty.items():
        parents = tables[variable].scope[:-1]
        suspects = Allowed(parents, rows.reshape([sizes[v] for v in parents]))
        flags, certain = search.reachable(suspects)
        if flags.any():
            return Reached(variable, int(flags.argmax()), certain)
    return None


class _Search:
    def __init__(self, sizes: Sequence[int], tables: Mapping[int, Allowed]) -> None:
        self._tables = tables
        self._work = 0
        # The states that are left once each table is looked at alone. This settles most rows.
        self._states: list[Flags] = [np.ones(size, bool) for size in sizes]
        parents = {variable: table.scope[:-1] for variable, table in tables.items()}
        for v in graphlib.TopologicalSorter(parents).static_order():
            if v in tables:
                rows = self._narrowed(tables[v]).flags.reshape(-1, sizes[v])
                self._states[v] = np.asarray(rows.any(axis=0))

    def reachable(self, suspects: Allowed) -> tuple[Flags, bool]:
        """Looks at ever more ancestors. What a few of them rule out is ruled out."""
        suspects = self._narrowed(suspects)
        ancestors, known, looked_at = list(suspects.scope), set(suspects.scope), 0
        while suspects.flags.any() and looked_at < len(ancestors):
            goal = 2 * looked_at + len(suspects.scope)
            while looked_at < min(goal, len(ancestors)):
                if table := self._tables.get(ancestors[looked_at]):
                    ancestors += [v for v in table.scope if v not in known]
                    known.update(table.scope)
                looked_at += 1
            try:
                suspects = self._eliminated(suspects, ancestors[:looked_at])
            except _TooHard:
                return suspects.flags, False
        return suspects.flags, known <= self._tables.keys()

    def _narrowed(self, table: Allowed) -> Allowed:
        flags = table.flags
        for v in table.scope:
            flags = flags & _aligned(Allowed((v,), self._states[v]), table.scope)
        return Allowed(table.scope, flags)

    def _eliminated(self, suspects: Allowed, ancestors: Sequence[int]) -> Allowed:
        """Variable elimination, farthest ancestor first, with "or" to add and "and" to multiply."""
        order = [v for v in ancestors if v in self._tables]
        self._spend(_TABLE_WORK * len(order))
        tables = [self._narrowed(self._tables[v]) for v in order if not self._tables[v].flags.all()]
        holders: dict[int, set[int]] = {}
        for index, table in enumerate(tables):
            for v in table.scope:
                holders.setdefault(v, set()).add(index)
        left = set(range(len(tables)))
        for gone in reversed([v for v in holders if v not in suspects.scope]):
            used = holders[gone] & left
            scope, flags = self._product([tables[index] for index in used], (gone,))
            left -= used
            left.add(len(tables))
            for v in scope[1:]:
                holders[v].add(len(tables))
            tables.append(Allowed(scope[1:], np.asarray(flags.any(axis=0))))
        return self._product([suspects, *(tables[index] for index in left)], suspects.scope)

    def _product(self, tables: Sequence[Allowed], first: tuple[int, ...]) -> Allowed:
        scope = tuple(dict.fromkeys([*first, *(v for table in tables for v in table.scope)]))
        shape = [len(self._states[v]) for v in scope]
        if scope != first and (len(scope) > _MAX_AXES or math.prod(shape) > _MAX_ENTRIES):
            raise _TooHard
        self._spend(math.prod(shape) * len(tables))
        flags = np.ones(shape, bool)
        for table in tables:
            flags &= _aligned(table, scope)
        return Allowed(scope, flags)

    def _spend(self, work: int) -> None:
        self._work += work
        if self._work > _MAX_WORK:
            raise _TooHard


def _aligned(table: Allowed, scope: tuple[int, ...]) -> Flags:
    """The flags with an axis for each variable of `scope`, ready to broadcast."""
    turned = table.flags.transpose([table.scope.index(v) for v in scope if v in table.scope])
    return np.expand_dims(turned, [axis for axis, v in enumerate(scope) if v not in table.scope])
