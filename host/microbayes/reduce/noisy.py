"""Noisy-OR and noisy-MAX as a chain of small tables.

The chain only adds and multiplies probabilities. The shorter factoring by differences of cumulative
distributions subtracts nearly equal numbers, which a 20-bit mantissa cannot afford.
"""

import numpy as np

from microbayes.networks.network import NoisyMax, Table, instantiations
from microbayes.reduce.fold import can_multiply


def factor_noisy_max(node: NoisyMax, sizes: list[int]) -> list[Table]:
    """One CPT for each parent, over the strongest effect so far. The new variables are added to `sizes`."""
    *parents, child = node.scope
    states = sizes[child]
    small = len(parents) < 2 or instantiations(node.scope, sizes) <= states**2 * sum(
        sizes[p] for p in parents
    )
    if not parents or (small and can_multiply([node.leak, *node.links])):
        return [node.table()]
    rank = np.argsort(node.ranking)
    stronger = rank[None, :] < rank[:, None]  # [so far, effect]
    tables: list[Table] = []
    if not can_multiply([node.leak, node.links[0]]):
        tables.append(Table((len(sizes),), node.leak))
        sizes.append(states)
    for parent, link in zip(parents, node.links, strict=True):
        values = link[None, :, :] * stronger[:, None, :]  # [so far, parent, result]
        values[np.arange(states), :, np.arange(states)] = ~stronger @ link.T
        result = child
        if parent != parents[-1]:
            result = len(sizes)
            sizes.append(states)
        if tables:
            tables.append(Table((tables[-1].scope[-1], parent, result), values))
        else:
            tables.append(Table((parent, result), np.einsum("a,apr->pr", node.leak, values)))
    return tables
