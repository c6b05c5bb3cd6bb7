"""What a .mpy file of version 6, made from Python source, brings into a board's heap."""

import io
from collections.abc import Iterable

_HEADER = 4
_FIRST_SIZED, _STR, _BYTES, _TUPLE = 5, 5, 6, 10  # kinds of constant
_BYTECODE = 0  # the kind of a function


class Mpy:
    def __init__(self, data: bytes) -> None:
        self._data, self._file = data, io.BytesIO(data)
        self._file.seek(_HEADER)
        self._counts = self._number(), self._number()
        self._tables = self._file.tell()
        self.names: list[str] = []  # but for those that every firmware has, which are given by number
        for _ in range(self._counts[0]):
            if not (head := self._number()) & 1:
                self.names.append(self._file.read((head >> 1) + 1)[:-1].decode())
        for _ in range(self._counts[1]):
            self._skip_constant()
        self._code = self._file.tell()
        self.native_functions = self._function()  # the machine code of each
        self.machine_code = [len(code) for code in self.native_functions]

    def with_constants(self, sizes: Iterable[int]) -> bytes:
        """The file, with one more `bytes` constant for each size, which counts its final zero."""
        added = [bytes([_BYTES]) + _encoded(size - 1) + bytes(size) for size in sizes]
        counts = _encoded(self._counts[0]) + _encoded(self._counts[1] + len(added))
        data = self._data
        return b"".join([data[:_HEADER], counts, data[self._tables : self._code], *added, data[self._code :]])

    def _number(self) -> int:
        value = 0
        while (byte := self._file.read(1)[0]) & 128:
            value = value << 7 | byte & 127
        return value << 7 | byte

    def _skip_constant(self) -> None:
        kind = self._file.read(1)[0]
        if kind == _TUPLE:
            for _ in range(self._number()):
                self._skip_constant()
        elif kind >= _FIRST_SIZED:
            self._file.read(self._number() + (kind in (_STR, _BYTES)))

    def _function(self) -> list[bytes]:
        head = self._number()
        found = [self._file.read(head >> 3)]
        if head & 3 == _BYTECODE:
            found.clear()
        else:
            self._number()  # its flags
        for _ in range(self._number() if head & 4 else 0):
            found += self._function()
        return found


def _encoded(number: int, more: int = 0) -> bytes:
    return (_encoded(number >> 7, 128) if number >> 7 else b"") + bytes([number & 127 | more])
