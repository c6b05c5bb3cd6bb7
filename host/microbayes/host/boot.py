"""The MicroPython script that sets the heap up as a board's would be, and then calls a driver."""

from collections.abc import Iterable
from dataclasses import astuple

from microbayes.targets.micropython.surroundings import Surroundings

OUT_OF_HEAP = 77  # the status after a MemoryError

# A board's own names are in flash, and the driver's are in the heap, where they would give the program
# a pool that it has not paid for. So the last pool is marked as one in flash is: full, and small.
# It is found by its header (py/qstr.h), in which a word points to just past the pool's own entries.
_SURROUND = """\
def close_pool(first_pool):
    from struct import pack_into, unpack
    from uctypes import bytearray_at

    for attempt in range(2):  # a full pool is not found, so then one more name opens the next
        start = id(sys.path) & -{block}  # one of the first objects
        for at in range(start, start + gc.mem_alloc() + gc.mem_free() - 4096, {block}):
            header = bytearray_at(at, 5 * {word})
            _, _, room, used, hashes = unpack("5P", header)
            if hashes == at + (6 + room) * {word} and used < room:
                while used < 10:
                    hasattr(sys, "~~%d" % used)
                    used += 1
                return pack_into("P", header, 2 * {word}, first_pool // 2)
        hasattr(sys, "~~~%d" % attempt)
    raise RuntimeError("this MicroPython keeps its names in an unknown way")

def surround(names, modules, first_pool):
    # A name that this process has and a board lacks is paid for by another of its length.
    known = [name for name in {lacking!r} if str(name, "utf-8") is str(name, "utf-8")]
    ballast[2] = [("%x~" % n + "~" * len(name))[: max(len(name), 3)] for n, name in enumerate(known)]
    close_pool(first_pool)
    for name in ("driver", "launch"):  # the program may have modules of these names
        sys.modules.pop(name, None)
    for n in range(names):
        hasattr(sys, "~%d" % n)
    while len(sys.modules) < modules:
        sys.modules[len(sys.modules)] = None
"""

_BOOT = """\
import gc, sys

def fill(size):
    try:
        while True:
            ballast[1] = (ballast[1], bytearray(size)) if size else (ballast[1],)
    except MemoryError:
        pass

def leave(free):
    # Clearing a list shrinks it to one block at once, whatever stale pointers the collector might see.
    gc.collect()
    ballast[0] = [None] * ((free + {block}) // {word})
    for size in (4096, 256, 0, 0, 0):  # each round takes what the last one's exception held
        fill(size)
    ballast[0].clear()

def boot(free, around):
    ready = False
    try:
        import driver

        if around:
            surround(*around)
        if free is not None:
            leave(max(free, 0) & -{block})
        ready = True
        for name in ballast[2]:
            hasattr(sys, name)
        driver.main()
    except Exception as error:
        ballast[1] = None
        gc.collect()
        sys.print_exception(error, sys.stderr)
        return {out_of_heap} if ready and isinstance(error, MemoryError) else 1

ballast = [None, None, ()]
"""


def script(block: int, lacking: Iterable[str]) -> str:
    """The source of the module `launch`, for a heap with blocks of that many bytes."""
    given = {"block": block, "word": block // 4, "lacking": tuple(name.encode() for name in lacking)}
    return (_BOOT + _SURROUND).format(out_of_heap=OUT_OF_HEAP, **given)


def call(free: int | None, around: Surroundings | None) -> str:
    """An expression that runs the module `driver`, and gives an exit status or None."""
    return f"__import__('launch').boot({free and int(free)}, {around and astuple(around)})"
