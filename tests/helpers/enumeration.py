"""The brute-force oracle: a small network's whole joint distribution as one array.

Variables and states are given by index. The functions mirror those of `microbayes.reference`.
"""

import itertools
import math

import numpy as np

from microbayes.networks.network import NoisyMax


def full_joint(network, evidence=None, likelihoods=None):
    """Pr(x, e) for every instantiation x, with one axis for each variable."""
    states = np.indices(network.sizes, sparse=True)
    weights = np.ones(network.sizes)
    for factor in network.factors:
        weights *= table_of(factor)[tuple(states[variable] for variable in factor.scope)]
    for variable, state in (evidence or {}).items():
        weights *= states[variable] == state
    for variable, likelihood in (likelihoods or {}).items():
        weights *= np.asarray(likelihood)[states[variable]]
    return weights


def table_of(factor):
    """A factor's full table. For noisy-MAX, every combination of effects is tried."""
    if not isinstance(factor, NoisyMax):
        return factor.values
    table = np.zeros([len(link) for link in factor.links] + [len(factor.leak)])
    for row in np.ndindex(table.shape[:-1]):
        causes = [factor.leak] + [link[state] for link, state in zip(factor.links, row, strict=True)]
        for effects in itertools.product(factor.ranking, repeat=len(causes)):
            chance = math.prod(cause[effect] for cause, effect in zip(causes, effects, strict=True))
            table[row][min(effects, key=factor.ranking.index)] += chance
    return table


def log_evidence(network, evidence=None, likelihoods=None):
    return _log(full_joint(network, evidence, likelihoods).sum())


def log_mpe(network, evidence=None, likelihoods=None):
    return _log(full_joint(network, evidence, likelihoods).max())


def log_map(network, group, evidence=None, likelihoods=None):
    return _log(_marginal(full_joint(network, evidence, likelihoods), group).max())


def posteriors(network, evidence=None, likelihoods=None):
    weights = full_joint(network, evidence, likelihoods)
    return [_marginal(weights, [variable]) / weights.sum() for variable in range(weights.ndim)]


def joint(network, group, evidence=None, likelihoods=None):
    weights = full_joint(network, evidence, likelihoods)
    return _marginal(weights, group) / weights.sum()


def random_evidence(network, seed, share=0.3):
    """Random states for about `share` of the variables. With zeros in the tables it may be impossible."""
    rng = np.random.default_rng(seed)
    return {v: int(rng.integers(size)) for v, size in enumerate(network.sizes) if rng.random() < share}


def _marginal(weights, group):
    return np.einsum(weights, list(range(weights.ndim)), list(group))


def _log(weight):
    return math.log(weight) if weight else -math.inf
