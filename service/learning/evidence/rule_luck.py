"""The winner's curse under fuzzy rules, where the winner changes from point to point."""

import numpy as np

from service.learning.evidence.rule_model import RuleModel
from service.learning.jit import Floats

SWAY = 0.7  # of a probe; the scores hold noise already, so a whole one would overstate close calls
LUCK_ERROR = 0.7  # the share by which the correction may be wrong


@np.errstate(all="ignore")
def expected_luck(model: RuleModel, scores: Floats, probes: Floats) -> Floats:
    """For each cell, the noise to expect in the chosen action's value at the points of its rule.

    It is a parametric bootstrap: each probe is added to the scores, and the choice is made again.
    """
    equations = model.equations
    firing, counts = model.misfit.summary
    score = np.where(firing @ equations.logged > 0, firing @ scores, -np.inf)
    points, luck = np.arange(len(score)), np.zeros(len(score))
    for probe in probes.T:
        noise = firing @ equations.table(probe, 0.0)
        lucky, unlucky = ((score + sway * noise).argmax(axis=1) for sway in (SWAY, -SWAY))
        luck += (noise[points, lucky] - noise[points, unlucky]) / (2 * probes.shape[1])
    visits = counts.sum(axis=1)
    return np.asarray((visits * luck @ firing) / (visits @ firing))[model.pairs.state]
