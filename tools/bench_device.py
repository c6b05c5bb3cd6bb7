#!/usr/bin/env python3
"""Instructions on real MicroPython (x64, under callgrind), beside a textbook RC on the same MicroPython.

FOLDER holds networks/NAME.bif.gz. Evidence is one sampled case's leaves.
"""

import argparse
import math
import random
import statistics
from pathlib import Path

import callgrind
import numpy as np

import microbayes
from microbayes.dtree.build import el2dt
from microbayes.dtree.orders import min_fill
from microbayes.image.image import Image
from microbayes.network import Network, Table
from microbayes.program.steps import instantiations
from microbayes.reduce.prune import ancestors_first

NETWORKS = ("alarm", "hailfinder", "hepar2", "pigs")
_CHANGES = 30


def sampled_leaves(network: Network, seed: int) -> dict[int, int]:
    rng, state = np.random.default_rng(seed), {}
    for v in ancestors_first(network, range(len(network.variables))):
        factor = network.factors[v]
        row = (factor if isinstance(factor, Table) else factor.table()).values[
            tuple(state[p] for p in factor.scope[:-1])
        ]
        state[v] = int(rng.choice(len(row), p=row))
    parents = {parent for factor in network.factors for parent in factor.scope[:-1]}
    return {v: state[v] for v in sorted(state) if v not in parents}


def textbook(network: Network, evidence: dict[int, int], expected: float) -> int:
    """The baseline's instructions for Pr(e), on the best of ten min-fill dtrees. Its answer is checked."""
    scopes, sizes = [factor.scope for factor in network.factors], network.sizes
    trees = [el2dt(scopes, min_fill(scopes, sizes, seed), sizes) for seed in range(10)]
    tree = min(
        trees, key=lambda tree: sum(instantiations(tree.cluster[node], sizes) for node in tree.internal)
    )

    def indexed(variables: tuple[int, ...]) -> str:
        return f"{variables}, { {v: instantiations(variables[k + 1 :], sizes) for k, v in enumerate(variables)} }"

    lines = [Path(__file__).with_name("textbook_rc.py").read_text(), "n = []"]
    for factor in network.factors:
        assert isinstance(factor, Table)
        lines.append(
            f"n.append(({indexed(factor.scope)}, {factor.values.ravel().tolist()}, None, None, {factor.scope[-1]}))"
        )
    for node, (left, right) in zip(tree.internal, tree.joins, strict=True):
        context, cutset = tuple(tree.context[node]), tuple(tree.cutset[node])
        lines.append(
            f"n.append(({indexed(context)}, [None] * {instantiations(context, sizes)}, n[{left}], n[{right}], {cutset}))"
        )
    lines.append(
        f"import math\ne = {[evidence.get(v, -1) for v in range(len(sizes))]}\nsizes = {list(sizes)}"
    )
    check = f"assert abs(math.log(p) - {expected}) < 1e-3"
    return callgrind.count("\n".join(lines), ["p = probability(n, e, sizes)", check])[0]


def ample(networks: dict[str, Network], seed: int) -> None:
    print(
        "| Network | Evidence | Work, Pr(e) | Viper, each | All posteriors, each | Textbook, each | Textbook / viper | Textbook / bytecode |"
    )
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for name, network in networks.items():
        image, whole = microbayes.compile(network, evidence_only=True), microbayes.compile(network)
        for label, evidence in (("none", {}), ("leaves", sampled_leaves(network, seed))):
            models = image.model(), whole.model()
            for model in models:
                for variable, state in evidence.items():
                    model.observe(variable, state)
                model.run()
            viper, bytecode = (
                callgrind.instructions(image, evidence, build) for build in ("x64", "bytecode")
            )
            baseline = textbook(network, evidence, models[0].log_evidence())
            print(
                f"| {name} | {label} | {models[0].work():,} | {viper / models[0].work():.0f} "
                f"| {callgrind.instructions(whole, evidence) / models[1].work():.0f} "
                f"| {baseline / models[0].work():,.0f} | {baseline / viper:.1f} | {baseline / bytecode:.2f} |",
                flush=True,
            )


def one_change(networks: dict[str, Network], seed: int) -> None:
    print("\n| Network | Question | Cells | One sensor changed / a full run |\n|---|---|--:|--:|")
    for name, network in networks.items():
        draw, evidence = random.Random(seed), sampled_leaves(network, seed)
        sensors = draw.sample(sorted(evidence), min(_CHANGES, len(evidence)))
        hidden = draw.choice([v for v in range(len(network.variables)) if v not in evidence])
        for label, question in (("Pr(e)", {"evidence_only": True}), ("one posterior", {"query": [hidden]})):
            full = callgrind.instructions(microbayes.compile(network, **question), evidence)
            image = microbayes.compile(network, ram="1MiB", **question)
            # Each sensor drops out and comes back: the evidence changes, and stays possible.
            pieces = [
                piece
                for v in sensors
                for piece in (
                    f"model.withdraw({v}); model.run(); model.observe({v}, {evidence[v]})",
                    "model.run()",
                )
            ]
            counts = callgrind.count(callgrind.loading(evidence) + "model.run()", pieces, image)[1::2]
            print(
                f"| {name} | {label} | {image.cells:,} | {statistics.mean(counts) / full:.2f} |", flush=True
            )


def loading(network: Network) -> None:
    image = microbayes.compile(network)
    load, run = callgrind.count("import ubayes", ["model = ubayes.load('model.dtree')", "model.run()"], image)
    print(
        f"\nLoading and checking the first network's image: {load:,} instructions, or {load / run:.1f} runs"
    )


def budgets(folder: Path, most_work: int) -> None:
    """Long runs are counted over their first `most_work` multiply-adds."""
    print("\n| Image | Work | Viper, each |\n|---|--:|--:|")
    for path in sorted(folder.glob("*.dtree")):
        image = Image.open(path)
        model = image.model()
        model.step(most_work)
        count = callgrind.count(callgrind.loading({}), [f"model.step({most_work})"], image)[0]
        print(f"| {path.stem} | {image.work:.3g} | {math.ceil(count / model.work())} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=NETWORKS)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--images", type=Path, metavar="FOLDER", help="count these instead: see bench_planner.py --save"
    )
    args = parser.parse_args()
    if args.images:
        return budgets(args.images, 4_000_000)
    networks = {name: microbayes.read(args.folder / "networks" / f"{name}.bif.gz") for name in args.names}
    ample(networks, args.seed)
    one_change(networks, args.seed)
    loading(networks[args.names[0]])


if __name__ == "__main__":
    main()
