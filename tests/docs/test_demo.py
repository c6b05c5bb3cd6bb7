"""tools/demo tells its story on one screen, and the story is true."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import microbayes
from helpers.paths import EXAMPLES, ROOT
from microbayes import reference

SENSORS = ("FlowMeter", "Vibration", "BearingTemp", "LevelSwitch", "DripTray")
PARTS = ("Strainer", "Impeller", "Bearing", "Seal", "SumpLevel")
# readings.csv, as the thresholds of pump.toml divide it.
STATES = [
    ("normal", "normal", "normal", "ok", "dry"),
    ("low", "raised", "normal", "low", "dry"),
    ("normal", "alarm", "hot", "ok", "wet"),
    (None, "alarm", "hot", "ok", None),
]


def two_likeliest_faults(network, states):
    evidence = {sensor: state for sensor, state in zip(SENSORS, states, strict=True) if state}
    faults = [
        (p, f"{variable.name} {state} {p:.0%}")
        for variable, posterior in zip(
            network.variables, reference.posteriors(network, evidence), strict=True
        )
        for state, p in zip(variable.states[1:], posterior[1:], strict=True)
        if variable.name in PARTS
    ]
    return tuple(text for _, text in sorted(faults, reverse=True)[:2])


@pytest.mark.slow
def test_one_screen_has_the_budget_the_readings_and_the_likeliest_faults(tmp_path):
    shutil.copytree(EXAMPLES, tmp_path / "docs" / "examples")
    (tmp_path / "tools").mkdir()
    demo = shutil.copy(ROOT / "tools" / "demo", tmp_path / "tools")
    # The tests' own environment stands in for the one that the demo would install.
    (tmp_path / "tools" / "environment.sh").write_text(
        f"set -e\nuse_environment() {{ PATH='{Path(sys.executable).parent}':$PATH; }}\n"
    )
    screen = subprocess.run([demo], cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    assert len(screen.splitlines()) < 24 and max(map(len, screen.splitlines())) <= 80
    needed, parts = re.search(
        r"budget is 28KiB .* needs (\S+) bytes:\n(.*)", screen.replace(",", "")
    ).groups()
    assert sum(map(int, re.findall(r"\d+", parts))) == int(needed) <= 28 * 1024
    assert re.search(r"08:30 +300 invalid +41000 alarm +43500 hot +ok +not read", screen)
    network = microbayes.read(EXAMPLES / "pump.bif")
    assert re.findall(r"-> .*: (.*), then (.*)", screen) == [
        two_likeliest_faults(network, row) for row in STATES
    ]
    assert re.findall(r"-> (.*):", screen) == ["all clear", "CHECK", "CHECK", "CHECK"]
