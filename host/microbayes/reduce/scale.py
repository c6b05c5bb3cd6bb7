"""Weights of a Markov network, brought into the range of probabilities."""

import math
from collections.abc import Sequence

import numpy as np

from microbayes.network import Table


def scale_down(
    tables: Sequence[Table], variables: Sequence[int], sizes: Sequence[int]
) -> tuple[list[Table], int]:
    """Divide the product of the tables by a power of two, so that no partial sum is much above 1.

    Each variable is charged to the first table that holds it, and each table is scaled to sum to at
    most 1 over its charges. Returns the tables and the power.
    """
    held = {variable for table in tables for variable in table.scope}
    free = [Table((v,), np.ones(sizes[v])) for v in variables if v not in held and sizes[v] > 1]
    scaled: list[Table] = []
    charged: set[int] = set()
    logs: list[float] = []
    for table in (*tables, *free):
        axes = tuple(axis for axis, variable in enumerate(table.scope) if variable not in charged)
        charged.update(table.scope)
        largest = table.values.max()
        total = (table.values / largest).sum(axis=axes).max()
        logs += [math.log2(largest), math.log2(total)]
        tiny = np.where(table.values > 0, np.finfo(float).tiny, 0.0)  # what was possible stays possible
        scaled.append(Table(table.scope, np.maximum(table.values / largest / total, tiny)))
    power = math.floor(math.fsum(logs))
    return [*scaled, Table((), np.array(2 ** (math.fsum(logs) - power)))], power
