import os
import subprocess
import sys

import pytest

TESTS = """
import pytest
def test_library(): pytest.importorskip("absent")
def test_folder(): pytest.skip("there is no folder 'shared' beside the checkout")
"""


@pytest.mark.parametrize(("ci", "summary"), [("true", "1 failed, 1 skipped, 1 error"), ("", "3 skipped")])
def test_a_skip_fails_in_ci_alone(pytestconfig, tmp_path, ci, summary):
    assert pytestconfig.pluginmanager.has_plugin("helpers.no_skips_in_ci")
    (tmp_path / "test_some.py").write_text(TESTS)
    (tmp_path / "test_all.py").write_text("import pytest; pytest.importorskip('absent')")
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-p",
        "helpers.no_skips_in_ci",
        "--continue-on-collection-errors",
    ]
    environment = os.environ | {"CI": ci, "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert f" {summary} in " in done.stdout
