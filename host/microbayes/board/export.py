"""What goes on a board, written to a folder."""

import os
from collections.abc import Callable
from pathlib import Path

import ubayes
from microbayes.board.frozen import frozen_files, image_module
from microbayes.board.payload import SOURCE, ImageSource, Payload, check_arch
from microbayes.errors import OptionError, unknown
from microbayes.files import write_atomically
from microbayes.options import PLACES

_INSTALLED = Path(ubayes.__file__).parent


def export(
    image: ImageSource,
    folder: str | os.PathLike[str],
    arch: str | None = None,
    place: str | None = None,
    note: Callable[[str], None] = lambda message: None,
) -> list[Path]:
    """Write the package `ubayes` and the image, and return the files. `note` is told what else to know.

    `arch` and `place` default to what the image was compiled for, and `arch` after that to "bytecode".
    """
    payload, folder = Payload.open(image), Path(folder)
    arch = arch or payload.image.summary.facts.arch or "bytecode"
    place = place or payload.image.place
    arch = check_arch(arch)
    if place not in PLACES:
        raise unknown("place", place, PLACES)
    if place == "romfs" and not payload.name.isascii():
        raise OptionError(f"{payload.name}: mpremote puts only ASCII names in a ROMFS; rename the image")
    package = folder / "ubayes"
    if package.resolve() == _INSTALLED.resolve():
        raise OptionError(f"{package} is the source of ubayes, and would be lost: use another folder")

    files = frozen_files(payload, arch, folder) if place == "frozen" else payload.files(arch)
    written = [folder / name for name in files]
    package.mkdir(parents=True, exist_ok=True)
    for path, data in zip(written, files.values(), strict=True):
        if not path.is_file() or path.read_bytes() != data:  # it may be the image itself
            write_atomically(path, data)
    # A .py file hides the .mpy of the same name, and the rest of another build only wastes flash.
    for module in sorted(_INSTALLED.glob("*.py")):
        for path in (package / module.name, package / f"{module.stem}.mpy"):
            if path not in written and path.is_file():
                path.unlink()
                note(f"Removed {path}, from another build of ubayes")

    if arch == SOURCE and place != "frozen":
        note("The RAM account does not cover compiling .py files on the board")
    elif (needed := payload.ram_bytes(arch, place)) > payload.image.ram_bytes:
        note(f"This build needs {needed:,} bytes of heap, not the {payload.image.ram_bytes:,} compiled for")
    note(f"On the board: {_usage(payload, place)}")
    return written


def _usage(payload: Payload, place: str) -> str:
    if place == "frozen":
        return f"import {image_module(payload)}; model = ubayes.load({image_module(payload)}.DATA)"
    return f"model = ubayes.load({('/rom/' if place == 'romfs' else '') + payload.name!r})"
