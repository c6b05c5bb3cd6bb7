"""Evidence as people type it, on a command line or in a cell of a table."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

from microbayes.errors import OptionError, unknown
from microbayes.host.model import HostModel

Finding = tuple[str, int | list[float]]  # the model's method, and its argument

_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,000 or 1.000
_SPACED = re.compile(r"[+-]?\d{1,3}([ '\u2019]\d{3})+")
_NUMBER = re.compile(r"[+-]?\d{1,18}([.,]\d{0,30})?(e[+-]?\d{1,2})?")


def find_variable(model: HostModel, name: str) -> int:
    return model.index(int(name) if not model.named and name.isdecimal() else name)


def fold(text: object) -> str:
    """Text without the differences that nobody means: case, outer spaces, and Unicode's spellings."""
    return unicodedata.normalize("NFKC", str(text)).replace("\u2212", "-").strip().casefold()


def find_name(names: Sequence[Any], text: str) -> int | None:
    """The name that is `text`, or else the only one that folds to the same."""
    if text in names:
        return names.index(text)
    folded = fold(text)
    alike = [index for index, name in enumerate(names) if fold(name) == folded]
    return alike[0] if len(alike) == 1 else None


def check_observable(model: HostModel, variable: int) -> None:
    if variable not in model.roles()["observe"]:
        name = model.names()[variable]
        raise OptionError(f"{name!r} cannot get evidence: compile the image with --observe for it")


def interpret(model: HostModel, variable: int, text: str) -> Finding:
    """A state's name always means that state. Otherwise a number is a reading, and several are weights."""
    check_observable(model, variable)
    roles, states, plain = model.roles(), model.names(variable), fold(text)
    sensor = variable in roles["sensors"]
    state = find_name(states, text) if model.named else None
    if state is not None:
        return "observe", state
    if sensor and _GROUPED.fullmatch(plain):
        raise OptionError(f"{text!r} could be thousands or a fraction: write the reading in plain digits")
    if variable in roles["soft"] and len(parts := _weights(plain)) > 1:
        return "weigh", _likelihoods(parts, text, model.names()[variable], len(states))
    number = _integer(plain)
    if sensor:
        if number is None:
            raise OptionError(
                f"{text!r} is not a reading, which is a whole number with all its digits, "
                f"and there is {unknown('state', text, map(str, states))}"
            )
        return "measure", number
    if number is not None and (state := find_name(states, str(number))) is not None:
        return "observe", state
    if number is not None and not model.named:
        raise OptionError(f"variable {variable} has the states 0 to {len(states) - 1}, not {number}")
    return "observe", model.index(variable, text)  # which names the nearest states


def _integer(text: str) -> int | None:
    """Also as pandas, NumPy and spreadsheets write one: 12.0, 1.2e+01, 12,00 or 1 200."""
    if _SPACED.fullmatch(text):
        return int(re.sub(r"[^\d-]", "", text))
    if not _NUMBER.fullmatch(text) or _GROUPED.fullmatch(text):
        return None
    number = Decimal(text.replace(",", "."))
    rounded = int(number.as_tuple().exponent) > 0  # 4.13E+04 has lost digits
    return None if rounded or number != int(number) else int(number)


def _weights(text: str) -> list[str]:
    """Commas separate the numbers, unless something else does: then they are decimal commas."""
    text = text.strip("[]() ")
    if ";" in text or re.search(r"\d\s+\d", text):
        return [part.rstrip(",").replace(",", ".") for part in re.split(r"[;\s]+", text)]
    return re.split(r"[,\s]+", text)


def _likelihoods(parts: list[str], text: str, name: object, count: int) -> list[float]:
    try:
        weights = [float(part) for part in parts]
    except ValueError:
        weights = []
    if len(weights) != count or not all(0 <= weight < float("inf") for weight in weights):
        raise OptionError(f"{name!r} needs a state, or {count} likelihoods of zero or more, not {text!r}")
    return weights


def give(model: HostModel, variable: int, text: str) -> None:
    method, argument = interpret(model, variable, text)
    getattr(model, method)(variable, argument)


def split_assignments(
    model: HostModel, words: Iterable[str], pairs: Iterable[tuple[str, str]] = ()
) -> dict[int, str]:
    """Each VAR=VALUE as a variable's index and its value. Both may hold `=` themselves."""
    found: dict[int, str] = {}
    for name, value in (*pairs, *(_split(model, word) for word in words)):
        if found.setdefault(find_variable(model, name), value) != value:
            raise OptionError(
                f"{name!r} is given twice: as {found[find_variable(model, name)]!r} and as {value!r}"
            )
    return found


def _split(model: HostModel, word: str) -> tuple[str, str]:
    ways = [(word[:at], word[at + 1 :]) for at, letter in enumerate(word) if letter == "="]
    if not ways:
        raise OptionError(f"evidence is written VAR=STATE, not {word!r}")
    known = [(name, value) for name, value in ways if name in model.names()]
    whole = [(name, value) for name, value in known if value in model.names(name)]
    if len(whole) > 1:
        raise OptionError(f"{word!r} could be evidence on {whole[0][0]!r} or on {whole[1][0]!r}")
    return (whole or known[::-1] or ways)[0]
