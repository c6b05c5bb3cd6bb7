"""The TOML file of options and sensors."""

import codecs
import shutil
from pathlib import Path

import pytest

import microbayes
from helpers.paths import EXAMPLES
from microbayes.cli import main
from microbayes.request.config import read_config

PUMP = EXAMPLES / "pump.bif"
TEXT = """\
# Température du palier
network = "nets/pump.bif"
output = "pump.dtree"
ram = "40KiB"
query = ["Bearing", "Seal"]
observe = ["Noise"]
max-work = 1e6
strip_names = false
mpe = true
effort = "low"

[sensors.BearingTemp]
thresholds = [60, 85]
range = [-20, 150]
"""
OPTIONS = {
    "ram": "40KiB",
    "query": ["Bearing", "Seal"],
    "observe": ["Noise"],
    "max_work": 1e6,
    "strip_names": False,
    "mpe": True,
    "effort": "low",
    "sensors": {"BearingTemp": {"thresholds": [60, 85], "range": [-20, 150]}},
}


@pytest.fixture
def config(tmp_path, monkeypatch):
    """The file, in a folder other than the current one."""
    (tmp_path / "model" / "nets").mkdir(parents=True)
    shutil.copy(PUMP, tmp_path / "model" / "nets")
    monkeypatch.chdir(tmp_path)
    path = Path("model", "pump.toml")
    path.write_text(TEXT, "utf-8")
    return path


@pytest.mark.slow
def test_every_way_of_giving_the_file_compiles_the_same_image(config):
    expected = microbayes.compile(PUMP, **OPTIONS).data
    assert microbayes.compile(PUMP, config=config).data == expected
    for words in ([config], ["--config", config], [PUMP, "--config", config]):
        assert main(["compile", *map(str, words)]) == 0
        assert Path("model/pump.dtree").read_bytes() == expected
        Path("model/pump.dtree").unlink()
    model = microbayes.load(expected, "cpython")
    readings = (-21, -20, 59, 60, 85, 150, 151)
    assert [model.measure("BearingTemp", reading) for reading in readings] == [-1, 0, 0, 1, 2, 2, -1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "changes"),
    [
        (["--query", "Impeller", "--no-mpe"], {"query": ["Impeller"], "mpe": False}),
        (["--evidence-only"], {"query": None, "evidence_only": True}),
    ],
)
def test_the_command_line_overrides_the_file(config, words, changes):
    assert main(["compile", str(config), "-o", "other.dtree", *words]) == 0
    assert Path("other.dtree").read_bytes() == microbayes.compile(PUMP, **OPTIONS | changes).data
    assert not Path("model/pump.dtree").exists()


@pytest.mark.parametrize(
    "data",
    [
        codecs.BOM_UTF8 + TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        TEXT.replace("\n", "\r").encode("windows-1252"),
        TEXT.replace('"nets/pump.bif"', r"'nets\pump.bif'").encode(),
    ],
    ids=["bom", "utf-16", "windows-1252", "backslash"],
)
def test_a_file_as_editors_save_it_reads_the_same(config, data):
    config.write_bytes(data)
    found = read_config(config)
    assert (found.network, found.options) == (Path("model/nets/pump.bif"), OPTIONS)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"40KiB"', "40KiB", "line 4, column 9), in 'ram = 40KiB': text needs quotes"),
        ('"40KiB"', "\u201c40KiB\u201d", "use straight quotes"),
        ('"40KiB"', '"lots"', "ram: 'lots' is not a size"),
        ("query", "qeury", "did you mean 'query'"),
        ("mpe = true", "max_work = 5", "given twice"),
        ("nets/pump", r"nets\pump", "write paths with /"),
        ("nets/pump", r"nets\new", "backslash"),
        ("range =", "seed = 1\nrange =", "seed is read as part of [sensors.BearingTemp]"),
        ("[60, 85]", "[60.5, 85]", "sensor 'BearingTemp', thresholds: 60.5 is not an integer"),
        ('network = "nets/pump.bif"', "", "names no network"),
        ('"pump.dtree"', '"pump.toml"', "would replace the TOML file"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_nothing_is_lost(config, capsys, old, new, message):
    config.write_text(TEXT.replace(old, new), "utf-8")
    Path("model/pump.dtree").write_text("earlier")
    assert main(["compile", str(config)]) == 1
    errors = capsys.readouterr().err
    assert message in errors and str(config) in errors
    assert Path("model/pump.dtree").read_text() == "earlier"
