"""Behaviour cloning: the rule scores whose highest is the action that was usually logged."""

import numpy as np

from service.learning.jit import Floats
from service.learning.planning.linear import Sparse

EXPLORATION = 0.2  # the share of actions that are taken to be random, and so do not bend the fit
RIDGE = 1e-6
STEPS = 200


def imitate(firing: Sparse, counts: Floats) -> Floats:
    """Rules × actions: the logits of a softmax regression on the firing strengths.

    `firing` is points × rules, and `counts` points × actions. Each rule's most visited action would
    not do, since the logger may change its action several times between the peaks of two sets.
    """
    from scipy import optimize, special

    counts, rules, actions = counts / counts.sum(), firing.shape[1], counts.shape[1]

    def loss(logits: Floats) -> tuple[float, Floats]:
        soft = special.softmax(firing @ logits.reshape(rules, actions), axis=1)
        chance = (1 - EXPLORATION) * soft + EXPLORATION / actions
        meant = counts * (1 - EXPLORATION) * soft / chance
        slope = firing.T @ (soft * meant.sum(axis=1, keepdims=True) - meant)
        size = RIDGE * logits @ logits / 2
        return size - (counts * np.log(chance)).sum(), RIDGE * logits + slope.ravel()

    options = {"maxiter": STEPS}
    found = optimize.minimize(
        loss, np.zeros(rules * actions), method="L-BFGS-B", jac=True, options=options
    )
    return np.asarray(found.x.reshape(rules, actions))
