"""Numba, set up once for the whole package."""

from collections.abc import Callable
from typing import Any

import numba


def jit(function: Callable[..., Any]) -> Any:
    """Compile on first call, keep the code on disk, and let other threads run meanwhile."""
    return numba.njit(function, cache=True, nogil=True, error_model="numpy")


def helper(function: Callable[..., Any]) -> Any:
    """A function that only compiled code calls. It allocates nothing, so its arrays go uncounted."""
    return numba.njit(
        function, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False
    )
