"""Numba, set up once for the whole package."""

import inspect
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.extending import intrinsic, overload


class _WarmUpNotice(event.Listener):
    """Numba raises this event only when its disk cache has nothing."""

    told = False

    def on_start(self, compiling: Any) -> None:
        if not self.told and compiling.data["dispatcher"].py_func.__module__.startswith(
            ("microbayes", "ubayes")
        ):
            self.told = True
            print("microbayes: warming up: compiling to machine code, once on this computer", file=sys.stderr)

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _WarmUpNotice())


def jit(function: Callable[..., Any], uses: tuple[Any, ...] = (), **options: Any) -> Any:
    """Compile on first call, keep the code on disk, and let other threads run meanwhile.

    Numba's cache watches only the function's own file. The files of what it `uses` go into its name there.
    """
    sources = b"".join(Path(inspect.getfile(inspect.unwrap(used))).read_bytes() for used in uses)
    function.__qualname__ = f"{function.__name__}_{zlib.crc32(sources):08x}"
    return numba.njit(function, cache=True, nogil=True, error_model="numpy", **options)


def helper(function: Callable[..., Any]) -> Any:
    """A function that only compiled code calls. It allocates nothing, so its arrays go uncounted."""
    options: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return numba.njit(function, error_model="numpy", **options)


def pointer(array: Any) -> Any:
    """In compiled code, a flat array as a bare pointer: cheaper to pass, and to index."""
    return array


def _address(typing: Any, array: Any, kind: Any) -> Any:
    """A pointer to an array's data, read as numbers of the same type as `kind`."""

    def cast(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        return builder.bitcast(data, context.get_value_type(signature.return_type))

    return numba.types.CPointer(kind)(array, kind), cast


address: Any = intrinsic(_address)


@overload(pointer, strict=False)
def _pointer(array: Any) -> Any:
    return lambda array: address(array, array[0])
