"""The files that make up a model on a board, by their paths there."""

import os
from dataclasses import dataclass
from pathlib import Path

from microbayes.arches import BYTECODE, parse_arch
from microbayes.arches import SOURCE as SOURCE
from microbayes.board.build import build
from microbayes.codegen import package_sources
from microbayes.constants import constants_path, read_constants
from microbayes.errors import OptionError
from microbayes.image.image import Image
from microbayes.ownership import stamped
from ubayes import layout

ImageSource = Image | str | os.PathLike[str]


@dataclass(frozen=True)
class Payload:
    image: Image
    name: str
    constants: dict[str, bytes]  # the module of indices, if there is one

    @classmethod
    def open(cls, source: ImageSource) -> "Payload":
        """An image keeps its file's name. One that has no file is called model.dtree."""
        image = Image.open(source)
        path = Path("model.dtree" if isinstance(source, Image) else source)
        if path.suffix.lower() in (".py", ".mpy") or path.name.lower().startswith("ubayes"):
            raise OptionError(f"{path}: a board could take an image of this name for code; rename it")
        module = constants_path(path)
        constants = {}
        if isinstance(source, Image):
            constants = {module.name: source.constants.encode()} if source.constants else {}
        # Beside an image that has its names, a module is the user's or is left from an earlier compile.
        elif layout.NAMES not in image.summary.sections and (data := read_constants(path, image.data)):
            constants = {module.name: data}
        return cls(image, path.name, constants)

    def files(self, arch: str) -> dict[str, bytes]:
        """For a filesystem: ubayes built for `arch`, the image, and its constants."""
        code = source_files(package_sources(BYTECODE)) if arch == SOURCE else _in_package(build(arch))
        return {**code, self.name: self.image.data, **self.constants}

    def ram_bytes(self, arch: str, place: str = "ram") -> int:
        """For SOURCE, this leaves out what compiling takes."""
        return sum(self.account(arch, place).values())

    def account(self, arch: str, place: str = "ram") -> dict[str, int]:
        return self.image.account(place, "bytecode" if arch == SOURCE else arch)


def check_arch(name: str) -> str:
    """The build for a processor or a board, or SOURCE."""
    return parse_arch(name, source=True)


def source_files(modules: dict[str, str]) -> dict[str, bytes]:
    return _in_package({f"{name}.py": stamped(text).encode() for name, text in modules.items()})


def _in_package(files: dict[str, bytes]) -> dict[str, bytes]:
    return {f"ubayes/{name}": data for name, data in files.items()}
