"""Keeps changes of evidence out of a model's memory while a run or a reader is in it."""

import threading
from collections import deque
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")


class Turns:
    """An action that takes a turn has the memory to itself, after all changes so far.

    A change never waits, so it may come from another thread or from a signal handler, at any instant.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._busy = False  # tells the thread that holds the lock that it has interrupted itself
        self._changes: deque[Callable[[], None]] = deque()

    def change(self, change: Callable[[], None]) -> None:
        """Make it now if the memory is free, or else at the start of the next turn."""
        self._changes.append(change)
        if self._lock.acquire(blocking=False):
            try:
                self.take(lambda: None)
            finally:
                self._lock.release()

    def take(self, action: Callable[..., Result], *arguments: object) -> Result:
        with self._lock:
            if self._busy:
                return action(*arguments)
            try:
                self._busy = True
                self.catch_up()
                return action(*arguments)
            finally:
                self._busy = False

    def catch_up(self) -> bool:
        """Within a turn, make the changes that wait. True if there were any."""
        count = len(self._changes)  # later ones wait, or a busy thread could keep this one here
        for _ in range(count):
            self._changes[0]()  # still listed, so that it is made again if Ctrl-C cuts it short
            self._changes.popleft()
        return count > 0
