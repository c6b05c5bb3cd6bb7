#!/usr/bin/env python3
"""The RAM that an image is promised, beside the least heap in which it works on MicroPython for i386.

FOLDER holds networks/NAME.bif.gz. The least heap is for the worst program that the promise covers.
"""

import argparse
from pathlib import Path
from typing import Any

import microbayes
import networks
import tables
from emulated import RUNTIMES
from microbayes.host import heap, micropython

PUMP = Path(__file__).resolve().parents[1] / "docs" / "examples" / "pump"
BUDGETS: dict[str, dict[str, Any]] = {
    "alarm": {"ram": "20KiB"},
    "noisy-or": {"ram": "24KiB"},
    "pump": {"config": PUMP.with_suffix(".toml")},
    "pigs": {"ram": "48KiB", "evidence_only": True},
    "diabetes": {"ram": "64KiB", "evidence_only": True},
    "barley": {"ram": "32KiB", "evidence_only": True, "place": "romfs"},
}


def network_named(name: str, folder: Path) -> microbayes.Network:
    if name == "noisy-or":
        return networks.two_layer(40, 1, 40, noisy_max=True)
    return microbayes.read(PUMP.with_suffix(".bif") if name == "pump" else folder / f"{name}.bif.gz")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(BUDGETS), help=f"of {', '.join(BUDGETS)}")
    args = parser.parse_args()
    if unknown := set(args.names) - set(BUDGETS):
        parser.error(f"there is no budget for {min(unknown)}")
    runtime = micropython.find(RUNTIMES / "bin" / "micropython-i386")
    tables.header("Network | Work | Image | Promised | Least heap")
    for name in args.names:
        network, options = network_named(name, args.folder / "networks"), BUDGETS[name]
        image = microbayes.compile(network, **options)
        job = heap.Job(image, runtime)
        tables.row(name, image.work, image.image_bytes, job.promised, job.least())


if __name__ == "__main__":
    main()
