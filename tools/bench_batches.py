"""Cases a second through `microbayes.Simulation`, from an array and from CSV to CSV, on one core and on all.

Usage: python tools/bench_batches.py NETWORK... [--seconds S] [--processor-time]   (Linux)

Each network is compiled with the defaults: all posteriors, ample memory. Its cases observe up to 20 leaves,
in states drawn from the network.
"""

import argparse
import csv
import itertools
import os
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

import microbayes
from microbayes.simulation.report import as_csv
from microbayes.simulation.sample import forward


def rate(count: int, job: Callable[[], Iterable[object]], clock: Callable[[], float]) -> str:
    """The best of three."""
    times = []
    for _ in range(3):
        start = clock()
        for _ in job():
            pass
        times.append(clock() - start)
    return f"{count / min(times):,.0f}"


def measure(path: str, seconds: float, table: Path, processor_time: bool) -> None:
    network = microbayes.read(path)
    image = microbayes.compile(network)
    parents = {v for factor in network.factors for v in factor.scope[:-1]}
    leaves = [v for v in range(len(network.variables)) if v not in parents][:20]
    count = max(int(seconds * 4e7 / image.work), 8)
    states = forward(network, count, np.random.default_rng(0))[:, leaves]
    variables = [network.variables[v] for v in leaves]
    with table.open("w", newline="", encoding="utf-8") as file:
        rows = ([v.states[state] for v, state in zip(variables, row, strict=True)] for row in states)
        csv.writer(file).writerows([[v.name for v in variables], *rows])

    ways: dict[str, Callable[[], Iterable[object]]] = {
        "array": lambda: microbayes.Simulation(image, states, variables=leaves),
        "CSV": lambda: as_csv(microbayes.Simulation(image, table)),
    }
    figures, cores = [], sorted(os.sched_getaffinity(0))
    clock = time.process_time if processor_time else time.perf_counter
    core_sets = [cores[:1]] if processor_time else [cores[:1], cores]
    for (name, job), used in itertools.product(ways.items(), core_sets):
        os.sched_setaffinity(0, used)  # --jobs 1 would leave reading and writing a core of their own
        figures.append(f"{name} on {len(used)}: {rate(count, job, clock)}")
    os.sched_setaffinity(0, cores)
    print(Path(path).name, f"work {image.work:,}", f"{count:,} cases", *figures, sep="; ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="+")
    parser.add_argument("--seconds", type=float, default=1.5, help="roughly, for one batch on one core")
    parser.add_argument("--processor-time", action="store_true", help="on one core, for a busy computer")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for path in args.networks:
            measure(path, args.seconds, Path(folder, "cases.csv"), args.processor_time)


if __name__ == "__main__":
    main()
