"""write ubayes and an image to a folder, ready for a board"""

import argparse

from microbayes.options import ARCHES


def define(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("image")
    parser.add_argument("-o", "--output", metavar="FOLDER", required=True)
    parser.add_argument(
        "--arch", choices=ARCHES, metavar="ARCH", default="bytecode", help=f"one of {', '.join(ARCHES)}"
    )


def run(args: argparse.Namespace) -> None:
    from microbayes.board.export import export

    for path in export(args.image, args.output, args.arch):
        print(path)
