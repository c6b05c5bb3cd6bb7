"""`microbayes simulate`: the files that it reads and writes."""

import csv
import gzip
import io
import json
import sys
from pathlib import Path

import numpy as np
import pytest

import microbayes
from helpers.paths import EXAMPLES
from microbayes.cli import main
from microbayes.networks.network import Network, Table, Variable
from microbayes.simulation.decimals import probabilities

PUMP = EXAMPLES / "pump.bif"
CASES = """\
time,BearingTemp,Noise,DripTray
08:00,1200,normal,dry
08:01,,,
08:02,-5,0.1 0.5 0.25,wet
08:03,9999,0 0 0,dry
08:04,hot,grinding,
"""


@pytest.fixture(scope="module")
def image():
    return microbayes.compile(
        PUMP,
        query=["Bearing"],
        observe=["DripTray"],
        soft=["Noise"],
        sensors={"BearingTemp": {"thresholds": [1000, 2000], "range": [-100, 4095]}},
        joint=["Seal", "Lubrication"],
        map=["Bearing", "Seal"],
        effort="low",
    )


@pytest.fixture
def simulate(image, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    image.save("pump.dtree")

    def run(data, *words, status=0):
        Path("cases.csv").write_bytes(data.encode() if isinstance(data, str) else data)
        assert main(["simulate", "pump.dtree", "--cases", "cases.csv", *words]) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


def test_each_case_has_the_answers_of_query_and_an_impossible_one_stops_nothing(simulate, capsys):
    found = json.loads(simulate(CASES, "--keep", "time", "--json", "--network", str(PUMP)))
    assert [case["status"] for case in found["cases"]] == ["ok", "ok", "ok", "impossible", "ok"]
    assert found["summary"]["impossible"] == 1 and 0 < found["summary"]["max_error"] < 1e-5
    case = found["cases"][2]
    assert case["input"] == {"time": "08:02"}
    assert case["evidence"] == {"BearingTemp": "normal", "Noise": [0.1, 0.5, 0.25], "DripTray": "wet"}
    main(["query", "pump.dtree", "BearingTemp=-5", "Noise=0.1,0.5,0.25", "DripTray=wet", "--json"])
    expected = json.loads(capsys.readouterr().out, parse_float=lambda text: pytest.approx(float(text)))
    assert {key: case[key] for key in expected} == expected


@pytest.mark.slow
def test_the_csv_holds_what_the_json_does(simulate):
    assert "5 on" in simulate(CASES, "--keep", "time", "-o", "out.csv")
    assert json.loads(simulate(CASES, "--keep", "time", "-o", "out.json", "--json"))["summary"]["cases"] == 5
    rows = list(csv.DictReader(io.StringIO(Path("out.csv").read_text())))
    assert [row["evidence(BearingTemp)"] for row in rows] == ["warm", "", "normal", "", "hot"]
    for row, case in zip(rows, json.loads(Path("out.json").read_text())["cases"], strict=True):
        assert (row["time"], int(row["work"])) == (case["input"]["time"], case["work"])
        if row["status"] == "impossible":
            assert row["log_evidence"] == row["P(Bearing=worn)"] == row["map(Seal)"] == ""
            continue
        assert float(row["P(Bearing=worn)"]) == pytest.approx(case["posteriors"]["Bearing"]["worn"], abs=1e-7)
        entry = case["joint"]["entries"][1]["probability"]
        assert float(row["joint(Seal=tight & Lubrication=poor)"]) == pytest.approx(entry, abs=1e-7)
        assert (row["map(Seal)"], float(row["log_map"])) == (
            case["map"]["Seal"],
            pytest.approx(case["log_map"]),
        )
    rows = csv.DictReader(io.StringIO(simulate(CASES, "--ignore", "time", "--possible")))
    assert [row["possible(Bearing=worn)"] for row in rows] == ["1", "1", "1", "0", "1"]


def test_probabilities_are_written_to_seven_decimals_and_never_rounded_to_zero():
    edges = [0, np.nan, 1, 0.99999999, 0.25, 1e-3, 9.99999999e-5, 3e-308]
    assert probabilities(np.array([edges])) == [
        "0,,1.0000000,1.0000000,0.2500000,0.0010000,9.9999999e-05,3.0000000e-308"
    ]
    values = 10 ** -np.random.default_rng(0).exponential(8, (50, 40))
    written = np.loadtxt(probabilities(values), delimiter=",")
    assert (np.abs(written - values) <= np.where(values < 1e-3, values * 1e-7, 5.1e-8)).all()


SAVED = {
    "bom and crlf": CASES.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16 with tabs": CASES.replace(",", "\t").encode("utf-16"),
    "old mac": CASES.replace("\n", "\r").rstrip(),
    "gzip": gzip.compress(CASES.encode()),
    "german excel": "sep=;\n" + CASES.replace(",", ";").replace(".", ",").replace("1200", "1200,00"),
    "spaces and capitals": CASES.replace(",", " , ").upper(),
    "pandas": CASES.replace("1200", "1200.0").replace(",,,", ",NaN,NA,#N/A"),
    "numpy": CASES.replace("1200", "1.200000000000000000e+03"),
    "columns reversed": "\n".join(",".join(line.split(",")[::-1]) for line in CASES.splitlines()),
    "typeset": CASES.replace("1200", "1\u202f200").replace("-5", "\u22125"),
    "quoted commas": CASES.replace("0.1 0.5 0.25", '"0.1, 0.5, 0.25"'),
    "trailing delimiters": CASES.replace("\n", ",,\n"),
    "blank lines": "\n" + CASES.replace("\n08", "\n\n08") + "\n \n\x1a",
}


@pytest.mark.slow
@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_gives_the_same_result(simulate, form):
    assert simulate(SAVED[form], "--ignore", "time") == simulate(CASES, "--ignore", "time")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "option", "refusal", "skipped"),
    [
        ("Pump 4\nNoise,at the casing\n\n" + CASES, ["--header-line", "4"], "line 1: no header", 3),
        ('# Noise,"x\n' + CASES, ["--comment", "#"], "line 1: ", 1),
        (CASES.replace("\n08:03", "\n # restart\n08:03"), ["--comment", "#"], "line 5: has 1 cell", 1),
        (CASES + "Total,11194\n", ["--comment", "Total"], "line 7: has 2 cells", 1),
        (CASES.replace("08:03", "\ufeff" + CASES.split()[0] + "\n08:03"), ["--joined"], "line 5, column", 1),
    ],
)
def test_a_line_that_is_no_case_is_refused_until_an_option_skips_it(simulate, text, option, refusal, skipped):
    errors = simulate(text, "--ignore", "time", status=1)
    assert refusal in errors and option[0] in errors
    found = json.loads(simulate(text, "--ignore", "time", "--json", *option))
    assert found["cases"] == json.loads(simulate(CASES, "--ignore", "time", "--json"))["cases"]
    assert found["summary"]["skipped_lines"] == skipped


