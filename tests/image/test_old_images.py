"""Images from earlier releases still open, and give the reference's answers. See make_fixtures.py."""

import json
from collections import Counter

import pytest

import microbayes
import ubayes
from helpers import second_interpreter as page
from helpers.image_samples import FEATURES
from helpers.paths import OLD_IMAGES
from microbayes.cli import main

IMAGES = sorted(OLD_IMAGES.glob("*.dtree"))
every_image = pytest.mark.parametrize("path", IMAGES, ids=lambda path: path.stem)


def record(path):
    return json.loads(path.with_suffix(".json").read_bytes())


@every_image
@pytest.mark.parametrize("load", [ubayes.load, microbayes.load], ids=["ubayes", "host"])
def test_an_old_image_gives_its_answers(path, load):
    model, expected = load(path), record(path)
    if expected["names"]:
        assert {name: model.names(name) for name in model.names()} == expected["names"]
    for name, sensor in expected["options"].get("sensors", {}).items():
        (low, high), states = sensor["range"], [model.index(name, state) for state in sensor["states"]]
        readings = [low - 1, low, *sensor["thresholds"], high + 1]
        assert [model.measure(name, reading) for reading in readings] == [-1, *states, -1]
    for case in expected["cases"]:
        evidence = dict(case["evidence"])
        for v in range(len(model.names())):  # `clear` would leave no cache to keep
            model.observe(v, evidence[v]) if v in evidence else model.withdraw(v)
        for v, likelihoods in case["likelihoods"]:
            model.weigh(v, likelihoods)
        model.run()
        assert model.possible() == (case["log_evidence"] is not None)
        if not model.possible():
            continue
        for key in {"log_evidence", "log_mpe", "log_map"} & case.keys():
            assert getattr(model, key)() == pytest.approx(case[key], abs=1e-5)
        for v, posterior in case["posteriors"]:
            assert list(model.posterior(v).values()) == pytest.approx(posterior, abs=1e-5)
        if "joint" in case:
            assert list(model.joint().values()) == pytest.approx(case["joint"], abs=1e-5)
        for kind in {"mpe", "map"} & case.keys():
            assert [[v, getattr(model, f"{kind}_state")(v)] for v, _ in case[kind]] == case[kind]


@every_image
def test_an_old_image_can_be_inspected(path, capsys):
    assert main(["inspect", str(path), "--nodes", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["image_bytes"] == path.stat().st_size


def test_the_fixtures_hold_every_section_instruction_and_form_of_table():
    seen, sections = Counter(), set()
    for path in IMAGES:
        second = page.Interpreter(path.read_bytes())
        for case in record(path)["cases"]:
            for v in range(second.listed):
                second.observe(v, dict(case["evidence"]).get(v))
            second.run()
        seen += second.seen
        sections |= second.sections.keys()
    assert set(seen) == FEATURES
    assert sections == {*range(page.MAP + 1), page.FACTS}
