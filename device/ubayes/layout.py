"""The numbers that the compiler and the interpreter agree on. docs/image-format.md explains them.

`microbayes export` folds these into the code, so that on a board they take no memory.
"""

import sys

ON_BOARD = sys.implementation.name != "cpython"  # always true once folded

MAGIC = b"uBAY"
VERSION = 1

# The header: byte offsets of its 32-bit fields.
AT_VERSION = 4
AT_SIZE = 8
AT_VARIABLES = 12  # all of them; the first AT_LISTED are the user's
AT_LISTED = 16
AT_SUMMED_LOOPS = 20  # the most in one product
AT_KEPT_LOOPS = 24
AT_DEPTH = 28  # the most frames at one time
AT_ARENA = 32  # words
AT_SCALE = 36  # the tables were divided by 2 ** (this - SCALE_BIAS) in all
HEADER_BYTES = 40
SCALE_BIAS = 1 << 28
READING_BIAS = 1 << 29  # added to thresholds, which may be negative
CHECKSUM_BYTES = 4

# Sections. A reader refuses an unknown tag, unless it is OPTIONAL or above.
PROGRAM = 0
POOL = 1
TABLES = 2
SIZES = 3
DOMAIN_OF = 4
DOMAINS = 5
NAMES = 6
POSTERIORS = 7
LIKELIHOODS = 8  # this one and those after it need ubayes.extras
THRESHOLDS = 9
JOINT = 10
MPE = 11
MAP = 12
SECTIONS = 13
OPTIONAL = 128
SECTION_HEAD = 5

# A domain's flags.
OBSERVABLE = 1
HAS_DROPPED = 2

# A number is an 11-bit exponent over a 19-bit fraction. Only zero has the exponent 0.
FRACTION_BITS = 19
FRACTION = 0x7FFFF
HIDDEN = 0x80000
BIAS = 2040
ONE = BIAS << FRACTION_BITS
MIN_EXPONENT = 64  # below this, a result may be made of values that were too small to hold

# An instruction's first byte. If KIND is not 0, it is a product of KIND - 1 tables, and has flags.
KIND = 3
ACCUMULATE = 4
WIDE = 8
MAXIMISE = 16
SKIP_ON_ZERO = 32
UNCOUNTED = 64
END = 0
LOOP = 4
ZERO = 8
CALL = 12
CHOOSE = 16
KEEP = 20
FORGET = 24

# The operands that a variable of an instruction indexes.
LEFT = 1
RIGHT = 2
OUT = 4

# A variable's word in memory.
STATE = 0xFFF
OBSERVED = 0x1000
HELD = 0x2000  # instantiated by a loop or by a choice
CHANGED = 0x4000  # its evidence, since the last whole run
DROPPED = 0x8000  # observed in a state that can never occur
SIZE_SHIFT = 16

# The first words of memory. Words 0 to 4 hold an instruction's operands.
PC = 5
SP = 6
PAUSED = 7  # in mid-instruction, whose progress is in the next six words
SAVED = 8
WORK = 14  # two words: the low 24 bits, then the rest
CHECKING = 16
IMAGE_END = 17
POOL_AT = 18
TABLES_AT = 19
LOOPS_MIDDLE = 20
FRAMES_AT = 21
VARIABLES_AT = 22
ARENA_AT = 23
MEMORY_END = 24
LOOPS_AT = 25
LOOP_WORDS = 5
FRAME_WORDS = 4

# What the kernel returns.
DONE = 0
RUNNING = 1
FAULT = 2
