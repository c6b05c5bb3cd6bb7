"""Measuring the heap that an image needs, by doing all that `--ram` promises on a real MicroPython."""

import json
from collections.abc import Mapping
from typing import Any

from microbayes.board.build import build
from microbayes.host.micropython import MicroPython
from microbayes.image.image import Image

# An open file on a Pico takes a 1 KiB buffer from the heap, and one on the unix port takes none. So the
# files are first copied into littlefs, with the Pico's settings.
_FLASH = """\
import os, vfs

class Flash:
    file = open("flash", "w+b")

    def readblocks(self, block, data, offset):
        self.file.seek(block * 4096 + offset)
        self.file.readinto(data)

    def writeblocks(self, block, data, offset):
        self.file.seek(block * 4096 + offset)
        self.file.write(data)

    def ioctl(self, request, argument):
        return {blocks} if request == 4 else 4096 if request == 5 else 0

def mount_flash():
    vfs.VfsLfs2.mkfs(Flash(), progsize=256)
    flash = vfs.VfsLfs2(Flash(), progsize=256)
    flash.mkdir("ubayes")
    buffer = bytearray(1024)
    for name in {names!r}:
        with open(name, "rb") as source, flash.open(name, "wb") as copy:
            while count := source.readinto(buffer):
                copy.write(buffer[:count])
    vfs.mount(flash, "/flash")
    os.chdir("/flash")
"""

_ROM = """\
import os, vfs

with open("rom", "rb") as file:
    rom = bytearray(file.seek(0, 2))
    file.seek(0)
    file.readinto(rom)
vfs.mount(vfs.VfsRom(rom), "/image")
"""

_JOB = """\
import json

# Names in source would be interned, and an answer would then take no heap for them.
lookups, evidence, weights, queries, others = json.loads({arguments!r})

def main():
    import ubayes

    model = ubayes.load({path!r})
    for variable, state in lookups:
        model.observe(variable, state)
    for variable, likelihoods in weights:
        model.weigh(variable, likelihoods)
    model.clear()
    for variable, state in evidence:
        model.observe(variable, state)
    model.run()
    model.log_evidence()
    for variable in queries:
        model.posterior(variable)
    for name in others:
        getattr(model, name)()
"""

_SAMPLE = 8  # variables of each kind: a search by name is slow in a full heap


class Job:
    """Import, load, observe by name, run, and read each kind of result, with an image in one place.

    "frozen" is played by ROMFS, from which bytecode runs in place too. It keeps a few objects in the heap
    that frozen code does not, so its figure is an upper bound.
    """

    def __init__(
        self,
        image: Image,
        runtime: MicroPython,
        *,
        place: str | None = None,
        arch: str | None = None,
        evidence: Mapping[Any, Any] | None = None,
    ) -> None:
        self.runtime, self.place, self.arch = runtime, place or image.place, arch or image.arch
        self.promised = sum(image.account(self.place, self.arch).values())
        self._uncharged = runtime.charge(self.arch) if self.place == "frozen" else 0
        package = build(runtime.build_for(self.arch))
        names = [f"ubayes/{name}" for name in package]
        if self.place == "ram":
            self.files, path = {"model.dtree": image.data}, "model.dtree"
            self.driver = _flash([*names, path], image)
        elif self.place == "romfs":
            self.files, path = {"rom": _romfs(image, {})}, "/image/model.dtree"
            self.driver = _ROM + _flash(names, image)
        else:
            self.files, path = {"rom": _romfs(image, package)}, "model.dtree"
            self.driver = _ROM + "os.chdir('/image')\n"
        self.driver += _JOB.format(
            arguments=json.dumps(_arguments(image, evidence or {}), ensure_ascii=False), path=path
        )

    def run(self, free: int) -> None:
        """Raises `OutOfHeap` if that many bytes are too few."""
        self.runtime.run(self.driver, self.files, free=free + self._uncharged, arch=self.arch)

    def least(self) -> int:
        """The fewest bytes with which it succeeds."""
        near = self.promised + self._uncharged
        return self.runtime.least_free(self.driver, self.files, arch=self.arch, near=near) - self._uncharged


def _flash(names: list[str], image: Image) -> str:
    return _FLASH.format(blocks=64 + image.image_bytes // 4000, names=names) + "mount_flash()\n"


def _romfs(image: Image, package: Mapping[str, bytes]) -> bytes:
    from mpremote.romfs import VfsRomWriter

    writer = VfsRomWriter()
    writer.mkfile("model.dtree", image.data)
    writer.opendir("ubayes")
    for name, data in package.items():
        writer.mkfile(name, data)
    writer.closedir()
    return bytes(writer.finalise())


def _arguments(image: Image, evidence: Mapping[Any, Any]) -> tuple[list[Any], ...]:
    model = image.model("cpython")
    roles, names = model.roles(), model.names()

    def dearest(role: str) -> list[int]:
        """The last variable, and those with the most and the longest names."""
        by_cost = sorted(roles[role], key=lambda v: sum(48 + len(str(name)) for name in model.names(v)))
        return [*roles[role][-1:], *by_cost[-_SAMPLE:]]

    return (
        [(names[v], model.names(v)[-1]) for v in dearest("observe")],
        list(evidence.items()),
        [(names[v], [0.5] * len(model.names(v))) for v in dearest("soft")[:1]],
        [names[v] for v in dearest("query")],
        [kind for kind in ("mpe", "map", "joint") if roles[kind]],
    )
