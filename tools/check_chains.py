#!/usr/bin/env python3
"""How rounding errors grow along chains of three-state variables, against `microbayes.reference`."""

import argparse
from dataclasses import replace

import numpy as np

import microbayes
import networks
import tables
from microbayes import reference
from microbayes.networks.network import Network, Table
from microbayes.simulation.sample import forward


def chains(length: int) -> list[Network]:
    """One with random tables, and one that repeats a table which nearly always keeps the state."""
    varied = networks.from_parents([(), *((v,) for v in range(length - 1))], 3)
    sticky = np.array([[0.9999, 0.00007, 0.00003], [0.00005, 0.9998, 0.00015], [0.0001, 0.0002, 0.9997]])
    first, *rest = varied.factors
    return [varied, replace(varied, factors=(first, *(Table(factor.scope, sticky) for factor in rest)))]


def errors(network: Network) -> tuple[float, float]:
    """The largest in ln Pr(e) and in a posterior, with none, one and ten of the variables observed."""
    model, count = microbayes.compile(network, effort="low").model(), len(network.variables)
    log = posterior = 0.0
    (states,) = forward(network, 1, np.random.default_rng(0))
    for observed in (0, 1, 10):
        evidence = {int(v): int(states[v]) for v in np.linspace(count - 1, 0, observed, dtype=int)}
        model.clear()
        for variable, state in evidence.items():
            model.observe(variable, state)
        model.run()
        found = np.array([list(each.values()) for each in model.posteriors().values()])
        posterior = max(posterior, np.abs(found - reference.posteriors(network, evidence)).max())
        log = max(log, abs(model.log_evidence() - reference.log_evidence(network, evidence)))
    return log, posterior


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lengths", nargs="*", type=int, default=[100, 1000])
    args = parser.parse_args()
    tables.header("Variables | Random tables: ln Pr(e) | Posterior | One sticky table: ln Pr(e) | Posterior")
    for length in args.lengths:
        tables.row(length, *(f"{error:.1e}" for network in chains(length) for error in errors(network)))


if __name__ == "__main__":
    main()
