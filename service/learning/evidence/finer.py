"""Rules finer than a policy's own, which can show what those cannot express."""

from collections.abc import Sequence

import numpy as np

from service.learning.evidence.propensity import weights
from service.learning.features import FeatureMap
from service.learning.features.grid import FUZZY
from service.learning.transitions import Transitions

RULE_VISITS = 20  # for each action, under an average rule
MOST_RULES = 1_000
REFINEMENT = 3  # the most sets for each of the policy's


def finer_rules(features: FeatureMap, transitions: Transitions, actions: int) -> FeatureMap:
    """Even triangles over the logged points, if the log is large enough for more of those."""
    rules = min(weights(transitions).sum() / (RULE_VISITS * actions), MOST_RULES)
    factor = min((rules / features.rows) ** (1 / features.size), REFINEMENT)
    sets = [max(int(factor * count), 2) for count in features.shape]
    ranges = [(column.min(), column.max()) for column in transitions.state.T]
    if factor <= 1 or sets == features.shape or 2**features.size > features.firing:
        return features
    return even_triangles([(low, high if high > low else low + 1) for low, high in ranges], sets)


def even_triangles(ranges: Sequence[tuple[float, float]], sets: Sequence[int]) -> FeatureMap:
    corners = []
    for (low, high), count in zip(ranges, sets, strict=True):
        feet = np.pad(np.linspace(low, high, count), 1, mode="edge")
        corners.append(np.column_stack([feet[:-2], feet[1:-1], feet[1:-1], feet[2:]]))
    return FeatureMap(FUZZY, ranges, corners)
