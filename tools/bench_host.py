#!/usr/bin/env python3
"""All posteriors on this computer, through the Python API, beside pyAgrum and pgmpy.

FOLDER holds networks/NAME.bif.gz. Each case observes up to 20 leaves of one sample. A library's time is
its median over the cases, from setting the evidence to holding every posterior; compiling and building
engines are left out. Each library runs in its own process, whose peak memory is measured. pyAgrum's
figure is the best of its two exact junction-tree engines, on one thread and on all cores. On a busy
computer, give --processor-time, which keeps every library to one thread.
"""

import argparse
import functools
import itertools
import multiprocessing
import os
import random
import resource
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import microbayes
import tables
from microbayes.networks.network import Network
from networks import sampled_leaves

SMALL = {"asia", "cancer", "child", "earthquake", "sachs", "survey"}
Case = dict[int, int]
Engine = Callable[[Case], Any]  # returns the posterior of variable 0 first


def ours(network: Network, image: bytes) -> Engine:
    model = microbayes.load(image)
    variables = network.variables

    def answer(case: Case) -> Any:
        model.clear()
        for v, state in case.items():
            model.observe(variables[v].name, variables[v].states[state])
        model.run()
        return list(model.posteriors()[variables[0].name].values())

    return answer


def pyagrum(kind: str, threads: int, network: Network, image: bytes) -> Engine:
    import pyagrum as gum

    net = gum.BayesNet()
    for v, size in enumerate(network.sizes):
        net.add(gum.LabelizedVariable(f"v{v}", "", size))
    for factor in network.factors:
        for parent in reversed(factor.scope[:-1]):  # the first parent added changes fastest
            net.addArc(parent, factor.scope[-1])
        net.cpt(factor.scope[-1]).fillWith(np.ravel(factor.values).tolist())  # type: ignore[union-attr]
    engine = getattr(gum, kind)(net)
    engine.setNumberOfThreads(threads)

    def answer(case: Case) -> Any:
        engine.setEvidence(case)
        engine.makeInference()
        return [engine.posterior(v) for v in range(net.size())][0].tolist()  # noqa: RUF015

    return answer


def pgmpy(network: Network, image: bytes) -> Engine:
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.inference import VariableElimination
    from pgmpy.models import DiscreteBayesianNetwork

    net, sizes = DiscreteBayesianNetwork(), network.sizes
    net.add_nodes_from(f"v{v}" for v in range(len(sizes)))
    for v, factor in enumerate(network.factors):
        parents = [f"v{parent}" for parent in factor.scope[:-1]]
        net.add_edges_from((parent, f"v{v}") for parent in parents)
        columns = factor.values.reshape(-1, sizes[v]).T  # type: ignore[union-attr]
        net.add_cpds(TabularCPD(f"v{v}", sizes[v], columns, parents, [sizes[p] for p in factor.scope[:-1]]))
    engine = VariableElimination(net)

    def answer(case: Case) -> Any:
        evidence = {f"v{v}": state for v, state in case.items()}
        hidden = [f"v{v}" for v in range(len(sizes)) if v not in case]
        found = [engine.query([name], evidence, show_progress=False) for name in hidden]
        return np.eye(sizes[0])[case[0]] if 0 in case else found[0].values

    return answer


def _peak_megabytes() -> float:
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def measure(
    library: Any,
    network: Network,
    image: bytes,
    cases: list[Case],
    seconds: float,
    clock: Callable[[], float],
) -> Any:
    """Median milliseconds, peak megabytes of the whole process, and the first case's first posterior."""
    resource.setrlimit(resource.RLIMIT_AS, (12 << 30, 12 << 30))
    engine = library(network, image)
    times: list[float] = []
    began = clock()
    first = engine(cases[0])
    warm_up = clock() - began
    for case in cases[1:]:
        if warm_up + sum(times) > seconds:
            break
        began = clock()
        engine(case)
        times.append(clock() - began)
    return 1000 * statistics.median(times or [warm_up]), _peak_megabytes(), first


def isolated(library: Any, arguments: tuple[Any, ...], patience: float) -> Any:
    """`measure`, in a process of its own. None if that runs out of time or memory."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            return pool.apply_async(measure, (library, *arguments)).get(patience)
        except (multiprocessing.TimeoutError, MemoryError):
            return None
        except Exception as error:
            if "bad_alloc" in str(error):  # as pyAgrum says it
                return None
            raise


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=2, help="for each library's cases")
    parser.add_argument("--patience", type=float, default=20, help="seconds before a library is given up on")
    parser.add_argument("--no-pgmpy", dest="pgmpy", action="store_false")
    parser.add_argument("--processor-time", action="store_true", help="instead of time by the clock")
    args = parser.parse_intermixed_args()
    clock = time.process_time if args.processor_time else time.perf_counter
    threads = {1} if args.processor_time else {1, os.cpu_count() or 1}
    names = args.names or sorted({path.name.split(".")[0] for path in args.folder.glob("networks/*")} - SMALL)
    tables.header("Network | Ours, ms | pyAgrum | pgmpy | pyAgrum / ours | Ours, MB | pyAgrum | pgmpy")
    ratios = []
    for name in names:
        network = microbayes.read(args.folder / "networks" / f"{name}.bif.gz")
        image, draw = microbayes.compile(network).data, random.Random(args.seed)
        samples = [sampled_leaves(network, 100 * args.seed + number) for number in range(12)]
        cases = [dict(draw.sample(sorted(leaves.items()), min(20, len(leaves)))) for leaves in samples]
        timed = functools.partial(
            isolated, arguments=(network, image, cases, args.seconds, clock), patience=args.patience
        )
        settings = itertools.product(("LazyPropagation", "ShaferShenoyInference"), threads)
        agrum = filter(None, (timed(functools.partial(pyagrum, *each)) for each in settings))
        results: list[Any] = [
            timed(ours),
            min(agrum, key=lambda result: result[0], default=None),
            args.pgmpy and timed(pgmpy),
        ]
        for result in filter(None, results[1:]):
            np.testing.assert_allclose(result[2], results[0][2], atol=1e-5)
        ratio = results[1][0] / results[0][0] if results[1] else None
        ratios += [ratio] if ratio else []
        times = [f"{result[0]:,.2f}" if result else "-" for result in results]
        tables.row(name, *times, ratio or "-", *(round(result[1]) if result else "-" for result in results))
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"\npyAgrum / ours: geometric mean {mean:.1f}, least {min(ratios):.1f}")


if __name__ == "__main__":
    main()
