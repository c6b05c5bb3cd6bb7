"""The errors that microbayes raises on bad input."""

from collections.abc import Iterable


class MicrobayesError(Exception):
    """Bad input. The message names the cause and the place."""


class NetworkError(MicrobayesError, ValueError):
    """A network, or the file that holds it, is not valid."""


class OptionError(MicrobayesError, ValueError):
    """An option, a name or a piece of evidence is not valid."""


class BudgetError(MicrobayesError):
    """No plan meets the budget and the bound on work."""


def nearest(name: str, known: Iterable[str], likeness: float = 0.6) -> list[str]:
    import difflib  # which most commands that succeed need not import

    folded = {other.casefold(): other for other in known}
    return [folded[match] for match in difflib.get_close_matches(name.casefold(), folded, cutoff=likeness)]


def unknown(kind: str, name: str, known: Iterable[str]) -> OptionError:
    """The error for a mistyped name, with the nearest valid ones."""
    names = list(known)
    if near := nearest(name, names):
        return OptionError(f"no {kind} {name!r}; did you mean {' or '.join(map(repr, near))}?")
    shown = ", ".join(map(repr, names[:8])) + (", ..." if len(names) > 8 else "")
    return OptionError(f"no {kind} {name!r}; there are: {shown or 'none'}")
