"""The one place where a file becomes text."""

import gzip
import os
import zlib
from collections.abc import Iterator

from microbayes.errors import MicrobayesError, NetworkError

FilePath = str | os.PathLike[str]

MAX_FILE_BYTES = 256 << 20  # on disk, and again when unpacked
_CHUNK_BYTES = 1 << 18

# Tried in order, unless a byte-order mark says otherwise. Latin-1 fills the five gaps in Windows-1252.
_ENCODINGS = ["utf-8", "windows-1252", "iso-8859-1"]


def read_text(path: FilePath, error: type[MicrobayesError] = NetworkError) -> str:
    """The text of a file, gzipped or not, in UTF-8, UTF-16 or Windows-1252. Failures raise `error`."""
    return "".join(read_blocks(path, error, whole=True))


def read_blocks(path: FilePath, error: type[MicrobayesError], whole: bool = False) -> Iterator[str]:
    """The same text in blocks of whole lines, so that a file of any length takes little memory."""
    from bs4 import UnicodeDammit  # slow to import, and most commands read no text

    line = 1
    try:
        for data in _byte_blocks(path, whole):
            text = UnicodeDammit(data, user_encodings=_ENCODINGS).unicode_markup or ""
            if "\0" in text:
                line += text.count("\n", 0, text.index("\0"))
                raise ValueError(
                    "is not text in UTF-8, Windows-1252, or UTF-16 with a byte-order mark: "
                    f"line {line} has a zero byte"
                )
            line += text.count("\n")
            yield text
    except (gzip.BadGzipFile, EOFError, zlib.error) as cause:
        raise error(f"{path}: the gzip data is truncated or damaged ({cause})") from None
    except (OSError, ValueError) as cause:
        raise error(f"{path}: {getattr(cause, 'strerror', None) or cause}") from None


def _byte_blocks(path: FilePath, whole: bool) -> Iterator[bytes]:
    too_large = f"is past the limit of {MAX_FILE_BYTES:,} bytes"
    with open(path, "rb") as file:
        if whole and os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
            raise ValueError(f"the file {too_large}")
        stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        held = bytearray()
        while chunk := stream.read(_CHUNK_BYTES):
            # Neither a pipe nor gzip data gives a size that can be trusted.
            if len(held) + len(chunk) > MAX_FILE_BYTES:
                raise ValueError(f"the unpacked file {too_large}")
            whole |= b"\0" in chunk  # UTF-16 cannot be cut at the byte of a line feed
            if not whole and held and (cut := chunk.find(b"\n") + 1):
                yield bytes(held) + chunk[:cut]
                held, chunk = bytearray(), chunk[cut:]
            held += chunk
    if held:
        yield bytes(held)
