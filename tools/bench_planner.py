#!/usr/bin/env python3
"""The planner against a table of targets, by budget in cells.

FOLDER holds networks/NAME.bif.gz and reference/planner.tsv. Tables are replaced by positive ones, so
that zeros give no help. Work does not depend on the machine; the seconds do.
"""

import argparse
import csv
import itertools
import math
import statistics
import time
from pathlib import Path

import microbayes
import networks
import tables
from microbayes.compiler.driver import compiling


def every_network(folder: Path, cells: int) -> None:
    tables.header(f"Network | Ample work | Work in {cells:,} cells | Ratio | All posteriors / Pr(e), ample")
    for path in sorted(folder.glob("networks/*")):
        network = networks.without_zeros(microbayes.read(path))
        with compiling(network, {"evidence_only": True}) as compiler:
            ample, tight = (compiler.fitter.within(math.inf, limit) for limit in (math.inf, cells))
        assert ample and tight
        entries = sum(math.prod(network.sizes[v] for v in factor.scope) for factor in network.factors)
        both_ways = (microbayes.compile(network).work - entries) / ample.work
        works = float(ample.work), float(tight.work)
        tables.row(path.name.split(".")[0], *works, f"{tight.work / ample.work:.2f}", f"{both_ways:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument(
        "--posteriors", action="store_true", help="all posteriors, in 4 times each row's cells"
    )
    parser.add_argument("--seed", default=0)
    parser.add_argument("--effort")
    parser.add_argument("--save", type=Path, metavar="FOLDER", help="keep the images here")
    parser.add_argument("--every", type=int, metavar="CELLS", help="instead, every network at one budget")
    args = parser.parse_intermixed_args()
    if args.every:
        return every_network(args.folder, args.every)
    with open(args.folder / "reference" / "planner.tsv", newline="") as file:
        rows = [
            row
            for row in csv.DictReader(file, delimiter="\t")
            if row["network"] in (args.names or row.values())
        ]
    ratios = []
    tables.header("Network | Cells | Work | Target | Work / target | `--method paper` | Seconds")
    for name, group in itertools.groupby(rows, key=lambda row: row["network"]):
        network = networks.without_zeros(microbayes.read(args.folder / "networks" / f"{name}.bif.gz"))
        options = {"evidence_only": not args.posteriors, "seed": args.seed, "effort": args.effort}
        began = time.perf_counter()
        # Searches are remembered, so one compiler gives each row what it would give that row alone.
        with compiling(network, options) as compiler:
            for index, row in enumerate(group):
                cells = int(row["cells"]) * (4 if args.posteriors else 1)
                image = compiler.within(math.inf, cells)
                seconds = (
                    f"{time.perf_counter() - began:.0f}" if index == 0 else ""
                )  # the tightest row comes first
                paper = compiler.paper.placed(cells, False)
                assert image and image.cells <= cells and paper
                ratios.append(image.work / float(row["target"]))
                papers = float(paper["sum"][0].program.work)
                tables.row(
                    name, cells, float(image.work), float(row["target"]), f"{ratios[-1]:.2f}", papers, seconds
                )
                if args.save:
                    image.save(args.save / f"{name}-{cells}.dtree")
    print(f"\nWork / target: geometric mean {statistics.geometric_mean(ratios):.2f}, worst {max(ratios):.2f}")


if __name__ == "__main__":
    main()
