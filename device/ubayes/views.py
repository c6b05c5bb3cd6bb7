"""Reading the image a word at a time, which only compiled kernels can do.

As written here, the image never counts as aligned, so it is read by bytes. A viper build has
casts in place of these calls, and Numba has overloads.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ubayes.pointers import ptr8, ptr32


def misalignment(image: "ptr8") -> int:
    """The image's address, modulo 4."""
    return 1


def words(buffer: "Any") -> "ptr32":
    return buffer
