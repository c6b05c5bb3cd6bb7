"""Summing out, at compile time, what no evidence can change."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from microbayes.networks.network import Floats, Table, instantiations

_STEP_ENTRIES = 6  # a table that goes saves an instruction too, of about this many entries' bytes
_LEAST = 1e-280  # a smaller product might be rounded to zero on the host


def can_multiply(arrays: Sequence[Floats]) -> bool:
    """Whether float64 holds every product of one entry from each."""
    return bool(np.prod([values[values > 0].min(initial=1.0) for values in arrays]) >= _LEAST)


def multiply(tables: Sequence[Table]) -> Table | None:
    """The product of some tables, or None if float64 might not hold it."""
    if not can_multiply([table.values for table in tables]):
        return None
    scope = tuple(dict.fromkeys(variable for table in tables for variable in table.scope))
    product: Floats = np.ones(())
    for table in tables:
        shape = [table.values.shape[table.scope.index(v)] if v in table.scope else 1 for v in scope]
        axes = [table.scope.index(variable) for variable in scope if variable in table.scope]
        product = product * table.values.transpose(axes).reshape(shape)
    return Table(scope, product)


def is_ones(values: Floats) -> bool:
    return bool(np.abs(values - 1.0).max() < 1e-12)


def fold(tables: Sequence[Table], sizes: Sequence[int], needed: Collection[int]) -> list[Table]:
    """Sum out variables that are not needed, cheapest first, wherever the image does not grow by it."""
    left = dict(enumerate(tables))
    holders: dict[int, set[int]] = defaultdict(set)
    for index, table in left.items():
        for variable in table.scope:
            if variable not in needed:
                holders[variable].add(index)
    if not holders:
        return list(tables)
    copies = Counter(table.values.tobytes() for table in tables)  # identical tables are stored once
    weight: dict[int, float] = {
        index: np.count_nonzero(table.values) / copies[table.values.tobytes()]
        for index, table in left.items()
    }

    def entries(variable: int) -> int:
        return instantiations(
            {v for index in holders[variable] for v in left[index].scope} - {variable}, sizes
        )

    queue = sorted((entries(variable), variable) for variable in holders)
    while queue:
        size, variable = heapq.heappop(queue)
        if variable not in holders or size != entries(variable):
            continue
        group = sorted(holders[variable])
        saved = sum(weight[index] for index in group) + _STEP_ENTRIES * (len(group) - 1)
        product = multiply([left[index] for index in group]) if size <= saved or len(group) == 1 else None
        if product is None:
            continue
        del holders[variable]
        scope = tuple(other for other in product.scope if other != variable)
        table = Table(scope, product.values.sum(axis=product.scope.index(variable)))
        for index in group:
            del left[index]
        # A table of ones can go, unless it is all that is left of a variable that is still to be summed.
        stays = not is_ones(table.values) or any(holders[v] <= set(group) for v in scope if v in holders)
        if stays:
            left[group[0]], weight[group[0]] = table, float(np.count_nonzero(table.values))
        for other in scope:
            if other in holders:
                holders[other] -= set(group[stays:])
                if stays:
                    holders[other].add(group[0])
                heapq.heappush(queue, (entries(other), other))
    held = {variable for table in left.values() for variable in table.scope}
    bare = sorted({variable for table in tables for variable in table.scope if variable in needed} - held)
    return [*left.values(), *(Table((variable,), np.ones(sizes[variable])) for variable in bare)]
