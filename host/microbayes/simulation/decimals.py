"""Rows of probabilities as text. One at a time, writing them would take longer than computing them."""

import numpy as np
from numpy.typing import NDArray

_SMALL = 1e-3  # below this, a number has an exponent

# A cell is put together from tables of its pieces. Each piece is padded with NULs, which are then removed.
_CELL = np.dtype([("high", "S8"), ("low", "S4"), ("end", "S8")])
_ZERO, _BLANK = 10_000, 10_001
_HIGH = np.array([f"{n // 1000}.{n % 1000:03}" for n in range(10_000)] + ["0", ""], "S8")
_LOW = np.array([f"{n:04}" for n in range(10_000)] + ["", ""], "S4")
_END = np.array([","] + [f"e-{n:02}," for n in range(1, 309)], "S8")
_POWERS = 10.0 ** np.arange(309)


def probabilities(values: NDArray[np.float64]) -> list[str]:
    """Each row's cells, with commas between them: seven decimals, 0 only for zero, and nothing for NaN."""
    positive = values > 0
    safe = np.where(positive, values, 1.0)
    exponents = np.where(safe < _SMALL, -np.floor(np.log10(safe)), 0).astype(np.intp)
    digits = np.minimum(safe * _POWERS[exponents] * 1e7 + 0.5, 99_999_999).astype(np.intp)
    high = digits // 10_000
    other = np.where(values == 0, _ZERO, _BLANK)
    cells = np.empty(values.shape, _CELL)
    cells["high"] = _HIGH.take(np.where(positive, high, other))
    cells["low"] = _LOW.take(np.where(positive, digits - 10_000 * high, other))
    cells["end"] = _END.take(exponents)
    return [row.tobytes().translate(None, b"\0")[:-1].decode() for row in cells]
