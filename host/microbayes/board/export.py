"""What goes on a board, written to a folder."""

import os
from collections.abc import Callable
from pathlib import Path

from microbayes import targets
from microbayes.board.payload import ImageSource, Payload, check_arch
from microbayes.errors import OptionError, unknown
from microbayes.request.arches import listing
from microbayes.request.options import PLACES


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
    arch = arch or payload.image.summary.facts.arch
    if not arch:
        raise OptionError(
            f"say which board this is for, with --arch and one of these:\n{listing(source=True)}"
        )
    arch = check_arch(arch)

    if (needed := payload.ram_bytes(arch, place)) > payload.image.ram_bytes:
        note(f"This build needs {needed:,} bytes of heap, not the {payload.image.ram_bytes:,} compiled for")
    return targets.named(arch).export(payload.shipment, place, folder, note)
