"""Names and numbers as people and their programs write them."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from microbayes.errors import OptionError

_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,000 or 1.000
_SPACED = re.compile(r"[+-]?\d{1,3}([ '\u2019]\d{3}){1,5}")
_NUMBER = re.compile(r"[+-]?\d{1,18}([.,]\d{0,30})?(e[+-]?\d{1,2})?")
_DECIMAL_COMMA = re.compile(r"\+?\d+,\d+(e[+-]?\d+)?")
_BRACKETED = re.compile(r"\[(.*)\]|\((.*)\)", re.DOTALL)


def fold(text: object) -> str:
    """Text without the differences that nobody means: case, outer spaces, and Unicode's spellings."""
    return unicodedata.normalize("NFKC", str(text)).replace("\u2212", "-").strip().casefold()


def alike(names: Sequence[Any], text: str) -> list[int]:
    """Where the names are that equal `text`, or else those that fold to the same."""
    folded = fold(text)
    exact = [at for at, name in enumerate(names) if name == text]
    return exact or [at for at, name in enumerate(names) if fold(name) == folded]


def is_grouped(text: str) -> bool:
    """Whether the digits after a comma or a point could be thousands as well as a fraction."""
    return bool(_GROUPED.fullmatch(fold(text)))


def integer(text: str) -> int | None:
    """A whole number, also as pandas, NumPy and spreadsheets write one: 12.0, 1.2e+01, 12,00 or 1 200."""
    if text.isdecimal() and len(text) <= 18:
        return int(text)
    text = fold(text)
    if _SPACED.fullmatch(text):
        return int(re.sub(r"[^\d-]", "", text))
    if not _NUMBER.fullmatch(text) or _GROUPED.fullmatch(text):
        return None
    number = Decimal(text.replace(",", "."))
    rounded = int(number.as_tuple().exponent) > 0  # 4.13E+04 has lost digits
    return None if rounded or number != int(number) else int(number)


def numbers(text: str, commas_separate: bool) -> list[float] | None:
    """Several numbers, or None for other text.

    Commas separate them, unless something else does: then they are decimal commas. A lone comma could be
    either, and passes only if `commas_separate` and the text is no likelier to be a probability.
    """
    plain = fold(text)
    if _DECIMAL_COMMA.fullmatch(plain) and not (commas_separate and re.fullmatch(r"0,[01]|[^0].*", plain)):
        raise OptionError(
            f"{text!r} could be one number with a decimal comma, or two likelihoods: give a likelihood "
            f"for each state, as in '0,8 0,2' or '[{plain}]'"
        )
    if inner := _BRACKETED.fullmatch(plain):
        plain = (inner[1] or inner[2] or "").strip()
    if ";" in plain or re.search(r"\d\s+\.?\d", plain):
        parts = [part.rstrip(",") for part in re.split(r"[;\s]+", plain)]
    else:
        parts = re.split(r"[,\s]+", plain)
    try:
        found = [float(part.replace(",", ".")) for part in parts]
    except ValueError:
        return None
    for part, number in zip(parts, found, strict=True):
        if "," in part and _GROUPED.fullmatch(part):
            raise OptionError(f"{part!r} could be thousands or a fraction: write it without the comma")
        if not number and re.match(r"[^e]*[1-9]", part):
            raise OptionError(f"{part!r} is too small for a float, and 0 would rule its state out")
    return found if len(found) > 1 else None
