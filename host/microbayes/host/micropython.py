"""A real MicroPython on this computer, running ubayes with a known amount of heap free.

A *driver* is the source of a module that defines `main()`. Its top level runs first, outside the limit:
that is the place for its buffers. Then all of the heap but one piece is taken away, and `main()` is
called. It should `import ubayes` itself, so that the import counts. It finds its files by their names.
"""

import contextlib
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from microbayes.board.build import build
from microbayes.board.machine_code import machine_code
from microbayes.errors import MicrobayesError

VARIABLE = "MICROBAYES_MICROPYTHON"

# By the number in sys.implementation._mpy.
_ARCHES = (None, "x86", "x64", None, "armv6m", "armv7m", "armv7em", "armv7emsp", "armv7emdp")
_THUMB = _ARCHES[4:]
_MPY_VERSION, _NATIVE_VERSION = 6, 3
_PROBE = "import sys; print(sys.implementation._mpy, sys.maxsize, *sys.implementation.version[:3])"

_OUT_OF_HEAP = 77  # the exit status
_SPARE = 96 * 1024  # for compiling the driver, and for its buffers
_UNLIMITED = 1 << 26

# MicroPython keeps names in pools, each twice the size of the last, so what an import takes depends on
# the names that the driver happens to have. The driver is therefore given a pool with room, and the
# limit is charged for one of this many names: the most that ubayes sets off in a program of 100 names.
_POOL_NAMES = 80

_BOOT = """\
import gc, sys

def open_pool():
    gc.collect()
    gc.disable()
    for n in range(5000):
        before = gc.mem_alloc()
        hasattr(sys, "~%d" % n)
        if gc.mem_alloc() - before >= {pool}:
            break
        if n % 64 == 63:
            gc.collect()
    gc.enable()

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

def boot():
    try:
        from driver import main

        if {free} >= 0:
            open_pool()
            leave({free})
        main()
    except Exception as error:
        ballast[1] = None
        gc.collect()
        sys.print_exception(error, sys.stderr)
        return {out_of_heap} if isinstance(error, MemoryError) else 1

ballast = [None, None]
sys.exit(boot())
"""


class OutOfHeap(MicrobayesError):
    """The driver ended in a MemoryError."""


