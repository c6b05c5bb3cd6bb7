"""Runs a microbayes image, on MicroPython or CPython, in memory that is all taken at load."""

from ubayes.model import ImageError, ImpossibleEvidence, Model, NotReady, OutOfRange, load  # noqa: F401
