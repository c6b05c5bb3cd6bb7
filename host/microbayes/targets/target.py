"""What the rest of the host asks of a target."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from microbayes.image.summary import Summary

Note = Callable[[str], None]


@dataclass(frozen=True)
class Shipment:
    """What goes to a board beside the runtime."""

    name: str  # of the image's file
    data: bytes
    constants: dict[str, bytes]  # the module of indices by its file's name, if there is one


@dataclass(frozen=True)
class Estimate:
    """Of a first run without evidence. Evidence shortens it."""

    instructions: float  # of the viper kernel on x64
    seconds: dict[str, float]  # by board

    def as_dict(self) -> dict[str, Any]:
        return {"estimated_instructions": round(self.instructions), "estimated_seconds": self.seconds}

    def __str__(self) -> str:
        return ", ".join(f"{board} {duration(seconds)}" for board, seconds in self.seconds.items())


class Target(Protocol):
    def account(self, summary: Summary, place: str) -> dict[str, int]:
        """The bytes of RAM that are promised for an image, by what they are for."""

    def estimate(self, summary: Summary) -> Estimate:
        """How long a run of it takes."""

    def export(self, shipment: Shipment, place: str, folder: Path, note: Note) -> list[Path]:
        """Write the runtime and the model to a folder, and return the files. `note` says how to use them."""


def duration(seconds: float) -> str:
    """To two figures, which is all that an estimate has."""
    units = (("years", 365 * 86400), ("days", 86400), ("h", 3600), ("min", 60), ("s", 1), ("ms", 1e-3))
    unit, length = next((pair for pair in units if seconds >= pair[1]), units[-1])
    return f"{float(f'{seconds / length:.2g}'):g} {unit}"
