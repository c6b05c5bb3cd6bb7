"""What goes on a board, written to a folder."""

import os
from collections.abc import Callable
from pathlib import Path

from microbayes.arches import BYTECODE, SOURCE, listing, runs_on
from microbayes.board.folder import update
from microbayes.board.frozen import frozen_files, image_module
from microbayes.board.payload import ImageSource, Payload, check_arch
from microbayes.errors import OptionError, unknown
from microbayes.options import PLACES


def export(
    image: ImageSource,
    folder: str | os.PathLike[str],
    arch: str | None = None,
    place: str | None = None,
    note: Callable[[str], None] = lambda message: None,
) -> list[Path]:
    """Write the package `ubayes` and the image, and return the files. `note` is told what else to know.

    `arch` and `place` default to what the image was compiled for. Without an `arch`, nothing is guessed.
    """
    payload, folder = Payload.open(image), Path(folder)
    place = place or payload.image.place
    if place not in PLACES:
        raise unknown("place", place, PLACES)
    if place == "romfs" and not payload.name.isascii():
        raise OptionError(f"{payload.name}: mpremote puts only ASCII names in a ROMFS; rename the image")
    arch = arch or payload.image.summary.facts.arch
    if not arch:
        raise OptionError(
            f"say which board this is for, with --arch and one of these:\n{listing(source=True)}"
        )
    arch = check_arch(arch)

    files = frozen_files(payload, arch, folder) if place == "frozen" else payload.files(arch)
    update(folder, files, payload, note)
    if arch == SOURCE and place != "frozen":
        note("The RAM account does not cover compiling .py files on the board")
    elif (needed := payload.ram_bytes(arch, place)) > payload.image.ram_bytes:
        note(f"This build needs {needed:,} bytes of heap, not the {payload.image.ram_bytes:,} compiled for")
    for line in _about_build(arch, place):
        note(line)
    note(f"On the board: {_usage(payload, place)}")
    return [folder / name for name in files]


def _about_build(arch: str, place: str) -> list[str]:
    if arch in (BYTECODE, SOURCE):
        return ["Build: no native code, so runs are many times slower than the times that compile gave"]
    if place == "frozen":
        return ["Build: native code, for the firmware's own processor, on MicroPython 1.23 or later"]
    return [
        f"Build: native code for {arch} ({runs_on(arch)}), on MicroPython 1.23 or later",
        "If `import ubayes` raises a ValueError about .mpy, the board needs another --arch: "
        "`microbayes flash` finds it",
    ]


def _usage(payload: Payload, place: str) -> str:
    if place == "frozen":
        return f"import {image_module(payload)}; model = ubayes.load({image_module(payload)}.DATA)"
    return f"model = ubayes.load({('/rom/' if place == 'romfs' else '') + payload.name!r})"
