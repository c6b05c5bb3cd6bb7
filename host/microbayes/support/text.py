"""Figures and small tables, as the commands print them."""

import math
from collections.abc import Mapping


def figure(value: float) -> str:
    if value < 1e7 or value == math.inf:
        return f"{value:,.0f}"
    exponent = int(math.log10(value))  # work can be past the range of a float
    return f"{value / 10**exponent:.2f}e{exponent}"


def itemise(items: Mapping[str, int]) -> str:
    rows = [*items.items(), ("total", sum(items.values()))]
    return "\n".join(f"  {name:<22}{size:>12,} bytes" for name, size in rows)
