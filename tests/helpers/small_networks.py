"""Networks whose names are easy to mistake for something else."""

import shutil
from functools import cache

import numpy as np

import microbayes
from helpers.paths import EXAMPLES, INPUTS
from microbayes.networks.network import Network, Table, Variable


def pair(name, states, chances, **options):
    """An image of an even cause, and of an `Effect` that is `yes` with those chances."""
    variables = [Variable(name, tuple(states)), Variable("Effect", ("yes", "no"))]
    prior, rows = np.full(len(states), 1 / len(states)), np.array([[p, 1 - p] for p in chances])
    return microbayes.compile(Network(variables, [Table((0,), prior), Table((0, 1), rows)]), **options)


@cache
def pump(**options):
    return microbayes.compile(EXAMPLES / "pump.bif", config=EXAMPLES / "pump.toml", effort="low", **options)


def three(folder, **options):
    shutil.copy(INPUTS / "three.uai", folder)
    return microbayes.compile(folder / "three.uai", **options)
