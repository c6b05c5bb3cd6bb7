"""answer one case, with the board's own interpreter"""

import argparse
from typing import Any

from microbayes.cli import shared
from microbayes.text import figure

_BAR = 20


def define(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("image", help="a file that `compile` wrote")
    parser.add_argument(
        "evidence",
        nargs="*",
        metavar="VAR=VALUE",
        help="a state; or a raw reading, for a sensor with thresholds; or likelihoods such as 0.8,0.2,0, "
        "for a --soft variable. In an image without names, give indices",
    )
    parser.add_argument("--evidence", dest="evidence_file", metavar="FILE", help="a UAI .evid file")
    parser.add_argument(
        "--runtime",
        choices=("auto", "cpython", "numba"),
        default="auto",
        help="default: numba, or cpython for a small image",
    )
    shared.define_json(parser)


def run(args: argparse.Namespace) -> None:
    from microbayes.formats import read_evidence
    from microbayes.host.evidence import give, split_assignments
    from microbayes.host.model import load

    model = load(args.image, args.runtime)
    pairs = list(read_evidence(args.evidence_file).items()) if args.evidence_file else []
    for variable, value in split_assignments(model, args.evidence, pairs).items():
        give(model, variable, value)
    model.run()
    answers = model.answers()
    if args.json:
        shared.print_json(answers)
    else:
        _show(answers)


def _show(answers: dict[str, Any]) -> None:
    def rows(title: object, probabilities: dict[Any, float]) -> None:
        print(f"\n{title}")
        width = max(len(str(state)) for state in probabilities)
        for state, p in probabilities.items():
            shown = f"{p:.6f}" if p >= 1e-6 else f"{p:.2e}" if p else "0"
            print(f"  {state!s:<{width}}  {shown:<8}  {'#' * round(_BAR * p)}".rstrip())

    print(f"ln Pr(e) = {answers['log_evidence']:.6f}, after {figure(answers['work'])} multiply-adds")
    for variable, posterior in answers["posteriors"].items():
        rows(variable, posterior)
    if joint := answers.get("joint"):
        entries = {", ".join(map(str, entry["states"])): entry["probability"] for entry in joint["entries"]}
        rows("Joint of " + ", ".join(map(str, joint["variables"])), entries)
    for kind in ("map", "mpe"):
        if kind in answers:
            print(f"\n{kind.upper()}, with ln Pr({kind}, e) = {answers['log_' + kind]:.6f}")
            for variable, state in answers[kind].items():
                print(f"  {variable} = {state}")
