"""Networks whose names are easy to mistake for something else."""

from functools import cache

import numpy as np

import microbayes
from helpers.paths import EXAMPLES
from microbayes.networks.network import Network, Table, Variable

THREE_UAI = "BAYES 3 2 2 2 3 1 0 2 0 1 2 1 2 2 0.5 0.5 4 0.9 0.1 0.2 0.8 4 0.7 0.3 0.1 0.9"


def pair(name, states, chances, **options):
    """An image of an even cause, and of an `Effect` that is `yes` with those chances."""
    variables = [Variable(name, tuple(states)), Variable("Effect", ("yes", "no"))]
    prior, rows = np.full(len(states), 1 / len(states)), np.array([[p, 1 - p] for p in chances])
    return microbayes.compile(Network(variables, [Table((0,), prior), Table((0, 1), rows)]), **options)


@cache
def pump(**options):
    return microbayes.compile(EXAMPLES / "pump.bif", config=EXAMPLES / "pump.toml", effort="low", **options)


def three(folder, **options):
    (folder / "three.uai").write_text(THREE_UAI)
    return microbayes.compile(folder / "three.uai", **options)
