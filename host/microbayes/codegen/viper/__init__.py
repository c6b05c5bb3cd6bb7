"""Print a kernel for viper, MicroPython's compiler of typed Python to machine code.

Viper translates each operation as it comes, and optimises nothing. Its code sits in a board's heap, so each
pass here trades plain Python for Python that viper makes shorter and quicker.
"""

import ast
from dataclasses import dataclass

from microbayes.codegen.lower import Kernel
from microbayes.codegen.viper.branches import fewer_branches
from microbayes.codegen.viper.integers import integers_only
from microbayes.codegen.viper.pointers import with_pointers
from microbayes.codegen.viper.slots import in_slots


@dataclass(frozen=True)
class _Habits:
    """What viper's code for a processor is poor at. Each was found by measuring the size of the kernel."""

    by_sign: bool = False  # making a 0 or a 1 of a comparison takes a jump
    only_add: bool = False  # there is a short instruction to add, but none is used to subtract
    offset_cost: int = 1


_HABITS = {"armv6m": _Habits(by_sign=True), "rv32imc": _Habits(only_add=True, offset_cost=2)}


def as_viper(kernel: Kernel, arch: str) -> ast.FunctionDef:
    """The result is right on any processor, and shortest on `arch`."""
    habits = _HABITS.get(arch, _Habits())
    kernel = fewer_branches(with_pointers(kernel, habits.offset_cost))
    return in_slots(integers_only(kernel, habits.by_sign), habits.only_add)
