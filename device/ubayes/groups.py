"""Answers about several variables together: their joint posterior, and their likeliest states."""

from ubayes.directory import NOT_LIVE, column_entry, count_states, domain_of, live_state
from ubayes.faults import BAD_GROUP, BAD_IMAGE, NO_JOINT, NO_MAP, NO_MPE, NOT_MAP_VARIABLE, fault
from ubayes.intrinsics import Bytes, Words
from ubayes.layout import JOINT, MPE
from ubayes.names import name_of
from ubayes.results import result, share, trusted

# The entries of the JOINT column. After these, each member has its variable and its stride.
GROUP_SIZE = 0
JOINT_ADDRESS = 1
JOINT_ENTRIES = 2
MEMBERS = 3


def group_size(m: Words, image: Bytes) -> int:
    size = column_entry(m, image, JOINT, GROUP_SIZE)
    if not size:
        fault(NO_JOINT)
    return size


def member(m: Words, image: Bytes, place: int) -> int:
    return column_entry(m, image, JOINT, MEMBERS + 2 * place)


def joint_entry(m: Words, image: Bytes, states: Words, count: int) -> int:
    """The place of a combination of `count` states in the joint posterior, or NOT_LIVE."""
    if count != group_size(m, image):
        fault(BAD_GROUP)
    entry = 0
    for place in range(count):
        live = live_state(m, image, member(m, image, place), states[place])
        stride = column_entry(m, image, JOINT, MEMBERS + 2 * place + 1)
        entry = NOT_LIVE if min(entry, live) == NOT_LIVE else entry + live * stride
    return entry


def joint_ppm(m: Words, image: Bytes, states: Words, count: int) -> int:
    """One entry of the joint posterior, in parts per million."""
    wanted = joint_entry(m, image, states, count)
    address = column_entry(m, image, JOINT, JOINT_ADDRESS)
    return share(m, address, column_entry(m, image, JOINT, JOINT_ENTRIES), wanted)


def maximum_address(m: Words, image: Bytes, section: int) -> int:
    """Where the probability of the best assignment is, for the section MPE or MAP."""
    entry = column_entry(m, image, section, 0)
    if not entry:
        if section == MPE:
            fault(NO_MPE)
        fault(NO_MAP)
    return entry - 1


def choice_entry(m: Words, image: Bytes, section: int, variable: int) -> int:
    """1 + the address of a variable's chosen live state, or 0 if it is not in the assignment."""
    return column_entry(m, image, section, 1 + variable)


def chosen_state(m: Words, image: Bytes, section: int, variable: int) -> int:
    """A variable's state in the best assignment."""
    count = count_states(m, image, domain_of(m, image, variable))
    trusted(m, maximum_address(m, image, section))
    entry = choice_entry(m, image, section, variable)
    if not entry:
        fault(NOT_MAP_VARIABLE, name_of(m, image, variable))
    live = result(m, entry - 1)
    for state in range(count):
        if live_state(m, image, variable, state) == live:
            return state
    fault(BAD_IMAGE)
