"""The experiments of Darwiche's "Recursive Conditioning", printed as Markdown beside the published results.

    python tools/paper_experiments.py [FOLDER] [--networks N] [--seed N] [--plot FILE]

Figures 19, 20 and 13 use generated networks. Figure 14 needs FOLDER, with bnlearn networks as NAME.bif.gz.
"""

import argparse
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import microbayes
import networks
from microbayes.cli.shared import check_output
from microbayes.compiled.image import Image
from microbayes.compiler.driver import Compiler, compiling
from microbayes.dtree.build import bal_dt, el2dt
from microbayes.dtree.orders import min_fill
from microbayes.dtree.tree import Dtree
from microbayes.errors import MicrobayesError
from microbayes.explain.draw import canvas
from microbayes.image.nodes import nodes
from microbayes.networks.network import Network
from microbayes.plan.dgraph import Dgraph
from microbayes.plan.paper import on_demand
from microbayes.program.arena import lay_out
from microbayes.reduce.problem import Problem

# Average, standard deviation, least and greatest, as published: for SET-A, then for SET-B.
_PUBLISHED = {
    "Unbalanced width": ("8.8, 3.7, 2, 17", "24.2, 11.5, 2, 49"),
    "Unbalanced cutset width": ("5.2, 2.2, 2, 13", "12.4, 6.4, 2, 32"),
    "Unbalanced context width": ("9.0, 3.2, 2, 16", "23.2, 10.6, 3, 46"),
    "Unbalanced a-cutset width": ("51.8, 15.4, 7, 93", "62.4, 15.4, 10, 138"),
    "Balanced width": ("17.5, 6.6, 3, 34", "33.5, 10.5, 3, 55"),
    "Balanced cutset width": ("7.5, 2.6, 2, 15", "17.1, 7.8, 2, 43"),
    "Balanced context width": ("14.5, 5.4, 3, 27", "29.9, 10.4, 4, 55"),
    "Balanced a-cutset width": ("28.4, 8.8, 5, 50", "47.9, 11.3, 7, 73"),
    "Ratio of widths": ("2.1, 0.3, 1.1, 3.0", "1.6, 0.5, 1.0, 3.0"),
    "Ratio of cutset widths": ("1.5, 0.4, 0.9, 3.5", "1.5, 0.6, 0.9, 4.8"),
    "Ratio of context widths": ("1.6, 0.2, 1.0, 2.0", "1.4, 0.3, 0.9, 2.0"),
    "Ratio of a-cutset widths": ("0.6, 0.2, 0.2, 1.0", "0.8, 0.2, 0.2, 1.0"),
    "Balanced cutset width / width": ("0.6, 0.2, 0.5, 1.5", "0.7, 0.33, 0.4, 1.5"),
    "Balanced a-cutset width / width": ("3.5, 0.7, 2.0, 6.0", "2.4, 1.0, 1.2, 5.8"),
}
_MOST_CALLS = 1e7  # Figure 13 passes over a longer run
_CURVES = ("water", "mildew", "diabetes")
_COLOURS = {"unbalanced": canvas.ORANGE, "balanced": canvas.GREEN, "microbayes": canvas.BLUE}


def min_fill_dtree(network: Network, seed: int) -> Dtree:
    families = [factor.scope for factor in network.factors]
    return el2dt(families, min_fill(families, network.sizes, seed), network.sizes)


def problem_dtree(problem: Problem, seed: int) -> Dtree:
    """The same for a compiler's problem, whose leaves lack the variables that only one table has."""
    order = min_fill([sorted(scope) for scope in problem.scopes], problem.sizes, seed)
    return el2dt(problem.scopes, order, problem.sizes)


def width_statistics(network: Network, seed: int) -> NDArray:
    """One network's value for each row of Figures 19 and 20."""
    tree = min_fill_dtree(network, seed)
    before, after = np.array(tree.widths()), np.array(bal_dt(tree).widths())
    return np.concatenate([before, after, after / before, after[[1, 3]] / before[0]])


