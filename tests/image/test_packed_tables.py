"""Packed tables hold the same numbers as plain ones."""

import pytest

import networks
from helpers.agreement import assert_agrees, quickly
from helpers.image_samples import PACKED, banded, least_ram
from microbayes.networks.network import Network, Table

SAMPLES = PACKED | {
    "the longest row": banded(8, 255, 232, values=3),
    "too long a row": banded(8, 256, 233, values=3),
    "exact gates": networks.circuit(4, 6, noise=0),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_answers_from_the_smallest_tables(name):
    network = SAMPLES[name]
    image = least_ram(network, query=[1, 2, 3])
    assert name not in PACKED or any(note.startswith("tables shared and packed") for note in image.notes)
    for first in (0, 1, network.sizes[0] - 1):
        for evidence in ({0: first}, {0: first, 1: 0}, {1: 1, 2: first % network.sizes[2], 3: 0}):
            assert_agrees(image, network, evidence)


def test_identical_tables_are_stored_once():
    chain = networks.from_parents([[], *([v] for v in range(19))], 6)
    same = [chain.factors[0], *(Table(f.scope, chain.factors[1].values) for f in chain.factors[1:])]
    network = Network(chain.variables, tuple(same))
    image = quickly(network)
    assert image.summary.table_bytes < quickly(chain).summary.table_bytes / 5
    assert_agrees(image, network, {19: 0, 7: 3})
