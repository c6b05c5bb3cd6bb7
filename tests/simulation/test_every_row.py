"""Every row of a log is answered or refused."""

import csv
import io
import json
import random
import re
import shlex

import pytest

import microbayes
from helpers.small_networks import pair, pump, three
from microbayes import OptionError
from microbayes.cli import main


@pytest.fixture
def simulate(tmp_path, capsys):
    def run(image, text, *words):
        image.save(tmp_path / "model.dtree")
        (tmp_path / "log.csv").write_bytes(text.encode())
        files = [str(tmp_path / "model.dtree"), "--cases", str(tmp_path / "log.csv")]
        status = main(["simulate", *files, "--json", "--runtime", "cpython", *words])
        printed = capsys.readouterr()
        if status:
            raise OptionError(printed.err)
        return json.loads(printed.out)

    return run


def evidence(found):
    return [case["evidence"] for case in found["cases"]]


def test_a_row_that_equals_the_header_is_a_case(simulate, tmp_path):
    rain = pair("Rain", ["Rain", "Dry"], [0.5, 0.5])
    assert evidence(simulate(rain, "Rain\nRain\nDry\nRain\nDry\n")) == [{"Rain": "Rain"}, {"Rain": "Dry"}] * 2
    found = simulate(three(tmp_path), "0,1\n0,0\n0,1\n1,0\n1,1\n")
    assert evidence(found) == [{"0": a, "1": b} for a in "01" for b in "01"]


@pytest.mark.parametrize("strip_names", [False, True])
def test_no_case_becomes_the_header(simulate, tmp_path, strip_names):
    with pytest.raises(OptionError, match=r"line 1: no header names the variables: .*'x0'"):
        simulate(three(tmp_path, strip_names=strip_names), "x0,x1\n1,0\n0,0\n0,1\n1,1\n")


@pytest.mark.parametrize(
    "second", ["time,FlowMeter,Vibration,DripTray\n09:00,41250,15020,dry", "time,Vibration,FlowMeter"]
)
@pytest.mark.parametrize("option", [[], ["--joined"]])
def test_joined_logs_with_other_columns_are_refused(simulate, second, option):
    log = "time,FlowMeter,Vibration\n08:00,41250,15020\n08:10,33900,24480\n08:20,40800,41000\n"
    with pytest.raises(OptionError, match=r"line 5.*another header: put each log in a file of its own"):
        simulate(pump(), f"{log}{second}\n", "--keep", "time", *option)


def test_ditto_marks_swallow_no_row(simulate):
    with pytest.raises(OptionError, match="line 3: a quoted cell runs on to line 4"):
        simulate(pump(), 'DripTray,note\ndry,fine\nwet,"\ndry,"\n', "--ignore", "note")


@pytest.mark.parametrize("cell", ["0,8", "1,0", "0,1"])
def test_a_cell_with_one_comma_could_be_one_number(simulate, cell):
    image = pair("Rain", ["Rain", "Dry"], [0.5, 0.5], soft=["Rain"])
    with pytest.raises(OptionError, match=r"line 2, column 'Rain': .* decimal comma"):
        simulate(image, f"Effect;Rain\n;{cell}\n;0,2\n")


def test_true_labels_are_copied_and_are_no_evidence(simulate):
    found = simulate(pump(), "Bearing,DripTray\nworn,wet\n", "--keep", "Bearing")
    assert (found["cases"][0]["input"], evidence(found)) == ({"Bearing": "worn"}, [{"DripTray": "wet"}])
    image, log = pair("X", "ab", [0.9, 0.3]), "X,Effect\nb,yes\n"
    found = simulate(image, log, "--keep", "x")
    assert found["cases"][0]["posteriors"]["X"]["a"] == pytest.approx(0.75, abs=1e-5)
    assert found["summary"]["withheld"] == ["X"]
    assert evidence(simulate(image, log, "--keep", "X", "--observe", "X")) == [{"X": "b", "Effect": "yes"}]


@pytest.mark.parametrize(
    ("title", "cell", "state"), [("FlowMeter", "33900", "low"), ("DripTray", "wet", "wet")]
)
def test_a_kept_input_is_evidence_unless_it_is_ignored(simulate, title, cell, state):
    for more, expected in (
        ((), {title: state}),
        (("--observe", title), {title: state}),
        (("--ignore", title), {}),
    ):
        (case,) = simulate(pump(), f"{title}\n{cell}\n", "--keep", title, *more)["cases"]
        assert (case["input"], case["evidence"]) == ({title: cell}, expected)


def test_a_typo_does_not_make_evidence_of_a_column_to_ignore(simulate):
    log = "DripTray,LevelSwitch\nwet,ok\n"
    with pytest.raises(OptionError, match="no column to ignore named 'DripTrey'; did you mean 'DripTray'"):
        simulate(pump(), log, "--ignore", "DripTrey")
    assert evidence(simulate(pump(), log, "--ignore", "note")) == [{"DripTray": "wet", "LevelSwitch": "ok"}]


