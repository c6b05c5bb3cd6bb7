"""Where the tests find the checkout's files."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
EXAMPLES = DOCS / "examples"
INPUTS = ROOT / "tests" / "helpers" / "inputs"  # small files that are easy to misread
OLD_IMAGES = ROOT / "tests" / "image" / "fixtures"
# Reference networks and their answers. The tests that need this folder are skipped without it.
SHARED = ROOT.parent / "shared"
