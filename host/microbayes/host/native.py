"""The device's kernel, compiled by Numba from the very same source."""

from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic, overload

from ubayes import kernel, views


@overload(views.misalignment, strict=False)
def _misalignment(image: Any) -> Any:
    return lambda image: np.int64(image.ctypes.data) & 3


@intrinsic
def _as_words(typing: Any, image: Any) -> Any:
    def cast(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(image)(context, builder, arguments[0]).data
        return builder.bitcast(data, context.get_value_type(signature.return_type))

    return numba.types.CPointer(numba.int32)(image), cast


@overload(views.words, strict=False)
def _words(image: Any) -> Any:
    return lambda image: _as_words(image)


# Viper's locals are machine words. Without this, Numba would keep a byte of the image in a uint8.
_CODE = kernel.execute.__code__
_LOCALS = dict.fromkeys(set(_CODE.co_varnames[_CODE.co_argcount :]) - {"lefts", "rights"}, numba.int64)

execute = numba.njit(kernel.execute, locals=_LOCALS, cache=True, nogil=True, error_model="numpy")
