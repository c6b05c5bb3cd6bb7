"""turn a network and a budget into an image"""

import argparse
import os
from pathlib import Path

from microbayes.cli import shared
from microbayes.errors import OptionError


def define(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("network", help="a BIF, XMLBIF, NET, XDSL, DNE, DSC or UAI file, gzipped or not")
    parser.add_argument(
        "-o", "--output", metavar="FILE", help="default: the network's name with .dtree, here"
    )
    group = parser.add_argument_group(
        "the budget (default: ample; with --max-work, the least RAM that meets it)"
    )
    group.add_argument("--ram", metavar="SIZE", help="all the heap that the model may take, such as 32KiB")
    group.add_argument("--cells", metavar="N", help="the most cache entries, of 4 bytes each")
    shared.define_question(parser)
    shared.define_json(parser)


def run(args: argparse.Namespace) -> None:
    from microbayes.compiler import compile
    from microbayes.image.image import constants_path

    output = Path(args.output or Path(Path(args.network).name.removesuffix(".gz")).stem + ".dtree")
    if not output.parent.is_dir():
        raise OptionError(f"{output}: there is no folder {str(output.parent)!r}")
    if output.exists() and os.path.exists(args.network) and output.samefile(args.network):
        raise OptionError(f"{output}: the image would replace the network")
    with shared.progress() as progress:
        image = compile(args.network, progress=progress, **shared.given_options(args))
    image.save(output)
    written = [str(output), *([] if image.constants is None else [str(constants_path(output))])]
    if args.json:
        shared.print_json({**shared.facts(image), "notes": image.notes, "files": written})
    else:
        print(*image.notes, shared.describe(image), f"Wrote {' and '.join(written)}", sep="\n")
