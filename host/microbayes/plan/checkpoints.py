"""Which values to keep and which to compute again, on the way back down the dtree."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from microbayes.plan.tasks import Tasks
from microbayes.program.steps import Step


class DoesNotFit(Exception):
    """The plan needs more cells than the limit, or too long a program."""


@dataclass
class Allowance:
    """How many more tasks may be written out again. Each is more bytes in the image."""

    tasks: int


class Checkpoints:
    """The values of one block, within `limit` cells. They are wanted in the order of `visits`."""

    def __init__(
        self,
        tasks: Tasks,
        visits: Sequence[tuple[int, int]],
        limit: float,
        looping: bool,
        allowance: Allowance,
    ) -> None:
        self.steps: list[Step] = []
        self.peak = 0
        self._tasks, self._limit, self._looping, self._allowance = tasks, limit, looping, allowance
        self._due: dict[int, float] = {}  # the work that is done before each value is wanted
        clock = 0.0
        for node, depth in visits:
            self._due.update(dict.fromkeys(tasks.inputs[node, depth], clock))
            clock += tasks.work[node]
        self._now = 0.0
        self._pinned = self._spare = 0  # cells that are in use, and cells that are only kept for later
        self._ready: set[int] = set()
        self._kept: dict[int, None] = {}
        self._loss: dict[int, float] = {}  # the work of computing a value again from those below it

    @property
    def room(self) -> float:
        """The cells that could be had by giving up every kept value."""
        return self._limit - self._pinned

    @property
    def free(self) -> float:
        return self.room - self._spare

    def take(self, cells: int) -> None:
        """Set cells aside, giving up the values that cost least for the room that they make."""
        if cells > self.room:
            raise DoesNotFit
        while cells > self.free:
            self._drop(min(self._kept, key=self._worth))
        self._pinned += cells
        self.peak = max(self.peak, self._pinned + self._spare)

    def give(self, cells: int) -> None:
        self._pinned -= cells

    def borrow(self, cells: int) -> None:
        """Make room for cells that the next steps need only while they run."""
        self.take(cells)
        self.give(cells)

    def ensure(self, nodes: Collection[int]) -> None:
        """Have these values ready, and hold them until `release`."""
        tasks = self._tasks
        self._now = min((self._due[node] for node in nodes), default=self._now)
        stack = [(node, False) for node in reversed(list(nodes))]
        while stack:
            node, inputs_ready = stack.pop()
            if inputs_ready:
                self._compute(node)
            elif node in self._ready:
                if self._kept.pop(node, False) is None:
                    self._spare -= tasks.cells[node]
                    self._pinned += tasks.cells[node]
            else:
                stack += [(node, True), *((other, False) for other in reversed(tasks.needs(node)))]

    def release(self, nodes: Iterable[int]) -> None:
        for node in nodes:
            self._ready.remove(node)
            self.give(self._tasks.cells[node])

    def _compute(self, node: int) -> None:
        tasks = self._tasks
        self._allowance.tasks -= 1
        if self._allowance.tasks < 0:
            raise DoesNotFit
        self.take(tasks.cells[node] + tasks.inner[node])
        self.give(tasks.inner[node])
        self.steps += tasks.compute(node, self._looping)
        self._ready.add(node)
        self._loss[node] = tasks.work[node]
        for other in tasks.needs(node):
            if other not in self._due:
                self.release([other])
                self._loss[node] += self._loss[other]
            elif tasks.cells[other]:
                self._kept[other] = None
                self._pinned -= tasks.cells[other]
                self._spare += tasks.cells[other]

    def _worth(self, node: int) -> float:
        return self._loss[node] / (self._tasks.cells[node] * math.sqrt(self._due[node] - self._now + 1.0))

    def _drop(self, node: int) -> None:
        del self._kept[node]
        self._ready.remove(node)
        self._spare -= self._tasks.cells[node]
        above = self._tasks.owner[node]
        while above not in self._ready and above in self._due:
            above = self._tasks.owner[above]
        if above in self._ready:
            self._loss[above] += self._loss[node]


def visits(tasks: Tasks, node: int, depth: int, opened: Collection[int]) -> list[tuple[int, int]]:
    """The opened tasks of a block, top down. Small subtrees go first, so that little waits on them."""
    order, stack = [], [(node, depth)]
    while stack:
        order.append(stack.pop())
        below = [other for other in tasks.inputs[order[-1]] if other in opened]
        stack += [(other, tasks.scope[other]) for other in sorted(below, key=lambda n: -tasks.subtree[n])]
    return order


def with_ancestors(tasks: Tasks, nodes: Iterable[int]) -> set[int]:
    found = {tasks.tree.root}
    for node in nodes:
        while node not in found:
            found.add(node)
            node = tasks.tree.parent[node]
    return found
