"""A figure that is saved to a file, with no window and no change to matplotlib's global state."""

import importlib.util
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from microbayes.errors import MicrobayesError, OptionError
from microbayes.support.files import replacing

Destination = str | os.PathLike[str]

FORMATS = (".png", ".svg", ".pdf")
BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#777777"  # apart to colour-blind eyes too
_STYLE = {
    "text.parse_math": False,  # a name may hold a $
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def check(path: Destination) -> None:
    """Refuse what cannot be drawn. Commands call this before a long search."""
    path = Path(path)
    if importlib.util.find_spec("matplotlib") is None:
        raise MicrobayesError("drawing needs matplotlib: pip install matplotlib")
    if path.suffix.lower() not in FORMATS:
        raise OptionError(f"{path}: a picture's name must end in one of {', '.join(FORMATS)}")


@contextmanager
def figure(path: Destination, width: float, height: float) -> Iterator[Any]:
    """The size is in inches."""
    check(path)
    from matplotlib import style
    from matplotlib.figure import Figure

    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a box is drawn; an SVG keeps the text
        drawn = Figure((width, height), dpi=110, layout="constrained")
        yield drawn
        with replacing(path) as file:
            drawn.savefig(file, format=Path(path).suffix[1:].lower())
