#!/usr/bin/env python3
"""Measure the heap that ubayes takes, and write host/microbayes/heap.json, on which the RAM account rests.

Run it after any change to device/ubayes or to the linker. It needs the runtimes of tools/runtimes.

code    For each processor: the viper kernel's machine code, and a pool for the names that ubayes adds.
module  The least heap for the whole job, apart from `code`, the image and the model's memory.
file    What reading the image from littlefs needs after the image, until the model's memory is taken.
gaps    How much of an answer fits in the gaps that the import leaves between its own objects.
"""

import functools
import json
import sys
from collections.abc import Sequence
from pathlib import Path

import microbayes
import networks
from microbayes.budget import block_bytes, setting
from microbayes.host import micropython
from microbayes.host.heap import Job
from microbayes.image.answers import answer_bytes
from microbayes.image.image import Image
from microbayes.options import ARCHES

ROOT = Path(__file__).resolve().parents[1]
FIGURES = ROOT / "host" / "microbayes" / "heap.json"
PORTS = ("i386", "x64")  # 32-bit ARM lays its heap out as i386 does, which the tests check


@functools.cache
def probe(kind: str, extras: bool) -> Image:
    """Images whose need is set by one thing: the model's memory, the file, or an answer."""
    if kind == "file":  # little memory, and an image too long for any gap
        network = networks.from_parents([[], [], [0, 1]], [16, 16, 2])
    else:
        network = networks.from_parents([[]] * 400, [24 if kind == "answer" else 2] + [2] * 399)
    query = [0] if kind == "answer" else None
    return microbayes.compile(
        network, query=query, evidence_only=not query, soft=[1] * extras, cells=8, effort="low"
    )


def beyond(runtime: micropython.MicroPython, place: str, arch: str, image: Image, memory: bool = True) -> int:
    """The least heap for an image, apart from the machine code, the image and the model's memory."""
    pieces = [4 * image.summary.words * memory]
    if place == "ram":
        pieces += [image.image_bytes, runtime.charge(arch)]
    least = Job(image, runtime, place=place, arch=arch).least()
    return least - sum(size + -size % runtime.block for size in pieces)


def figures(runtime: micropython.MicroPython, place: str, arch: str, extras: bool) -> dict[str, int]:
    module = beyond(runtime, place, arch, probe("memory", extras))
    file = beyond(runtime, place, arch, probe("file", extras), memory=False) if place == "ram" else 0
    overflow = beyond(runtime, place, arch, probe("answer", extras)) - module
    answer = answer_bytes(probe("answer", extras).summary, runtime.block)
    return {"module": module, "file": max(file - module, 0), "gaps": answer - overflow}


def measure(runtimes: Sequence[micropython.MicroPython]) -> dict[str, dict[str, int]]:
    by_block = {runtime.block: runtime for runtime in runtimes}
    found = {"code": {a: by_block[block_bytes(a)].charge(a) for a in ARCHES if block_bytes(a) in by_block}}
    for runtime in runtimes:
        builds = [("ram", runtime.arch), ("frozen", runtime.arch)] + [("ram", "bytecode")] * (
            runtime.bits == 32
        )
        for place, arch in builds:
            for extras in (False, True):
                found[setting(place, arch, extras)] = figures(runtime, place, arch, extras)
    return found


def main() -> int:
    found = measure([micropython.find(ROOT / ".runtimes" / "bin" / f"micropython-{port}") for port in PORTS])
    lines = [f"  {json.dumps(name)}: {json.dumps(values)}" for name, values in found.items()]
    text = "{\n" + ",\n".join(lines) + "\n}\n"
    FIGURES.write_text(text, "utf-8")
    print(text, end="")
    return 0


if __name__ == "__main__":
    sys.exit(main())
