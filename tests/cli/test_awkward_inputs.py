"""Small files that are easy to misread, from the file to the answer. The values are worked out by hand."""

import csv
import io
import shutil

import pytest

import microbayes
import ubayes
from helpers.paths import INPUTS
from helpers.small_networks import pump


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copytree(INPUTS, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def near(value):
    return pytest.approx(value, abs=1e-5)


def observing(image, variable, state):
    """Ways to find the chance of the second variable's first state, with that evidence."""

    def ask(model):
        model.observe(variable, state)
        model.run()
        return model.ppm(1, 0) / 1e6

    return [
        lambda: ask(image.model("cpython")),
        lambda: ask(ubayes.load(image.data)),
        lambda: microbayes.simulate(image, [{variable: state}]).posterior(1)[0, 0],
    ]


@pytest.mark.parametrize(("state", "alarm"), [(True, 0.9), (False, 0.05)])
def test_a_bool_is_the_state_of_that_name(as_json, state, alarm):
    as_json("compile bool_states.bif -o m.dtree")
    assert [way() for way in observing(microbayes.Image.open("m.dtree"), "Door", state)] == near([alarm] * 3)
    assert as_json(f"query m.dtree Door={state}")["posteriors"]["Alarm"]["on"] == near(alarm)


@pytest.mark.parametrize("state", [1, 1.0])
def test_a_number_that_could_be_a_name_or_an_index_is_refused(state):
    image = microbayes.compile("int_states.bif")
    for way in observing(image, "Gear", state):
        with pytest.raises(ValueError, match=r"name|index"):
            way()
    assert [way() for way in observing(image, "Gear", "1")] == near([0.1] * 3)


@pytest.mark.parametrize(
    ("network", "variable", "prior", "note"),
    [
        ("pyagrum_markov.uai", "2", [1 / 101, 100 / 101], ""),
        ("weights.net", "A", [9 / 19, 10 / 19], "slip"),
        ("root_no_table.dne", "Leak", [0.4, 0.6], "uniform"),
        ("rounding_negative.net", "A", [0.3, 0.7, 0], "below 0"),
        ("interval_labels.bif", "Oil", [0.4, 0.6], ""),
        ("zero_count_row.net", "B", [0.2, 0.8], "no case can reach"),
    ],
)
def test_a_file_as_a_tool_left_it_gives_its_priors(command, as_json, network, variable, prior, note):
    status, output, errors = command(f"compile {network} -o m.dtree")
    assert status == 0, errors
    assert note in output + errors
    assert list(as_json("query m.dtree")["posteriors"][variable].values()) == near(prior)


@pytest.mark.parametrize(
    ("network", "log", "variable", "state", "chances"),
    [
        ("rain.bif", "rain.csv", "Cloudy", "yes", [8 / 9, 2 / 11, 8 / 9, 2 / 11]),
        ("three.uai", "uai_cases.csv", "2", "0", [0.7, 0.1, 0.7, 0.1]),
    ],
)
def test_each_row_of_a_log_has_its_answer(command, as_json, network, log, variable, state, chances):
    as_json(f"compile {network} -o m.dtree")
    cases = as_json(f"simulate m.dtree --cases {log}")["cases"]
    assert [case["posteriors"][variable][state] for case in cases] == near(chances)
    rows = csv.DictReader(io.StringIO(command(f"simulate m.dtree --cases {log}")[1]))
    assert [float(row[f"P({variable}={state})"]) for row in rows] == near(chances)


@pytest.mark.parametrize(
    ("compiling", "using", "cause"),
    [
        ("rain.bif --soft Rain", "simulate m.dtree --cases soft_comma.csv", "decimal comma"),
        ("three.uai", "simulate m.dtree --cases uai_badheader.csv", "line 1: no header"),
    ],
)
def test_what_could_mean_two_things_is_refused(command, as_json, compiling, using, cause):
    as_json(f"compile {compiling} -o m.dtree")
    status, output, errors = command(using)
    assert status == 1 and output.splitlines()[1:] == []  # at most the header of the results
    assert cause in errors


def test_two_logs_with_different_columns_in_one_file_are_refused(command):
    pump().save("m.dtree")
    status, _, errors = command("simulate m.dtree --cases joined.csv --keep time")
    assert status == 1
    assert "line 5" in errors and "another header" in errors


def test_an_image_with_soft_evidence_beside_a_larger_variable_answers(as_json):
    as_json("compile soft12.bif --soft Wet --query Wet -o m.dtree")
    assert as_json("query m.dtree")["posteriors"]["Wet"]["yes"] == near(0.325)
    assert as_json("query m.dtree Wet=[2,1]")["posteriors"]["Wet"]["yes"] == near(0.65 / 1.325)


def test_an_evidence_file_finds_its_variable_in_an_image_without_names(as_json):
    as_json("compile three.uai --query 1 --observe 1 --observe 2 --strip-names -o m.dtree")
    assert max(as_json("query m.dtree --evidence three.evid")["posteriors"]["0"].values()) == 1
