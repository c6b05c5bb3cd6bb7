"""The compiler and the host simulation under memory-profiler, in a process that no other test has grown."""

import json
import os
import subprocess
import sys

import pytest

_PROFILE = """\
import json, sys
from memory_profiler import memory_usage
import microbayes, networks

def growth(job):
    before = memory_usage(-1, max_usage=True)
    return memory_usage(job, interval=0.005, max_usage=True, max_iterations=1) - before

def stream(samples):
    for block in microbayes.Simulation(image, samples=samples, runtime="numba", jobs=1):
        pass

# A first, small job loads Numba and its compiled code.
image = microbayes.compile(networks.grid(3, 4), cells=20, effort="low")
stream(20000)
kept = []
print(json.dumps({
    "compiler": growth(lambda: microbayes.compile(networks.grid(8, 8, 4), ram="256KiB", evidence_only=True, max_work="inf", effort="low")),
    "simulation": growth(lambda: stream(300000)),
    "hoarder": growth(lambda: kept.extend(microbayes.Simulation(image, samples=300000, runtime="numba", jobs=1))),
}))
"""  # noqa: E501

MIB = 24


@pytest.fixture(scope="module")
def growth():
    """How many MiB each job added to the process, at its peak."""
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", _PROFILE], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.slow
def test_the_compiler_stays_small_on_a_wide_network(growth):
    assert growth["compiler"] < MIB


@pytest.mark.slow
def test_a_streamed_simulation_does_not_grow_with_its_cases(growth):
    assert growth["simulation"] < MIB < growth["hoarder"]