def figures_19_and_20(seeds: range) -> None:
    sets = [
        np.array([width_statistics(generate(seed), seed) for seed in seeds])
        for generate in (networks.set_a, networks.set_b)
    ]
    print(f"## Figures 19 and 20: {len(seeds)} networks of each set; mean, deviation, least, greatest\n")
    print("| | SET-A, paper | SET-A, here | SET-B, paper | SET-B, here |\n|---|---|---|---|---|")
    for row, (name, published) in enumerate(_PUBLISHED.items()):
        cells = [name]
        for paper, found in zip(published, sets, strict=True):
            x, places = found[:, row], int(row >= 8)
            cells += [paper, f"{x.mean():.1f}, {x.std():.1f}, {x.min():.{places}f}, {x.max():.{places}f}"]
        print(f"| {' | '.join(cells)} |")


def image_with(compiler: Compiler, graph: Dgraph, entries: NDArray, seed: int) -> Image:
    """Algorithm RC on this dtree, with `entries[node]` cells in each node's cache."""
    part = on_demand(graph, entries, {}, seed)
    return Image(compiler.encoder.encode({"sum": (part, lay_out(part.program, math.inf))}, False))


def counted_calls(image: Image, runtime: str = "numba") -> int:
    """To all nodes but the root, in a run of the board's interpreter: each multiply-add makes two."""
    model = image.model(runtime)
    model.run()
    return 2 * model.work()


def scattered_calls(graph: Dgraph, entries: NDArray, rng: np.random.Generator) -> float:
    """The calls of a run whose cached instantiations are drawn one by one, as in the paper.

    The interpreter caches a stretch of consecutive ones, so these are computed: for each node, the calls
    that it gets under each instantiation of its context.
    """
    tree, sizes = graph.tree, graph.problem.sizes
    calls, total = {tree.root: np.ones(())}, 0.0
    for node in reversed(tree.internal):
        asked, context, cluster = calls.pop(node), tree.context[node], sorted(tree.cluster[node])
        cached = rng.permutation(asked.size).reshape(asked.shape) < entries[node]
        misses = np.where(cached, 1, asked).reshape([sizes[v] if v in context else 1 for v in cluster])
        turns = np.broadcast_to(misses, [sizes[v] for v in cluster])
        for child in tree.children(node):
            calls[child] = turns.sum(tuple(k for k, v in enumerate(cluster) if v not in tree.context[child]))
            total += calls[child].sum()
    return total


def calls_under_random_factors(seed: int) -> Iterator[tuple[str, tuple[float, int, float]]]:
    """For both dtrees of one network of SET-A: estimated, measured, and with scattered entries."""
    rng = np.random.default_rng(seed)
    with compiling(networks.set_a(seed), {"evidence_only": True, "method": "paper"}) as compiler:
        problem = compiler.reduced.problems["sum"]
    tree = problem_dtree(problem, seed)
    for kind, graph in (("Balanced", Dgraph(problem, bal_dt(tree))), ("Unbalanced", Dgraph(problem, tree))):
        entries = np.rint(rng.random(len(graph.context)) * graph.context_size)
        entries[: len(problem.leaves)] = 0
        estimated = 2 * graph.average_work(entries)
        if estimated <= _MOST_CALLS:
            measured = counted_calls(image_with(compiler, graph, entries, seed))
            yield kind, (estimated, measured, scattered_calls(graph, entries, rng))


def figure_13(seeds: range) -> None:
    found = [run for seed in seeds for run in calls_under_random_factors(seed)]
    print(f"\n## Figure 13: measured / estimated calls, in runs of up to {_MOST_CALLS:,.0f} calls\n")
    print("| | Networks | Mean | Deviation | Correlation |\n|---|---|---|---|---|")
    print("| The paper | 1,000 | 1.02 | 0.06 | 0.99 |")
    for kind in ("Balanced", "Unbalanced"):
        runs = np.array([counts for own, counts in found if own == kind])
        if len(runs) < 2:
            print(f"| {kind}: too few runs were short enough | {len(runs)} | | | |")
            continue
        for column, source in ((1, "on the interpreter"), (2, "scattered entries")):
            ratios, correlation = runs[:, column] / runs[:, 0], np.corrcoef(runs.T)[0, column]
            figures = f"{ratios.mean():.2f} | {ratios.std():.2f} | {correlation:.3f}"
            print(f"| {kind}, {source} | {len(runs)} | {figures} |")


