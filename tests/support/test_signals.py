"""Ctrl-C, SIGTERM and SIGHUP end a command at once, and leave no file or process behind."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

import microbayes
import networks
from helpers import runtimes
from helpers.paths import EXAMPLES
from microbayes.cli import main

SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]
each_signal = pytest.mark.parametrize("number", SIGNALS, ids=lambda number: number.name)
PATIENCE = 60  # seconds, on a busy machine. Left alone, the searches here would take hours.


@contextmanager
def started(*arguments, folder=None, ignored=()):
    def as_in_a_terminal():
        for number in SIGNALS:
            signal.signal(number, signal.SIG_IGN if number in ignored else signal.SIG_DFL)

    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    paths = {"PYTHONPATH": os.pathsep.join([str(Path(networks.__file__).parent), *sys.path])}
    options = {"cwd": folder, "env": os.environ | paths, "preexec_fn": as_in_a_terminal, "text": True}
    with subprocess.Popen([sys.executable, *arguments], **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def worked(process):
    """Seconds of processor time. Unlike the clock, that does not grow with the machine's load."""
    return sum(psutil.Process(process.pid).cpu_times()[:2])


def let_work(process, seconds):
    until = worked(process) + seconds
    while worked(process) < until:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)


def work_after(process, number):
    """Send the signal, and return the processor time that the process takes to end."""
    before, deadline = worked(process), time.monotonic() + PATIENCE
    process.send_signal(number)
    while alive(psutil.Process(process.pid)):
        assert time.monotonic() < deadline, "it is still running"
        time.sleep(0.02)
    return worked(process) - before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("job", "status"),
    [
        ("microbayes.compile(networks.grid(6, 6), effort='max')", -signal.SIGINT),
        ("microbayes.tradeoff(networks.grid(6, 6), effort='max')", -signal.SIGINT),
        (f"sys.exit(main(['compile', {str(EXAMPLES / 'pump.bif')!r}, '--effort', 'max']))", 130),
    ],
    ids=["compile", "tradeoff", "command"],
)
def test_ctrl_c_stops_a_search(tmp_path, job, status):
    script = f"""
import sys, microbayes, networks
from microbayes.cli import main
from microbayes.request import options
from microbayes.plan import draft

def announced(*arguments, anneal=draft.anneal):
    if arguments[6]:
        print("searching", flush=True)
        draft.anneal = anneal
    return anneal(*arguments)

draft.anneal, options.EFFORTS["max"] = announced, 1e6
{job}
"""
    with started("-c", script, folder=tmp_path) as process:
        assert process.stdout.readline().startswith("searching"), process.stderr.read()
        let_work(process, 0.2)
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == status
    assert not any(tmp_path.iterdir())


@pytest.mark.sweep(1)
@pytest.mark.parametrize("runtime", ["cpython", "micropython"])
@each_signal
def test_a_stopped_simulation_leaves_nothing(tmp_path, number, runtime):
    microbayes.compile(networks.grid(3, 3), effort="low").save(tmp_path / "grid.dtree")
    (tmp_path / "out.csv").write_text("earlier results")
    command = ["simulate", "grid.dtree", "--cases", "cases.csv", "-o", "out.csv", "--runtime", runtime]
    (tmp_path / "cases.csv").write_text("r0c0\n" + "s0\ns1\n" * 250_000)
    if runtime == "micropython":
        command += ["--micropython", runtimes.get("x64").path]
    before = set(tmp_path.iterdir())
    with started("-m", "microbayes", *command, folder=tmp_path) as process:
        children = []
        while set(tmp_path.iterdir()) == before or (runtime == "micropython" and not children):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.02)
            children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(number)
        assert process.wait(PATIENCE) == 128 + number
        assert process.stderr.read() == ""
    assert not any(map(alive, children))
    assert set(tmp_path.iterdir()) == before
    assert (tmp_path / "out.csv").read_text() == "earlier results"


@pytest.mark.sweep(1)
@each_signal
def test_a_command_ends_within_two_seconds_even_inside_compiled_code(tmp_path, number):
    script = """
import hashlib, subprocess
from microbayes.support.files import replacing
from microbayes.support.signals import stopping_on_signals

with stopping_on_signals(), replacing("out"):
    print(subprocess.Popen(["sleep", "120"]).pid, flush=True)
    hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1, 1024)
"""
    with started("-c", script, folder=tmp_path) as process:
        child = psutil.Process(int(process.stdout.readline()))
        let_work(process, 0.2)
        assert work_after(process, number) < 2
        assert process.wait() == 128 + number
    assert not any(tmp_path.iterdir()) and not alive(child)


def test_a_command_under_nohup_outlives_its_terminal():
    script = """
from microbayes.support.signals import stopping_on_signals
with stopping_on_signals():
    print(flush=True)
    input()
"""
    with started("-c", script, ignored=[signal.SIGHUP]) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGHUP)
        process.communicate("\n", PATIENCE)
        assert process.returncode == 0


def test_a_program_that_calls_the_command_line_keeps_its_handlers(tmp_path):
    before = list(map(signal.getsignal, SIGNALS))
    assert main(["inspect", str(tmp_path / "absent.dtree")]) == 1
    assert list(map(signal.getsignal, SIGNALS)) == before
