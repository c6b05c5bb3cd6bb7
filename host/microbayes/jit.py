"""Numba, set up once for the whole package."""

from collections.abc import Callable
from typing import Any

import numba
from numba.extending import intrinsic, overload


def jit(function: Callable[..., Any]) -> Any:
    """Compile on first call, keep the code on disk, and let other threads run meanwhile."""
    return numba.njit(function, cache=True, nogil=True, error_model="numpy")


def helper(function: Callable[..., Any]) -> Any:
    """A function that only compiled code calls. It allocates nothing, so its arrays go uncounted."""
    return numba.njit(
        function,
        error_model="numpy",
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        _nrt=False,
    )


def pointer(array: Any) -> Any:
    """In compiled code, a flat array as a bare pointer: cheaper to pass, and to index."""
    return array


@intrinsic
def address(typing: Any, array: Any, kind: Any) -> Any:
    """A pointer to an array's data, read as numbers of the same type as `kind`."""

    def cast(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        return builder.bitcast(data, context.get_value_type(signature.return_type))

    return numba.types.CPointer(kind)(array, kind), cast


@overload(pointer, strict=False)
def _pointer(array: Any) -> Any:
    return lambda array: address(array, array[0])
