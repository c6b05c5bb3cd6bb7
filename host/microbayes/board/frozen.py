"""A model as sources for a firmware build to freeze."""

import re
from collections.abc import Iterable
from pathlib import Path

from microbayes.board.payload import SOURCE, Payload, source_files
from microbayes.errors import OptionError

_HEADING = "# Written by microbayes export.\n"
_LINE_BYTES = 24


def image_module(payload: Payload) -> str:
    stem = re.sub(r"\W", "_", Path(payload.name).stem, flags=re.ASCII)
    return f"model_{stem}_image" if stem[0].isdigit() else f"{stem}_image"


def frozen_files(payload: Payload, arch: str, folder: Path) -> dict[str, bytes]:
    """Sources, not .mpy files: a firmware build has its own mpy-cross, and knows its processor."""
    data = payload.image.data
    lines = "".join(f"    {data[at : at + _LINE_BYTES]!r}\n" for at in range(0, len(data), _LINE_BYTES))
    modules = {f"{image_module(payload)}.py": f"{_HEADING}DATA = (\n{lines})\n".encode()}
    for name in (*modules, "manifest.py"):
        if (folder / name).exists() and not (folder / name).read_bytes().startswith(_HEADING.encode()):
            raise OptionError(f"{folder / name} is not from an export, and would be lost: use another folder")
    modules |= payload.constants
    names = sorted({*modules, *_listed(folder)})
    manifest = _HEADING + 'package("ubayes", opt=3)\n' + "".join(map(_entry, names))
    code = source_files(viper=arch not in ("bytecode", SOURCE))
    return {**code, **modules, "manifest.py": manifest.encode()}


def _entry(name: str) -> str:
    return f"module({name!r}, opt=3)\n"


def _listed(folder: Path) -> Iterable[str]:
    """The modules of the models that were exported here before."""
    manifest = folder / "manifest.py"
    text = manifest.read_text("utf-8") if manifest.exists() else ""
    return [path.name for path in folder.glob("*.py") if _entry(path.name) in text]
