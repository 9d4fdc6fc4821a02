"""Sums by group that do not depend on the order of their terms."""

import numpy as np

from service.learning.jit import Floats, Ints


def group_sums(group: Ints, values: Floats, groups: int, bits: int = 78) -> Floats:
    """Each group's sum, with each term rounded to so many bits below the group's largest.

    The values are cut into slices of so few bits that adding the slices up never rounds.
    """
    largest = np.zeros(groups)
    np.maximum.at(largest, group, np.abs(values))
    exponent = np.frexp(largest)[1]
    rest, total = np.ldexp(values, -exponent[group]), np.zeros(groups)
    for kept in range(26, bits + 1, 26):
        piece = np.rint(rest * 2.0**kept) / 2.0**kept
        total += np.bincount(group, piece, groups)
        rest -= piece
    return np.ldexp(total, exponent)
