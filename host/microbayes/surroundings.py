"""What an import costs because of the program around it. The sizes are those of py/qstr.c and py/map.c.

MicroPython keeps every name in a pool, and each new pool has twice the room of the last. A module's
variables are in a table, which is copied to a larger one when it is full. Either takes one piece.
"""

import functools
from dataclasses import dataclass, replace

NAMES = 250  # the promise holds in a program of up to so many
VARIABLES = NAMES  # and with up to so many in the module that imports ubayes

# The first pool has room for 20, or for 10 in firmware whose frozen modules have at most five names.
_FIRST_POOLS = (20, 10)
_TABLES = (2, 4, 6, 8, 10, 12, 17, 23, 29, 37, 47, 59, 73, 97, 127, 167, 223, 293, 389, 521, 691, 919, 1223)
_GIVEN = 2  # __name__ and __file__ are variables, whose names are the firmware's
_BOUND = 2  # `ubayes` and the model
_NEAR = 256  # bytes by which the gaps in a heap may reorder two programs


@dataclass(frozen=True)
class Surroundings:
    """A program as it is just before it imports ubayes."""

    names: int = 0  # those that the firmware lacks: `n_qstr` of micropython.qstr_info()
    variables: int = 0  # of the module that imports ubayes and keeps the model
    modules: int = 0  # in sys.modules
    first_pool: int = _FIRST_POOLS[0]

    def growth(self, added: int, block: int) -> int:
        """The bytes of the pools and the table that `added` more names and two more variables open."""
        word = block // 4
        pools = [room for start, room in _pools(self.names + added, self.first_pool) if start >= self.names]
        sizes = [6 * word + room * (word + 3) for room in pools]  # a pointer, a hash and a length each
        if (full := _full(self.variables + _BOUND - 1)) >= max(self.variables, 1):
            sizes.append(2 * word * _TABLES[_TABLES.index(full) + 1])
        return sum(size + -size % block for size in sizes)


@functools.cache
def worst_growth(added: int, block: int, names: int = NAMES) -> int:
    """The most that any program of up to that many names grows by."""
    programs = (_crowded(count, first) for count in range(names + 1) for first in _FIRST_POOLS)
    return max(each.growth(added, block) for each in programs)


def edges(added: int, first_pool: int = _FIRST_POOLS[0]) -> list[Surroundings]:
    """Programs in which the first, a middle or the last of the added names opens a pool, or none does."""
    starts = [start for start, _ in _pools(NAMES + added, first_pool)]
    counts = {start - share for start in starts for share in (-1, 0, added // 2, added - 1, added)}
    crowded = [_crowded(count, first_pool) for count in sorted(counts | {NAMES}) if 0 <= count <= NAMES]
    # The table grows either for `ubayes`, or later for the model.
    return [replace(each, variables=each.variables - late) for each in crowded for late in range(_BOUND)]


def hardest(added: int, block: int) -> list[Surroundings]:
    """Those of `edges` among which the one that needs the most heap must be."""
    most = worst_growth(added, block)
    return [each for each in edges(added) if each.growth(added, block) >= most - _NEAR]


def _pools(names: int, room: int) -> list[tuple[int, int]]:
    """For each pool that so many names take, the names before it and its room."""
    found, start = [], 0
    while start < names:
        found.append((start, room))
        start, room = start + room, 2 * room
    return found


def _full(entries: int) -> int:
    """The largest table that so many entries can fill."""
    return max((size for size in _TABLES if size <= entries), default=0)


def _crowded(names: int, first_pool: int) -> Surroundings:
    """A program with no room in its tables. A module takes two names, or none if it is frozen."""
    variables = _full(min(names + _GIVEN, VARIABLES))
    return Surroundings(names, variables, _full(12 + max(names - variables, 0) // 2), first_pool)
