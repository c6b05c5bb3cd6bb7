"""The commands work where no cache can be kept."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from helpers.paths import INPUTS, ROOT


@pytest.mark.slow
def test_compile_and_simulate_need_no_folder_for_a_cache(tmp_path):
    site, home = tmp_path / "site", tmp_path / "home"
    for package in ("host/microbayes", "device/ubayes"):
        source = ROOT / package
        shutil.copytree(source, site / source.name, ignore=shutil.ignore_patterns("__pycache__"))
    # Permissions do not bind root, so a file stands where each folder would be made.
    for blocked in (home, *(path.with_name("__pycache__") for path in site.rglob("__init__.py"))):
        blocked.touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(home))
    script = """
import sys
from microbayes.cli import main
assert main(["compile", sys.argv[1], "-o", "m.dtree", "--json"]) == 0
print("==")
sys.exit(main(["simulate", "m.dtree", "--cases", sys.argv[2], "--runtime", "numba", "--json"]))
"""
    done = subprocess.run(
        [sys.executable, "-c", script, INPUTS / "rain.bif", INPUTS / "rain.csv"],
        cwd=tmp_path,
        env=os.environ | homes | {"PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "NUMBA_CACHE_DIR" in done.stderr  # so it did meet the lack of a cache
    cases = json.loads(done.stdout.partition("==\n")[2])["cases"]
    chances = [case["posteriors"]["Cloudy"]["yes"] for case in cases]
    assert chances == pytest.approx([8 / 9, 2 / 11] * 2, abs=1e-5)
