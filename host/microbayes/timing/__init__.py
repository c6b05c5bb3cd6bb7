"""Estimates of how long an image takes to run. docs/tradeoff.md says how far to trust them."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from microbayes.image.image import Image
from microbayes.timing.events import events

COSTS = Path(__file__).with_name("costs.json")  # written by tools/fit_timing.py

# Assumed, not measured. Viper keeps its locals in memory, and a load, a store or a jump takes two cycles.
CYCLES_PER_INSTRUCTION = 1.5


@dataclass(frozen=True)
class Board:
    name: str
    ram_bytes: int  # the chip's; the firmware takes a part
    hertz: float  # as MicroPython sets it at start-up
    build: str  # whose instruction counts stand for it


BOARDS = (
    Board("Pico", 264 << 10, 125e6, "armv6m"),
    Board("Pico 2", 520 << 10, 150e6, "armv7m"),
    Board("ESP32", 520 << 10, 160e6, "armv7m"),  # no Xtensa code was counted
    Board("Pyboard", 192 << 10, 168e6, "armv7m"),
)


@dataclass(frozen=True)
class Estimate:
    """Of a first run without evidence. Evidence shortens it."""

    instructions: float  # of the viper kernel on x64
    seconds: dict[str, float]  # by board

    def as_dict(self) -> dict[str, Any]:
        return {"estimated_instructions": round(self.instructions), "estimated_seconds": self.seconds}

    def __str__(self) -> str:
        return ", ".join(f"{board} {duration(seconds)}" for board, seconds in self.seconds.items())


@functools.cache
def _costs() -> dict[str, dict[str, float]]:
    return json.loads(COSTS.read_text("utf-8"))


def estimate(image: Image) -> Estimate:
    """For viper, unless the image was budgeted for bytecode."""
    each, builds = _costs()["x64"], _costs()["relative_to_x64"]
    instructions = sum(each[event] * count for event, count in events(image.summary).items())
    seconds = {}
    for board in BOARDS:
        ratio = builds["bytecode" if image.arch == "bytecode" else board.build]
        seconds[board.name] = instructions * ratio * CYCLES_PER_INSTRUCTION / board.hertz
    return Estimate(instructions, seconds)


def duration(seconds: float) -> str:
    """To two figures, which is all that an estimate has."""
    units = (("years", 365 * 86400), ("days", 86400), ("h", 3600), ("min", 60), ("s", 1), ("ms", 1e-3))
    unit, length = next((pair for pair in units if seconds >= pair[1]), units[-1])
    return f"{float(f'{seconds / length:.2g}'):g} {unit}"
