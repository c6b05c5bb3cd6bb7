"""Counting the Thumb instructions that real MicroPython (the 32-bit ARM unix port) executes, under QEMU."""

import os
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from microbayes.board.export import export
from microbayes.compiled.image import Image

MICROPYTHON = Path(__file__).parent.parent / ".runtimes" / "bin" / "micropython-arm"
_SCRIPT = "import os, ubayes\nmodel = ubayes.load('model.dtree')\nos.getcwd()\nmodel.run()\nos.getcwd()\n"


def instructions(image: Image, build: str) -> int:
    """Of one `run()` without evidence. QEMU logs each block that it enters, so keep to short runs."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        image.save(folder / "model.dtree")
        export(folder / "model.dtree", folder, arch=build)
        logging = {"QEMU_LOG": "in_asm,exec,nochain,strace", "QEMU_LOG_FILENAME": str(folder / "log")}
        subprocess.run([MICROPYTHON, "-c", _SCRIPT], cwd=folder, env=os.environ | logging, check=True)
        with open(folder / "log", "rb") as log:
            return _between_marks(log)


def _between_marks(log: Iterable[bytes]) -> int:
    """A block is listed when it is translated, just before its first "Trace" line."""
    lengths: dict[bytes, int] = {}
    entered: Counter[bytes] = Counter()
    listed = total = 0
    for line in log:
        if line.startswith(b"Trace"):
            if listed:
                lengths[line], listed = listed, 0
            entered[line] += 1
        elif line.startswith(b"0x"):
            listed += 1
        elif b"getcwd(" in line:
            total = sum(lengths[block] * times for block, times in entered.items())
            entered.clear()
    return total
