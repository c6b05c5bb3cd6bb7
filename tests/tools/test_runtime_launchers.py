import subprocess
import sys

import pytest

from helpers import runtimes

VIPER = """
def total(words: ptr32, count: int) -> int:
    result = 0
    for index in range(count):
        result += (words[index] * words[index]) >> 1
    return result
"""


def test_each_runtime_runs_viper_of_its_architecture(micropython, tmp_path):
    (tmp_path / "squares.py").write_text(VIPER)
    build = [sys.executable, "-m", "mpy_cross", f"-march={micropython.arch}", "-X", "emit=viper"]
    subprocess.run([*build, "squares.py"], cwd=tmp_path, check=True)
    (tmp_path / "squares.py").unlink()  # it would hide the .mpy
    program = "import array, squares, sys; print(squares.total(array.array('i', [2, 30]), 2), sys.maxsize)"
    printed = micropython.run("-X", "heapsize=64K", "-c", program, cwd=tmp_path)
    assert printed.split() == ["452", str(2 ** (micropython.bits - 1) - 1)]


@pytest.mark.parametrize(("ci", "outcome"), [("true", pytest.fail), ("", pytest.skip)], ids=["ci", "local"])
def test_a_missing_runtime_fails_only_in_ci(ci, outcome, monkeypatch, tmp_path):
    monkeypatch.setattr(runtimes, "LAUNCHERS", tmp_path)
    monkeypatch.setenv("CI", ci)
    with pytest.raises((pytest.fail.Exception, pytest.skip.Exception), match="tools/runtimes") as raised:
        runtimes.get("arm")
    assert raised.type is outcome.Exception
