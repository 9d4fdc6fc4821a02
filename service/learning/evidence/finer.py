"""Rules finer than a policy's own, which can show what those cannot express."""

from collections.abc import Sequence

import numpy as np

from service.learning.features import FeatureMap
from service.learning.features.grid import FUZZY


def even_triangles(ranges: Sequence[tuple[float, float]], sets: Sequence[int]) -> FeatureMap:
    corners = []
    for (low, high), count in zip(ranges, sets, strict=True):
        feet = np.pad(np.linspace(low, high, count), 1, mode="edge")
        corners.append(np.column_stack([feet[:-2], feet[1:-1], feet[1:-1], feet[2:]]))
    return FeatureMap(FUZZY, ranges, corners)
