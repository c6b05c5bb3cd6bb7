"""How a command ends on Ctrl-C, SIGTERM or SIGHUP: soon, and with nothing left behind."""

import _thread
import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from types import FrameType
from typing import Any

from microbayes.support.files import discard_unfinished

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_GRACE_SECONDS = 1.2


class Stopped(KeyboardInterrupt):
    """Any of the signals unwinds the stack as Ctrl-C does."""

    def __init__(self, number: int) -> None:
        self.status = 128 + number


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """Raises `Stopped` in the block. If the block has not ended a moment later, ends the process."""
    received: list[int] = []

    def stop(number: int, frame: object) -> None:
        received.append(number)
        if len(received) == 1:  # a second signal must not cut the cleaning up short
            raise Stopped(number)

    # A signal that is ignored, as under nohup, stays so.
    before = {number: was for number, was in _handlers().items() if was not in (signal.SIG_IGN, None)}
    try:
        with _deadline() if before else nullcontext(), _handling(before, stop):
            yield
    finally:
        if received:  # a library may have turned the exception into one of its own
            raise Stopped(received[0])


@contextmanager
def outside_callbacks() -> Iterator[None]:
    """Puts off a signal that arrives while LLVM is calling Python, where its exception would be lost."""
    import traceback  # here, since most commands never compile

    before = {number: was for number, was in _handlers().items() if callable(was)}

    def handle(number: int, frame: FrameType | None) -> None:
        callers = (caller.f_code.co_name for caller, _ in traceback.walk_stack(frame))
        if any(name.startswith(("_raw_object_cache", "__del__")) for name in callers):
            threading.Timer(0.01, _thread.interrupt_main, [number]).start()
        else:
            before[number](number, frame)

    with _handling(before, handle):
        yield


def end_children() -> None:
    """A signal can arrive after a process has started, and before the code that would end it is in place."""
    import psutil

    children = psutil.Process().children(recursive=True)
    for child in children:
        with suppress(psutil.Error):
            child.kill()
    psutil.wait_procs(children, timeout=0.2)


def _handlers() -> dict[int, Any]:
    """Those that this thread may change."""
    main = threading.current_thread() is threading.main_thread()
    return {number: signal.getsignal(number) for number in _SIGNALS if main}


@contextmanager
def _handling(before: dict[int, Any], handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    try:
        for number in before:
            signal.signal(number, handler)
        yield
    finally:
        for number, was in before.items():
            signal.signal(number, was)


@contextmanager
def _deadline() -> Iterator[None]:
    """Python runs no handler during a long call into compiled code, but it does write to a socket."""
    reader, writer = socket.socketpair()
    ended = threading.Event()

    def watch() -> None:
        with reader:
            while (number := reader.recv(1)) and not ended.is_set():
                if number[0] in _SIGNALS and not ended.wait(_GRACE_SECONDS):
                    discard_unfinished()
                    end_children()
                    os._exit(128 + number[0])

    with writer:
        writer.setblocking(False)
        threading.Thread(target=watch, daemon=True).start()
        before = signal.set_wakeup_fd(writer.fileno())
        try:
            yield
        finally:
            signal.set_wakeup_fd(before)
            ended.set()