def test_a_reading_out_of_range_is_shown_and_counted(simulate):
    assert "out of range, and so unobserved: 1\n" in simulate(CASES, "--ignore", "time", "-o", "out.csv")
    rows = csv.DictReader(io.StringIO(Path("out.csv").read_text()))
    assert [row["out_of_range"] for row in rows] == ["", "", "", "BearingTemp=9999", ""]
    found = json.loads(simulate(CASES, "--ignore", "time", "--json"))
    assert [case.get("out_of_range") for case in found["cases"]] == [None] * 3 + [{"BearingTemp": 9999}, None]
    assert found["summary"]["out_of_range"] == 1


def test_a_blank_line_in_a_lone_column_is_an_unobserved_case(simulate):
    rows = csv.DictReader(io.StringIO(simulate('DripTray\nwet\n\n""\ndry\n\n')))
    assert [row["evidence(DripTray)"] for row in rows] == ["wet", "", "", "dry"]


def test_a_row_of_empty_cells_is_a_case_unless_it_is_to_be_skipped(simulate):
    rows = csv.DictReader(io.StringIO(simulate("DripTray,Noise\n,\nwet,\n,\n")))
    assert [row["evidence(DripTray)"] for row in rows] == ["", "wet", ""]
    found = json.loads(simulate("DripTray,Noise\n,\nwet,\n,\n", "--skip-empty", "--json"))
    assert (len(found["cases"]), found["summary"]["skipped_lines"]) == (1, 2)


