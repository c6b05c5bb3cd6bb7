"""put ubayes and an image on a MicroPython board, and test them there"""

import argparse
import dataclasses
from typing import TYPE_CHECKING

from microbayes.cli import shared
from microbayes.cli.export import define_arch
from microbayes.support.text import figure

if TYPE_CHECKING:
    from microbayes.board.flash import Flashed


def define(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("image", help="a file that `compile` wrote")
    parser.add_argument("--port", help="such as /dev/ttyACM0 or COM3 (default: the only USB serial port)")
    define_arch(parser, "the fastest that the board can take")
    shared.define_json(parser)


def run(args: argparse.Namespace) -> None:
    from microbayes.board.flash import flash

    with shared.progress() as progress:
        flashed = flash(args.image, args.port, args.arch, progress)
    if args.json:
        shared.print_json(dataclasses.asdict(flashed))
    else:
        _show(flashed)


def _show(flashed: "Flashed") -> None:
    board, test = flashed.board, flashed.test
    build = flashed.arch if flashed.arch in ("bytecode", "source") else f"viper for {flashed.arch}"
    promise = f"{flashed.ram_bytes:,} promised" if flashed.ram_bytes else "nothing is promised for .py files"
    timed = f"{_duration(test.seconds)} for {figure(test.work)} multiply-adds, with no evidence"
    if not test.finished:
        timed = f"about {_duration(test.run_seconds)} at worst; stopped after {timed}"
    print(
        f"Board: {board.firmware}, at {flashed.port}",
        f"Free:  {board.free_heap:,} bytes of heap ({board.largest_piece:,} in one piece) "
        f"and {board.free_flash:,} of flash, beforehand",
        f"Wrote: {', '.join(flashed.files)} ({build})",
        "Test:  the same answers as on this computer",
        f"Heap:  {test.heap_bytes:,} bytes held; {promise}",
        f"Run:   {timed}",
        *flashed.notes,
        sep="\n",
    )


def _duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60), ("s", 1)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds * 1000:,.1f} ms"
