"""Write the fixtures that are missing from fixtures/. Those that exist are never written again.

To add one, give it a recipe below, and run from the top of the checkout:

    PYTHONPATH=tests:tools python tests/image/make_fixtures.py
"""

import json
import math
from pathlib import Path

import numpy as np

import networks
from helpers import enumeration
from helpers.agreement import quickly
from helpers.image_samples import EVERY_QUESTION, PACKED, least_ram, loops
from microbayes import reference

FOLDER = Path(__file__).with_name("fixtures")

# Name -> the network, how to compile it, and the options. A name starts with the format's version.
RECIPES = {
    "v1_scoped": (loops(zeros=True), quickly, {"cells": 6, **EVERY_QUESTION}),
    "v1_paper": (loops(zeros=True), quickly, {"cells": 11, "method": "paper", **EVERY_QUESTION}),
    "v1_kept": (networks.ladder(6), quickly, {"query": ["r3c0"], "cells": 500}),
    "v1_no_names": (networks.two_layer(6, 2, 6, noisy_max=True), quickly, {"strip_names": True}),
    "v1_packed_bytes": (PACKED["many rows"], least_ram, {"query": [1, 3], "strip_names": True}),
    "v1_packed_pairs": (PACKED["hundreds of values"], least_ram, {"query": [1, 3], "strip_names": True}),
    "v1_packed_numbers": (PACKED["distinct values"], least_ram, {"query": [1, 3]}),
}


def case(network, options, seed):
    """Evidence, and the reference's answers. Every recipe lists all variables, so the indices agree."""
    soft = {v: [0.5**k for k in range(network.sizes[v])] for v in options.get("soft", ()) if seed % 2}
    evidence = {v: s for v, s in enumeration.random_evidence(network, seed // 2).items() if v not in soft}
    evidence |= {0: 0} if seed % 2 else {}  # a small change, for kept caches
    found = {"evidence": list(evidence.items()), "likelihoods": list(soft.items())}
    if (log_evidence := reference.log_evidence(network, evidence, soft)) == -math.inf:
        return found | {"log_evidence": None}
    names = [variable.name for variable in network.variables]
    queries = [names.index(v) if v in names else v for v in options.get("query", range(len(names)))]
    posteriors = reference.posteriors(network, evidence, soft)
    found |= {"log_evidence": log_evidence, "posteriors": [(v, posteriors[v].tolist()) for v in queries]}
    if "joint" in options:
        found["joint"] = reference.joint(network, options["joint"], evidence, soft).ravel().tolist()
    for kind, group in (("mpe", range(len(names))), ("map", options.get("map"))):
        if kind in options:
            found[f"log_{kind}"] = reference.log_map(network, group, evidence, soft)
            found[kind] = best_states(network, group, evidence, soft)
    return found


def best_states(network, group, evidence, soft):
    weights = reference.joint(network, group, evidence, soft)
    return list(zip(group, map(int, np.unravel_index(weights.argmax(), weights.shape)), strict=True))


def main():
    FOLDER.mkdir(exist_ok=True)
    for name, (network, compile_, options) in RECIPES.items():
        if (FOLDER / f"{name}.dtree").exists():
            continue
        named = not options.get("strip_names")
        record = {
            "options": options,
            "names": {variable.name: variable.states for variable in network.variables} if named else None,
            "cases": [case(network, options, seed) for seed in range(6)],
        }
        (FOLDER / f"{name}.json").write_text(json.dumps(record) + "\n")
        (FOLDER / f"{name}.dtree").write_bytes(compile_(network, **options).data)
        print("wrote", name)


if __name__ == "__main__":
    main()
