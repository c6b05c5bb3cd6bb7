"""The one place where a file becomes text."""

import gzip
import os
import zlib

from microbayes.errors import MicrobayesError, NetworkError

FilePath = str | os.PathLike[str]

MAX_FILE_BYTES = 256 << 20  # on disk, and again when unpacked

# Tried in order, unless a byte-order mark says otherwise. Latin-1 fills the five gaps in Windows-1252.
_ENCODINGS = ["utf-8", "windows-1252", "iso-8859-1"]


def read_text(path: FilePath, error: type[MicrobayesError] = NetworkError) -> str:
    """The text of a file, gzipped or not, in UTF-8, UTF-16 or Windows-1252. Failures raise `error`."""
    from bs4 import UnicodeDammit  # slow to import, and most commands read no text

    try:
        data = _read_bytes(path)
    except (gzip.BadGzipFile, EOFError, zlib.error) as cause:
        raise error(f"{path}: the gzip data is truncated or damaged ({cause})") from None
    except (OSError, ValueError) as cause:
        raise error(f"{path}: {getattr(cause, 'strerror', None) or cause}") from None
    text = UnicodeDammit(data, user_encodings=_ENCODINGS).unicode_markup or ""
    if "\0" in text:
        raise error(f"{path}: is not text in UTF-8, Windows-1252, or UTF-16 with a byte-order mark")
    return text


def _read_bytes(path: FilePath) -> bytes:
    too_large = f"is past the limit of {MAX_FILE_BYTES:,} bytes"
    with open(path, "rb") as file:
        if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
            raise ValueError(f"the file {too_large}")
        stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        # Neither a pipe nor gzip data gives a size that can be trusted.
        chunks, size = [], 0
        while chunk := stream.read(1 << 18):
            size += len(chunk)
            if size > MAX_FILE_BYTES:
                raise ValueError(f"the unpacked file {too_large}")
            chunks.append(chunk)
    return b"".join(chunks)
