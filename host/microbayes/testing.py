"""Assertions for your own test suite: an image fits its budget, allocates nothing, and is fast enough.

Each takes an `Image`, its bytes or its path, and raises `AssertionError` with the figures.
"""

import os
import textwrap
from collections.abc import Iterable, Mapping, Sequence

from microbayes.host.heap import Job
from microbayes.host.micropython import OutOfHeap, find
from microbayes.image.image import Image
from microbayes.options import parse_options, parse_size
from microbayes.text import itemise

Source = Image | bytes | str | os.PathLike[str]
Command = str | os.PathLike[str] | Sequence[str]
Evidence = Mapping[str | int, str | int]

_LOCKED = """\
import micropython, ubayes

model = ubayes.load("model.dtree")
cases = {cases!r}

def turn(model):
{loop}

def main():
    for number in range(len(cases)):
        micropython.heap_lock()
        try:
            model.clear()
            for k in range(len(cases[number])):
                model.observe(cases[number][k][0], cases[number][k][1])
            turn(model)
        except MemoryError:
            micropython.heap_unlock()
            turn(model)  # raising any other error allocates too, so let that one show itself
            print("allocated", number)
            return
        except Exception:
            micropython.heap_unlock()
            raise
        micropython.heap_unlock()
"""


def assert_fits(
    image: Source,
    ram: int | str,
    *,
    arch: str | None = None,
    place: str | None = None,
    micropython: Command | None = None,
) -> None:
    """The image's RAM account is within `ram`, by default for the processor and place it was compiled for.

    Given `micropython`, a 32-bit unix port, it must also really work there with just `ram` bytes free.
    """
    __tracebackhide__ = True
    parse_options({"arch": arch, "place": place})
    image, limit = Image.open(image), parse_size("ram", ram)
    account = image.account(place, arch)
    if (needed := sum(account.values())) > limit:
        raise AssertionError(
            f"the image needs {needed:,} bytes, {needed - limit:,} more than {limit:,}:\n{itemise(account)}"
        )
    if micropython is not None:
        runtime = find(micropython)
        job = Job(image, runtime, place=place, arch=arch)
        try:
            job.run(limit)
        except OutOfHeap:
            raise AssertionError(
                f"on {runtime.bits}-bit MicroPython {runtime.version}, the image needs "
                f"{job.least():,} bytes, not {limit:,}; its account for {job.arch} is {needed:,}"
            ) from None


def assert_no_allocation(
    image: Source,
    cases: Iterable[Evidence] = ({},),
    *,
    loop: str = "model.run()",
    arch: str | None = None,
    micropython: Command | None = None,
) -> None:
    """On a real MicroPython with its heap locked, each case can be observed by index and `loop` run.

    `loop` is your own code, which finds the loaded image as `model`.
    """
    __tracebackhide__ = True
    parse_options({"arch": arch})
    image, cases = Image.open(image), _listed(cases)
    model = image.model("cpython")
    indexed = [[(model.index(v), model.index(v, state)) for v, state in case.items()] for case in cases]
    driver = _LOCKED.format(cases=indexed, loop=textwrap.indent(textwrap.dedent(loop), "    "))
    words = find(micropython).run(driver, {"model.dtree": image.data}, arch=arch).split()
    if words[-2:-1] == ["allocated"]:
        raise AssertionError(f"the loop allocates, with the evidence {dict(cases[int(words[-1])])}")


def assert_work_at_most(image: Source, work: float, cases: Iterable[Evidence] | None = None) -> None:
    """A run takes at most `work` multiply-adds: in the worst case, or else as counted for each of `cases`."""
    __tracebackhide__ = True
    image = Image.open(image)
    if cases is None:
        if not image.work <= work:
            raise AssertionError(f"a run may take {image.work:,} multiply-adds, more than {work:,}")
        return
    for case in _listed(cases):
        model = image.model("auto")  # a fresh one, with no caches left from the last case
        for variable, state in case.items():
            model.observe(variable, state)
        model.run()
        if not model.work() <= work:
            raise AssertionError(
                f"a run takes {model.work():,} multiply-adds, more than {work:,}, "
                f"with the evidence {dict(case)}"
            )


def _listed(cases: Iterable[Evidence]) -> list[Evidence]:
    if isinstance(cases, Mapping) or not (listed := list(cases)):
        raise ValueError("`cases` is a list of one or more dicts of evidence")
    return listed
