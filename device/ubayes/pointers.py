"""Viper's pointer types, for type checkers alone. No board needs this file."""

from typing import Protocol


class ptr8(Protocol):
    def __getitem__(self, index: int, /) -> int: ...


class ptr32(Protocol):
    def __getitem__(self, index: int, /) -> int: ...
    def __setitem__(self, index: int, value: int, /) -> None: ...