def capped_caches(graph: Dgraph) -> Iterator[tuple[float, ...]]:
    """Footnote 7: each cache is as large as a cap allows. Largest cache, most calls, all cells and calls."""
    internal = np.arange(len(graph.context)) >= len(graph.tree.leaves)
    for bits in range(math.ceil(math.log2(graph.context_size[internal].max())) + 1):
        entries = np.minimum(graph.context_size, 2.0**bits) * internal
        calls = graph.average_calls(entries)
        yield entries.max(), calls.max(), entries.sum(), calls.sum()


def curves_of(network: Network, seed: int) -> dict[str, NDArray]:
    """Logarithms to base 2. Zeros are taken out of the tables, so that only the structure counts."""
    options = {"evidence_only": True, "effort": "low", "seed": seed}
    with compiling(networks.without_zeros(network, seed), options) as compiler:
        problem = compiler.reduced.problems["sum"]
        tree = problem_dtree(problem, seed)
        ours = []
        for image in compiler.fitter.stops():
            found = nodes(image.summary)
            largest, most = max(node.cells for node in found), max(node.work for node in found)
            ours.append((max(largest, 1), most, max(image.cells, 1), 2 * image.work))
    curves = {
        "unbalanced": list(capped_caches(Dgraph(problem, tree))),
        "balanced": list(capped_caches(Dgraph(problem, bal_dt(tree)))),
        "microbayes": ours[::-1],
    }
    return {name: np.log2(np.array(curve, float)) for name, curve in curves.items()}


def figure_14(folder: Path, seed: int, picture: Path | None) -> None:
    found = {name: curves_of(microbayes.read(folder / f"{name}.bif.gz"), seed) for name in _CURVES}
    caps = (0, 8, 12, math.inf)
    print("\n## Figure 14: log2 of the most calls to a node, by the largest cache\n")
    print(f"| Network | Dtree | {' | '.join(f'{2**cap:,}' for cap in caps[:-1])} | Any |\n{'|---' * 6}|")
    for name, curves in found.items():
        for kind, curve in curves.items():
            fitting = [curve[curve[:, 0] <= cap, 1] for cap in caps]
            print(f"| {name} | {kind} | {' | '.join(_least(calls) for calls in fitting)} |")
    if picture:
        _draw(found, picture)


def _least(calls: NDArray) -> str:
    return "-" if not len(calls) else f"{calls.min():.1f}" if calls.min() < 400 else "over 400"


def _draw(found: dict[str, dict[str, NDArray]], path: Path) -> None:
    labels = (("largest cache", "most calls to a node"), ("all cells", "all calls"))
    with canvas.figure(path, 9, 5.6) as figure:
        for column, (name, curves) in zip(figure.subplots(2, len(found)).T, found.items(), strict=True):
            column[0].set_title(name)
            for row, (axes, (x, y)) in enumerate(zip(column, labels, strict=True)):
                for kind, curve in curves.items():
                    axes.plot(*curve[:, 2 * row : 2 * row + 2].T, ".-", color=_COLOURS[kind], label=kind)
                # An unbalanced dtree with small caches would flatten all else.
                least = min(curve[:, 2 * row + 1].min() for curve in curves.values())
                axes.set_ylim(least - 2, min(axes.get_ylim()[1], curves["balanced"][0, 2 * row + 1] + 15))
                axes.set(xlabel=f"log2 of {x}", ylabel=f"log2 of {y}")
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument(
        "--networks", type=int, default=1000, help="in each set (default: 1000, as in the paper)"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw Figure 14")
    args = parser.parse_args()
    if args.networks < 1 or args.seed < 0:
        parser.error("--networks must be 1 or more, and --seed 0 or more")
    if (args.plot or args.folder) and not all(
        Path(args.folder or "", f"{n}.bif.gz").is_file() for n in _CURVES
    ):
        parser.error(f"Figure 14 needs a folder with NAME.bif.gz for each of {', '.join(_CURVES)}")
    seeds = range(args.seed * args.networks, (args.seed + 1) * args.networks)
    try:
        if args.plot:
            canvas.check(args.plot)
            check_output(args.plot, {})
        figures_19_and_20(seeds)
        figure_13(seeds)
        if args.folder:
            figure_14(args.folder, args.seed, args.plot)
    except MicrobayesError as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
