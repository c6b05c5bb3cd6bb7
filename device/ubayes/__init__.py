"""Runs a microbayes image, on MicroPython or CPython, in memory that is all taken at load.

docs/internals/runtime.md is a guide to these files.
"""

from ubayes.faults import ImageError, ImpossibleEvidence, NotReady, OutOfRange  # noqa: F401
from ubayes.model import Model, load  # noqa: F401
