"""Tables for the docs, printed a row at a time."""


def row(*cells: object) -> None:
    """Integers get separators, and floats three figures."""
    shown = [
        f"{c:,}" if isinstance(c, int) else f"{c:.3g}" if isinstance(c, float) else str(c) for c in cells
    ]
    print("| " + " | ".join(shown).replace("e+0", "e").replace("e+", "e") + " |", flush=True)


def header(titles: str) -> None:
    """The titles, with a bar between each two."""
    print(f"\n| {titles} |\n|---|" + "--:|" * titles.count("|"))
