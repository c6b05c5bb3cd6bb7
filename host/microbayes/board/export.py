"""What goes on a board, written to a folder."""

import os
from pathlib import Path

from microbayes.board.build import build
from microbayes.files import write_atomically
from microbayes.image.image import Image


def export(
    image: str | os.PathLike[str], folder: str | os.PathLike[str], arch: str = "bytecode"
) -> list[Path]:
    """Write the package `ubayes`, built for `arch`, and the image under its own name. Returns the files."""
    files = {Path("ubayes", name): data for name, data in build(arch).items()}
    files[Path(Path(image).name)] = Image.open(image).data
    Path(folder, "ubayes").mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        write_atomically(folder / name, data)
    return [folder / name for name in files]