def test_a_header_alone_is_no_cases(simulate, image):
    assert json.loads(simulate("DripTray\n", "--json"))["cases"] == []
    assert microbayes.simulate(image, "cases.csv").posterior("Bearing").shape == (0, 3)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Noise", "Nose", "line 1: no variable in the image named 'Nose'; did you mean 'Noise'"),
        ("DripTray", "noise", "line 1: two columns are named 'Noise'"),
        ("DripTray", "Bearing", "'Bearing' cannot get evidence in this image: give --keep 'Bearing'"),
        ("DripTray", "", "line 2: column 4 holds 'dry' but has no name"),
        ("wet", "wett", "line 4, column 'DripTray': no state of 'DripTray' named 'wett'"),
        ("1200", "1.200", "line 2, column 'BearingTemp': '1.200' could be thousands or a fraction"),
        ("1200", '"1,000"', "could be thousands or a fraction"),
        ("1200", "12.5", "'12.5' is not a reading"),
        ("1200", "1.2E+03", "with all its digits"),
        ("0 0 0", "1 2", "line 5, column 'Noise': 'Noise' needs 3 likelihoods"),
        ("0 0 0", "0,0,0", "line 5: has 6 cells, and the header has 4; quote"),
        ("hot,grinding,", "12", "line 6: has 2 cells"),
        ("wet", '"wet', "line 4: check the quotes"),
        (CASES, "", "is empty"),
        (CASES, "1200,normal\n", "no header names the variables"),
    ],
)
def test_a_mistake_is_named_with_its_place_and_nothing_is_lost(simulate, old, new, message):
    Path("out.csv").write_text("earlier")
    errors = simulate(CASES.replace(old, new), "--ignore", "time", "-o", "out.csv", status=1)
    assert "cases.csv" in errors and message in errors
    assert Path("out.csv").read_text() == "earlier"
    assert sorted(path.name for path in Path().iterdir()) == ["cases.csv", "out.csv", "pump.dtree"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-o", "cases.csv"], "would replace the cases"),
        (["--ram", "1KiB"], "more than the limit of 1,024"),
        (["--micropython", "./absent"], "no MicroPython at"),
        (["--jobs", "many"], "jobs: 'many'"),
    ],
)
def test_a_bad_option_is_refused(simulate, words, message):
    assert message in simulate(CASES, "--ignore", "time", *words, status=1)
    assert Path("cases.csv").read_text() == CASES


def test_text_is_never_written_as_a_formula(simulate):
    states = ("=1+1", "@SUM(A1)", "-1", 'a,"b"')
    network = Network([Variable("+x", states)], [Table((0,), np.full(4, 0.25))])
    microbayes.compile(network, mpe=True).save("pump.dtree")
    cases = '+x,=note,status\n=1+1,-2+3,\n@SUM(A1),"\t=1",\n-1.0,x;=1,\n"a,""b""",,'
    header, *rows = csv.reader(io.StringIO(simulate(cases, "--keep", "=note", "--keep", "status")))
    assert header[:4] == ["case", "'=note", "input(status)", "status"]
    assert [row[1] for row in rows] == ["'-2+3", "'\t=1", "x;=1", ""]
    assert [row[header.index("mpe(+x)")] for row in rows] == ["'=1+1", "'@SUM(A1)", "-1", 'a,"b"']


def test_an_image_without_names_takes_indices_from_csv_and_npy(simulate, capsys):
    microbayes.compile(PUMP, query=["Seal"], observe=["Age", "DripTray"], strip_names=True).save("pump.dtree")
    from_csv = simulate("0,2\n2,1.0\n,0\n")
    np.save("cases.npy", np.array([[2, -1, 1], [-1, -1, 0]]))
    assert main(["simulate", "pump.dtree", "--cases", "cases.npy"]) == 0
    assert capsys.readouterr().out == from_csv and from_csv.count("\n") == 3


def test_progress_shows_only_on_a_terminal(simulate, capsys, monkeypatch):
    words = ["simulate", "pump.dtree", "--samples", "7", "-o", "out.csv"]
    assert main(words) == 0 and capsys.readouterr().err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert main(words) == 0 and "7 of 7 cases (100%)" in capsys.readouterr().err
