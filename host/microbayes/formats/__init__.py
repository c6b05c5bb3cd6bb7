"""Readers for network files and for other libraries' objects."""

from microbayes.errors import NetworkError
from microbayes.formats import bif
from microbayes.formats.text import FilePath, read_text
from microbayes.network import Network

__all__ = ["read", "read_text"]


def read(path: FilePath) -> Network:
    """The network in a file."""
    text = read_text(path).replace("\r\n", "\n").replace("\r", "\n")
    try:
        return bif.parse(text)
    except NetworkError as error:
        raise NetworkError(f"{path}: {error}") from None
