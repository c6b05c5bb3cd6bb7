"""What an import costs because of the program around it. The sizes are those of py/qstr.c and py/map.c.

MicroPython keeps every name in a pool, and each new pool has twice the room of the last, in one piece.
"""

import functools
from dataclasses import dataclass

NAMES = 250  # the promise holds in a program of up to so many

# The first pool has room for 20, or for 10 in firmware whose frozen modules have at most five names.
_FIRST_POOLS = (20, 10)
_TABLES = (2, 4, 6, 8, 10, 12, 17, 23, 29, 37)  # the sizes that sys.modules grows through
_NEAR = 256  # bytes by which the gaps in a heap may reorder two programs


@dataclass(frozen=True)
class Surroundings:
    """A program as it is just before it imports ubayes."""

    names: int = 0  # those that the firmware lacks: `n_qstr` of micropython.qstr_info()
    modules: int = 0  # in sys.modules
    first_pool: int = _FIRST_POOLS[0]

    def growth(self, added: int, block: int) -> int:
        """The bytes of the pools that `added` more names open."""
        word = block // 4
        pools = [room for start, room in _pools(self.names + added, self.first_pool) if start >= self.names]
        sizes = [6 * word + room * (word + 3) for room in pools]  # a pointer, a hash and a length each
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
    return [_crowded(count, first_pool) for count in sorted(counts | {NAMES}) if 0 <= count <= NAMES]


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


def _crowded(names: int, first_pool: int) -> Surroundings:
    """A program with no room in sys.modules. It has a module for each 10 names, and a dozen frozen ones."""
    return Surroundings(names, max(size for size in _TABLES if size <= 12 + names // 10), first_pool)
