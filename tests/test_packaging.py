"""The project, installed outside the checkout. Its dependencies are those of the running environment."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import microbayes
import runtimes
from microbayes import reference

ROOT = Path(__file__).resolve().parents[1]
PIP = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")
OFFLINE = ("--no-deps", "--no-index", "--no-build-isolation")
NETWORK = """
network tap { }
variable Washer { type discrete [ 2 ] { sound, worn }; }
variable Drip { type discrete [ 2 ] { no, yes }; }
variable Stain { type discrete [ 2 ] { no, yes }; }
probability ( Washer ) { table 0.9, 0.1; }
probability ( Drip | Washer ) { (sound) 0.95, 0.05; (worn) 0.2, 0.8; }
probability ( Stain | Drip ) { (no) 0.99, 0.01; (yes) 0.4, 0.6; }
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A git repository of the working files, committed or not."""
    folder = tmp_path_factory.mktemp("source")
    for name in ("host", "device"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for path in ROOT.iterdir():
        if path.is_file() and path.name != ".git":
            shutil.copy(path, folder)
    git = ("git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test", "-c", "commit.gpgsign=false")
    for command in (("init",), ("add", "."), ("commit", "-m", "Snapshot")):
        run(*git, *command, env={key: value for key, value in os.environ.items() if key[:4] != "GIT_"})
    return folder


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, source)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_both_packages_and_nothing_else(source, wheel):
    modules = {
        path.relative_to(source / folder).as_posix()
        for folder, package in (("host", "microbayes"), ("device", "ubayes"))
        for path in (source / folder / package).rglob("*")
        if path.is_file()
    }
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == modules


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_runs_the_main_job(source, wheel, tmp_path, origin):
    site = tmp_path / "site"
    run(*PIP, "install", *OFFLINE, "--target", site, wheel if origin == "wheel" else f"git+{source.as_uri()}")
    # A new copy has no Numba cache, and compiling the planner would take longer than running it as Python.
    there = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(site), "NUMBA_DISABLE_JIT": "1"}}
    found = run(
        sys.executable, "-c", "import microbayes as m, ubayes as u; print(m.__file__, u.__file__)", **there
    )
    assert found.count(str(site)) == 2

    (tmp_path / "tap.bif").write_text(NETWORK)
    expected = reference.posteriors(microbayes.read(tmp_path / "tap.bif"), {"Stain": "yes"})[0][1]
    command = site / "bin" / "microbayes"
    run(command, "compile", "tap.bif", "--ram", "32KiB", "--effort", "low", **there)
    answers = json.loads(run(command, "query", "tap.dtree", "Stain=yes", "--json", **there))
    assert answers["posteriors"]["Washer"]["worn"] == pytest.approx(expected, abs=1e-5)

    run(command, "export", "tap.dtree", "--arch", "x64", "-o", "board", **there)
    script = (
        "import ubayes; m = ubayes.load('tap.dtree'); m.observe('Stain', 'yes'); m.run(); print(m.ppm(0, 1))"
    )
    ppm = runtimes.get("x64").run("-c", script, cwd=tmp_path / "board")
    assert int(ppm) == pytest.approx(1e6 * expected, abs=10)
