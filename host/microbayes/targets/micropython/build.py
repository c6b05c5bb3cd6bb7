"""ubayes as .mpy files for one processor."""

import functools
import subprocess
import tempfile
from pathlib import Path

import mpy_cross

from microbayes.codegen import package_sources
from microbayes.errors import MicrobayesError, unknown
from microbayes.request.options import ARCHES


@functools.cache
def build(arch: str) -> dict[str, bytes]:
    """The files of the package `ubayes`, by name. The kernel is viper, unless `arch` is "bytecode"."""
    if arch not in ARCHES:
        raise unknown("architecture", arch, ARCHES)
    return {
        f"{name}.mpy": cross_compile(source, arch)
        for name, source in package_sources(arch, small=True).items()
    }


@functools.cache
def cross_compile(source: str, arch: str, name: str = "ubayes") -> bytes:
    """`name` is the file that tracebacks show, and by which a frozen module is imported."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "ubayes.py")
        path.write_text(source, "utf-8")
        march = [] if arch == "bytecode" else [f"-march={arch}"]
        # -O3 leaves out line numbers, which would take heap.
        process = mpy_cross.run("-O3", *march, "-s", name, str(path), stderr=subprocess.PIPE, text=True)
        _, errors = process.communicate()
        if process.returncode:
            raise MicrobayesError(f"mpy-cross failed: {errors.strip()}")
        return path.with_suffix(".mpy").read_bytes()
