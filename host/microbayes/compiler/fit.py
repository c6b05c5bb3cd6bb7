"""Finding the fastest image that fits a budget.

Bytes of image and bytes of cache come out of one budget, and fewer cells mean a longer program, so
whole images are compared. The *stops* are the images for budgets of cells that are powers of two.
They do not depend on the budget, which is why a refusal can name one that will work.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol

from microbayes.compiled.image import Image
from microbayes.image.encode import Encoder
from microbayes.plan.part import Placed
from microbayes.plan.search import rung_below
from microbayes.program.steps import MAX_CELLS, Area

_NEARLY = 1.02  # so much more work is not noticed


class Planner(Protocol):
    def best(self, cells: float, polish: bool) -> Placed | None: ...


@dataclass
class Fitter:
    encoder: Encoder
    planners: Mapping[str, Planner]
    max_work: float

    def __post_init__(self) -> None:
        self._placed: dict[tuple[float, bool], dict[str, Placed] | None] = {}
        self._images: dict[tuple[float, bool, bool], Image | None] = {}

    def placed(self, cells: float, polish: bool) -> dict[str, Placed] | None:
        if (cells, polish) not in self._placed:
            found = {name: planner.best(cells, polish) for name, planner in self.planners.items()}
            parts = {name: placed for name, placed in found.items() if placed}
            whole = len(parts) == len(found)
            if whole and max(layouts[Area.CELLS].words for _, layouts in parts.values()) > MAX_CELLS:
                self._placed[cells, polish] = self.placed(MAX_CELLS, polish)
            else:
                self._placed[cells, polish] = parts if whole else None
        return self._placed[cells, polish]

    def image(self, cells: float, polish: bool = False, smallest: bool = True) -> Image | None:
        """The image with the least work in `cells`. See `Encoder.encode` for `smallest`."""
        key = cells, polish, smallest
        if key not in self._images:
            placed = self.placed(cells, polish)
            self._images[key] = Image(self.encoder.encode(placed, smallest)) if placed else None
        return self._images[key]

    def stops(self, most: float = math.inf) -> Iterator[Image]:
        """The stops of at most `most` cells, from the largest, until one is over the bound on work."""
        image = self.image(math.inf)
        if image is None:
            return
        if image.cells <= most:
            yield image
        cells = int(min(image.cells - 1, most))
        while cells >= 0 and image is not None and image.work <= self.max_work:
            cells = rung_below(cells)
            if image := self.image(cells):
                yield image
            cells -= 1

    def least_ram(self, most_cells: float) -> Image | None:
        """The stop that needs the least RAM, among those within the bound on work."""
        best = None
        for image in self._worth_shrinking(most_cells):
            if image.work <= self.max_work and (best is None or image.ram_bytes < best.ram_bytes):
                best = image
        return best

    def _worth_shrinking(self, most_cells: float) -> Iterator[Image]:
        least = math.inf
        for image in self.stops(most_cells):
            yield image
            least = min(least, image.ram_bytes)
            if image.ram_bytes - 4 * image.cells > least:  # the program now grows by more than all its cells
                return

    def within(self, ram: float, cells: float) -> Image | None:
        """The fastest image found within both bounds, even if it is over the bound on work."""
        ample = self.image(math.inf, smallest=False)
        if ample is None or (ample.ram_bytes <= ram and ample.cells <= cells):
            return ample
        if ram == math.inf:
            return self.image(cells, polish=True, smallest=False)
        ample = self.image(math.inf) or ample

        def room(image: Image) -> int:
            return int(min(cells, image.cells + (ram - image.ram_bytes) // 4))

        def fastest(stops: Iterator[Image]) -> Image | None:
            """Work rises as cells fall, so the first that fits is the one."""
            return next((image for image in stops if image.ram_bytes <= ram), None)

        # A stop may hold fewer cells than it was allowed, so start above the room that there seems to be.
        best = fastest(self._worth_shrinking(min(cells, 4 * room(ample)))) if room(ample) >= 0 else None
        if best is None or best.work > self.max_work:
            best = fastest(self._worth_shrinking(cells)) or best
        if best is None:
            return None
        limit = room(best)
        for _ in range(4 if best.work > _NEARLY * ample.work else 0):
            image = self.image(limit, polish=True)
            if image is None or image.work >= best.work:
                break
            if image.ram_bytes <= ram:
                best = image
                break
            limit = min(limit, room(image)) - 1 - limit // 64
            if limit <= best.cells:
                break
        return self._quicker(best, ram) or best

    def _quicker(self, best: Image, ram: float) -> Image | None:
        """A form that spends bytes on speed, giving up cells for them where that adds next to no work."""
        cells, polish, _ = next(key for key, image in self._images.items() if image is best)
        while (image := self.image(cells, polish, smallest=False)) and image.work <= _NEARLY * best.work:
            if image.ram_bytes <= ram:
                return image
            room = int(image.cells + (ram - image.ram_bytes) // 4)
            if room <= best.cells // 4:
                break
            cells, polish = rung_below(room), False
        return None
