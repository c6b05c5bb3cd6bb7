"""Readers for network files and for other libraries' objects.

NumPy is imported only when a network is read, so that reading text or evidence stays cheap.
"""

import os
from typing import TYPE_CHECKING

from microbayes.errors import NetworkError
from microbayes.formats.evidence import read_evidence
from microbayes.formats.text import FilePath, read_text

if TYPE_CHECKING:
    from microbayes.network import Network

__all__ = ["as_network", "read", "read_evidence", "read_text"]


def read(path: FilePath) -> "Network":
    """The network in a file. Its content decides the format, whatever its name."""
    from microbayes.formats.detect import parse

    text = read_text(path)
    try:
        return parse(text)
    except NetworkError as error:
        raise NetworkError(f"{path}: {error}") from None


def as_network(source: object) -> "Network":
    """A Network from a Network, a path, or a pgmpy or pyAgrum model."""
    from microbayes.formats.objects import convert

    return read(source) if isinstance(source, str | os.PathLike) else convert(source)
