"""The device's kernel, compiled by Numba from the very same source."""

import numba

from ubayes import kernel

# Viper's locals are machine words. Without this, Numba would keep a byte of the image in a uint8.
_LOCALS = dict.fromkeys(
    kernel.execute.__code__.co_varnames[kernel.execute.__code__.co_argcount :], numba.int64
)

execute = numba.njit(kernel.execute, locals=_LOCALS, cache=True, nogil=True, error_model="numpy")