def test_ignoring_a_column_spares_its_namesake_in_another_case(simulate):
    assert evidence(simulate(pair("X", "ab", [0.9, 0.3]), "X,x\nb,12\n", "--ignore", "x")) == [{"X": "b"}]


def test_rows_in_equal_rows_out(tmp_path):
    """Rows that look like headers, comments, totals or nothing, and in half of the logs a line of junk."""
    states = {"X": ["X", "Effect", "#", "Total", "sep=;", 'a,"b"'], "Effect": ["yes", "no"]}
    image, path, refused = pair("X", states["X"], [0.5] * 6), tmp_path / "log.csv", 0
    choices = states | {"note": ["note", "X", "# boot", "Total", "mean", "two\nlines", "08:00"]}
    for seed in range(400):
        draw = random.Random(seed)
        header = draw.sample(list(choices), draw.randint(1, 3))
        rows = [
            [draw.choice([*choices[title], "", ""]) for title in header] for _ in range(draw.randint(0, 70))
        ]
        bad = draw.randint(0, len(rows)) if seed % 2 and header != ["note"] else None
        junk = draw.choice([["junk"] * len(header), ["junk"], ["# junk"], [*header, "junk"]])
        text = io.StringIO(newline="")
        writer = csv.writer(
            text,
            delimiter=draw.choice(",;\t|") if len(header) > 1 else ",",
            lineterminator=draw.choice(["\n", "\r\n"]),
            quoting=draw.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        )
        writer.writerows([header, *rows[:bad]])
        line = text.getvalue().count("\n") + 1
        writer.writerows([] if bad is None else [junk, *rows[bad:]])
        path.write_bytes(text.getvalue().encode(draw.choice(["utf-8", "utf-8-sig", "utf-16"])))
        try:
            simulation = microbayes.Simulation(image, path, keep={"note"} & {*header}, runtime="numba")
            blocks = list(simulation.blocks())
        except OptionError as error:
            assert bad is not None and re.search(rf"line {line}\b", str(error)), (seed, error)
            refused += 1
            continue
        assert bad is None and simulation.summary.cases == len(rows), seed
        found = {"note": [cell for block, _ in blocks for cell in block.kept.get("note", ())]}
        for at, (name, names) in enumerate(simulation.labels.evidence.items()):
            found[name] = [[*names, ""][state] for _, results in blocks for state in results.evidence[:, at]]
        assert [list(row) for row in zip(*map(found.get, header), strict=True)] == rows, seed
    assert 150 < refused <= 200


@pytest.mark.parametrize(
    ("above", "below", "option"),
    [
        ("Pump 3, March\n", "", "--header-line 2"),
        ("\nPump 3\n\n# by hand\n", "", "--header-line 5"),
        ("time;07:59\nunit;3\n", "", "--header-line 3"),
        ("# boot\n\n# v1.2\n", "# reset\n", "--comment '#'"),
        ("", "// reset\n", "--comment '//'"),
        ("", "time;FlowMeter\n", "--joined"),
    ],
)
def test_the_refusal_of_a_line_that_is_no_case_gives_the_option_that_skips_it(simulate, above, below, option):
    words = pump(), f"{above}time;FlowMeter\n08:00;33900\n{below}08:10;41250\n", "--keep", "time"
    with pytest.raises(OptionError, match=f"give {option}"):
        simulate(*words)
    assert evidence(simulate(*words, *shlex.split(option))) == [{"FlowMeter": "low"}, {"FlowMeter": "normal"}]


def test_no_refusal_offers_a_case_as_the_header(simulate, tmp_path):
    with pytest.raises(OptionError) as refusal:
        simulate(three(tmp_path), "x0,x1\n1,0\n0,0\n")
    assert "--header-line" not in str(refusal.value)


def test_blank_lines_at_the_end_are_counted_and_are_no_cases(simulate):
    found = simulate(pump(), "DripTray\nwet\n\n \n")
    assert (evidence(found), found["summary"]["skipped_lines"]) == ([{"DripTray": "wet"}], 2)


@pytest.mark.parametrize(
    ("line", "refusal"),
    [
        ("08:10,None", "line 3.*'None' could be a reading of 'FlowMeter' that failed"),
        ("\0\0\0", "line 3 has a zero byte"),
        ("MPY: soft reboot", "line 3.*give --comment 'MPY: soft reboot'"),
    ],
)
def test_what_a_board_leaves_in_its_log_is_refused_with_the_line(simulate, line, refusal):
    with pytest.raises(OptionError, match=refusal):
        simulate(pump(), f"time,FlowMeter\n08:00,33900\n{line}\n", "--keep", "time")
