"""The RAM account: every byte of heap that importing ubayes, loading an image and running it take."""

from dataclasses import dataclass

from microbayes.image.summary import Summary
from ubayes import layout

# Bytes of the viper kernel, which MicroPython copies to RAM. For "bytecode", what it takes as bytecode.
KERNEL_BYTES = {
    "armv6m": 7900,
    "armv7m": 6600,
    "armv7em": 6600,
    "armv7emsp": 6600,
    "armv7emdp": 6600,
    "xtensa": 7900,
    "xtensawin": 7900,
    "rv32imc": 7900,
    "x86": 11000,
    "x64": 14000,
    "bytecode": 2400,
}
_DESKTOPS = ("x86", "x64")
DEFAULT_ARCH = max((arch for arch in KERNEL_BYTES if arch not in _DESKTOPS), key=KERNEL_BYTES.__getitem__)


@dataclass(frozen=True)
class _Heap:
    """What the Python half of ubayes takes, measured on the unix port."""

    block: int
    module: int
    extras: int
    working: int  # the model's objects, and what loading and a lookup by name need for a moment
    frozen: int  # the module's classes and globals, which are in RAM even if its code is not


_HEAP_32 = _Heap(block=16, module=6464, extras=3600, working=900, frozen=1500)
_HEAP_64 = _Heap(block=32, module=9000, extras=5000, working=1800, frozen=3000)


def account(summary: Summary, place: str, arch: str) -> dict[str, int]:
    """Bytes by what they are for."""
    facts, field = summary.facts, summary.field
    heap = _HEAP_64 if arch == "x64" else _HEAP_32
    loops = layout.LOOP_WORDS * (field(layout.AT_SUMMED_LOOPS) + field(layout.AT_KEPT_LOOPS))
    stack = layout.LOOPS_AT + loops + layout.FRAME_WORDS * field(layout.AT_DEPTH) + facts.stack
    results = field(layout.AT_ARENA) - facts.cells - facts.stack
    code = KERNEL_BYTES[arch] + heap.module + heap.extras * summary.needs_extras
    items = {
        "interpreter": heap.frozen * (1 + summary.needs_extras) if place == "frozen" else code,
        "image": len(summary.data) if place == "ram" else 0,
        "caches": 4 * facts.cells,
        "loop stack": 4 * stack,
        "evidence": 4 * field(layout.AT_VARIABLES),
        "results": 4 * results,
    }
    # The image and the model's memory are one block of the heap each.
    items["objects and rounding"] = (
        heap.working + -items["image"] % heap.block + -(4 * summary.words) % heap.block
    )
    return items
