"""Every answer of an image, against the float64 reference. Variables and states go by the network's index."""

import math

import numpy as np
import pytest

import microbayes
import ubayes
from check_answers import POSTERIOR_TOLERANCE, log_tolerance
from microbayes import reference


def quickly(network, **options):
    return microbayes.compile(network, effort="low", **options)


def answer(model, network, evidence=None, likelihoods=None):
    """Run with just this evidence."""
    model.clear()
    for v, state in (evidence or {}).items():
        model.observe(network.variables[v].name, network.variables[v].states[state])
    for v, weights in (likelihoods or {}).items():
        model.weigh(network.variables[v].name, weights)
    model.run()
    return model


def assert_agrees(image, network, evidence=None, likelihoods=None, tolerance=None):
    """Within the documented tolerances, and zero for just what is impossible. Returns the model."""
    evidence, tolerance = evidence or {}, tolerance or log_tolerance(network)
    model = answer(image.model(), network, evidence, likelihoods)
    log_evidence = reference.log_evidence(network, evidence, likelihoods)
    assert model.possible() == (log_evidence > -math.inf)
    assert model.log_evidence() == pytest.approx(log_evidence, abs=tolerance)
    if not model.possible():
        with pytest.raises(ubayes.ImpossibleEvidence):
            model.answers()
        return model
    found = model.answers()
    assert found["work"] <= image.work
    index = {variable.name: v for v, variable in enumerate(network.variables)}
    posteriors = reference.posteriors(network, evidence, likelihoods) if found["posteriors"] else []
    for name, posterior in found["posteriors"].items():
        assert tuple(posterior) == network.variables[index[name]].states
        _assert_shares(list(posterior.values()), posteriors[index[name]])
    if "joint" in found:
        expected = reference.joint(network, found["joint"]["variables"], evidence, likelihoods)
        _assert_shares([entry["probability"] for entry in found["joint"]["entries"]], expected.ravel())
    for kind in {"map", "mpe"} & found.keys():
        chosen = {index[name]: model.index(name, state) for name, state in found[kind].items()}
        best = reference.log_map(network, chosen, evidence, likelihoods)
        assert found[f"log_{kind}"] == pytest.approx(best, abs=tolerance)
        assert all(chosen.get(v, state) == state for v, state in evidence.items())
        worth = reference.log_evidence(network, evidence | chosen, likelihoods)
        assert worth == pytest.approx(best, abs=tolerance)
    return model


def _assert_shares(found, expected):
    found = np.array(found)
    assert np.abs(found - expected).max() <= POSTERIOR_TOLERANCE
    assert found[expected > 0].all()
    assert (found[expected == 0] < 1e-307).all()  # the reference's own zeros may have underflowed
