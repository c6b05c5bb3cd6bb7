#!/usr/bin/env python3
"""Measure the heap that ubayes takes, and write heap.json, on which the RAM account rests.

Run it after any change to device/ubayes or to the lowering. It needs the runtimes of tools/runtimes.

code      For each processor: the machine code.
names     How many names ubayes adds to a program's pools. They are listed too.
module    The least heap for the whole job, apart from `code`, the image, the model's memory, and the
          growth of the program's own pools and tables.
file      What reading the image from littlefs needs after the image, until the model's memory is taken.
gaps      How much of an answer fits in the gaps that the import leaves between its own objects.
stand-in  What the unix port needs beyond frozen firmware, when it runs the same code from ROMFS.

Each 32-bit figure is the worst of the i386 unix port and the bare-metal firmwares.
"""

import contextlib
import functools
import json
import sys
import zlib
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import microbayes
import networks
from emulated import FIRMWARES, RUNTIMES, Firmware
from firmware_heap import FirmwareJob, job_on
from microbayes.compiled.image import Image
from microbayes.host import micropython
from microbayes.host.heap import Job
from microbayes.host.micropython import MicroPython, OutOfHeap
from microbayes.host.names import added_names
from microbayes.request.arches import ARCHES, BYTECODE
from microbayes.targets.micropython.account import block_bytes, setting
from microbayes.targets.micropython.answers import answer_bytes
from microbayes.targets.micropython.surroundings import worst_growth
from ubayes import layout
from ubayes.memory import FRAME_WORDS

FIGURES = (
    Path(__file__).resolve().parents[1] / "host" / "microbayes" / "targets" / "micropython" / "heap.json"
)
KINDS = ("memory", "file", "answer")


@functools.cache
def probe(kind: str, extras: bool) -> Image:
    """Images whose need is set by one thing: the model's memory, the file, or an answer."""
    if kind == "small":  # it leaves the gaps unfilled
        return microbayes.compile(networks.grid(2, 3), mpe=extras, soft=[4] * extras, effort="low")
    network = networks.from_parents([[], [], [0, 1]], [48, 12, 2])  # its image is too long for any gap
    query = [0] if kind == "answer" else None
    image = microbayes.compile(
        network, query=query, evidence_only=not query, soft=[2] * extras, cells=8, effort="low"
    )
    if kind == "file":
        return image
    # Spare frames make the memory too large for any gap too, and take no time to run.
    data, at = bytearray(image.data[: -layout.CHECKSUM_BYTES]), layout.AT_DEPTH
    data[at : at + 4] = (image.summary.field(at) + 700 // FRAME_WORDS).to_bytes(4, "little")
    return Image(bytes(data) + zlib.adler32(data).to_bytes(layout.CHECKSUM_BYTES, "little"))


def beyond(
    unix: MicroPython, place: str, arch: str, kind: str, extras: bool, boards: Iterable[Firmware | None]
) -> int:
    """The least heap for a probe on all of `boards`, less what the account computes. None is `unix`."""
    image, found = probe(kind, extras), None
    for firmware in boards:
        built = firmware.arch if firmware and arch != BYTECODE else arch
        built = BYTECODE if firmware and place == "frozen" else built  # it needs no less than viper
        pieces = [worst_growth(len(added_names(unix, built, extras, place == "frozen")), unix.block)]
        pieces += [4 * image.summary.words * (kind != "file")]
        pieces += [image.image_bytes, unix.charge(built)] * (place == "ram")
        computed = sum(size + -size % unix.block for size in pieces)
        with contextlib.ExitStack() as stack:
            job: Job | FirmwareJob
            if firmware:
                job = stack.enter_context(job_on(firmware, image, unix, place, built))
            else:
                job = Job(image, unix, place=place, arch=built)
                job.uncounted = 0
            if found is not None:
                job.promised = computed + found  # where the search starts
                with contextlib.suppress(OutOfHeap):
                    job.run(job.promised)
                    continue
            found = max(found or 0, job.least() - computed)
    return found or 0


def figures(unix: MicroPython, place: str, arch: str, extras: bool) -> dict[str, int]:
    frozen = place == "frozen"
    kinds = [kind for kind in KINDS if not (frozen and kind == "file")]
    boards: list[Firmware | None] = list(FIRMWARES.values()) if unix.bits == 32 else []
    played = frozen and bool(boards)  # there is the real thing, so the unix port only follows it
    most = {kind: beyond(unix, place, arch, kind, extras, boards + [None] * (not played)) for kind in kinds}
    stand_in = (
        max(beyond(unix, place, arch, kind, extras, [None]) - most[kind] for kind in kinds) if played else 0
    )
    if not played:
        small, memory = (
            beyond(unix, place, arch, "small", extras, [None]),
            probe("small", extras).summary.words,
        )
        if small + 4 * memory > most.get("file", 0):  # or else it is the open file that it needs room for
            most["memory"] = max(most["memory"], small)
    answer = answer_bytes(probe("answer", extras).summary, unix.block)
    alike = [each for each in ARCHES if setting(place, each, extras) == setting(place, arch, extras)]
    return {
        "names": max(len(added_names(unix, each, extras, frozen)) for each in alike),
        "module": most["memory"],
        "file": max(most.get("file", 0) - most["memory"], 0),
        "gaps": min(answer - (most["answer"] - most["memory"]), answer),
        **({"stand-in": stand_in} if frozen else {}),
    }


def measure(narrow: MicroPython, wide: MicroPython) -> dict[str, dict[str, int]]:
    code = {arch: (wide if block_bytes(arch) == wide.block else narrow).charge(arch) for arch in ARCHES}
    builds = [(unix, place, unix.arch) for unix in (narrow, wide) for place in ("ram", "frozen")]
    settings = [(*each, extras) for each in [*builds, (narrow, "ram", BYTECODE)] for extras in (False, True)]
    for kind in (*KINDS, "small"):  # the compiler is not for threads
        probe(kind, False), probe(kind, True)
    # A connection hides mpremote's output for a while, and two at once could leave it hidden.
    with contextlib.redirect_stdout(sys.stdout), ThreadPoolExecutor(2) as pool:
        found = pool.map(lambda each: figures(*each), settings)
        return {"code": code} | {setting(*each[1:]): got for each, got in zip(settings, found, strict=True)}


def main() -> int:
    if absent := [name for name, firmware in FIRMWARES.items() if not firmware.elf.exists()]:
        print(f"there is no firmware {absent[0]}: run tools/runtimes", file=sys.stderr)
        return 1
    narrow, wide = (micropython.find(RUNTIMES / "bin" / f"micropython-{port}") for port in ("i386", "x64"))
    for place in ("ram", "frozen"):
        names = added_names(narrow, narrow.arch, True, place == "frozen")
        print(f"With extras and --place {place}, ubayes adds {len(names)} names: {', '.join(names)}")
    lines = [f"  {json.dumps(name)}: {json.dumps(values)}" for name, values in measure(narrow, wide).items()]
    text = "{\n" + ",\n".join(lines) + "\n}\n"
    FIGURES.write_text(text, "utf-8")
    print(text, end="")
    return 0


if __name__ == "__main__":
    sys.exit(main())
