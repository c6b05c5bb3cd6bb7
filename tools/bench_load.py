"""Times the readers against pyAgrum, and against the size of the file.

python tools/bench_load.py FOLDER      # FOLDER holds *.bif.gz files
"""

import argparse
import gzip
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pyagrum

import microbayes


def best_times(loaders: list[Callable[[str], object]], path: Path, repeats: int) -> list[float]:
    """The least processor time of each loader. They take turns, so that noise falls on all alike."""
    best = [float("inf")] * len(loaders)
    for _ in range(repeats):
        for i, load in enumerate(loaders):
            start = time.process_time()
            load(str(path))
            best[i] = min(best[i], time.process_time() - start)
    return best


def compare(folder: Path, scratch: Path, repeats: int) -> None:
    print(f"{'network':12}{'bytes':>10}{'microbayes ms':>15}{'pyAgrum ms':>12}")
    ours = theirs = 0.0
    for packed in sorted(folder.glob("*.bif.gz")):
        # pyAgrum does not unpack, so both get the plain file.
        path = scratch / packed.stem
        size = path.write_bytes(gzip.decompress(packed.read_bytes()))
        try:
            pyagrum.loadBN(str(path))
        except pyagrum.GumException:
            (mine,) = best_times([microbayes.read], path, repeats)
            other, shown = 0.0, "refused"
        else:
            mine, other = best_times([microbayes.read, pyagrum.loadBN], path, repeats)
            shown = f"{other * 1e3:.1f}"
        ours, theirs = ours + mine, theirs + other
        print(f"{path.stem:12}{size:10}{mine * 1e3:15.1f}{shown:>12}")
    print(f"{'all':22}{ours * 1e3:15.1f}{theirs * 1e3:12.1f}")


def chain(length: int) -> str:
    blocks = [f"variable v{i} {{ type discrete [ 2 ] {{ a, b }}; }}" for i in range(length)]
    blocks.append("probability ( v0 ) { table 0.5, 0.5; }")
    rows = "{\n  (a) 0.9, 0.1;\n  (b) 0.2, 0.8;\n}"
    blocks += [f"probability ( v{i} | v{i - 1} ) {rows}" for i in range(1, length)]
    return "\n".join(blocks)


def growth(scratch: Path, repeats: int) -> None:
    print(f"\n{'chain of':>10}{'ms':>10}{'us a variable':>15}")
    for length in (500, 5_000, 50_000):
        path = scratch / "chain.bif"
        path.write_text(chain(length))
        (seconds,) = best_times([microbayes.read], path, repeats)
        print(f"{length:10}{seconds * 1e3:10.1f}{seconds * 1e6 / length:15.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the network readers.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    microbayes.read(min(arguments.folder.glob("*.bif.gz")))  # imports are not timed, for either side
    with tempfile.TemporaryDirectory() as scratch:
        compare(arguments.folder, Path(scratch), arguments.repeats)
        growth(Path(scratch), arguments.repeats)


if __name__ == "__main__":
    main()
