"""The width that a plan reached, beside what can be proved about the best possible."""

from microbayes.dtree.tree import Dtree
from microbayes.treewidth import lower_bound


def describe_width(tree: Dtree) -> str:
    bound = lower_bound([sorted(leaf) for leaf in tree.leaves])
    return (
        f"the dtree has width {max(tree.widths().width, 0)}; the treewidth is proven to be at least {bound}"
    )
