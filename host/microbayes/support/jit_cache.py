"""Numba's disk cache, made harmless: if it is damaged or cannot be written, the code is compiled again."""

import contextlib
import functools
import pickle
import sys
import zlib
from collections.abc import Callable
from typing import Any

from numba.core import caching, serialize


def cache_for(function: Callable[..., Any]) -> Any:
    try:
        return _Cache(function)
    except RuntimeError:  # Numba found no folder that it may write to
        return _NoCache()


@functools.cache
def _tell(how_often: str) -> None:
    print(f"microbayes: warming up: compiling to machine code, {how_often}", file=sys.stderr)


class _NoCache(caching.NullCache):
    def load_overload(self, sig: Any, target_context: Any) -> None:
        _tell("on every run, until NUMBA_CACHE_DIR names a folder that can be written")


class _CheckedFiles:
    """Adds a checksum, because machine code with one wrong bit would load, and then crash or miscount."""

    def __init__(self, files: caching.IndexDataCacheFile) -> None:
        self._files = files
        self.flush = files.flush

    def save(self, key: Any, data: Any) -> None:
        entry = serialize.dumps((key, data))
        self._files.save(key, (zlib.crc32(entry), entry))

    def load(self, key: Any) -> Any:
        if (found := self._files.load(key)) is None:
            return None
        checksum, entry = found
        if zlib.crc32(entry) != checksum:
            return None
        saved_key, data = pickle.loads(entry)
        return data if saved_key == key else None


class _Cache(caching.FunctionCache):
    """Unpickling a damaged file can raise any exception, and saving reads the index too."""

    _cache_file: Any

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _CheckedFiles(self._cache_file)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with contextlib.suppress(Exception):
            if (compiled := super().load_overload(sig, target_context)) is not None:
                return compiled
        _tell("once on this computer")
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except Exception:
            with contextlib.suppress(Exception):  # the disk may be full, or the folder no longer ours
                self.flush()
                super().save_overload(sig, data)
