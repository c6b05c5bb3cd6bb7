"""Writing files so that a failure leaves what was there."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_unfinished: set[Path] = set()


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole."""
    if os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe cannot be replaced
        with open(path, "wb") as file:
            yield file
        return
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".{target.name}.{os.getpid()}.part")
    _unfinished.add(partial)
    try:
        with open(partial, "wb") as file:
            yield file
        os.replace(partial, target)
    except OSError as error:
        if error.filename != str(partial):
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        _discard(partial)


def discard_unfinished() -> None:
    """For a process that is about to end without unwinding its stack."""
    for partial in list(_unfinished):
        _discard(partial)


def _discard(partial: Path) -> None:
    with suppress(OSError):  # on a read-only disk even a file that is not there cannot be removed
        partial.unlink()
    _unfinished.discard(partial)


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)