@dataclass(frozen=True)
class MicroPython:
    command: tuple[str, ...]
    version: str
    bits: int
    arch: str  # of the machine code that it runs: "bytecode" if it runs none that mpy-cross writes

    @property
    def block(self) -> int:
        """The heap is handed out in multiples of this many bytes."""
        return self.bits // 2

    def build_for(self, arch: str | None) -> str:
        """The build of ubayes that runs in place of that for `arch`: the same one, where possible."""
        thumb = arch in _THUMB and self.arch in _THUMB and _THUMB.index(arch) <= _THUMB.index(self.arch)
        return arch if arch and (thumb or arch == "bytecode") else self.arch

    def charge(self, arch: str | None = None) -> int:
        """What a board has in its heap and this process has not: machine code, and a pool of names."""
        sizes = [size for mpy in build(arch or self.arch).values() for size in machine_code(mpy)]
        return sum(size + -size % self.block for size in (*sizes, self._pool))

    @property
    def _pool(self) -> int:
        word = self.bits // 8
        return 5 * word + _POOL_NAMES * (word + 3)  # a pointer, a hash and a length each

    @contextlib.contextmanager
    def start(
        self, driver: str, files: Mapping[str, bytes], *, free: int | None = None, arch: str | None = None
    ) -> Iterator["subprocess.Popen[bytes]"]:
        """Start a driver, with pipes to its standard input and output. Its failure is raised on leaving.

        `free` is the bytes of heap for `main()`, less `charge(arch)`. `arch` is "bytecode", or the
        processor whose viper code is counted; the default is this one's own.
        """
        if self.arch == "bytecode" and arch not in (None, "bytecode"):
            raise MicrobayesError(f"{shlex.join(self.command)} runs no viper code: use bytecode")
        left = -1 if free is None else max(free - self.charge(arch), 0) // self.block * self.block
        heap = (_UNLIMITED if free is None else left) + _SPARE + 16 * len(driver)
        heap += sum(map(len, files.values()))
        boot = _BOOT.format(
            free=left,
            block=self.block,
            word=self.bits // 8,
            pool=2 * self._pool - 64,
            out_of_heap=_OUT_OF_HEAP,
        )
        staged = {f"ubayes/{name}": data for name, data in build(self.build_for(arch)).items()}
        staged |= {**files, "driver.py": driver.encode()}
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as errors:
            for name, data in staged.items():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_bytes(data)
            command = [*self.command, "-X", f"heapsize={heap + heap // 16}", "-c", boot]
            process = subprocess.Popen(
                command,
                cwd=folder,
                env={**os.environ, "MICROPYPATH": ":.frozen"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
            )
            try:
                with contextlib.suppress(BrokenPipeError):  # it has ended, and its status says why
                    yield process
                if process.returncode is None:
                    _drain(process)
            finally:
                process.kill()
                _drain(process)
            errors.seek(0)
            _check(process.returncode, errors.read().decode(errors="replace").strip(), free)

    def run(
        self,
        driver: str,
        files: Mapping[str, bytes],
        *,
        free: int | None = None,
        arch: str | None = None,
        stdin: bytes = b"",
        timeout: float | None = None,
    ) -> str:
        """Run a driver to its end, and return what it printed."""
        with self.start(driver, files, free=free, arch=arch) as process:
            output, _ = process.communicate(stdin, timeout)
        return output.decode()

    def least_free(
        self, driver: str, files: Mapping[str, bytes], *, arch: str | None = None, near: int = 16384
    ) -> int:
        """The least heap with which a driver succeeds, by bisection. A good guess in `near` saves time."""

        def works(blocks: int) -> bool:
            try:
                self.run(driver, files, free=blocks * self.block, arch=arch)
            except OutOfHeap:
                if blocks * self.block > 1 << 30:
                    raise
                return False
            return True

        low = high = near // self.block
        stride = 32
        if works(high):
            while (low := max(high - stride, 0)) and works(low):
                high, stride = low, 2 * stride
        else:
            while not works(high := low + stride):
                low, stride = high, 2 * stride
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if works(middle) else (middle, high)
        return high * self.block


def _drain(process: "subprocess.Popen[bytes]") -> None:
    assert process.stdin and process.stdout
    with contextlib.suppress(BrokenPipeError):
        process.stdin.close()
    if not process.stdout.closed:
        process.stdout.read()
        process.stdout.close()
    process.wait()


def _check(status: int, errors: str, free: int | None) -> None:
    if status == _OUT_OF_HEAP:
        limit = "" if free is None else f" with {free:,} bytes free"
        raise OutOfHeap(f"MicroPython ran out of heap{limit}: {errors.rpartition(chr(10))[2]}")
    if status:
        raise MicrobayesError(f"MicroPython failed with status {status}:\n{errors}")


def find(command: "str | os.PathLike[str] | Sequence[str] | None" = None) -> MicroPython:
    """The MicroPython of that path or command line; or else of $MICROBAYES_MICROPYTHON; or else on PATH."""
    command = command or os.environ.get(VARIABLE) or "micropython"
    if isinstance(command, os.PathLike) or (isinstance(command, str) and os.path.isfile(command)):
        words = [os.path.abspath(command)]
    else:
        try:
            words = shlex.split(command) if isinstance(command, str) else list(command)
        except ValueError as error:
            raise MicrobayesError(f"{command!r} is not a command: {error}") from None
    program = shutil.which(words[0]) if words else None
    if not program:
        raise MicrobayesError(
            f"no MicroPython at {shlex.join(words)!r}: install its unix port, "
            f"and put `micropython` on PATH or name it in ${VARIABLE}"
        )
    # Drivers run in a folder of their own, so relative paths would be lost.
    arguments = [os.path.abspath(word) if os.path.exists(word) else word for word in words[1:]]
    return _probe((os.path.abspath(program), *arguments))


def _probe(command: tuple[str, ...]) -> MicroPython:
    try:
        done = subprocess.run([*command, "-c", _PROBE], input=b"", capture_output=True, timeout=60)
        mpy, largest, *version = map(int, done.stdout.split())
    except (OSError, ValueError, subprocess.TimeoutExpired):
        raise MicrobayesError(f"{shlex.join(command)} is not a working MicroPython 1.19 or later") from None
    if mpy & 255 != _MPY_VERSION:
        raise MicrobayesError(f"{shlex.join(command)} reads .mpy version {mpy & 255}, not {_MPY_VERSION}")
    number = mpy >> 10 & 63
    arch = _ARCHES[number] if number < len(_ARCHES) and mpy >> 8 & 3 == _NATIVE_VERSION else None
    return MicroPython(command, ".".join(map(str, version)), largest.bit_length() + 1, arch or "bytecode")
