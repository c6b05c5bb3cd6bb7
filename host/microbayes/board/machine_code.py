"""The machine code that a .mpy file holds. A board copies it to the heap; the unix port maps it elsewhere."""

import io

_FIRST_SIZED, _STR, _BYTES, _TUPLE = 5, 5, 6, 10  # kinds of constant
_BYTECODE = 0  # the kind of a function


def machine_code(mpy: bytes) -> list[int]:
    """The size of each native function."""
    return [len(code) for code in native_functions(mpy)]


def native_functions(mpy: bytes) -> list[bytes]:
    """The code of each native function in a .mpy file of version 6, made from Python source."""
    file = io.BytesIO(mpy[4:])

    def number() -> int:
        value = 0
        while (byte := file.read(1)[0]) & 128:
            value = value << 7 | byte & 127
        return value << 7 | byte

    def skip_constant() -> None:
        kind = file.read(1)[0]
        if kind == _TUPLE:
            for _ in range(number()):
                skip_constant()
        elif kind >= _FIRST_SIZED:
            file.read(number() + (kind in (_STR, _BYTES)))

    def function() -> list[bytes]:
        head = number()
        found = [file.read(head >> 3)]
        if head & 3 == _BYTECODE:
            found.clear()
        else:
            number()  # its flags
        for _ in range(number() if head & 4 else 0):
            found += function()
        return found

    names, constants = number(), number()
    for _ in range(names):
        if not (head := number()) & 1:  # otherwise a name built into the firmware
            file.read((head >> 1) + 1)
    for _ in range(constants):
        skip_constant()
    return function()
