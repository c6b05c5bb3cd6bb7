"""Evidence as people type it, on a command line or in a cell of a table."""

import re
from collections.abc import Iterable

from microbayes.errors import OptionError
from microbayes.host.model import HostModel

Finding = tuple[str, int | list[float]]  # the model's method, and its argument


def find_variable(model: HostModel, name: str) -> int:
    return model.index(int(name) if not model.named and name.isdecimal() else name)


def interpret(model: HostModel, variable: int, text: str) -> Finding:
    """A state's name always means that state. Otherwise a number is a reading, and several are likelihoods."""
    roles, name = model.roles(), model.names()[variable]
    if variable not in roles["observe"]:
        raise OptionError(f"{name!r} cannot get evidence: compile the image with --observe for it")
    if text not in model.names(variable):
        if variable in roles["sensors"] and re.fullmatch(r"[+-]?\d{1,18}(\.0*)?", text):
            return "measure", int(text.partition(".")[0])
        if variable in roles["soft"] and len(parts := re.split(r"[,;\s]+", text.strip())) > 1:
            return "weigh", _likelihoods(parts, name, len(model.names(variable)))
    return "observe", model.index(variable, int(text) if not model.named and text.isdecimal() else text)


def _likelihoods(parts: list[str], name: object, count: int) -> list[float]:
    try:
        weights = [float(part) for part in parts]
    except ValueError:
        weights = []
    if len(weights) != count or not all(0 <= weight < float("inf") for weight in weights):
        raise OptionError(
            f"{name!r} needs a state, or {count} likelihoods of zero or more, not {','.join(parts)!r}"
        )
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
