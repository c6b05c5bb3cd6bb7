"""What the interpreter does in one run, counted from the image without running it."""

from collections import defaultdict
from collections.abc import Iterator

from microbayes.image.instructions import Bits, Instruction, Listing, making_sense
from microbayes.image.summary import Summary
from microbayes.targets.zeros import Operand, Sparsity, sparsity
from ubayes import layout


def events(summary: Summary) -> dict[str, float]:
    """Each event takes about a fixed number of machine instructions."""
    counts: dict[str, float] = defaultdict(float, run=1.0)
    with making_sense():
        listing = Listing(summary)
        zeros = sparsity(listing)
        visits = listing.visits({product: each.going_on for product, each in zeros.items()})
        for instruction, cases in visits.items():
            for held, times in cases.items():
                for event, count in _once(listing, instruction, held, zeros.get(instruction)):
                    counts[event] += times * count
    return dict(counts)


def _once(
    listing: Listing, instruction: Instruction, held: Bits, zeros: Sparsity | None
) -> Iterator[tuple[str, float]]:
    yield "variable decoded", len(instruction.variables)
    yield "byte decoded", instruction.after - instruction.at
    if zeros:
        yield from _product(listing, instruction, held, zeros)
    elif instruction.op == layout.END:
        yield "end of a turn", 1
    elif instruction.op == layout.CALL:
        yield "call", 1
    else:
        yield "other instruction", 1
        if instruction.op == layout.ZERO:
            yield "word cleared", instruction.operands[0] + 1
        elif instruction.op == layout.FORGET:
            yield "word cleared", len(listing.sizes)
        elif instruction.op == layout.CHOOSE:
            yield "word cleared", listing.size(instruction.variables)


def _product(
    listing: Listing, product: Instruction, held: Bits, zeros: Sparsity
) -> Iterator[tuple[str, float]]:
    loops = product.loops(held)
    terms = listing.size(loops)
    yield "product", 1
    yield "loop set up", len(loops)
    yield "term", terms
    yield "odometer turn", sum(listing.size(loops[inner:]) for inner in range(1, max(len(loops), 1) + 1))

    left, right = zeros.left, zeros.right
    if left.packed or right.packed:  # then tables are read by bytes, and not at all once a zero is met
        if product.tables == 1:
            yield from _reads(left, terms * right.nonzero)
        else:
            yield from _reads(left, terms)
            yield from _reads(right, terms * left.nonzero)
    nonzero = terms * left.nonzero * right.nonzero
    yield "multiplication", nonzero

    sums = listing.size(product.holding(layout.OUT).intersection(loops))
    stored = min(sums, nonzero)
    yield "sum ended", sums
    yield "sum rounded", stored
    if product.op & layout.ACCUMULATE:
        yield "sum added to its cell", stored
        yield "sum added in two words", stored * bool(product.op & layout.WIDE)


def _reads(table: Operand, count: float) -> Iterator[tuple[str, float]]:
    if table.packed:
        yield "packed row found", count
        yield "packed read", count * table.stored
    else:
        yield "plain read by bytes", count
