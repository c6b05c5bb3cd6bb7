#!/usr/bin/env python3
"""Compile networks and compare their answers with reference cases.

usage: check_answers.py FOLDER [NAME ...] [--cells N] [--ram SIZE] [--method paper] [--no-mpe]

FOLDER holds networks/NAME.bif.gz and reference/answers/NAME.json.
"""

import argparse
import json
import sys
import time
from pathlib import Path
from typing import Any

import microbayes
from microbayes.networks.network import Network

POSTERIOR_TOLERANCE = 1e-5


def log_tolerance(network: Network) -> float:
    return 1e-5 + 1e-6 * len(network.variables)


def errors(image: Any, cases: list[dict[str, Any]], runtime: str = "numba") -> tuple[float, float]:
    """The largest error in a posterior, and in a logarithm."""
    model = image.model(runtime)
    posterior = log = 0.0
    for case in cases:
        model.clear()
        for variable, state in case["evidence"].items():
            model.observe(variable, state)
        model.run()
        answers = model.answers()
        if answers["work"] > image.work:
            raise AssertionError(f"counted {answers['work']} work; promised {image.work}")
        log = max(
            log, *(abs(answers[key] - case[key]) for key in ("log_evidence", "log_mpe") if key in answers)
        )
        for variable, expected in case["posteriors"].items() if answers["posteriors"] else ():
            posterior = max(
                posterior, *(abs(answers["posteriors"][variable][s] - p) for s, p in expected.items())
            )
    return posterior, log


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    for option in ("--cells", "--ram", "--method"):
        parser.add_argument(option)
    parser.add_argument("--no-mpe", action="store_true")
    args = parser.parse_args()
    failed = False
    print(
        f"{'network':<12}{'work':>10}{'cells':>10}{'image':>10}{'compile s':>11}{'posterior':>11}{'log':>9}"
    )
    for name in args.names or sorted(path.stem for path in args.folder.glob("reference/answers/*.json")):
        network = microbayes.read(args.folder / "networks" / f"{name}.bif.gz")
        began = time.perf_counter()
        image = microbayes.compile(
            network, cells=args.cells, ram=args.ram, method=args.method, mpe=not args.no_mpe
        )
        seconds = time.perf_counter() - began
        posterior, log = errors(
            image, json.loads((args.folder / "reference/answers" / f"{name}.json").read_text())
        )
        wrong = posterior > POSTERIOR_TOLERANCE or log > log_tolerance(network)
        failed |= wrong
        print(
            f"{name:<12}{image.work:>10.3g}{image.cells:>10}{image.image_bytes:>10}{seconds:>11.1f}"
            f"{posterior:>11.1e}{log:>9.1e}{'  WRONG' * wrong}",
            flush=True,
        )
    return failed


if __name__ == "__main__":
    sys.exit(main())
