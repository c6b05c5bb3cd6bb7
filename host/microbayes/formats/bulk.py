"""Refuses, before any reader starts, a text that would keep it busy for minutes."""

from microbayes.formats.tokens import refusal

MAX_MARKS = 4_000_000
MAX_WORDS = 20_000_000

_MARKS = '(){}[]<;=&"/\\%#'
_CHUNK = 1 << 16
_GAP, _MARK, _LETTER = b" !a"
_CLASSES = bytes(
    _MARK if c in _MARKS else _GAP if c.isspace() or c in ",?" else _LETTER for c in map(chr, range(256))
)


def check(text: str) -> None:
    """Each mark costs a reader a step in Python, and each word an object."""
    many_words = len(text) > 2 * MAX_WORDS
    marks = words = 0
    for start in range(0, len(text), _CHUNK):
        if marks + len(text) - start <= MAX_MARKS and not many_words:  # the rest is too short to matter
            return
        # Any other character becomes "?", which counts as a gap because some of them are spaces.
        classes = text[start : start + _CHUNK].encode("latin-1", "replace").translate(_CLASSES)
        marks += classes.count(_MARK)
        words += classes.count(bytes([_GAP, _LETTER])) if many_words else 0
        if marks > MAX_MARKS:
            raise refusal(None, None, f"the file is past the limit of {MAX_MARKS:,} tags, brackets and marks")
        if words > MAX_WORDS:
            raise refusal(None, None, f"the file is past the limit of {MAX_WORDS:,} numbers and words")
