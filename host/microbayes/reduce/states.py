"""States that can never occur, whatever the evidence."""

from collections import defaultdict, deque
from collections.abc import Sequence

import numpy as np

from microbayes.errors import NetworkError
from microbayes.networks.network import Table


def drop_impossible_states(
    tables: Sequence[Table], sizes: Sequence[int]
) -> tuple[list[Table], list[list[int]]]:
    """Cut out each state that some table always gives zero, and variables that are left with one state.

    Returns the tables and each variable's remaining states.
    """
    live = [list(range(size)) for size in sizes]
    values = [table.values for table in tables]
    holders = defaultdict(list)
    for index, table in enumerate(tables):
        for variable in table.scope:
            holders[variable].append(index)
    queue, queued = deque(range(len(tables))), set(range(len(tables)))
    while queue:
        index = queue.popleft()
        queued.remove(index)
        if values[index].all():
            continue
        if not values[index].any():
            raise NetworkError("the tables give every combination of states the weight zero")
        for axis, variable in enumerate(tables[index].scope):
            possible = values[index].any(axis=tuple(a for a in range(values[index].ndim) if a != axis))
            if not possible.all():
                live[variable] = np.compress(possible, live[variable]).tolist()
                for other in holders[variable]:
                    values[other] = values[other].compress(possible, tables[other].scope.index(variable))
                    if other not in queued:
                        queued.add(other)
                        queue.append(other)
    scopes = [tuple(variable for variable in table.scope if len(live[variable]) > 1) for table in tables]
    return [Table(scope, array.squeeze()) for scope, array in zip(scopes, values, strict=True)], live
