"""Run a model on a board, measure it, and compare its memory with the same run on this computer."""

from array import array
from dataclasses import dataclass
from typing import Any

from microbayes.board.connection import BoardError, Connection
from microbayes.image.image import Image
from ubayes.extras import FullModel
from ubayes.kernel import execute

STEP = 2000
MOST_STEPS = 500  # what CPython repeats in a second or two

# A slow board loads and sums at least this many bytes in a second.
_BYTES_A_SECOND = 2000

# The pieces are short and sent one at a time, because compiling them takes heap from the model.
_LOAD = """\
import gc,sys,time
sys.path.insert(0,{folder!r})
gc.collect()
heap=gc.mem_alloc()
import ubayes
model=ubayes.load({path!r})
gc.collect()
heap=gc.mem_alloc()-heap
"""
_RUN = """\
steps=0
model.start()
began=time.ticks_us()
while 1:
 more=model.step({step})
 steps+=1
 took=time.ticks_diff(time.ticks_us(),began)
 if not more or steps=={most} or took>{microseconds}:break
"""
# This one runs on both sides. The linker renames the model's attributes, so it looks for the array.
_DIGEST = """\
a=b=0
for name in dir(model):
 if type(getattr(model,name)) is array:
  for word in getattr(model,name):
   a=(a+word%8388593)%8388593
   b=(b+a)%8388593
"""


@dataclass(frozen=True)
class SelfTest:
    heap_bytes: int  # held by ubayes and the model
    work: int
    seconds: float
    finished: bool  # False if the run was too long to wait for
    run_seconds: float  # of a whole run: if not finished, estimated for the worst case


def self_test(link: Connection, image: Image, folder: str, name: str, seconds: float) -> SelfTest:
    """Run with no evidence for about `seconds` at most, on the ubayes and the image in `folder`."""
    slowest = (image.ram_bytes + image.image_bytes) / _BYTES_A_SECOND
    link.reset()
    link.run(_LOAD.format(folder=folder, path=f"{folder}/{name}" if folder else name), slowest)
    link.run(_RUN.format(step=STEP, most=MOST_STEPS, microseconds=int(seconds * 1e6)), seconds)
    link.run("from array import array")
    link.run(_DIGEST, slowest)
    heap, steps, took, more, work, *digest = link.ask("heap,steps,took,more,model.work(),a,b")
    if (work, *digest) != _expected(image, steps):
        raise BoardError(f"after {work:,} multiply-adds, the board's results differ from this computer's")
    took /= 1e6
    return SelfTest(heap, work, took, not more, took * image.work / max(work, 1) if more else took)


def _expected(image: Image, steps: int) -> tuple[int, int, int]:
    memory = array("i", range(image.summary.words))  # as on a board, for the words that no run writes
    model = FullModel(image.data, image.summary.found, execute, memory)
    model.start()
    for _ in range(steps):
        model.step(STEP)
    names: dict[str, Any] = {"model": model, "array": array}
    exec(_DIGEST, names)
    return model.work(), names["a"], names["b"]
