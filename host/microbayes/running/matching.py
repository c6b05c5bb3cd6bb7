"""An image's variables among those of its network, which is how a UAI evidence file counts them."""

from typing import TYPE_CHECKING

from microbayes.errors import OptionError
from microbayes.formats.evidence import read_evidence
from microbayes.formats.text import FilePath
from microbayes.running.evidence import Finding
from microbayes.running.model import HostModel
from microbayes.running.variables import Variable

if TYPE_CHECKING:
    from microbayes.networks.network import Network


def match(model: HostModel, network: "Network") -> list[int]:
    """The network's index of each of the image's variables."""
    names = model.names()
    if not model.named and len(names) != len(network.variables):
        raise OptionError(
            f"the image has no names, and lists {len(names)} variables where the network has "
            f"{len(network.variables)}, so they cannot be matched: compile it without --strip-names"
        )
    indices = {variable.name if model.named else v: v for v, variable in enumerate(network.variables)}
    for v, name in enumerate(names):
        states = network.variables[indices[name]].states if name in indices else ()
        if model.names(v) != list(states if model.named else range(len(states))):
            problem = f"has other states for {name!r}" if states else f"has no variable {name!r}"
            raise OptionError(f"the image was not compiled from this network, which {problem}")
    return [indices[name] for name in names]


def file_findings(
    model: HostModel, path: FilePath, network: "Network | None"
) -> list[tuple[Variable, Finding]]:
    """The evidence of a `.evid` file, whose values are always the indices of states."""
    pairs = [(int(number), int(state)) for number, state in read_evidence(path).items()]
    try:
        numbers = match(model, network) if network else _evident_numbers(model) if pairs else []
        listed = dict(zip(numbers, model.variables, strict=False))
        found: list[tuple[Variable, Finding]] = []
        for number, state in pairs:
            if number not in listed:
                raise OptionError(
                    f"the network has no variable {number}, or it was not compiled with --observe"
                )
            variable = listed[number].need("observe")
            found.append((variable, ("observe", variable.state(state, by_name=False))))
    except OptionError as error:
        raise OptionError(f"{path}: {error}") from None
    return found


def _evident_numbers(model: HostModel) -> list[int]:
    """What `match` would give, where the image shows it: it lists all variables, or has UAI's names."""
    if model.roles()["mpe"]:
        return list(range(len(model.variables)))
    if model.named and all(_is_numbered(variable) for variable in model.variables):
        numbers = [int(variable.name) for variable in model.variables]
        if numbers == sorted(set(numbers)):
            return numbers
    other = "" if model.named else ", if the image lists them all; otherwise compile it without --strip-names"
    raise OptionError(
        "its indices count the network's variables, and the image does not tell which of those it lists. "
        f"Give the network with --network{other}"
    )


def _is_numbered(variable: Variable) -> bool:
    numbered_states = all(state == str(at) for at, state in enumerate(variable.states))
    return numbered_states and variable.name.isdecimal() and len(variable.name) < 10
