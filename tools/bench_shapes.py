#!/usr/bin/env python3
"""The planner beside cotengra on generated networks, at the same peak memory.

Both plan Pr(e) over the same tables, and neither is charged for tables or for single values. Each
network is tried at a half and an eighth of the least peak that either needs for its ample plan.
"""

import argparse
import math
import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import cotengra

import networks
import tables
from microbayes.compiler.driver import compiling
from microbayes.dtree.build import el2dt
from microbayes.dtree.orders import min_fill
from microbayes.networks.network import Network
from microbayes.reduce.problem import Problem

SHAPES: dict[str, Callable[[int], Network]] = {
    "grid 12x12": lambda seed: networks.grid(12, 12, seed=seed),
    "grid 6x30, 3 states": lambda seed: networks.grid(6, 30, 3, seed),
    "ladder 60, 6 states": lambda seed: networks.ladder(60, 6, seed),
    "chain 40x5, 3 states": lambda seed: networks.temporal_chain(40, 5, 3, seed),
    "two-layer 30x50": lambda seed: networks.two_layer(30, 50, 3, seed=seed),
    "circuit 20+150": lambda seed: networks.circuit(20, 150, window=24, seed=seed),
    "SET-A": lambda seed: _wide(networks.set_a, seed, 12),
    "SET-B": lambda seed: _wide(networks.set_b, seed, 18),
}


def _wide(make: Callable[[int], Network], seed: int, least: int) -> Network:
    """The first network from this seed on that is wide enough for memory to matter, and can be run."""
    for number in range(1000 * seed, 1000 * seed + 1000):
        network = make(number)
        scopes = [factor.scope for factor in network.factors]
        if least <= el2dt(scopes, min_fill(scopes, network.sizes), network.sizes).widths().width <= least + 6:
            return network
    raise LookupError(f"no network of width {least}")


def peak(tree: Any) -> int:
    """The most entries of intermediates that are live together, in the best depth-first order."""
    found: dict[Any, tuple[int, int]] = {}
    for parent, *children in tree.traverse():
        (a_peak, a), (b_peak, b) = (found.get(child, (0, 0)) for child in children)
        size = tree.get_size(parent) * (tree.get_size(parent) > 1)
        found[parent] = max(min(max(a_peak, a + b_peak), max(b_peak, b + a_peak)), a + b + size), size
    return found[tree.root][0]


class Rival:
    def __init__(self, problem: Problem, seed: int, seconds: float) -> None:
        self.inputs = [tuple(map(cotengra.get_symbol, sorted(scope))) for scope in problem.scopes if scope]
        self.sizes = {cotengra.get_symbol(v): problem.sizes[v] for scope in problem.scopes for v in scope}
        self.seed, self.seconds = seed, seconds
        self.ample = self.search(reconf_opts={})

    def search(self, **options: Any) -> Any:
        settings = {"minimize": "flops", "max_time": self.seconds, "max_repeats": 10**6, "parallel": False}
        optimiser = cotengra.HyperOptimizer(methods=["greedy", "kahypar"], **settings, **options)
        return optimiser.search(self.inputs, (), self.sizes)

    def work(self, cells: int) -> float:
        starts = self.ample, self.search(slicing_reconf_opts={"target_size": max(cells // 2, 1)})
        trees = [tree for start in starts for tree in _sliced(start, cells, self.seed)]
        return min((tree.contraction_cost() for tree in trees), default=math.inf)


def _sliced(tree: Any, cells: int, seed: int) -> Iterator[Any]:
    """Slice further until the peak fits, with and without annealing."""
    for annealed in (False, True):
        sliced, target = tree, cells
        while peak(sliced) > cells and target > 1 and sliced.contraction_cost() < 1e30:
            target = max(min(target, sliced.max_size()) * 2 // 3, 1)
            sliced = sliced.slice_and_reconfigure(target, minimize="flops")
            if annealed:
                sliced = sliced.simulated_anneal(
                    target_size=target, minimize="flops", tsteps=10, numiter=10, seed=seed
                )
        if peak(sliced) <= cells:
            yield sliced


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the start of a shape's name")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=5, help="for each of cotengra's searches")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    ratios = []
    tables.header("Network | Cells | Ample work | Work | cotengra | cotengra / ours | Seconds, ours | Theirs")
    for name, make in SHAPES.items():
        if args.names and not name.startswith(tuple(args.names)):
            continue
        with compiling(make(args.seed), {"evidence_only": True, "max_work": "inf"}) as compiler:
            ample = compiler.within(math.inf, math.inf)
            assert ample
            rival = Rival(compiler.reduced.problems["sum"], args.seed, args.seconds)
            least = min(ample.cells, peak(rival.ample))
            for cells in (least // 2, least // 8):
                times = [time.perf_counter()]
                image = compiler.within(math.inf, cells)
                times.append(time.perf_counter())
                theirs = rival.work(cells)
                assert image
                ratios += [(theirs / image.work, theirs)] * (theirs < math.inf)
                seconds = round(times[1] - times[0]), round(time.perf_counter() - times[1])
                works = map(float, (ample.work, image.work, theirs, theirs / image.work))
                tables.row(name, cells, *works, *seconds)
    for label, most in (
        ("All rows", math.inf),
        ("Rows where cotengra's plan can be run, at 1e10 or less", 1e10),
    ):
        found = [ratio for ratio, theirs in ratios if theirs <= most]
        if found:
            print(f"\n{label}: geometric mean {statistics.geometric_mean(found):.3g}, least {min(found):.3g}")


if __name__ == "__main__":
    main()
