"""The device's kernel, compiled by Numba from the very same source."""

from typing import Any

import numba
import numpy as np
from numba.extending import overload

from microbayes.jit import address, jit
from ubayes import kernel, layout, views


@overload(views.misalignment, strict=False)
def _misalignment(image: Any) -> Any:
    return lambda image: np.int64(image.ctypes.data) & 3


@overload(views.words, strict=False)
def _words(image: Any) -> Any:
    return lambda image: address(image, np.int32(0))


# Viper's locals are machine words. Without this, Numba would keep a byte of the image in a uint8.
_CODE = kernel.execute.__code__
_LOCALS = dict.fromkeys(set(_CODE.co_varnames[_CODE.co_argcount :]) - {"lefts", "rights"}, numba.int64)

execute = jit(kernel.execute, uses=(layout, _words), locals=_LOCALS)
